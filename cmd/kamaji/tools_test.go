package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
)

func TestToolsListsAndDescribes(t *testing.T) {
	u := newUser(t)
	rows := strings.Count(u.do("tools"), "\n")
	if lines := strings.Count(u.do("tools", "--json"), "\n"); lines < 40 || rows != lines+1 {
		t.Errorf("%d rows, and %d lines of JSON", rows, lines)
	}
	if got := strings.Join(strings.Fields(u.do("tools", "webfetch")), " "); !strings.HasPrefix(got, "fetch, webfetch: ") ||
		!strings.Contains(got, "url string required format string one of text, markdown, html") {
		t.Errorf("got %s", got)
	}
	u.expect(u.start("tools", "absent"), exitUsage, `no tool "absent"`)
	u.expect(u.start("tools", "--agent", "absent"), exitUsage, `no agent "absent"`)
	u.expect(u.start("tools", "--profile", "absent"), exitUsage, "absent")
	u.Put(filepath.Join(u.Home, "config.toml"), `disabled-tools = ["fecth"]`)
	u.expect(u.start("tools"), exitUsage, "did you mean fetch?")
}

func TestToolPrintsAllOfAResult(t *testing.T) {
	u := newUser(t)
	content := strings.Repeat("\x1b[1mbold\r\n", 100_000)
	u.Put("long.go", content)
	p := u.command("tool", "file_read", "-")
	p.Stdin = strings.NewReader("\ufefflong.go\r\n")
	must(t, p.Start())
	if got := u.expect(p, 0).out.String(); got != content {
		t.Errorf("got %d of %d bytes", len(got), len(content))
	}
	if got := u.do("tool", "tree"); !strings.Contains(got, "long.go") || strings.Contains(got, "\x1b") {
		t.Errorf("a pipe got %q", got)
	}
}

func TestToolFailures(t *testing.T) {
	u := newUser(t)
	if p := u.expect(u.start("tool", "view", "--", "-absent"), exitFailed, "-absent does not exist"); p.out.Len() > 0 {
		t.Errorf("an error went to standard output: %s", &p.out)
	}
	if p := u.expect(u.start("tool", "--profile", "unrestricted", "bash", "echo said; exit 3"),
		exitFailed); !strings.HasPrefix(p.out.String(), "said\n") {
		t.Errorf("a failed command printed %q", &p.out)
	}
	var result toolOutput
	must(t, json.Unmarshal(u.expect(u.start("tool", "--json", "absent"), exitFailed).out.Bytes(), &result))
	if result.Status != "error" || string(result.Metadata) != "{}" || !strings.Contains(result.Output, "no tool") {
		t.Errorf("got %+v", result)
	}
}

func TestToolsFollowsAnAgentsRights(t *testing.T) {
	u := newUser(t)
	for _, flags := range [][]string{{"--agent", "Moe"}, {"--profile", "read-only"}, {"--deny", "write(**)"}} {
		if got := u.do(append([]string{"tools"}, flags...)...); strings.Contains(got, "multiedit") || !strings.Contains(got, "git_diff") {
			t.Errorf("%v lists:\n%s", flags, got)
		}
	}
}
