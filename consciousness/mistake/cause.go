package mistake

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

const (
	// manifests decide how a project builds, whatever a failure names.
	manifests = " go.mod go.sum go.work package.json package-lock.json pnpm-lock.yaml yarn.lock tsconfig.json cargo.toml pyproject.toml setup.py setup.cfg" +
		" requirements.txt pytest.ini tox.ini conftest.py makefile cmakelists.txt gemfile pom.xml build.gradle build.gradle.kts composer.json "
	documents = " .md .markdown .rst .adoc readme license changelog notes todo authors contributing "
	// installers are the subcommands that get a project ready to run.
	installers = " install ci add get mod sync generate migrate restore up venv "
	// vagueWords are in so many commands and outputs that sharing one shows nothing.
	vagueWords = " sh bash python python3 src lib test tests run main the to in of not no is error file exit code failed fail "

	cluesLength = 8 << 10 // how much of a failure's output is searched
)

// Attempt is the latest failure of a mistake, and what has been done since. A step
// that came before a failure did not fix it.
type Attempt struct {
	ID        string // of the lesson that it would yield
	Seq       uint64
	Symptom   string
	Sandboxed bool
	Blocked   bool  // its result suspected the sandbox
	TimeoutMS int64 // how long it had run, if it timed out
	Clues     Clues

	// Changed and Ran are the steps that the clues point to.
	Changed, Ran []string
	Said         string // with the first of them
	// Unexplained is set by any other step that might matter.
	Unexplained bool
}

// Clues are the words of a failed command and its output, between spaces.
type Clues string

func cluesOf(command, output string) Clues {
	words := wordsOf(command + " " + text.Clip(output, cluesLength))
	slices.Sort(words)
	return Clues(" " + strings.Join(slices.Compact(words), " ") + " ")
}

// wordsOf gives a name such as date_test.go both whole and in parts.
func wordsOf(source string) (words []string) {
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	for name := range strings.FieldsFuncSeq(strings.ToLower(source), func(r rune) bool { return !inWord(r) && !strings.ContainsRune("._-", r) }) {
		name = strings.TrimRight(name, ".")
		words = append(append(words, name, strings.TrimSuffix(name, path.Ext(name))), strings.FieldsFunc(name, func(r rune) bool { return !inWord(r) })...)
	}
	return words
}

func (c Clues) has(word string) bool { return among(string(c), word) && !among(vagueWords, word) }

// pointTo reports whether a failure names a file, the module or package that it is
// part of, or a test of it.
func (c Clues) pointTo(file string) bool {
	file = strings.ToLower(file)
	name, extension := path.Base(file), path.Ext(file)
	switch {
	case c.has(name), among(manifests, name):
		return true
	case isDocument(file):
		return false
	}
	return c.has(strings.TrimSuffix(name, extension)) || c.has(path.Base(path.Dir(file))) && strings.Contains(string(c), extension+" ")
}

func isDocument(file string) bool {
	name := strings.ToLower(path.Base(file))
	extension := path.Ext(name)
	return among(documents, extension) || (extension == "" || extension == ".txt") && among(documents, strings.TrimSuffix(name, extension))
}

// explain reports whether a command installs something, or works on what a failure names.
func (c Clues) explain(ran command) bool {
	return slices.ContainsFunc(ran.names, func(name string) bool { return among(installers, name) }) ||
		slices.ContainsFunc(slices.Concat(ran.names[min(1, len(ran.names)):], ran.arguments), func(word string) bool {
			return !strings.HasPrefix(word, "-") && c.has(strings.ToLower(path.Base(strings.Trim(word, `'"`))))
		})
}

// step is a call that may have changed something.
type step struct {
	label   string // of a command or a delegated task; empty for an edit
	command command
	changes []events.FileChange
	said    string
	failed  bool
}

// add weighs a step that followed the failure.
func (a *Attempt) add(s step) {
	var linked []string
	others := false
	for _, change := range s.changes {
		switch {
		case change.After.Kind == events.Folder, change.Ignored && s.command.program != "": // a log or a database is no fix
		case a.Clues.pointTo(change.Path):
			linked = append(linked, brief(change.Path))
		case !isDocument(change.Path):
			others = true
		}
	}
	if s.failed { // which is no fix to repeat
		a.Unexplained = a.Unexplained || others || len(linked) > 0
		return
	}
	explained := len(linked) > 0 || s.label != "" && a.Clues.explain(s.command)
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
	if a.Said == "" {
		a.Said = s.said
	}
}

func latest(list []string, item string) []string {
	list = append(without(list, []string{item}), item)
	return list[max(0, len(list)-mostNamed):]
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
	altered    bool // it is not the very command that failed
}

// causeOf finds none if nothing differed, as with a flaky command, or if several
// things did and any of them might be the cause.
func causeOf(failed Attempt, passed success) cause {
	stepped := len(failed.Changed)+len(failed.Ran) > 0
	tookLonger := failed.TimeoutMS > 0 && passed.durationMS >= failed.TimeoutMS
	switch {
	case failed.Sandboxed != passed.sandboxed:
		if failed.Blocked && !stepped {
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
