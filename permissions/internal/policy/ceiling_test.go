package policy

import (
	"strings"
	"testing"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/workspace/gitconfig"
)

func (s *site) judgeWithin(own, ceiling, effects string) protocol.Explanation {
	c := s.call(own, effects)
	c.Access.Ceilings = []protocol.Ceiling{{Of: "worker", Rights: s.call(ceiling, "").Access.Rights}}
	return JudgeWithin(c, s.World)
}

func TestACeilingOnlyEverTightens(t *testing.T) {
	s := newSite(t)
	s.sandbox = true
	for _, c := range []struct{ own, ceiling, effects, want string }{
		{"unrestricted", "unrestricted", "write a", "allow"},
		{"unrestricted", "ask", "write a", "ask"},
		{"unrestricted", "read-only", "write a", "deny"},
		{"read-only", "unrestricted", "write a", "deny"},
		{"ask", "unrestricted; allow write(a)", "write a", "ask"},
		{"unrestricted", "dev", "shell make", "sandbox"},
		{"dev", "unrestricted", "shell make", "sandbox"},
		{"unrestricted", "unrestricted; deny read(src/**)", "read src/main.go", "deny"},
		// A session's flags are not an answer, and a person's answer is.
		{"ask; allow write(a)", "ask", "write a", "ask"},
		{"ask; grant write(a)", "ask", "write a", "allow"},
		{"ask; grant write(a)", "production", "write a", "deny"},
		{"ask; grant write(a)", "ask; deny write(a)", "write a", "deny"},
	} {
		if got := outcome(s.judgeWithin(c.own, c.ceiling, c.effects)); got != c.want {
			t.Errorf("%q under %q, %s: %s, want %s", c.own, c.ceiling, c.effects, got, c.want)
		}
	}
}

func TestARefusalNamesTheCeiling(t *testing.T) {
	if reason := newSite(t).judgeWithin("unrestricted", "read-only", "write a").Reason; !strings.Contains(reason,
		"the ceiling of `kamaji worker`") {
		t.Errorf("the reason is %q", reason)
	}
}

func TestTheVerdictSaysWhetherACommandOnlyReads(t *testing.T) {
	s := newSite(t)
	s.sandbox = true
	for _, c := range []struct {
		own, ceiling, effects string
		want                  bool
	}{
		{"ask", "unrestricted", "shell cat README.md | wc -l", true},
		{"unrestricted", "unrestricted", "shell ls", true},
		{"unrestricted", "dev", "shell ls", true},
		{"dev", "ask", "shell ls", true},
		{"unrestricted", "unrestricted", "shell ls > list", false},
		{"unrestricted", "unrestricted", "shell ls; let a=1", false},
		{"unrestricted", "unrestricted", "write a; shell ls", false},
		{"unrestricted", "unrestricted", "tool mcp__a__b; shell ls", false},
		{"unrestricted", "unrestricted", "read README.md", false},
		{"dev", "unrestricted", "shell make", false},
		// These wait for an answer, and the files may change meanwhile.
		{"ask", "unrestricted", "shell cat .env", false},
		{"unrestricted", "ask", "shell cat .env", false},
	} {
		if got := s.judgeWithin(c.own, c.ceiling, c.effects).Confinement.OnlyReads; got != c.want {
			t.Errorf("%q under %q, %s: OnlyReads is %v", c.own, c.ceiling, c.effects, got)
		}
	}
}

func TestGitMayWriteWhereTheRepositoryNamesAProgram(t *testing.T) {
	s := newSite(t)
	s.GitOverrides = func(string) []gitconfig.Override { return []gitconfig.Override{{Key: "diff.x.textconv", Local: true}} }
	if s.judgeWithin("unrestricted", "unrestricted", "shell git diff").Confinement.OnlyReads {
		t.Error("it counts as only reading")
	}
}
