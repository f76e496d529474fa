package mistake

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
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
		return "its mistake was a one-off that is unlikely to recur"
	case lesson.Failed == lesson.Worked && len(lesson.Ran) == 0 && len(lesson.Changed) > 0 && !slices.ContainsFunc(lesson.Changed, related):
		return "it credits a change to documents that the failure does not name"
	}
	return ""
}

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

func withoutNotes(output string) string {
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(output)), protocol.IsCommandNote), "")
}

func mentions(line string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(line, word) })
}

const (
	// manifests decide how a project builds, whatever a failure names.
	manifests = " go.mod go.sum go.work package.json package-lock.json pnpm-lock.yaml yarn.lock tsconfig.json cargo.toml" +
		" pyproject.toml setup.py setup.cfg requirements.txt pytest.ini tox.ini conftest.py makefile cmakelists.txt gemfile" +
		" pom.xml build.gradle build.gradle.kts composer.json "
	documents = " .md .markdown .rst .adoc readme license changelog notes todo authors contributing "
	// installers are the subcommands that get a project ready to run.
	installers = " install ci add get mod sync generate migrate restore up venv "
	// commonWords are in so many commands and outputs that sharing one shows nothing.
	commonWords = " sh bash python python3 src lib test tests run main the to in of not no is error file exit code failed fail "

	searchLimit = 8 << 10 // how much of a failure's output is searched
)

// Attempt is the latest failure of a mistake, and what has been done since. A step
// that came before a failure did not fix it.
type Attempt struct {
	ID               string // of the lesson that it would yield
	Seq              uint64
	Symptom          string
	Sandboxed        bool
	SandboxSuspected bool
	TimeoutMS        int64 // how long it had run, if it timed out
	Keywords         Keywords

	// Changed and Ran are the steps that the keywords mention.
	Changed, Ran []string
	Remark       string // what the model said with the first of them
	// Unexplained is set by any other step that might matter.
	Unexplained bool
}

// Keywords are the words of a failed command and its output, between spaces.
type Keywords string

func keywordsOf(command, output string) Keywords {
	words := wordsOf(command + " " + text.Clip(output, searchLimit))
	slices.Sort(words)
	return Keywords(" " + strings.Join(slices.Compact(words), " ") + " ")
}

// wordsOf gives a name such as date_test.go both whole and in parts.
func wordsOf(source string) (words []string) {
	inPart := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	endsName := func(r rune) bool { return !inPart(r) && !strings.ContainsRune("._-", r) }
	for name := range strings.FieldsFuncSeq(strings.ToLower(source), endsName) {
		name = strings.TrimRight(name, ".")
		words = append(words, name, strings.TrimSuffix(name, path.Ext(name)))
		words = append(words, strings.FieldsFunc(name, func(r rune) bool { return !inPart(r) })...)
	}
	return words
}

func (c Keywords) has(word string) bool { return inList(string(c), word) && !inList(commonWords, word) }

// mentionFile reports whether a failure names a file, the module or package that it is
// part of, or a test of it.
func (c Keywords) mentionFile(file string) bool {
	file = strings.ToLower(file)
	name, extension := path.Base(file), path.Ext(file)
	switch {
	case c.has(name), inList(manifests, name):
		return true
	case isDocument(file):
		return false
	}
	return c.has(strings.TrimSuffix(name, extension)) || c.has(path.Base(path.Dir(file))) && strings.Contains(string(c), extension+" ")
}

func isDocument(file string) bool {
	name := strings.ToLower(path.Base(file))
	extension := path.Ext(name)
	isText := extension == "" || extension == ".txt"
	return inList(documents, extension) || isText && inList(documents, strings.TrimSuffix(name, extension))
}

// explain reports whether a command installs something, or works on what a failure names.
func (c Keywords) explain(ran command) bool {
	return slices.ContainsFunc(ran.names, func(name string) bool { return inList(installers, name) }) ||
		slices.ContainsFunc(slices.Concat(ran.names[min(1, len(ran.names)):], ran.arguments), func(word string) bool {
			return !strings.HasPrefix(word, "-") && c.has(strings.ToLower(path.Base(strings.Trim(word, `'"`))))
		})
}

// step is a call that may have changed something.
type step struct {
	label   string // of a command or a delegated task; empty for an edit
	command command
	changes []events.FileChange
	remark  string
	failed  bool
}

func (a *Attempt) add(s step) {
	var linked []string
	others := false
	for _, change := range s.changes {
		switch {
		case change.After.Kind == events.Folder, change.Ignored && s.command.program != "": // a log or a database is not a fix
		case a.Keywords.mentionFile(change.Path):
			linked = append(linked, brief(change.Path))
		case !isDocument(change.Path):
			others = true
		}
	}
	if s.failed { // so it is not a fix to repeat
		a.Unexplained = a.Unexplained || others || len(linked) > 0
		return
	}
	explained := len(linked) > 0 || s.label != "" && a.Keywords.explain(s.command)
	if !explained {
		onlyDocuments := len(s.changes) > 0 && !others
		a.Unexplained = a.Unexplained || others || s.label != "" && !onlyDocuments
		return
	}
	for _, file := range linked {
		a.Changed = latest(a.Changed, file)
	}
	if s.label != "" {
		a.Ran = latest(a.Ran, s.label)
	}
	if a.Remark == "" {
		a.Remark = s.remark
	}
}

func latest(list []string, item string) []string {
	list = append(without(list, []string{item}), item)
	return list[max(0, len(list)-maxNamed):]
}

// cause is the one difference between a failure and a success that explains it.
type cause int

const (
	unknownCause cause = iota
	leftSandbox
	moreTime
	otherCommand
	steps
)

// success is a run of a command that had failed.
type success struct {
	sandboxed  bool
	durationMS int64
	altered    bool // it is not exactly the command that failed
}

// causeOf finds none if nothing differed, as with a flaky command, or if several
// things did and any of them might be the cause.
func causeOf(failed Attempt, passed success) cause {
	stepped := len(failed.Changed)+len(failed.Ran) > 0
	tookLonger := failed.TimeoutMS > 0 && passed.durationMS >= failed.TimeoutMS
	switch {
	case failed.Sandboxed != passed.sandboxed:
		if failed.SandboxSuspected && !stepped {
			return leftSandbox
		}
	case failed.Unexplained:
	case tookLonger:
		if !stepped && !passed.altered {
			return moreTime
		}
	case passed.altered && !stepped:
		return otherCommand
	case stepped && !passed.altered:
		return steps
	}
	return unknownCause
}
