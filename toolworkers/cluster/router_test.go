package cluster

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/bus/natstest"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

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
		volunteer.ServeAt(ctx, b, workersOf("/shop"), func(context.Context, string) (string, error) { return "worker.well", nil }),
	)
	if err != nil {
		t.Fatal(err)
	}
	var runs []protocol.RunRequest
	for _, root := range []string{"one", "two", "three"} {
		run := protocol.RunRequest{Job: protocol.Job{Root: root, Standing: protocol.Standing{Workspace: "/shop"}}}
		router.workers.put(runPlace(run).key(), "worker.gone")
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
