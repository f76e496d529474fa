package dashboard

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
)

// servers is the list of MCP servers, with what can be done to each.
type servers struct{ *picker }

func (d *dashboard) showServers(query string) {
	s := servers{d.pick(title("mcp"), "show its tools", nil)}
	s.wide, s.empty = true, "No MCP server is set up. `kamaji mcp browse` finds some, and `kamaji mcp add` adds your own."
	s.pasted(query)
	fillLater(s.picker, call(d, protocol.ListServers, struct{}{}), s.rows)
}

func (s servers) rows(servers protocol.Servers) (items []item) {
	for _, server := range servers.List {
		state := string(server.State)
		if server.Tools != nil {
			state = console.Count(*server.Tools, "tool") + " · " + state
		}
		usage := server.ServerUsage
		detail := slices.DeleteFunc([]string{server.Problem, usage.String(), server.Transport + ": " + server.Target}, func(line string) bool { return line == "" })
		items = append(items, item{
			label: serverMark(server.State).Add(styled.Plain, server.Name), about: cmp.Or(server.Description, server.Target), aside: state,
			terms: server.Name, note: server.File, detail: strings.Join(detail, "\n"),
			choose: func() { s.showTools(mcpconfig.Prefix(server.Name)) }, keys: s.controls(server),
		})
	}
	for _, problem := range servers.Problems {
		items = append(items, s.unusable("skipped", "has a fault", problem))
	}
	return items
}

func serverMark(state protocol.ServerState) styled.Line {
	switch state {
	case protocol.ServerRunning:
		return styled.Of(styled.Good, "● ")
	case protocol.ServerFailed:
		return styled.Of(styled.Bad, "✗ ")
	}
	return styled.Of(styled.Faint, "○ ")
}

func (s servers) controls(server protocol.Server) []binding {
	d, name := s.dashboard, server.Name
	switch server.State {
	case protocol.ServerDisabled:
		return nil
	case protocol.ServerRunning, protocol.ServerStarting:
		return []binding{{"Ctrl+X", "stop", control(s, "Stopping "+name, call(d, protocol.StopServer, name))}}
	}
	return []binding{
		{"Ctrl+E", "check", control(s, "Checking "+name, call(d, protocol.CheckServer, name))},
		{"Ctrl+B", "start and leave running", control(s, "Starting "+name, call(d, protocol.StartServer, protocol.ServerStart{Name: name}))},
	}
}

// control does something to a server, and then lists them all again.
func control[Result any](s servers, doing string, work func(context.Context) (Result, error)) func() {
	return func() {
		s.say(doing + "…")
		spawn(s.dashboard, work, func(_ Result, err error) {
			s.remark = nil
			if err != nil {
				s.complain(err)
			}
			fetch(s.dashboard, call(s.dashboard, protocol.ListServers, struct{}{}), func(list protocol.Servers) { s.refill(s.rows(list)) })
		})
	}
}
