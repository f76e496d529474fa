package app

import (
	"github.com/kamaji/kamaji/toolworkers/mcp"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
)

// mcpServers returns the MCP servers, which end at Close.
func (a *App) mcpServers(environ []string) *mcp.Servers {
	servers := mcp.New(a.Config, a.Bus, environ)
	a.OnClose(servers.Close)
	return servers
}

func (a *App) skippedServers() []string {
	_, problems := mcpconfig.Load(a.Config)
	return problems
}
