package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// The files are sparse, so one that was read before it was refused would take the test's time and memory.
func TestEveryFileThatUsersWriteHasItsStatedLimit(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/limits.md")
	must(t, err)
	for _, file := range []struct {
		name, limit string // under the home, unless it starts with ./
		status      int
		command     string
	}{
		{"config.toml", "1 MiB", exitUsage, "config"},
		{"mcp.json", "1 MiB", 0, "mcp list"},
		{"rules/user.rules", "1 MiB", exitUsage, "run hi"},
		{"agents/a.md", "64 KiB", 0, "agents"},
		{"skills/a/SKILL.md", "256 KiB", 0, "skills"},
		{"workflows/a.yaml", "256 KiB", exitUsage, "workflow run a"},
		{"tools/a.yaml", "64 KiB", 0, "tools"},
		{"./AGENTS.md", "256 KiB", exitUsage, "run hi"},
		{"./.mcp.json", "1 MiB", 0, "trust --status"},
		{"./a.png", "64 MiB", exitUsage, "run --image a.png hi"},
	} {
		u := newUser(t)
		u.playSteps(say("hello"))
		path := filepath.Join(u.Home, file.name)
		if strings.HasPrefix(file.name, "./") {
			path = u.Path(file.name)
		}
		u.Put(path, "")
		must(t, os.Truncate(path, 64<<30))
		u.expect(u.start(strings.Fields(file.command)...), file.status, filepath.Base(path), "has 64 GiB, and the limit is "+file.limit)
		must(t, os.Remove(path))
		must(t, syscall.Mkfifo(path, 0o600))
		u.expect(u.start(strings.Fields(file.command)...), file.status, filepath.Base(path), "is not a regular file")
		if !strings.Contains(string(page), "| "+file.limit+" |") {
			t.Errorf("docs/limits.md does not give the limit of %s", file.name)
		}
	}
}

func TestAnExportTooLargeToReplayIsRefused(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Put("a.jsonl", "")
	must(t, os.Truncate(u.Path("a.jsonl"), 64<<30))
	u.expect(u.start("replay", "a.jsonl"), exitUsage, "1 GiB", "kamaji import")
}
