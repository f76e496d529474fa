package app_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

// expectNoLeaks must come first in a test, so that it checks after every other cleanup.
func expectNoLeaks(t *testing.T) {
	earlier := goleak.IgnoreCurrent()
	t.Cleanup(func() {
		// Goleak waits less than a second, which is too short for a busy machine.
		for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); {
			if goleak.Find(earlier) == nil {
				return
			}
		}
		goleak.VerifyNone(t, earlier)
	})
}

func TestNoGoroutineLeaksAfterATurn(t *testing.T) {
	expectNoLeaks(t)
	site := kamajitest.NewSite(t)
	if sandbox.Probe().Available {
		site.Flags["profile"] = []string{"dev"}
	}
	parent := scripted.Steps(
		scripted.Use("file_write", `{"file_path":"a.txt","content":"one"}`),
		scripted.Use("grep", `{"pattern":"one"}`, "shell_execute", `{"command":"cp a.txt b.txt"}`),
		scripted.Use("task", `{"agent":"kamaji","prompt":"CHILD","background":true}`),
		scripted.Use("agent_manager", `{"action":"wait","name":"kamaji-1"}`),
		scripted.Say("Done."))
	child := scripted.Steps(scripted.Use("shell_execute", `{"command":"cp b.txt c.txt"}`), scripted.Say("Copied."))
	model := scripted.Model{Script: func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
		if strings.Contains(request.Messages[0].Text, "CHILD") {
			return child(ctx, request)
		}
		return parent(ctx, request)
	}}
	k := site.Start(app.Services{Models: model.Open})
	session, outcome := k.Run("go")
	if outcome.Reason != events.ReasonDone || site.Get("c.txt") != "one" {
		t.Fatalf("the turn ended with %+v after %+v", outcome, kamajitest.Of[events.ToolFinished](k.Events(session)))
	}
}
