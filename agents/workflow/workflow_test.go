package workflow

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/kamaji/kamaji/agents/workflow/template"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/permissions/trust"
)

const sample = `description: Mend a word
inputs:
  folder: {default: .}
steps:
  - id: find
    tool: grep
    input: {pattern: "{{ inputs.word }}", path: "{{inputs.folder}}", limit: 1.10}
  - id: fix
    needs: [find]
    agent: kamaji
    prompt: "Fix these: {{ steps.find.output }}"
`

func TestAProblemNamesItsLine(t *testing.T) {
	for source, want := range map[string]string{
		"":                             "line 1: a workflow needs steps",
		"stepz: []":                    `line 1: a workflow has no key "stepz"`,
		"steps:\n- id: a\n  tol: grep": `line 3: a step has no key "tol"`,
		"steps:\n- tool: grep":         "line 2: a step needs an id",
		"steps:\n- id: a":              "line 2: the step a needs either a tool or an agent",
		"steps:\n- id: a b":            `line 2: "a b" cannot be a name`,
		"steps:\n- id: a\n  ID: b":     `line 3: "ID" is given twice`,
		"steps:\n\t- id: a":            "line 2",
		"steps:\n- {id: a, agent: x}":  "line 2: the step a needs a prompt",

		"steps:\n- {id: a, tool: t}\n---\nsteps: []":    "line 3: a second YAML document",
		"steps:\n- {id: a, tool: Tool-Run}":             "line 2: in the step a, name the tool itself",
		"steps:\n- {id: a, tool: t, prompt: p}":         "line 2: in the step a, a tool takes input",
		"steps:\n- {id: a, tool: t, input: ls}":         "line 2: input must be a mapping",
		"steps:\n- {id: a, tool: t, may_fail: perhaps}": "line 2: may_fail is true or false",
		"steps:\n- {id: a, tool: t}\n- {id: a, tool: t}": "line 3: " +
			"the id a is already that of the step on line 2",
		"steps:\n- {id: a, tool: t, needs: z}": `line 2: the step a needs "z"`,
		"steps:\n- {id: a, tool: t, needs: b}\n- {id: b, tool: t, needs: a}": "line 2: " +
			"the steps form a cycle: a needs b needs a",
		"steps:\n- id: a\n  agent: x\n  prompt: {{ inputs.p }}": "line 4: " +
			"text is expected here; a value that starts with {{",
		"steps:\n- id: a\n  tool: t\n  input:\n    path: {{ inputs.p }}": "line 5: " +
			"a value that starts with {{ needs quotes",
		"steps:\n- id: a\n  agent: x\n  prompt: '{{ input.p }}'":        `line 4: "{{ input.p }}" is not`,
		"steps:\n- id: a\n  agent: x\n  prompt: '{{ steps.z.output }}'": `line 4: there is no step "z"`,
		"steps:\n- {id: a, tool: t}\n- {id: b, agent: x, prompt: '{{ steps.a.output }}'}": "line 3: " +
			"the step b uses a without waiting for it",
		"steps:\n- id: a\n  tool: t\n  input: {command: 'eval {{ inputs.p }}'}": "line 4: a value can stand in a command only",
		"steps:\n- id: a\n  tool: t\n  input: &loop {again: *loop}":             "aliases",
	} {
		if _, err := Parse("flow", source); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", source, err, want)
		}
	}
}

func TestInputs(t *testing.T) {
	flow, err := Parse("flow", sample)
	if err != nil {
		t.Fatal(err)
	}
	if got := string(flow.Steps[0].Input); !strings.Contains(got, `"limit":"1.10"`) {
		t.Errorf("a scalar was not kept as written: %s", got)
	}
	start, err := flow.Start(map[string]string{"word": ""})
	if want := map[string]string{"word": "", "folder": "."}; err != nil || !reflect.DeepEqual(start.Inputs, want) {
		t.Errorf("got %v, %v; want %v", start.Inputs, err, want)
	}
	if _, err := flow.Start(nil); !strings.Contains(fmt.Sprint(err), `line 7: the input "word" is missing`) {
		t.Errorf("with no input: %v", err)
	}
	if _, err := flow.Start(map[string]string{"wrod": "x"}); !strings.Contains(fmt.Sprint(err), "it takes [folder] word") {
		t.Errorf("with a misspelt input: %v", err)
	}
}

func TestALibraryReadsFilesAsPeopleSaveThemAndSkipsBrokenOnes(t *testing.T) {
	user := t.TempDir()
	saved := "\ufeff" + strings.NewReplacer("\n", "\r\n", "steps:", "Steps:", "needs:", "NEEDS:").Replace(sample) + "\r\n---\r\n"
	if err := os.Mkdir(filepath.Join(user, "workflows"), 0o755); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{"Flow.YML": saved, "review.yaml": "steps: 7", "huge.yaml": strings.Repeat("#",
		maxFileSize+1)} {
		if err := os.WriteFile(filepath.Join(user, "workflows", name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	library := List(user, trust.Store{Workspace: t.TempDir()})
	clean, _ := Parse("flow", sample)
	if flow, err := library.Find("FLOW"); err != nil || !reflect.DeepEqual(flow.Steps, clean.Steps) {
		t.Errorf("got %+v, %v; want %+v", flow.Steps, err, clean.Steps)
	}
	if _, err := library.Find("review"); !strings.Contains(fmt.Sprint(err), "review.yaml: line 1") {
		t.Errorf("a broken file must not fall back to the built-in workflow: %v", err)
	}
	if len(library.List) != 2 || len(library.Problems) != 2 {
		t.Errorf("got %d workflows, and the problems %q", len(library.List), library.Problems)
	}
}

func TestAWorkspacesWorkflowReplacesAnotherOnlyOnceTrusted(t *testing.T) {
	store := trust.Store{StateDir: t.TempDir(), Workspace: t.TempDir()}
	files := fstest.MapFS{"Review.yml": {Data: []byte(sample)}, "new.yaml": {Data: []byte(sample)}}
	if err := os.CopyFS(filepath.Join(store.Workspace, trust.WorkflowsFolder), files); err != nil {
		t.Fatal(err)
	}
	for _, trusted := range []bool{false, true} {
		library := List(t.TempDir(), store)
		review, _ := library.Find("review")
		if _, err := library.Find("new"); err != nil || (review.Source == "built-in") == trusted {
			t.Errorf("trusted %t: review is from %s; new: %v", trusted, review.Source, err)
		}
		if err := store.Accept(store.Files()); err != nil {
			t.Fatal(err)
		}
	}
}

// What is accepted can be run to its end, and each value is there when it is used.
func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add("steps: &a [*a]")
	f.Add("steps:\n- {id: b, needs: [a, a], tool: bash, input: &i {command: 'echo {{ steps.a.status }}'}}\n- {id: " +
		"a, tool: t}\n- {id: c, needs: b, tool: t, input: *i}")
	f.Fuzz(func(t *testing.T, source string) {
		flow, err := Parse("flow", source)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "line ") {
				t.Fatalf("%q names no line", err)
			}
			return
		}
		finished := map[string]bool{}
		for range flow.Steps {
			at := slices.IndexFunc(flow.Steps, func(step events.WorkflowStep) bool {
				return !finished[step.ID] && !slices.ContainsFunc(step.Needs, func(id string) bool { return !finished[id] })
			})
			if at < 0 {
				t.Fatalf("after %v no step can start", finished)
			}
			step := flow.Steps[at]
			value := func(r template.Reference) string {
				if !finished[r.Step] && flow.input(r.Input) == nil {
					t.Fatalf("%s uses %+v, which has no value", step.ID, r)
				}
				return "a 'value'"
			}
			if step.Agent != "" {
				_, err = template.Text(step.Prompt, value)
			} else if step.Input != nil {
				_, err = template.Input(step.Input, value)
			}
			finished[step.ID] = true
			if err != nil {
				t.Fatalf("%s would fail only when it runs: %v", step.ID, err)
			}
		}
	})
}
