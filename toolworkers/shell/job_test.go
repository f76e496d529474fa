package shell_test

import (
	"os"
	"testing"

	"github.com/kamaji/kamaji/internal/kamajitest"
)

func TestAJobEndsWithItsWorkspace(t *testing.T) {
	s := newSession(t)
	left := s.sh("sleep 600 >/dev/null 2>&1 &")
	kamajitest.Must(t, os.RemoveAll(s.Workspace))
	kamajitest.Must(t, os.Mkdir(s.Workspace, 0o755))
	s.expect(s.call("shell_job", args{"id": left.facts.Job, "wait": 600}), ok, "was stopped")
}
