package main

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/permissions/rule"
)

func TestLastingRulesAreStoredListedAndRevoked(t *testing.T) {
	u := newUser(t)
	u.expect(u.start("permissions", "allow", "write(docs/**)", "write(a"), 2, "column 8")
	u.expect(u.start("permissions", "list"), 0, "no rules")
	u.do("permissions", "allow", "write(docs/**)")
	u.do("permissions", "deny", "--user", "write(docs/secret)")
	u.expect(u.start("permissions", "list", "--json"), 0, `"action":"allow","rule":"write(docs/**)","scope":"workspace"`, `"scope":"user"`)
	u.do("tool", "file_write", "docs/a|||x")
	u.expect(u.start("permissions", "explain", "file_write", "docs/secret|||x"), 0, "deny, by the rule write(docs/secret)", "user.rules:3")
	u.expect(u.start("permissions", "explain", "shell(ls > docs/b; touch c)"), 0, "ask, by the profile ask",
		"grants: shell(touch)", "rule write(docs/**)")

	elsewhere := u.command("tool", "file_write", "docs/a|||x")
	elsewhere.Dir = t.TempDir()
	must(t, elsewhere.Start())
	u.expect(elsewhere, 1, "Denied")

	u.expect(u.start("permissions", "revoke", "write(docs/**)", "write(docs/secret)"), 0, "for the workspace", "for the user")
	u.expect(u.start("permissions", "revoke", "write(docs/**)"), 1, "no stored rule")
	u.Put(rule.UserFile(u.Home).Path, "deny write(b\n")
	u.expect(u.start("tool", "file_write", "b|||x", "--profile", "unrestricted"), 2, "user.rules:1:13")
	if u.Has("b") {
		t.Error("a broken rules file allowed a call")
	}
}

func TestAuditAndTestReadTheRecord(t *testing.T) {
	u := newUser(t)
	u.expect(u.start("tool", "shell_execute", "touch a"), 1)
	u.do("tool", "bash", "echo 'a;=1,\"b\"'")
	u.expect(u.start("permissions", "audit"), 0, "profile ask", "shell(touch a)")
	rows, err := csv.NewReader(strings.NewReader(u.do("permissions", "audit", "--csv"))).ReadAll()
	must(t, err)
	if len(rows) != 3 || rows[1][8] != "deny" || !strings.Contains(rows[2][7], `a;'=1,"b"`) {
		t.Errorf("%q", rows)
	}
	if last := u.do("permissions", "audit", "last", "--json"); strings.Count(last, "\n") != 1 ||
		!strings.Contains(last, `"decision":"allow"`) {
		t.Error(last)
	}
	u.expect(u.start("permissions", "test", "shell(touch)"), 0, "changed 1 of 2", "shell(touch a)")
	u.expect(u.start("permissions", "test", "shell(rm)"), 0, "changed 0 of 2")
	u.expect(u.start("permissions", "test", "--deny", "--json", "tool(bash)"), 0, `"was":"allow","would":"deny"`)
}

func TestTrustAsksAndLapses(t *testing.T) {
	u := newUser(t)
	u.Put(".kamaji/config.toml", "profile = 'yolo'\n")
	u.expect(u.start("trust", "--yes"), 2, "nothing was trusted", "config.toml:1")
	u.Put(".kamaji/config.toml", "profile = 'dev'\n")
	u.expect(u.start("trust"), 2, "| profile = 'dev'", "--yes")
	u.expect(u.start("tool", "file_write", "a|||x"), 1, "ignoring .kamaji/config.toml (new)")
	u.do("trust", "--yes")
	u.do("tool", "file_write", "a|||x")
	u.Put(".kamaji/config.toml", "profile = 'unrestricted'\n")
	u.expect(u.start("trust", "--status"), 0, "changed, ignored")
	u.do("trust", "--yes")
	u.expect(u.start("trust", "--revoke"), 0, "new, ignored")
}
