package mcp

import (
	"context"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/mcp/internal/server"
)

// withPrompts leaves out the servers that disabled-tools names.
func (s *Servers) withPrompts() (_ []*configured, problems []string) {
	entries, problems := s.enabled()
	return slices.DeleteFunc(entries, func(c *configured) bool {
		return slices.ContainsFunc(s.config.DisabledTools, func(name string) bool { return strings.EqualFold(name+"__", c.prefix) })
	}), problems
}

func (s *Servers) listPrompts(ctx context.Context, query protocol.PromptQuery) (prompts []protocol.Prompt, _ error) {
	entries, _ := s.withPrompts()
	fetches := make([]*pendingFetch, len(entries))
	for i, c := range entries {
		if query.Discover {
			fetches[i] = c.startFetch()
		}
	}
	for i, c := range entries {
		_ = fetches[i].wait(ctx) // `mcp status` tells why a server fails
		if catalog := c.known().catalog; catalog != nil {
			prompts = append(prompts, catalog.Prompts...)
		}
	}
	return prompts, nil
}

func (s *Servers) getPrompt(ctx context.Context, request protocol.PromptRequest) (string, error) {
	entries, problems := s.withPrompts()
	at := slices.IndexFunc(entries, func(c *configured) bool { return strings.HasPrefix(request.Name, c.prefix) })
	if at < 0 {
		missing := "no MCP server in use has the prompt /" + text.OneLine(request.Name, 100) + "; `kamaji mcp list` shows the servers"
		return "", bus.Invalid("%s", strings.Join(append([]string{missing}, problems...), "\n"))
	}
	if _, err := entries[at].fetchTools(ctx); err != nil { // which also caches the prompts
		return "", bus.Invalid("%s", text.Clean(err.Error()))
	}
	reply, err := entries[at].do(ctx, server.Request{Verb: server.GetPrompt, Subject: request.Name, Typed: request.Arguments})
	if reply.Failed {
		return "", bus.Invalid("%s", text.Clean(reply.Output))
	}
	return reply.Output, err
}
