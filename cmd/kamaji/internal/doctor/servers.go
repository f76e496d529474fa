package doctor

import (
	"context"
	"slices"
	"sync"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

// checkServers has each MCP server list its tools, all at once. Kamaji works
// without them, so a broken one is only a warning.
func (e *checker) checkServers(ctx context.Context, b *bus.Bus) {
	servers, err := protocol.ListServers.Call(ctx, b, struct{}{})
	if err != nil {
		e.report("mcp", Warning, "%v", err)
	}
	for _, ignored := range servers.Ignored {
		e.report("mcp", Warning, "%s", text.OneLine(ignored, 4*longestLine))
	}
	list := slices.CompactFunc(servers.List, func(a, b protocol.Server) bool { return a.Name == b.Name })
	list = slices.DeleteFunc(list, func(s protocol.Server) bool { return s.State == protocol.ServerDisabled })
	failures := make([]error, len(list))
	var all sync.WaitGroup
	for i := range list {
		all.Go(func() { list[i], failures[i] = protocol.CheckServer.Call(ctx, b, list[i].Name) })
	}
	all.Wait()
	for i, server := range list {
		switch {
		case failures[i] != nil:
			e.report("mcp", Warning, "%s", text.OneLine(failures[i].Error(), 4*longestLine))
		case server.Problem != "":
			e.report("mcp", Warning, "%s answers, but %s", server.Name, text.OneLine(server.Problem, 4*longestLine))
		default:
			e.report("mcp", OK, "%s answers; tools: %d", server.Name, *server.Tools)
		}
	}
}
