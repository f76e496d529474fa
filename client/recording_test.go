package client

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
)

func TestSplitKeepsChildrenInterleavedAndPlayCanBeStopped(t *testing.T) {
	trees := Recording{Events: []events.Event{
		{Session: "a", Data: events.SessionStarted{}}, {Session: "b", Data: events.SessionStarted{}},
		{Session: "c", Data: events.SessionStarted{Parent: "a"}}, {Session: "a"}, {Session: "c", Time: time.Now()},
	}}.Split()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	shown := ""
	err := trees[0].Play(ctx, 1e-6, func(event events.Event) {
		shown += event.Session
		if len(shown) == 3 {
			stop()
		}
	})
	if len(trees) != 2 || shown != "aca" || !errors.Is(err, context.Canceled) {
		t.Fatalf("%d trees, shown %q, %v", len(trees), shown, err)
	}
}
