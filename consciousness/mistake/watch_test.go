package mistake

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
)

// session feeds a Watch, and keeps what it finds.
type session struct {
	Watch
	seq         uint64
	made, fixed int
	lessons     []events.LessonLearned
}

func begin(start events.SessionStarted) *session {
	s := &session{}
	s.add(start, events.TurnStarted{Goal: events.GoalAnswer})
	return s
}

func (s *session) add(payloads ...events.Payload) {
	for _, data := range payloads {
		s.seq++
		found := s.Apply(events.Event{Seq: s.seq, Data: data})
		s.fixed += len(found.Fixed)
		if found.Made != nil {
			s.made++
		}
		if found.Lesson != nil {
			s.lessons = append(s.lessons, *found.Lesson)
		}
	}
}

func call(id, command string, code int, output string) (start, end events.Payload) {
	result := events.ToolFinished{Call: id, Tool: "shell_execute", Status: events.StatusOK, ExitCode: &code, Output: output}
	if code != 0 {
		result.Status = events.StatusError
	}
	if command == "CHECK" {
		result.Tool = CheckTool
	}
	command, result = mark(command, result)
	return events.ToolStarted{Call: id, Plan: events.Plan{Effects: events.Effects{Command: command}}}, result
}

// mark applies the words before a command that start with a plus. One that is not
// listed is the output.
func mark(command string, result events.ToolFinished) (string, events.ToolFinished) {
	for strings.HasPrefix(command, "+") {
		var name string
		switch name, command, _ = strings.Cut(command, " "); name {
		case "+sandbox":
			result.Metadata = []byte(`{"sandboxed":true}`)
		case "+blocked":
			result.Metadata = []byte(`{"sandboxed":true,"sandbox_suspected":true}`)
			result.Output = "dial tcp: no such host\n[exit code 1]\n[Sandbox: there is no network here.]"
		case "+timeout":
			result.Metadata, result.DurationMS = []byte(`{"timed_out":true}`), 5000
		case "+slow":
			result.DurationMS = 9000
		case "+pipe":
			result.PipeFailures, result.Output = []events.PipeFailure{{ExitCode: 1}},
				"oops\n[`make` failed with exit code 1, before a pipe.]"
		default:
			result.Output = strings.ReplaceAll(name[1:], "~", " ")
		}
	}
	return command, result
}

// play takes steps such as "2 make" (an exit code and a command), "edit a.go" and "turn".
func (s *session) play(steps ...string) *session {
	for _, step := range steps {
		switch first, rest, _ := strings.Cut(step, " "); first {
		case "turn":
			s.add(events.TurnFinished{}, events.TurnStarted{Goal: events.GoalAnswer})
		case "interrupt":
			s.add(events.TurnInterrupted{})
		case "say":
			s.add(events.ModelReplied{Text: rest})
		case "edit":
			s.add(events.ToolStarted{Call: "e"}, events.ToolFinished{
				Call: "e", Status: events.StatusOK, FileHistory: events.FileHistory{Changes: []events.FileChange{{Path: rest}}},
			})
		default:
			s.add(call("c", rest, int(first[0]-'0'), "oops\n[exit code 1]"))
		}
	}
	return s
}

func TestOnlyAFixThatWasSeenToWorkTeaches(t *testing.T) {
	for name, c := range map[string]struct {
		steps       []string
		made, fixed int
		lesson      string
	}{
		"no failure":      {[]string{"0 make"}, 0, 0, ""},
		"unfixed":         {[]string{"2 make", "edit a.c", "2 make"}, 1, 0, ""},
		"flaky":           {[]string{"2 make", "0 cat Makefile", "0 git diff", "0 make"}, 1, 1, ""},
		"other arguments": {[]string{"2 sh v.sh", "0 sh v.sh --mode"}, 1, 1, "`sh v.sh` failed with \"oops\". `sh v.sh --mode` worked."},
		"two attempts":    {[]string{"2 gen --a", "2 gen --b", "0 gen --c"}, 2, 2, "`gen --a` failed with \"oops\". `gen --c` worked."},
		"an edit": {[]string{"1 +a_test.go:7:~off go test ./...", "say Off by one.", "edit a.go", "say Again.", "0 go test ./..."}, 1, 1,
			"`go test ./...` failed with \"a_test.go:7: off\". It passed after changing a.go. The agent had said: \"Off by one.\""},
		"another command": {[]string{"1 npm test", "0 npm ci", "0 npm test"}, 1, 1,
			"`npm test` failed with \"oops\". It passed after running `npm ci`."},
		"in a later turn": {[]string{"2 +a.c make", "turn", "edit a.c", "0 make"}, 1, 1, ""},
		"its environment": {[]string{"1 pytest", "0 cd api && TZ=UTC pytest"}, 1, 1,
			"`pytest` failed with \"oops\". `cd api && TZ=UTC pytest` worked."},
		"a check's option": {[]string{"1 go test ./...", "0 go test -tags db ./..."}, 1, 1,
			"`go test ./...` failed with \"oops\". `go test -tags db ./...` worked."},
		"the whole check":  {[]string{"1 go test ./a", "edit a.go", "0 CHECK"}, 1, 1, ""},
		"a script":         {[]string{"1 python3 <<E\na\nE", "edit a.py", "0 python3 <<E\na\nE"}, 1, 1, ""},
		"another script":   {[]string{"2 sh a.sh", "0 sh b.sh"}, 1, 0, ""},
		"another verb":     {[]string{"1 go vet ./...", "0 go list ./..."}, 1, 0, ""},
		"other work":       {[]string{"1 cat notes.txt", "0 cat Makefile"}, 1, 0, ""},
		"much later":       {[]string{"2 gen --a", "turn", "0 gen --b"}, 1, 0, ""},
		"only its help":    {[]string{"2 gen", "0 gen --help"}, 1, 0, ""},
		"fewer tests":      {[]string{"1 go test ./...", "0 go test -run TestA ./...", "0 go test ./a", "0 go test -v ./a"}, 1, 0, ""},
		"a hidden status":  {[]string{"2 make", "0 make || true", "0 make | tail", "0 make; echo done", "0 make &"}, 1, 0, ""},
		"a search":         {[]string{"1 grep x f", "1 cat f | grep x", "1 command -v cc"}, 0, 0, ""},
		"an interrupt":     {[]string{"interrupt", "1 make"}, 0, 0, ""},
		"not shell syntax": {[]string{"2 gen '", "0 gen"}, 1, 0, ""},
		"the sandbox": {[]string{"1 +blocked go get x.org/y", "edit README.md", "0 go get x.org/y"}, 1, 1,
			"`go get x.org/y` failed with \"dial tcp: no such host\" in the sandbox. It passed outside it."},
		"the sandbox, unproven": {[]string{"1 +sandbox make", "edit Makefile", "0 make"}, 1, 1, ""},
		"the sandbox or a step": {[]string{"1 +blocked make", "edit Makefile", "0 make"}, 1, 1, ""},
		"more time": {[]string{"1 +timeout make", "edit README.md", "0 +slow make"}, 1, 1,
			"`make` timed out after 5 s. It passed when given more time."},
		"more time or a step":   {[]string{"1 +timeout make", "edit Makefile", "0 +slow make"}, 1, 1, ""},
		"a flag or a step":      {[]string{"2 +a.c make", "edit a.c", "0 make -j1"}, 1, 1, ""},
		"a flag and a document": {[]string{"2 gen", "edit docs/gen.md", "0 gen -f"}, 1, 1, "`gen` failed with \"oops\". `gen -f` worked."},
		"an unrelated edit":     {[]string{"2 +a.c make", "edit other.py", "0 make"}, 1, 1, ""},
		"an unrelated command":  {[]string{"2 make", "0 git stash", "0 make"}, 1, 1, ""},
		"two possible fixes":    {[]string{"2 +a.c make", "edit a.c", "0 ./start-db", "0 make"}, 1, 1, ""},
		"a fix and a document": {[]string{"2 +a.c make", "say Docs.", "edit README.md", "say Fix.", "edit a.c", "0 make"}, 1, 1,
			"`make` failed with \"a.c\". It passed after changing a.c. The agent had said: \"Fix.\""},
		"a step that did not help": {[]string{"2 +a.c~b.c make", "edit a.c", "2 +b.c make", "edit b.c", "0 make"}, 1, 1,
			"`make` failed with \"b.c\". It passed after changing b.c."},
		"flaky after a step": {[]string{"2 +a.c make", "edit a.c", "2 +a.c make", "0 make"}, 1, 1, ""},
		"flaky and louder":   {[]string{"1 pytest", "0 time pytest -v 2>&1"}, 1, 1, ""},
		"a typo": {[]string{"2 gen --stirct", "0 gen --strict", "1 cd apii && make", "0 cd api && make",
			"1 cat a/READM", "0 cat a/README"}, 3, 3, ""},
		"another operand":         {[]string{"1 gen old.json", "0 gen new.json"}, 1, 1, ""},
		"a failure before a pipe": {[]string{"0 +pipe make | tail -5", "edit Makefile", "0 +pipe make | tail -5"}, 1, 0, ""},
		"a fix before a pipe": {[]string{"0 +pipe make | tail -5", "edit Makefile", "0 make | tail -9"}, 1, 1,
			"`make | tail -5` failed with \"oops\". `make | tail -9` worked after changing Makefile."},
		"cut short":         {[]string{"0 +pipe make | head", "edit Makefile", "0 make | head"}, 1, 1, ""},
		"a wrapped program": {[]string{"2 gen", "0 timeout 5 gen -f"}, 1, 1, "`gen` failed with \"oops\". `timeout 5 gen -f` worked."},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(events.SessionStarted{Workspace: "/w"}).play(c.steps...)
			var lesson string
			for _, learned := range s.lessons {
				lesson += learned.Text
			}
			if s.made != c.made || s.fixed != c.fixed || lesson != c.lesson {
				t.Errorf("got %d made, %d fixed and %q; want %d, %d and %q", s.made, s.fixed, lesson, c.made, c.fixed, c.lesson)
			}
		})
	}
}

func TestACommandThatRanAlongsideIsNoFix(t *testing.T) {
	s := begin(events.SessionStarted{Workspace: "/w"})
	startA, endA := call("a", "gen", 2, "")
	startB, endB := call("b", "gen -f", 0, "")
	s.add(startA, startB, endA, endB)
	if s.fixed != 0 {
		t.Errorf("it was taken for one: %v", s.lessons)
	}
}

func TestASlowCommandEndsWithItsJob(t *testing.T) {
	s := begin(events.SessionStarted{Workspace: "/w"}).play("1 +timeout make")
	start, _ := call("slow", "make", 0, "")
	job := events.JobStatus{ID: "j1", Running: true, MustFinish: true}
	s.add(start, events.ToolFinished{Call: "slow", Status: events.StatusOK, Job: job})
	job.Running = false
	s.add(events.ToolStarted{Call: "wait"}, events.ToolFinished{Call: "wait", Status: events.StatusOK, ExitCode: new(0), Job: job})
	if len(s.lessons) != 1 || !strings.Contains(s.lessons[0].Text, "more time") {
		t.Errorf("got %v", s.lessons)
	}
}

func TestOneFaultHasOneIDInItsWorkspace(t *testing.T) {
	id := func(start events.SessionStarted, line int) string {
		s := begin(start)
		s.add(call("c", "cc "+start.Workspace+"/a.c", 1,
			fmt.Sprintf("compiling\n%s/a.c:%d: error: no type\n1 error", start.Workspace, line)))
		return s.Open[0].ID
	}
	own := id(events.SessionStarted{Workspace: "/w"}, 3)
	if inCopy := id(events.SessionStarted{Workspace: "/copy", Origin: "/w"}, 41); inCopy != own {
		t.Error("a child's copy, or another line number, made it another")
	}
	if id(events.SessionStarted{Workspace: "/other"}, 3) == own {
		t.Error("two workspaces share it")
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"", "env -i", "a=b", "npm run", "f() { x; }", "cat <<E | sh\nx\nE", "if a; then b; fi > $x",
		"a \\\r\n b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		if c := parse(script); c.program != "" && !c.corrects(c) {
			t.Errorf("%q is not another attempt at itself", script)
		}
	})
}

func TestOutputThatQuotesASandboxNoteDoesNotBlameTheSandbox(t *testing.T) {
	s := begin(events.SessionStarted{}).play("1 +sandbox +[Sandbox:~quoted] make", "0 make")
	if s.fixed != 1 || len(s.lessons) > 0 {
		t.Errorf("%d fixed, with the lessons %+v", s.fixed, s.lessons)
	}
}
