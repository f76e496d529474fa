package toolworkers_test

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
)

func TestCallsAsOtherAgentsMakeThem(t *testing.T) {
	k := kt.NewSite(t).Start(app.Services{})
	const original, edited = "one\ntwo\nthree\n", "one\n2\nthree\n"
	const patch = `*** Begin Patch\n*** Update File: f\n-two\n+2\n*** End Patch`
	for _, c := range []struct{ name, input, says, leaves string }{
		{"Read", `{"file_path":"d/f","offset":1,"limit":"1"}`, "lines 2-2", original},
		{"functions.view", `{"path":"d/f","view_range":[2,-1]}`, "lines 2-3", original},
		{"view<|channel|>commentary", `{"filePath":"d/f","startLine":2,"endLine":2}`, "lines 2-2", original},
		{"ReadFile", `{"absolute_path":"d/f","offset":2,"limit":1}`, "lines 2-2", original},
		{"LS", `{"path":"d","ignore":["*.log"]}`, "f", original},
		{"list_dir", `{"dir_path":".","offset":1,"limit":25,"depth":2}`, "f", original},
		{"grep_files", `{"pattern":"two","include":"f","limit":5}`, "d/f", original},
		{"search_file_content", `{"pattern":"two","dir_path":"d"}`, "d/f", original},
		{"Glob", `{"pattern":"**/F","case_sensitive":false,"respect_git_ignore":true}`, "d/f", original},
		{"MultiEdit", `{"file_path":"d/f","edits":[{"old_string":"two","new_string":2}]}`, "", edited},
		{"edit", `{"path":"d/f","edits":[{"oldText":"two","newText":"2"}]}`, "", edited},
		{"replace", `{"file_path":"d/f","instruction":"use a digit","old_string":"two","new_string":"2",` +
			`"expected_replacements":1}`, "", edited},
		{"str_replace_editor", `{"command":"view","path":"d/f","view_range":"[1, 2]"}`, "lines 1-2", original},
		{"str_replace_editor", `{"command":"view","path":"d"}`, "📄 f", original},
		{"str_replace_editor", `{"command":"create","path":"d/f","file_text":"x"}`, "", "x"},
		{"str_replace_editor", `{"command":"str_replace","path":"d/f","old_str":"two\n"}`, "", "one\nthree\n"},
		{"str_replace_editor", `{"command":"insert","path":"d/f","insert_line":0,"new_str":"zero"}`, "", "zero\n" + original},
		{"str_replace_based_edit_tool", `{"command":"insert","path":"d/f","insert_line":3,"insert_text":"four\n"}`, "",
			original + "four\n"},
		{"patch", `{"patchText":"` + patch + `","workdir":"d"}`, "Updated d/f", edited},
		{"shell", `{"command":["apply_patch","` + patch + `"],"workdir":"d"}`, "Updated d/f", edited},
		{"shell", `{"command":["bash","-lc","cd d && apply_patch <<'EOF'\n` + patch + `\nEOF\n"]}`, "Updated d/f", edited},
		{"bash", `{"command":"apply_patch <<EOF\n` + patch + `\nEOF","working_directory":"d"}`, "Updated d/f", edited},
		{"exec_command", `{"cmd":"cd d && apply_patch '` + patch + `'"}`, "Updated d/f", edited},
	} {
		k.Put("d/f", original)
		kt.Expect(t, k.Tool(c.name, c.input), events.StatusOK, c.says)
		if k.Get("d/f") != c.leaves {
			t.Errorf("%s %s left %q", c.name, c.input, k.Get("d/f"))
		}
	}
	kt.Expect(t, k.Tool("str_replace_editor", `{"command":"undo_edit","path":"d/f"}`), events.StatusError, `"str_replace"`)
}

func TestAnObjectIsTheContentOfAJSONFileOnly(t *testing.T) {
	k := kt.NewSite(t).Play(scripted.Use("Write", `{"file_path":"p.json","content":{"z":"a<b","a":[12345678901234567890]}}`),
		scripted.Say("done"))
	k.Run("go")
	if got := k.Get("p.json"); got != "{\n  \"z\": \"a<b\",\n  \"a\": [\n    12345678901234567890\n  ]\n}\n" {
		t.Errorf("got %s", got)
	}
	kt.Expect(t, k.Tool("Write", `{"file_path":"p.py","content":{"a":1}}`), events.StatusError, `"content" must be of type string`)
}

func TestPlansTasksAndQuestionsAsOtherAgentsSendThem(t *testing.T) {
	k := kt.NewSite(t).Start(app.Services{})
	const plan = `{"steps":[{"state":"doing","text":"a"}]}`
	for _, c := range [][3]string{
		{"TodoWrite", `{"todos":[{"content":"a","status":"in_progress","activeForm":"b"}]}`, plan},
		{"todowrite",
			`{"todos":[{"id":"1","content":"a","status":"in_progress","priority":"high"},{"content":"b","status":"cancelled"}]}`, plan},
		{"update_plan", `{"explanation":"why","plan":[{"step":"a","status":"In Progress"}]}`, plan},
		{"write_todos", `{"todos":[{"description":"a","status":"in_progress"}]}`, plan},
		{"plan", `{"steps":["a"]}`, `{"steps":[{"text":"a"}]}`},
		{"Task", `{"description":"d","prompt":"p","subagent_type":"general-purpose"}`, `{"agent":"kamaji","prompt":"p"}`},
		{"Task", `{"prompt":"p","subagent_type":"moe","run_in_background":true}`, `{"agent":"moe","background":true,"prompt":"p"}`},
		{"AskUserQuestion", `{"questions":[{"question":"q","header":"h","options":[{"label":"a","description":"d"}]}]}`,
			`{"options":["a"],"question":"q"}`},
	} {
		planned, err := protocol.PlanCall.Call(t.Context(), k.Bus,
			protocol.Job{Call: events.Call{Name: c[0], Input: json.RawMessage(c[1])}, OutputLimit: 1000})
		if err != nil || string(planned.Hosted) != c[2] {
			t.Errorf("%s %s gave %s, %s, %v", c[0], c[1], planned.Hosted, planned.Invalid, err)
		}
	}
}

func TestListedToolsUseOneStyleOfArgument(t *testing.T) {
	k := kt.NewSite(t).Start(app.Services{})
	personas, err := protocol.ListPersonas.Call(t.Context(), k.Bus, k.Workspace)
	kt.Must(t, err)
	odd := regexp.MustCompile(`[^a-z_]|^file(_path|name)?$`)
	for _, persona := range personas.List {
		tools, err := protocol.ListTools.Call(t.Context(), k.Bus, protocol.ToolQuery{Names: persona.Tools})
		kt.Must(t, err)
		for _, info := range tools {
			var schema jsonschema.Schema
			kt.Must(t, json.Unmarshal(info.Schema, &schema))
			for name := range schema.Properties {
				if odd.MatchString(name) {
					t.Errorf("%s lists %s", info.Name, name)
				}
			}
		}
	}
}

func TestAModelsReadWithFilePathCountsFromOne(t *testing.T) {
	site := kt.NewSite(t)
	site.Put("f", "one\ntwo\nthree\n")
	k := site.Play(
		scripted.Use("Read", `{"file_path":"f","offset":1}`), scripted.Use("read", `{"filePath":"f","offset":"2","limit":1}`),
		scripted.Use("Read", `{"file_path":"f","offset":0}`), scripted.Use("read", `{"path":"f","offset":1}`),
		scripted.Use("view", `{"file_path":"f","offset":1}`), scripted.Say("done"))
	session, _ := k.Run("go")
	results := kt.Of[events.ToolFinished](k.Events(session))
	for i, lines := range []string{"1-3", "2-2", "1-3", "2-3", "2-3"} {
		kt.Expect(t, results[i], events.StatusOK, "lines "+lines)
	}
}
