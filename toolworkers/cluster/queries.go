package cluster

import (
	"context"
	"errors"

	"github.com/nats-io/nuid"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/protocol"
)

const everyServe = "serve.any"

// OfferQueries lets remote front ends ask this process what it could run, until ctx ends.
func OfferQueries(ctx context.Context, b *bus.Bus) error {
	address := "serve." + nuid.Next()
	return errors.Join(
		offerQuery(ctx, b, address, protocol.ListTools), offerQuery(ctx, b, address, protocol.ListPersonas),
		offerQuery(ctx, b, address, protocol.DescribeModel), offerQuery(ctx, b, address, protocol.ListProviders),
		offerQuery(ctx, b, address, protocol.FindSlashCommands),
		discover.ServeAt(ctx, b, everyServe, func(context.Context, string) (string, error) { return address, nil }),
	)
}

func offerQuery[Request, Reply any](ctx context.Context, b *bus.Bus, address string, query bus.Endpoint[Request, Reply]) error {
	return query.ServeAt(ctx, b, address, func(ctx context.Context, request Request) (Reply, error) { return query.Call(ctx, b, request) })
}

// RelayQueries passes a remote front end's questions about a workspace on to a serve
// process, until ctx ends.
func RelayQueries(ctx context.Context, b *bus.Bus, workspace string) error {
	return errors.Join(
		protocol.ListTools.Serve(ctx, b, func(ctx context.Context, query protocol.ToolQuery) ([]protocol.ToolInfo, error) {
			query.Workspace = workspace
			return askServe(b, protocol.ListTools)(ctx, query)
		}),
		protocol.ListPersonas.Serve(ctx, b, askServe(b, protocol.ListPersonas)),
		protocol.FindSlashCommands.Serve(ctx, b, askServe(b, protocol.FindSlashCommands)),
		protocol.DescribeModel.Serve(ctx, b, askServe(b, protocol.DescribeModel)),
		protocol.ListProviders.Serve(ctx, b, askServe(b, protocol.ListProviders)),
		protocol.ListProblems.Serve(ctx, b, func(context.Context, struct{}) ([]string, error) { return nil, nil }),
		protocol.ListServers.Serve(ctx, b, func(context.Context, struct{}) (protocol.Servers, error) {
			return protocol.Servers{}, bus.Invalid("a remote session's MCP servers run beside its worker; use `kamaji mcp` there")
		}),
	)
}

func askServe[Request, Reply any](b *bus.Bus, query bus.Endpoint[Request, Reply]) func(context.Context, Request) (Reply, error) {
	return func(ctx context.Context, request Request) (reply Reply, _ error) {
		address, err := discover.Probe(ctx, b, everyServe, "")
		if errors.Is(err, bus.ErrGone) {
			return reply, bus.Gone("no serve process is running; start one with `kamaji serve`")
		} else if err != nil {
			return reply, err
		}
		return query.CallAt(ctx, b, address, request)
	}
}
