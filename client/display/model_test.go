package display

import (
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
)

func TestAFallbackAndAWaitAreShownAfterAResumeToo(t *testing.T) {
	tree, now := NewTree("s"), time.Now()
	for _, data := range []events.Payload{
		events.TurnStarted{Settings: events.Settings{Model: "a", Fallback: []string{"b"}}},
		events.ModelSwitched{Model: "b", From: "a", Cause: "out of quota"}, events.ContextSet{Model: "b"},
		events.ModelAwaited{Model: "b", Until: now.Add(time.Hour), Cause: "too fast"}, events.TurnResumed{},
	} {
		tree.Apply(events.Event{Session: "s", Time: now, Data: data})
	}
	agent := tree.Root
	for i, want := range []string{"b takes over from a: out of quota", "waiting 1h0m0s, until", "resumed", "waiting until"} {
		if got := agent.Entries[i].Text; !strings.HasPrefix(got, want) {
			t.Errorf("entry %d is %q, want %q", i, got, want)
		}
	}
	if agent.ModelInUse("a") != "b" || agent.Doing() != agent.Entries[3].Text {
		t.Errorf("%s is %s", agent.ModelInUse("a"), agent.Doing())
	}
	tree.Apply(events.Event{Session: "s", Data: events.TurnFinished{Reason: events.ReasonCancelled}})
	if agent.ModelInUse("a") != "a" {
		t.Error("the fallback is shown after its turn")
	}
}
