package outcome

import (
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/protocol"
)

func TestHints(t *testing.T) {
	for _, c := range []struct {
		output    string
		code      int
		sandboxed bool
		want      string
	}{
		{"sh: 1: [[: not found", 127, false, "with bash"},
		{"sudo: a terminal is required to read the password", 1, false, "no terminal"},
		{"curl: (6) Could not resolve host: example.invalid", 6, true, "HTTPS_PROXY"},
		{"curl: (6) Could not resolve host: example.invalid", 6, false, ""},
		{"log: connection refused", 0, true, ""},
		{"touch: cannot touch '/etc/f': Read-only file system", 0, true, "write only to"},
		{"touch: cannot touch '/etc/f': Read-only file system", 1, false, ""},
		{"cat: /tmp/notes: No such file or directory", 1, true, "/tmp of its own"},
		{"wrote /tmp/notes\ncat: other: No such file or directory", 1, true, ""},
		{" ! [rejected]  v1 -> v1 (already exists)", 1, false, ""},
		{strings.Repeat("x", 1<<20) + "\nCONFLICT (content): Merge conflict in f", 1, false, "MERGE CONFLICTS"},
		{"ModuleNotFoundError: No module named 'a'", 1, true, ""},
		{"error: gpg failed to sign the data", 128, true, "Do not turn signing off"},
		{"--- FAIL: TestSum", 1, true, ""},
	} {
		ended := Outcome{Exit: process.Exit{Code: c.code}, Output: c.output, Sandboxed: c.sandboxed}
		got := ended.advice(generalHints) + ended.sandboxAdvice()
		if suspected := ended.Facts().SandboxSuspected; suspected != (c.code != 0 && strings.Contains(got, "[Sandbox")) {
			t.Errorf("%.60q: the sandbox is suspected: %v, with the notes %q", c.output, suspected, got)
		}
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%.60q, sandboxed %v: got %q, want %q", c.output, c.sandboxed, got, c.want)
		}
	}
}

func TestTheTrackerCanTellNotesFromOutput(t *testing.T) {
	exit := process.Exit{
		Code: 1, PipeFailures: []events.PipeFailure{{Command: "make"}}, RefusedHosts: []string{"a"}, RefusedWrites: []string{"b"},
	}
	lines := strings.Split(Outcome{Exit: exit, Output: "output", Sandboxed: true}.Result(nil).Output, "\n")
	if left := slices.DeleteFunc(slices.Clone(lines), protocol.IsCommandNote); len(lines) != 5 || !slices.Equal(left, lines[:1]) {
		t.Errorf("of %q, these are taken for output: %q", lines, left)
	}
}
