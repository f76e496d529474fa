package client

import (
	"context"

	"github.com/kamaji/kamaji/internal/protocol"
)

// Personas lists the agents that can be chosen in this workspace.
func (c *Client) Personas(ctx context.Context) (Personas, error) {
	return protocol.ListPersonas.Call(ctx, c.bus, c.Config.Workspace)
}

// Model describes a model, or with no name the default one.
func (c *Client) Model(ctx context.Context, name string) (ModelInfo, error) {
	return protocol.DescribeModel.Call(ctx, c.bus, name)
}

// Providers asks every provider for its models, which can take seconds.
func (c *Client) Providers(ctx context.Context) ([]Provider, error) {
	return protocol.ListProviders.Call(ctx, c.bus, struct{}{})
}

// Tools lists the tools that a query picks.
func (c *Client) Tools(ctx context.Context, query ToolQuery) ([]ToolInfo, error) {
	return protocol.ListTools.Call(ctx, c.bus, query)
}

// IsExternal reports whether another program runs a tool, so that its effects are unknown.
func IsExternal(tool string) bool { return protocol.IsExternal(tool) }

// Problems lists the user's files that are skipped, and why. If the services fail, the next request reports that.
func (c *Client) Problems(ctx context.Context) []string {
	problems, _ := protocol.ListProblems.Call(ctx, c.bus, struct{}{})
	return problems
}

// Servers lists the MCP servers, and starts none.
func (c *Client) Servers(ctx context.Context) (Servers, error) {
	return protocol.ListServers.Call(ctx, c.bus, struct{}{})
}

// StartServer starts an MCP server that all sessions share.
func (c *Client) StartServer(ctx context.Context, request ServerStart) (Server, error) {
	return protocol.StartServer.Call(ctx, c.bus, request)
}

// StopServer stops a shared MCP server, and reports whether it was running.
func (c *Client) StopServer(ctx context.Context, name string) (bool, error) {
	return protocol.StopServer.Call(ctx, c.bus, name)
}

// CheckServer finds out whether an MCP server answers.
func (c *Client) CheckServer(ctx context.Context, name string) (Server, error) {
	return protocol.CheckServer.Call(ctx, c.bus, name)
}

// Mind returns the consciousness tracker's figures.
func (c *Client) Mind(ctx context.Context, query MindQuery) (Mind, error) {
	return protocol.ReadMind.Call(ctx, c.bus, query)
}

// FollowMind delivers those figures now and after each change, until ctx ends.
func (c *Client) FollowMind(ctx context.Context, query MindQuery, show func(Mind, error)) error {
	return protocol.FollowMind(ctx, c.bus, query, show)
}

// Thoughts lists the agents' plans, reasoning and reflections, newest first.
func (c *Client) Thoughts(ctx context.Context, query MindQuery) ([]Thought, error) {
	return protocol.ListThoughts.Call(ctx, c.bus, query)
}

// Inquiries lists the questions that were put to the user or raised by failures.
func (c *Client) Inquiries(ctx context.Context, query MindQuery) ([]Inquiry, error) {
	return protocol.ListInquiries.Call(ctx, c.bus, query)
}

// Personalities lists each persona's measured traits.
func (c *Client) Personalities(ctx context.Context, query MindQuery) ([]Personality, error) {
	return protocol.ListPersonalities.Call(ctx, c.bus, query)
}

// Lessons lists the lessons, retired ones too.
func (c *Client) Lessons(ctx context.Context, query MindQuery) ([]Lesson, error) {
	return protocol.ListLessons.Call(ctx, c.bus, query)
}

// DeleteLesson takes a lesson's id, or a unique prefix of it.
func (c *Client) DeleteLesson(ctx context.Context, id string) (Lesson, error) {
	return protocol.DeleteLesson.Call(ctx, c.bus, id)
}
