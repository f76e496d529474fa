package replay

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/merge"
)

// job is a command that outlasted its call on either side. Which call gets which of its
// lines is chance, so they are compared in their order, once both sides have them.
type job struct {
	recordedID, id string // empty for a side where it ended within its call
	was, is        []string
	running        bool                // as last recorded
	latest         events.ToolFinished // of the replay, with no output
}

// jobNotes matches the lines that Kamaji adds to a job's own.
var jobNotes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\[(.*\bj[0-9a-f]{6}\b.*|no output|"timeout" is in seconds.*|exit code .*|The command has ended\.)\]$`)
})

func ownLines(output string) (lines []string) {
	for _, line := range merge.Lines(output) {
		line = strings.TrimSuffix(line, "\n")
		if line != "" && !jobNotes().MatchString(line) {
			lines = append(lines, line+"\n")
		}
	}
	return lines
}

// take returns what can be compared of two results of the job. All of it can once the job
// has ended by itself.
func (j *job) take(recorded, now events.ToolFinished) (was, is events.ToolFinished) {
	j.was, j.is = append(j.was, ownLines(recorded.Output)...), append(j.is, ownLines(now.Output)...)
	j.running, j.latest = recorded.Job.Running, events.ToolFinished{Status: now.Status, ExitCode: now.ExitCode}
	ofWas, ofIs := len(j.was), len(j.is)
	if recorded.Job.Running || recorded.ExitCode == nil {
		ofWas = min(ofWas, ofIs)
		ofIs = ofWas
	}
	if recorded.Job.Running && recorded.ExitCode == nil && (recorded.Job.MustFinish || now.Status == events.StatusOK) {
		now.Status, now.ExitCode = recorded.Status, nil // it may only have ended sooner
	}
	recorded.Output, now.Output = strings.Join(j.was[:ofWas], ""), strings.Join(j.is[:ofIs], "")
	j.was, j.is = j.was[ofWas:], j.is[ofIs:]
	return recorded, now
}

type jobs []*job

func (all jobs) find(recordedID string) *job {
	if at := slices.IndexFunc(all, func(j *job) bool { return j.recordedID == recordedID }); at >= 0 && recordedID != "" {
		return all[at]
	}
	return nil
}

func (all jobs) anyRunning() bool {
	return slices.ContainsFunc(all, func(j *job) bool { return j.running })
}

// renamers turn the recorded ids into the replay's, and back.
func (all jobs) renamers() (toNow, toRecorded *strings.Replacer) {
	var pairs []string
	for _, j := range all {
		if j.recordedID != "" && j.id != "" {
			pairs = append(pairs, j.recordedID, j.id)
		}
	}
	toNow = strings.NewReplacer(slices.Clone(pairs)...)
	slices.Reverse(pairs)
	return toNow, strings.NewReplacer(pairs...)
}
