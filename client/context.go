package client

import (
	"context"

	"github.com/kamaji/kamaji/internal/protocol"
)

// What [Client.Context] returns.
type (
	Context       = protocol.Context
	ContextOutput = protocol.ContextOutput
	Compaction    = protocol.Compaction
)

// Context tells what fills the window of a session's model, and what each compaction took out.
func (c *Client) Context(ctx context.Context, session string) (Context, error) {
	return protocol.DescribeContext.Call(ctx, c.bus, session)
}
