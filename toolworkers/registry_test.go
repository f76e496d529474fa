package toolworkers_test

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/toolworkers/self"
)

func registered(k *kt.Kamaji) []protocol.ToolInfo {
	tools, err := protocol.ListTools.Call(k.T.Context(), k.Bus, protocol.ToolQuery{})
	kt.Must(k.T, err)
	return tools
}

func TestEveryToolSuitsEveryProvider(t *testing.T) {
	var check func(name string, schema *jsonschema.Schema)
	check = func(name string, schema *jsonschema.Schema) {
		if schema.Type == "" || schema.Type == "array" && schema.Items == nil || schema.AnyOf != nil || schema.OneOf != nil {
			t.Errorf("%s needs one plain type", name)
		}
		if schema.Items != nil {
			check(name+"[]", schema.Items)
		}
		for property, inner := range schema.Properties {
			check(name+"."+property, inner)
		}
	}
	portable := regexp.MustCompile(`^[a-z][a-z_]{0,63}$`)
	for _, info := range registered(kt.NewSite(t).Start(app.Services{})) {
		var schema jsonschema.Schema
		kt.Must(t, json.Unmarshal(info.Schema, &schema))
		check(info.Name, &schema)
		if !portable.MatchString(info.Name) || info.Description == "" || info.Family == "" || schema.Type != "object" {
			t.Errorf("%+v is incomplete", info)
		}
	}
}

// shownTo runs a turn in which an agent lists every tool. It returns what the
// request held, and the names that the agent could look up.
func shownTo(site *kt.Site, agent string) (request events.ContextSet, reachable []string) {
	k := site.Play(scripted.Use(self.SearchName, "{}"))
	session, _ := k.Run("@" + agent + " go")
	recorded := k.Events(session)
	return kt.Of[events.ContextSet](recorded)[0],
		regexp.MustCompile(`\w+`).FindAllString(kt.Of[events.ToolFinished](recorded)[0].Output, -1)
}

func listsTool(request events.ContextSet, name string) bool {
	return slices.ContainsFunc(request.Tools, func(schema events.ToolSchema) bool { return schema.Name == name })
}

func TestEachPersonaIsShownAFewToolsThatExist(t *testing.T) {
	site := kt.NewSite(t)
	k := site.Start(app.Services{})
	personas, err := protocol.ListPersonas.Call(t.Context(), k.Bus, site.Workspace)
	kt.Must(t, err)
	for _, persona := range personas.List {
		request, _ := shownTo(site, persona.Name)
		for _, name := range append(persona.Tools, self.SearchName, self.CallName) {
			if !listsTool(request, name) {
				t.Errorf("%s is not shown %s", persona.Name, name)
			}
		}
		tools, err := json.Marshal(request.Tools)
		kt.Must(t, err)
		if size := len(request.System) + len(tools); len(request.Tools) > 12 || size > 9000 {
			t.Errorf("every request of %s pays for %d tools, in %d bytes", persona.Name, len(request.Tools), size)
		}
	}
}

func TestToolsThatTheConfigTurnsOff(t *testing.T) {
	site := kt.NewSite(t)
	site.Put(filepath.Join(site.Home, "config.toml"), `disabled-tools = ["Web", "BASH"]`)
	request, reachable := shownTo(site, "kamaji")
	if listsTool(request, "shell_execute") || slices.Contains(reachable, "shell_execute") ||
		slices.Contains(reachable, "download") || !slices.Contains(reachable, "git_add") {
		t.Errorf("shown %v; reachable %v", request.Tools, reachable)
	}
	k := site.Start(app.Services{})
	kt.Expect(t, k.Tool("shell_execute", "touch ran"), events.StatusError, "disabled-tools")
	kt.Expect(t, k.Tool(self.CallName, `{"name":"bash","input":"touch ran"}`), events.StatusError, "disabled-tools")
	kt.Lacks(t, k.Tool("bashh", ""), "did you mean")
	if site.Has("ran") {
		t.Error("the command ran")
	}
}

func TestToolsThatCouldNeverBeAllowedAreHidden(t *testing.T) {
	for _, c := range []struct {
		agent        string
		flags        map[string][]string
		hidden, kept string
	}{
		{"kamaji", map[string][]string{"profile": {"read-only"}}, "file_write replace_in_file git_resolve_conflicts fetch",
			"view git_diff"},
		{"kamaji", map[string][]string{"profile": {"production"}, "allow": {"read(**)"}}, "shell_execute container download", "grep task"},
		{"kamaji", map[string][]string{"deny": {"tool(bash)", "net(*)"}}, "shell_execute sourcegraph", "git_add file_write"},
		{"moe", map[string][]string{"profile": {"unrestricted"}}, "file_write multiedit task", "git_diff fetch"},
	} {
		site := kt.NewSite(t)
		site.Flags = c.flags
		request, reachable := shownTo(site, c.agent)
		for name := range strings.FieldsSeq(c.hidden) {
			if listsTool(request, name) || slices.Contains(reachable, name) {
				t.Errorf("%s under %v is shown %s", c.agent, c.flags, name)
			}
		}
		for name := range strings.FieldsSeq(c.kept) {
			if !slices.Contains(reachable, name) {
				t.Errorf("%s under %v cannot find %s", c.agent, c.flags, name)
			}
		}
	}
}

func TestToolRunBypassesNoRule(t *testing.T) {
	site := kt.NewSite(t)
	site.Flags["deny"] = []string{"tool(bash)", "write(f)"}
	k := site.Start(app.Services{})
	kt.Expect(t, k.Tool(self.CallName, `{"name":"shell_execute","input":"touch f"}`), events.StatusDenied)
	kt.Expect(t, k.Tool(self.CallName, `{"name":"write","input":"f|||x"}`), events.StatusDenied)
}
