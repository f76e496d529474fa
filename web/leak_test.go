package web

import (
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/web/internal/page"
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

func TestNoGoroutineLeaksAfterTheServerStops(t *testing.T) {
	expectNoLeaks(t)
	s := start(t, profile("unrestricted"), write("a.txt", "a"), scripted.Say("Written."))
	at := s.do("prompt", page.Place{}, "text", "go")
	s.open(at).shows("content", "Written.")
	s.ended(at, 1)
	s.stop() // while the page's stream is still open
}
