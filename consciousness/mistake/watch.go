// Package mistake finds, in a session's events, the commands that failed and
// what was seen to fix them. It is pure. The agents record the lessons that it
// finds, and the tracker counts its mistakes.
package mistake

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

// CheckTool runs all of a project's checks.
const CheckTool = "run_check"

const (
	commandLength = 240 // a longer command is a script for one occasion, and teaches nothing
	briefLength   = 160
	maxOpen       = 16
	maxNamed      = 4 // files or commands in a fix
	// maxCommandsBetween is how many commands after a failure one with other arguments can still be its fix.
	maxCommandsBetween = 8
)

// Watch is a fold of one session. The zero Watch has seen nothing. Its fields
// are exported so that it can be cached.
type Watch struct {
	Project string // the workspace that the session's work ends up in
	Copy    string // the private copy that it works in, if any
	Task    string
	Remark  string // what the model said with its latest calls
	Active  bool   // an agent is working, and has not been interrupted
	Running []Run
	Open    []Mistake
}

type Run struct {
	Call    string
	Seq     uint64
	Command string
	Job     string // set once it has become a job that must finish
	Task    string // the title of a call that delegates
}

// Mistake is a command's failure. It stays one mistake however often the command
// fails again before it is fixed.
type Mistake struct {
	ID      string // of the lesson that it would yield
	Seq     uint64
	Command string // on one line, and perhaps cut
	Hash    string // of the whole command
	Symptom string
	Check   bool

	Commands int // run since it last failed
	// Last is empty once the turn has ended: what a person does between turns is not seen.
	Last Attempt
}

type Finding struct {
	Made   *Mistake
	Worked string    // a command that succeeded
	Fixed  []Mistake // by that
	Lesson *events.LessonLearned
}

func (w *Watch) Apply(event events.Event) Finding {
	switch data := event.Data.(type) {
	case events.SessionStarted:
		w.Project = cmp.Or(data.Origin, data.Workspace)
		if data.Origin != "" {
			w.Copy = data.Workspace
		}
	case events.TurnStarted:
		w.Active = data.Goal == events.GoalAnswer
	case events.TurnInterrupted:
		w.Active = false
	case events.TurnFinished:
		*w = Watch{Project: w.Project, Copy: w.Copy, Open: w.Open}
		for i := range w.Open {
			w.Open[i].Commands = maxCommandsBetween + 1
			w.Open[i].Last = Attempt{}
		}
	case events.UserMessage:
		w.Task = cmp.Or(w.Task, brief(data.Text))
	case events.ModelReplied:
		w.Remark = ""
		if len(w.Open) > 0 {
			w.Remark = brief(data.Text)
		}
	case events.ToolStarted:
		run := Run{Call: data.Call, Seq: event.Seq, Command: w.inProject(data.Effects.Command)}
		if data.Tool == protocol.ToolTask {
			run.Task = brief(data.Title)
		}
		w.Running = append(w.Running, run)
	case events.ToolFinished:
		if run, ended := w.endRun(data); ended && w.Active {
			return w.finish(run, data, event.Seq)
		}
	}
	return Finding{}
}

// endRun returns the run that a result ends. A slow command ends with the call that
// reports the end of its job.
func (w *Watch) endRun(result events.ToolFinished) (Run, bool) {
	take := func(matches func(Run) bool) (run Run, found bool) {
		at := slices.IndexFunc(w.Running, matches)
		if at >= 0 {
			run = w.Running[at]
			w.Running = slices.Delete(w.Running, at, at+1)
		}
		return run, at >= 0
	}
	run, found := take(func(run Run) bool { return run.Call == result.Call && run.Job == "" })
	if !found || !result.Job.MustFinish {
		return run, found
	}
	if slow, found := take(func(run Run) bool { return run.Job == result.Job.ID }); found {
		run = slow
	}
	run.Job = result.Job.ID
	if result.Job.Running {
		w.Running = append(w.Running, run)
	}
	return run, !result.Job.Running
}

type runMetadata struct {
	Sandboxed        bool `json:"sandboxed"`
	SandboxSuspected bool `json:"sandbox_suspected"`
	TimedOut         bool `json:"timed_out"`
}

func metadataOf(result events.ToolFinished) (c runMetadata) {
	_ = json.Unmarshal(result.Metadata, &c) // another tool's may have any shape
	return c
}

func (w *Watch) finish(run Run, result events.ToolFinished, seq uint64) (found Finding) {
	if run.Command != "" && result.ExitCode != nil {
		switch {
		case result.Status == events.StatusError, len(result.PipeFailures) > 0:
			found.Made = w.fail(run, result, seq)
		case result.Status == events.StatusOK:
			found = w.succeed(run, result, seq)
		}
	}
	if len(w.Open) > 0 {
		w.recordStep(run, result, seq)
	}
	return found
}

func (w *Watch) fail(run Run, result events.ToolFinished, seq uint64) *Mistake {
	hash, parsed := hashOf(run.Command), parse(run.Command)
	if parsed.isPredicate && *result.ExitCode == 1 && len(result.PipeFailures) == 0 {
		return nil
	}
	attempt := w.attempt(run, result, seq)
	for i := range w.Open {
		if m := &w.Open[i]; m.Hash != hash && parsed.sameAs(parse(m.Command)) {
			m.Last = Attempt{} // this failure is the later evidence
		}
	}
	if at := slices.IndexFunc(w.Open, func(m Mistake) bool { return m.Hash == hash }); at >= 0 {
		w.Open[at].Commands = 0
		w.Open[at].Last = attempt
		return nil
	}
	made := Mistake{
		ID: attempt.ID, Seq: seq, Command: shortCommand(run.Command), Hash: hash, Symptom: attempt.Symptom,
		Check: isCheckTool(result.Tool) || parsed.checks(), Last: attempt,
	}
	w.Open = append(w.Open[max(0, len(w.Open)+1-maxOpen):], made)
	return &made
}

func (w *Watch) attempt(run Run, result events.ToolFinished, seq uint64) Attempt {
	output := w.inProject(result.Output)
	ran := metadataOf(result)
	attempt := Attempt{
		Seq: seq, Symptom: symptomOf(output), Keywords: keywordsOf(run.Command, withoutNotes(output)),
		Sandboxed: ran.Sandboxed, SandboxSuspected: ran.SandboxSuspected,
	}
	if ran.TimedOut {
		attempt.TimeoutMS = max(result.DurationMS, 1)
	}
	// Line numbers, counts and durations differ between two occurrences of one fault.
	withoutDigits := strings.Join(strings.FieldsFunc(attempt.Symptom, func(r rune) bool { return r >= '0' && r <= '9' }), "")
	attempt.ID = hashOf(w.Project + "\x00" + hashOf(run.Command) + "\x00" + withoutDigits)
	return attempt
}

func (w *Watch) succeed(run Run, result events.ToolFinished, seq uint64) Finding {
	found := Finding{Worked: shortCommand(run.Command)}
	if len(w.Open) == 0 {
		return found
	}
	hash, parsed := hashOf(run.Command), parse(run.Command)
	if isCheckTool(result.Tool) {
		parsed.names = append(parsed.names, "check")
	}
	passed := success{sandboxed: metadataOf(result).Sandboxed, durationMS: result.DurationMS}
	if run.Job != "" {
		passed.durationMS = math.MaxInt64 // the result has only the last wait's
	}
	teaches := teachable(found.Worked) && !strings.Contains(run.Command, "\n") && !parsed.pipedToHead
	var open []Mistake
	for _, m := range w.Open {
		same := m.Hash == hash
		failed := parse(m.Command)
		corrected := !same && m.Commands <= maxCommandsBetween && teachable(m.Command) && parsed.corrects(failed)
		if run.Seq < max(m.Seq, m.Last.Seq) || !same && !corrected && (!m.Check || result.Tool != CheckTool) {
			m.Commands++
			open = append(open, m)
			continue
		}
		found.Fixed = append(found.Fixed, m)
		if teaches && (same || corrected) && m.Last.ID != "" && found.Lesson == nil && !isOneOff(m.Command, found.Worked) {
			passed.altered = !same && !parsed.sameAs(failed)
			found.Lesson = w.lesson(m, causeOf(m.Last, passed), found.Worked, seq)
		}
	}
	w.Open = open
	return found
}

// recordStep adds a call to what may turn out to be the fix of the failures before it.
func (w *Watch) recordStep(run Run, result events.ToolFinished, seq uint64) {
	done := step{label: run.Task, changes: result.Changes, remark: w.Remark}
	if run.Command != "" {
		done.command = parse(run.Command)
		done.failed = result.Status != events.StatusOK || len(result.PipeFailures) > 0
		checks := isCheckTool(result.Tool) || done.command.checks()
		if checks && !slices.Contains(done.command.names, "build") {
			return // what it leaves behind is caches and reports
		}
		if !done.command.readOnly && !done.failed {
			done.label = brief(run.Command)
		}
	}
	for i := range w.Open {
		if last := &w.Open[i].Last; last.ID != "" && last.Seq != seq {
			last.add(done)
		}
	}
}

// inProject makes what a child did in its copy read as if done in the workspace.
func (w *Watch) inProject(words string) string {
	if w.Copy == "" {
		return words
	}
	return strings.ReplaceAll(words, w.Copy, w.Project)
}

func hashOf(words string) string { return events.ContentHash([]byte(strings.TrimSpace(words)))[:12] }

func brief(words string) string { return text.OneLine(text.Head(words, 8*briefLength), briefLength) }

func shortCommand(command string) string {
	return text.OneLine(text.Head(command, 8*commandLength), commandLength)
}

func teachable(shortened string) bool { return len(shortened) < commandLength }
