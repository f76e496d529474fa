package files_test

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/toolworkers/files"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const key = "sk-test-0123456789abcdef"

type args = map[string]any

func newSite(t *testing.T) *kamajitest.Site {
	t.Parallel()
	site := kamajitest.NewSite(t)
	site.Env["OPENAI_API_KEY"] = key
	return site
}

func start(t *testing.T) *kamajitest.Kamaji { return newSite(t).Start(app.Services{}) }

// expect checks a result's status, and that its output has each of the parts, or
// lacks one that starts with "!".
func expect(t *testing.T, result events.ToolFinished, status events.Status, parts ...string) {
	t.Helper()
	if result.Status != status {
		t.Errorf("%s ended as %s, want %s: %.500s", result.Tool, result.Status, status, result.Output)
	}
	for _, part := range parts {
		if part, absent := strings.CutPrefix(part, "!"); strings.Contains(result.Output, part) == absent {
			t.Errorf("%s: %.100q should be there: %t\n%.1000s", result.Tool, part, !absent, result.Output)
		}
	}
}

func expectFile(t *testing.T, site *kamajitest.Site, name, want string) {
	t.Helper()
	if got := site.Get(name); got != want {
		t.Errorf("%s holds %.200q, want %.200q", name, got, want)
	}
}

// step is a call that an agent makes, or something that happens between two.
type step struct {
	tool, input string
	meanwhile   func()
}

// runSteps has an agent take the steps, and returns its session's events.
func runSteps(site *kamajitest.Site, steps ...step) []events.Event {
	script := func(context.Context, models.Request) (events.ModelReplied, error) {
		for len(steps) > 0 {
			next := steps[0]
			steps = steps[1:]
			if next.meanwhile == nil {
				return scripted.Use(next.tool, next.input), nil
			}
			next.meanwhile()
		}
		return scripted.Say("done"), nil
	}
	k := site.Start(app.Services{Models: scripted.Model{Script: script}.Open})
	session, _ := k.Run("go")
	return k.Events(session)
}

func results(site *kamajitest.Site, steps ...step) []events.ToolFinished {
	return kamajitest.Of[events.ToolFinished](runSteps(site, steps...))
}

// bind makes a call with no worker, for what must not be hidden by its overhead.
func bind(t testing.TB, tools []*tool.Tool, call *tool.Call, name string, input any) (*tool.Invocation, error) {
	raw, err := json.Marshal(input)
	kamajitest.Must(t, err)
	for _, candidate := range tools {
		if candidate.Name == name {
			bound, err := candidate.Bind(call, raw)
			if err == nil {
				call.Approved, call.OutputLimit = bound.Plan.Effects, 60_000
			}
			return bound, err
		}
	}
	panic("no tool is named " + name)
}

// FuzzTextForms holds any text to being refused, or to naming one clean path and
// keeping its content.
func FuzzTextForms(f *testing.F) {
	for _, seed := range []string{
		"a.txt", "a:1:2", ":1", "a:-1", "a|||b|||c", "|||", "\ufeff a \r\n", `{"path":"a"}`, `{"path`, "../a:99999999999999999999", "a\x00",
	} {
		f.Add(seed)
	}
	tools, root := files.Tools(), kamajitest.NewSite(f).Workspace
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "?")
		for _, candidate := range tools {
			bound, err := bind(t, tools, &tool.Call{Workspace: root}, candidate.Name, text)
			if err != nil || candidate.Name == "apply_patch" || json.Valid([]byte(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")))) {
				continue
			}
			named := slices.Concat(bound.Plan.Effects.Reads, bound.Plan.Effects.Writes)
			if len(named) != 1 || named[0] != filepath.Clean(named[0]) || !filepath.IsLocal(named[0]) && !filepath.IsAbs(named[0]) {
				t.Fatalf("%s names %q", candidate.Name, named)
			}
			var input struct{ Content string }
			kamajitest.Must(t, json.Unmarshal(bound.Input, &input))
			if _, content, _ := strings.Cut(text, "|||"); candidate.Kind == tool.Write && input.Content != content {
				t.Fatalf("%s would write %q", candidate.Name, input.Content)
			}
		}
	})
}
