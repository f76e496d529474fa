package mistake

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// lesson states the evidence for a cause and adds nothing to it. What a command or a
// model wrote stays in quotes. With no known cause there is no lesson.
func (w *Watch) lesson(m Mistake, why cause, worked string, seq uint64) *events.LessonLearned {
	last := m.Last
	lesson := &events.LessonLearned{
		Lesson: last.ID, Failed: m.Command, Symptom: last.Symptom, Worked: worked, FailedAt: last.Seq, WorkedAt: seq, Task: w.Task,
	}
	failure := Mistake{Command: m.Command, Symptom: last.Symptom}.String()
	outcome := "It passed"
	if worked != m.Command {
		outcome = "`" + worked + "` worked"
	}
	switch why {
	case unknownCause:
		return nil
	case leftSandbox:
		lesson.Text = failure + " in the sandbox. " + outcome + " outside it."
	case moreTime:
		seconds := math.Round(float64(last.TimeoutMS)/100) / 10
		lesson.Text = fmt.Sprintf("`%s` timed out after %g s. %s when given more time.", m.Command, seconds, outcome)
	case otherCommand:
		lesson.Text = failure + ". " + outcome + "."
	case steps:
		lesson.Changed, lesson.Ran = last.Changed, last.Ran
		lesson.Text = failure + ". " + outcome + " after " + last.steps()
	}
	return lesson
}

func (a Attempt) steps() string {
	var steps []string
	if len(a.Changed) > 0 {
		steps = append(steps, "changing "+strings.Join(a.Changed, ", "))
	}
	if len(a.Ran) > 0 {
		steps = append(steps, "running `"+strings.Join(a.Ran, "`, `")+"`")
	}
	if a.Remark == "" {
		return strings.Join(steps, " and ") + "."
	}
	return fmt.Sprintf("%s. The agent had said: %q", strings.Join(steps, " and "), a.Remark)
}

// Defect says why a recorded lesson should not be given, or returns "". Earlier versions
// recorded lessons on less evidence.
func Defect(lesson events.LessonLearned) string {
	keywords := keywordsOf(lesson.Failed, lesson.Symptom)
	related := func(file string) bool { return !isDocument(file) || keywords.mentionFile(file) }
	switch {
	case isOneOff(lesson.Failed, lesson.Worked):
		return "its mistake was a slip that is unlikely to recur"
	case lesson.Failed == lesson.Worked && len(lesson.Ran) == 0 && len(lesson.Changed) > 0 && !slices.ContainsFunc(lesson.Changed, related):
		return "it credits a change to documents that the failure does not name"
	}
	return ""
}

// String describes the failure.
func (m Mistake) String() string {
	if m.Symptom == "" {
		return "`" + m.Command + "` failed"
	}
	return fmt.Sprintf("`%s` failed with %q", m.Command, m.Symptom)
}

// symptomOf picks the line of a failed command's output that best says why: the
// first that names a fault, or else the last.
func symptomOf(output string) string {
	var vague, last string
	for line := range strings.Lines(withoutNotes(output)) {
		line = strings.TrimSpace(line)
		lower := strings.ToLower(line)
		switch {
		case line == "", strings.HasPrefix(line, "$ "):
			continue
		case mentions(lower, "error:", "error[", "fatal:", "panic:", "fail:", "failed ", "undefined", "not found", "no such"),
			mentions(lower, "cannot ", "denied"):
			return brief(line)
		case vague == "" && mentions(lower, "error", "fail", "invalid", "unknown", "usage:"):
			vague = line
		}
		last = line
	}
	return brief(cmp.Or(vague, last))
}

// withoutNotes drops the lines that Kamaji adds to a command's output.
func withoutNotes(output string) string {
	var kept strings.Builder
	for line := range strings.Lines(output) {
		if !protocol.IsCommandNote(line) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

func mentions(line string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(line, word) })
}
