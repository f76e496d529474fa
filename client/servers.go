package client

import (
	"context"

	"github.com/kamaji/kamaji/internal/protocol"
)

// GivenServer is an MCP server that an editor names.
type GivenServer = protocol.GivenServer

// ServerNeedsLogin is the state of a server that waits for `kamaji mcp login`.
const ServerNeedsLogin = protocol.ServerNeedsLogin

// AddServers gives this process's sessions MCP servers that no file lists. It returns why some were skipped.
func (c *Client) AddServers(ctx context.Context, servers []GivenServer) (problems []string, _ error) {
	return protocol.AddServers.Call(ctx, c.bus, servers)
}
