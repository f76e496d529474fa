package dashboard

import (
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/kamaji/kamaji/models/scripted"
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

func TestNoGoroutineLeaksAfterTheDashboardQuits(t *testing.T) {
	expectNoLeaks(t)
	r := open(t, shell("echo hello"), scripted.Say("```go\nfunc done() {}\n```"))
	r.send("go")
	r.see("func done()")
	r.idle(1)
}
