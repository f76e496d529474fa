package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/bus/natstest"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

func TestAWrappedErrorKeepsItsIdentityAcrossTheRelay(t *testing.T) {
	ctx := t.Context()
	servers := bus.Servers{URL: natstest.Server(t, natstest.JetStream)}
	join := func() *bus.Bus {
		b, err := bus.Join(ctx, servers, t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(b.Close)
		return b
	}
	serve, worker := join(), &Worker{Bus: join(), Address: NewAddress(), Workspace: "/shop"}
	busy := bus.Error{Kind: "busy", Text: "it is running"}
	_, err := Relay(ctx, serve)
	err = errors.Join(err, worker.Offer(ctx),
		protocol.ListTools.Serve(ctx, worker.Bus, func(context.Context, protocol.ToolQuery) ([]protocol.ToolInfo, error) {
			return nil, fmt.Errorf("session 7: %w", busy)
		}),
	)
	if err != nil {
		t.Fatal(err)
	}
	worker.Bus.Flush()
	_, err = protocol.ListTools.Call(ctx, serve, protocol.ToolQuery{Workspace: "/shop"})
	if !errors.Is(err, busy) || err.Error() != "session 7: it is running" {
		t.Errorf("it came back as %#v", err)
	}
}

func TestAWorkerFoundGoneIsNotWaitedForAgain(t *testing.T) {
	ctx := t.Context()
	b, err := bus.Join(ctx, bus.Servers{URL: natstest.Server(t, natstest.JetStream)}, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	var asked atomic.Int32
	router, err := Relay(ctx, b)
	err = errors.Join(err,
		runRoute.ServeAt(ctx, b, "worker.gone", func(context.Context, protocol.RunRequest) (events.ToolFinished, error) {
			asked.Add(1)
			return events.ToolFinished{}, errDraining
		}),
		runRoute.ServeAt(ctx, b, "worker.well", func(_ context.Context, run protocol.RunRequest) (events.ToolFinished, error) {
			return events.ToolFinished{Output: run.Lost}, nil
		}),
		discover.ServeAt(ctx, b, workersOf("/shop"), func(context.Context, string) (string, error) { return "worker.well", nil }),
	)
	if err != nil {
		t.Fatal(err)
	}
	var runs []protocol.RunRequest
	for _, root := range []string{"one", "two", "three"} {
		run := protocol.RunRequest{Job: protocol.Job{Root: root, Access: protocol.Access{Workspace: "/shop"}}}
		router.workers.put(runTarget(run).key(), "worker.gone")
		runs = append(runs, run)
	}
	var lost []string
	for _, run := range runs {
		result, err := runRoute.send(ctx, router, run)
		if err != nil {
			t.Fatal(err)
		}
		lost = append(lost, result.Output)
	}
	if asked.Load() != 1 || !slices.Equal(lost, []string{"worker.gone", "", ""}) {
		t.Errorf("it was asked %d times, and the next worker was told of %q", asked.Load(), lost)
	}
}
