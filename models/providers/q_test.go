package providers_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
)

// install puts a shell script on the PATH, and returns a function that reads what it left in $OUT.
func (s *site) install(name, script string) func(string) string {
	folder := s.TempDir()
	s.env["PATH"], s.env["OUT"] = folder, folder
	must(s, os.WriteFile(filepath.Join(folder, name), []byte("#!/bin/sh\nPATH=/usr/bin:/bin\n"+script), 0o755))
	return func(file string) string {
		content, _ := os.ReadFile(filepath.Join(folder, file))
		return strings.TrimSpace(string(content))
	}
}

func TestAmazonQCallsToolsInText(t *testing.T) {
	s := newSite(t)
	s.env["KIRO_API_KEY"] = "kiro-0123456789"
	left := s.install("q", `cat >"$OUT/prompt"; echo "$@" >"$OUT/arguments"; ls -A >"$OUT/files"; pwd >"$OUT/folder"; env >"$OUT/env"
		echo 'a banner' >&2
		printf '\n\033[32m>'; printf ' \033[0mLooking.\n<tool_call>\n'
printf '\033[1mjson\n{"name": "view", "arguments": {"z": "a"}}\n</tool_call>\n ▸ Credits: 0.01\n'`)
	c := newTalk(t, s.open("q/fast"))
	got := c.step()
	if got.Model != "q/fast" || got.Text != "Looking." || c.shown != got.Text || summary(got.Calls) != `view{"z":"a"}` ||
		!got.Usage.Estimated || got.CostUSD != nil {
		t.Errorf("got %+v, and showed %q", got, c.shown)
	}
	c.step()
	holds(t, left("prompt"), "Be brief.", "view: Shows a file.", "<user>\ngo", "<assistant>\nLooking.\n<tool_call>", "result of made_1_0")
	holds(t, left("arguments"), "chat --no-interactive --trust-tools= ", "--model=fast")
	holds(t, left("env"), "KIRO_API_KEY=kiro-")
	lacks(t, left("env"), key)
	if _, err := os.Stat(left("folder")); left("files") != "" || !errors.Is(err, os.ErrNotExist) {
		t.Errorf("its folder held %q, and is still there: %v", left("files"), err)
	}
}

func TestAmazonQFailures(t *testing.T) {
	for script, want := range map[string]struct {
		kind  events.FailureKind
		words string
	}{
		"echo 'error: You are not logged in' >&2; exit 1":     {permanent, "kiro-cli login"},
		"echo '> half'; echo ThrottlingException >&2; exit 1": {passing, "Throttling"},
		"echo 'The context window has overflowed' >&2":        {overflow, ""},
		"echo 'unexpected argument' >&2; exit 2":              {permanent, "status 2"},
		"echo '> half'; sleep 60":                             {passing, "sent nothing"},
	} {
		s := newSite(t)
		s.install("kiro-cli", script)
		if strings.Contains(script, "sleep") {
			s.configure("providers.q.idle-seconds = 1")
		}
		newTalk(t, s.open("q")).fails(want.kind, want.words)
	}
}

func TestAmazonQCanBeInterrupted(t *testing.T) {
	s := newSite(t)
	s.install("kiro-cli", "echo '> a start'; sleep 600")
	ctx, interrupt := context.WithCancel(t.Context())
	c := newTalk(t, s.open("q"))
	if _, err := c.model.Reply(ctx, c.Request, func(models.Delta) { interrupt() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyKiroIsChosenUnasked(t *testing.T) {
	s := bare(t)
	s.env["OLLAMA_HOST"] = nobodyAt()
	s.install("q", "")
	s.refuses("", "no model is set up")
	s.install("kiro-cli", "")
	if got := s.open("").Info().Name; got != "q" {
		t.Errorf("chose %s", got)
	}
}
