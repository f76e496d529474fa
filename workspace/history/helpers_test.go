package history_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kamaji/kamaji/agents"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/workspace/history"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

var must = kamajitest.Must

func object(pairs ...string) string {
	fields := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		fields[pair[0]] = pair[1]
	}
	encoded, _ := json.Marshal(fields)
	return string(encoded)
}

func shell(command string) events.ModelReplied {
	return scripted.Use("shell_execute", object("command", command))
}

func write(path, content string) events.ModelReplied {
	return scripted.Use("file_write", object("file_path", path, "content", content))
}

func view(path string) events.ModelReplied { return scripted.Use("view", object("path", path)) }

func tasks(prompts ...string) events.ModelReplied {
	var calls []string
	for _, prompt := range prompts {
		calls = append(calls, "task", object("agent", "kamaji", "prompt", prompt))
	}
	return scripted.Use(calls...)
}

// rig is a Kamaji whose model answers each prompt with the replies given for it.
type rig struct {
	*kamajitest.Kamaji
	t     testing.TB
	ctx   context.Context
	model *model
}

type model struct {
	mu          sync.Mutex
	scripts     map[string][]events.ModelReplied
	lastRequest string // the whole of the last request
}

func (m *model) reply(_ context.Context, request models.Request) (events.ModelReplied, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var left []events.ModelReplied
	owed := 0
	lastRequest := []string{request.System}
	defer func() { m.lastRequest = strings.Join(lastRequest, "\n") }()
	for _, message := range request.Messages {
		lastRequest = append(lastRequest, message.Text)
		if script, known := m.scripts[message.Text]; known && message.Role == models.User {
			left = script
		}
		switch {
		case message.Role == models.Tool:
			owed--
		case owed != 0:
			return events.ModelReplied{}, errors.New("a call has no result")
		case message.Role == models.Assistant:
			owed, left = len(message.Calls), left[min(1, len(left)):]
		}
	}
	return append(slices.Clip(left), scripted.Say("done"))[0], nil
}

func newRig(t testing.TB, setUp string) *rig {
	site := kamajitest.NewSite(t)
	site.Env["OPENAI_API_KEY"] = key
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwx", filepath.Dir(site.Home)).Run() })
	r := (&rig{
		Kamaji: &kamajitest.Kamaji{Site: site}, t: t, ctx: t.Context(), model: &model{scripts: map[string][]events.ModelReplied{}},
	}).another(nil)
	r.sh(setUp)
	return r
}

// newSandboxedRig is a rig in dev, where the writes of commands are recorded.
func newSandboxedRig(t testing.TB, setUp string) *rig {
	if !sandbox.Probe().Records {
		t.Skip("the sandbox cannot record writes here")
	}
	r := newRig(t, setUp)
	r.Flags = map[string][]string{"profile": {"dev"}, "allow": {"shell(git)", "shell(git clean -f)",
		"shell(git reset --hard)", "shell(git stash drop)", "shell(git checkout -f)", "shell(git restore)"}}
	return r.another(nil)
}

var ways = []struct {
	name string
	open func(testing.TB, string) *rig
}{{"recorded", newSandboxedRig}, {"inferred", newRig}}

// recordedAndInferred runs a test in the sandbox and without it.
func recordedAndInferred(t *testing.T, name, setUp string, test func(*testing.T, *rig)) {
	for _, way := range ways {
		t.Run(name+", "+way.name, func(t *testing.T) {
			t.Parallel()
			test(t, way.open(t, setUp))
		})
	}
}

const (
	key     = "sk-test-0123456789abcdef"
	gitInit = "git init -q -b main; git config user.name T; git config user.email t@example.com; "
)

// another starts another process on the same folders.
func (r *rig) another(onCommit func(stored bool) error) *rig {
	other := *r
	other.Kamaji = r.Start(app.Services{Models: scripted.Model{Script: r.model.reply}.Open, OnCommit: onCommit})
	return &other
}

// sh is the user at work.
func (r *rig) sh(script string) string {
	r.t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir, command.Env = r.Workspace, r.Environ()
	output, err := command.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func (r *rig) script(prompt string, replies ...events.ModelReplied) {
	r.model.mu.Lock()
	defer r.model.mu.Unlock()
	r.model.scripts[prompt] = replies
}

// turn runs a turn in a session, or in a new one if it is empty, and returns its id.
func (r *rig) turn(session, prompt string, replies ...events.ModelReplied) string {
	r.t.Helper()
	r.script(prompt, replies...)
	request := r.Request(prompt)
	if session != "" {
		request.Session, request.Workspace = session, r.summary(session).Workspace
	}
	if outcome := r.Do(request); outcome.Reason != events.ReasonDone {
		r.t.Fatalf("the turn ended with %+v", outcome)
	}
	return request.Session
}

func (r *rig) summary(session string) ledger.Summary {
	r.t.Helper()
	summary, err := r.Ledger.Find(r.ctx, session, r.Workspace)
	must(r.t, err)
	return summary
}

func (r *rig) results(session string) []events.ToolFinished {
	return kamajitest.Of[events.ToolFinished](r.Events(session))
}

func (r *rig) undo(session string) history.Report {
	r.t.Helper()
	report, err := r.History.Undo(r.ctx, history.Request{Session: session, TakeInferred: true})
	if err != nil {
		r.t.Fatalf("undo: %v: %+v", err, report.Conflicts)
	}
	return report
}

func (r *rig) redo(session string) {
	r.t.Helper()
	if report, err := r.History.Redo(r.ctx, history.Request{Session: session}); err != nil {
		r.t.Fatalf("redo: %v: %+v", err, report.Conflicts)
	}
}

func (r *rig) diff(session string) string {
	r.t.Helper()
	diff, err := r.History.Diff(r.ctx, r.summary(session))
	must(r.t, err)
	return diff.String()
}

func (r *rig) rederives(session string) {
	r.t.Helper()
	must(r.t, agents.Rederive(r.Events(session)))
}

// onDisk reports whether any file of the state folder holds some text.
func (r *rig) onDisk(text string) (found bool) {
	_ = filepath.WalkDir(r.Home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			found = found || bytes.Contains(content, []byte(text))
		}
		return nil
	})
	return found
}

// files is all of a folder but .git: each path's type, mode and content.
type files map[string]string

func filesIn(t testing.TB, dir string) files {
	t.Helper()
	found := files{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		if entry.Name() == ".git" {
			return fs.SkipDir
		}
		info, err := entry.Info()
		content, notLink := os.Readlink(path)
		if notLink != nil {
			raw, _ := os.ReadFile(path)
			content = string(raw)
		}
		found[path[len(dir)+1:]] = fmt.Sprintf("%v %s", info.Mode(), content)
		return err
	}))
	return found
}

func (r *rig) files() files { return filesIn(r.t, r.Workspace) }

func (want files) expect(t testing.TB, when string, got files) {
	t.Helper()
	all := maps.Clone(want)
	maps.Copy(all, got)
	for path := range all {
		if got[path] != want[path] {
			t.Fatalf("%s, %s is %.80q, want %.80q", when, path, got[path], want[path])
		}
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if absent, negated := strings.CutPrefix(part, "NOT "); strings.Contains(text, absent) == negated {
			t.Fatalf("want %q in:\n%s", part, text)
		}
	}
}

// pathsOf marks an inferred change with a question mark.
func pathsOf(changes []events.FileChange) string {
	var paths []string
	for _, change := range changes {
		if change.Inferred {
			change.Path += "?"
		}
		paths = append(paths, change.Path)
	}
	return strings.Join(paths, " ")
}
