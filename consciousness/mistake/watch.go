// Package mistake finds, in a session's events, the commands that failed and
// what was seen to fix them. It is pure. The agents record the lessons that it
// draws, and the tracker counts by it.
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
	wordsLength   = 160
	mostOpen      = 16
	mostNamed     = 4 // files or commands in a fix
	// nearby is how many commands after a failure one with other arguments can still be its fix.
	nearby = 8
)

// Watch is a fold of one session. The zero Watch has seen nothing. Its fields
// are exported so that it can be cached.
type Watch struct {
	Project string // the workspace that the session's work ends up in
	Copy    string // the private copy that it works in, if any
	Task    string
	Said    string // with the latest calls
	Active  bool   // an agent is at work, and has not been interrupted
	Running []Run
	Open    []Mistake
}

// Run is a call that has started.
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
	Sum     string // of the whole command
	Symptom string
	Check   bool

	Commands int // run since it last failed
	// Last is empty once the turn has ended: what a person does between turns is not seen.
	Last Attempt
}

// Finding is what one event shows.
type Finding struct {
	Made   *Mistake
	Worked string    // a command that succeeded
	Fixed  []Mistake // by that
	Lesson *events.LessonLearned
}

// Apply folds in the session's next event.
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
		w.Active, w.Task, w.Said, w.Running = false, "", "", nil
		for i := range w.Open {
			w.Open[i].Commands, w.Open[i].Last = nearby+1, Attempt{}
		}
	case events.UserMessage:
		w.Task = cmp.Or(w.Task, brief(data.Text))
	case events.ModelReplied:
		w.Said = ""
		if len(w.Open) > 0 {
			w.Said = brief(data.Text)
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

// circumstances are what a command's metadata says of how it ran.
type circumstances struct {
	Sandboxed        bool `json:"sandboxed"`
	SandboxSuspected bool `json:"sandbox_suspected"`
	TimedOut         bool `json:"timed_out"`
}

func circumstancesOf(result events.ToolFinished) (c circumstances) {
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
		w.remember(run, result, seq)
	}
	return found
}

func (w *Watch) fail(run Run, result events.ToolFinished, seq uint64) *Mistake {
	sum, parsed := sumOf(run.Command), parse(run.Command)
	if parsed.asks && *result.ExitCode == 1 && len(result.PipeFailures) == 0 {
		return nil
	}
	attempt := w.attempt(run, result, seq)
	for i := range w.Open {
		if m := &w.Open[i]; m.Sum != sum && parsed.sameAs(parse(m.Command)) {
			m.Last = Attempt{} // this failure is the later evidence
		}
	}
	if at := slices.IndexFunc(w.Open, func(m Mistake) bool { return m.Sum == sum }); at >= 0 {
		w.Open[at].Commands, w.Open[at].Last = 0, attempt
		return nil
	}
	made := Mistake{
		ID: attempt.ID, Seq: seq, Command: shown(run.Command), Sum: sum, Symptom: attempt.Symptom,
		Check: isCheckTool(result.Tool) || parsed.checks(), Last: attempt,
	}
	w.Open = append(w.Open[max(0, len(w.Open)+1-mostOpen):], made)
	return &made
}

func (w *Watch) attempt(run Run, result events.ToolFinished, seq uint64) Attempt {
	output, ran := w.inProject(result.Output), circumstancesOf(result)
	attempt := Attempt{
		Seq: seq, Symptom: symptom(output), Clues: cluesOf(run.Command, withoutNotes(output)),
		Sandboxed: ran.Sandboxed, Blocked: ran.SandboxSuspected,
	}
	if ran.TimedOut {
		attempt.TimeoutMS = max(result.DurationMS, 1)
	}
	// Line numbers, counts and durations differ between two showings of one fault.
	steady := strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' {
			return -1
		}
		return r
	}, attempt.Symptom)
	attempt.ID = sumOf(w.Project + "\x00" + sumOf(run.Command) + "\x00" + steady)
	return attempt
}

func (w *Watch) succeed(run Run, result events.ToolFinished, seq uint64) Finding {
	found := Finding{Worked: shown(run.Command)}
	if len(w.Open) == 0 {
		return found
	}
	sum, parsed := sumOf(run.Command), parse(run.Command)
	parsed.names = append(parsed.names, checkName(result.Tool)...)
	passed := success{sandboxed: circumstancesOf(result).Sandboxed, durationMS: result.DurationMS}
	if run.Job != "" {
		passed.durationMS = math.MaxInt64 // the result has only the last wait's
	}
	teaches := teachable(found.Worked) && !strings.Contains(run.Command, "\n") && !parsed.cutShort
	var open []Mistake
	for _, m := range w.Open {
		same, failed := m.Sum == sum, parse(m.Command)
		corrected := !same && m.Commands <= nearby && teachable(m.Command) && parsed.corrects(failed)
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

// checkName marks a command as a check if its tool says that it is one.
func checkName(tool string) []string {
	if isCheckTool(tool) {
		return []string{"check"}
	}
	return nil
}

// remember adds a call to what may turn out to be the fix of the failures before it.
func (w *Watch) remember(run Run, result events.ToolFinished, seq uint64) {
	done := step{label: run.Task, changes: result.Changes, said: w.Said}
	if run.Command != "" {
		done.command = parse(run.Command)
		done.failed = result.Status != events.StatusOK || len(result.PipeFailures) > 0
		checks := isCheckTool(result.Tool) || done.command.checks()
		if checks && !done.command.builds() {
			return // what it leaves behind is caches and reports
		}
		if !done.command.looks && !done.failed {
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

func sumOf(words string) string { return events.ContentHash([]byte(strings.TrimSpace(words)))[:12] }

func brief(words string) string { return text.OneLine(text.Head(words, 8*wordsLength), wordsLength) }

func shown(command string) string {
	return text.OneLine(text.Head(command, 8*commandLength), commandLength)
}

func teachable(shown string) bool { return len(shown) < commandLength }
