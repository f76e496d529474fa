package tool_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/toolworkers/container"
	"github.com/kamaji/kamaji/toolworkers/files"
	"github.com/kamaji/kamaji/toolworkers/git"
	"github.com/kamaji/kamaji/toolworkers/search"
	"github.com/kamaji/kamaji/toolworkers/self"
	"github.com/kamaji/kamaji/toolworkers/shell"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/toolworkers/web"
)

// Whatever form an input takes, the object that it is read as plans the same call,
// whether that comes as JSON or as text. Nothing is run.
func FuzzEveryFormOfAnInputPlansTheSameCall(f *testing.F) {
	for _, seed := range []string{
		"", "a b", "a:1:2", "a|||b", "http://h.test/a|||b", "\ufeff{\"path\": \"a\", \"limit\": \"5\"}", `{"paths": "a"}`,
		`{"command": "ls", "timeout": 1e300}`,
		`{"file": "a", "edits": "[{\"old\": \"a\", \"new\": \"b\"}]"}`,
		`{"operation": "create", "image": "i", "volumes": ["./a:/b:ro"], "env": "A=b"}`,
		`{"url": "HTTP://u:p@[::1]:80/", "format": "html"}`, `{"name": "view", "input": {"a": 1}}`, `{"steps": {"text": "a"}}`,
		`{"title": "-a", "draft": "true"}`,
	} {
		f.Add(seed)
	}
	unset := func(string) string { return "" }
	tools := slices.Concat(files.Tools(), search.Tools(unset), shell.New(nil, nil).Tools(), git.Tools(nil), web.Tools(unset),
		container.Tools(nil), self.Tools())
	// These ask git which files are in conflict.
	tools = slices.DeleteFunc(tools, func(t *tool.Tool) bool { return strings.Contains(t.Name, "resolve") })
	workspace := f.TempDir()
	asText := func(input string) json.RawMessage {
		quoted, _ := json.Marshal(input)
		return quoted
	}
	f.Fuzz(func(t *testing.T, input string) {
		for _, candidate := range tools {
			first, err := candidate.Bind(&tool.Call{Workspace: workspace}, asText(input))
			if err != nil {
				continue
			}
			if strings.ContainsAny(first.Plan.Title, "\n\r\x1b") {
				t.Fatalf("the title %q would break out of its line", first.Plan.Title)
			}
			for _, form := range []json.RawMessage{first.Input, asText(string(first.Input))} {
				again, err := candidate.Bind(&tool.Call{Workspace: workspace}, form)
				if err != nil || string(again.Input) != string(first.Input) || !reflect.DeepEqual(again.Plan, first.Plan) {
					t.Fatalf("%s planned %+v, and from %s: %+v, %v", candidate.Name, first.Plan, form, again, err)
				}
			}
		}
	})
}
