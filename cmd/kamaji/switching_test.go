package main

import (
	"testing"

	"github.com/kamaji/kamaji/models/scripted"
)

func TestASlashCommandAndAHeldEditAreReplayed(t *testing.T) {
	u := newUser(t)
	u.Put(".claude/commands/fix.md", "Fix !`echo $0`.")
	u.Put("web/AGENTS.md", "Use tabs.")
	write := scripted.Use("file_write", `{"path":"web/a","content":"x"}`)
	u.playSteps(write, write, scripted.Say("all done"))
	u.do("run", "--profile", "unrestricted", "/fix it")
	u.expect(u.start("replay", "last", "--check", "--execute", "--profile", "unrestricted"), 0, "2 calls gave")
}
