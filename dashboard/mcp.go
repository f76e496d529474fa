package dashboard

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
)

// servers is the list of MCP servers, with what can be done to each.
type servers struct{ *picker }

func (d *dashboard) showServers(query string) {
	s := servers{d.pick(title("mcp"), "show its tools", nil)}
	s.wide, s.empty = true, "No MCP server is set up. `kamaji mcp browse` finds some, and `kamaji mcp add` adds your own."
	s.pasted(query)
	fillLater(s.picker, d.Client.Servers, s.rows)
}

func (s servers) rows(servers client.Servers) (items []item) {
	for _, server := range servers.List {
		state := string(server.State)
		if server.Tools != nil {
			state = display.Count(*server.Tools, "tool") + " · " + state
		}
		usage := server.ServerUsage
		detail := slices.DeleteFunc([]string{server.Problem, usage.String(), server.Transport + ": " + server.Target},
			func(line string) bool { return line == "" })
		items = append(items, item{
			label: serverMark(server.State).Add(styled.Plain, server.Name), about: cmp.Or(server.Description, server.Target), aside: state,
			terms: server.Name, note: server.File, detail: strings.Join(detail, "\n"),
			choose: func() { s.showTools(mcpconfig.Prefix(server.Name)) }, keys: s.controls(server),
		})
	}
	for _, problem := range servers.Problems {
		items = append(items, s.unusable("skipped", "has an error", problem))
	}
	return items
}

func serverMark(state client.ServerState) styled.Line {
	switch state {
	case client.ServerRunning:
		return styled.Of(styled.Good, "● ")
	case client.ServerFailed:
		return styled.Of(styled.Bad, "✗ ")
	}
	return styled.Of(styled.Faint, "○ ")
}

func (s servers) controls(server client.Server) []binding {
	d, name := s.dashboard, server.Name
	switch server.State {
	case client.ServerDisabled:
		return nil
	case client.ServerRunning, client.ServerStarting:
		return []binding{{"Ctrl+X", "stop", control(s, "Stopping "+name, with(d.Client.StopServer, name))}}
	}
	return []binding{
		{"Ctrl+E", "check", control(s, "Checking "+name, with(d.Client.CheckServer, name))},
		{"Ctrl+B", "start and leave running", control(s, "Starting "+name, with(d.Client.StartServer, client.ServerStart{Name: name}))},
	}
}

// control does something to a server, and then lists them all again.
func control[Result any](s servers, doing string, work func(context.Context) (Result, error)) func() {
	return func() {
		s.setStatus(doing + "…")
		spawn(s.dashboard, work, func(_ Result, err error) {
			s.statusMessage = nil
			if err != nil {
				s.showError(err)
			}
			fetch(s.dashboard, s.Client.Servers, func(list client.Servers) { s.refill(s.rows(list)) })
		})
	}
}
