package agents_test

import (
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
)

func TestADeniedGitAddIsDeniedToTheToolToo(t *testing.T) {
	t.Parallel()
	k, _ := start(t, steps(use("git_add", `{"paths":["."]}`), say("Done.")), flag("deny", "shell(=git add .)"))
	_, recorded := finish(k, k.Request("go"), events.ReasonDone)
	equal(t, "the status", kamajitest.Of[events.ToolFinished](recorded)[0].Status, events.StatusDenied)
}
