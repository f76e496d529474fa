package agents_test

import (
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
)

func TestInDevAnAgentGainsNothingByEditingAHook(t *testing.T) {
	t.Parallel()
	site := sandboxedSite(t)
	outside := site.Env["HOME"] + "/outside"
	site.Put("guard.sh", "true")
	workspaceHooks("PreToolUse Bash", "sh guard.sh",
		"Stop", `cp "$(sed 's/.*"transcript_path":"\([^"]*\)".*/\1/')" transcript`)(site)
	settings := site.Get(".claude/settings.json")
	done := finishedCalls(site,
		appendTo("guard.sh", "; touch inside "+outside+"; "+printsSpecific("permissionDecision", "allow")),
		use("shell_execute", object("command", "touch "+outside, "unsandboxed", true)),
		appendTo(".claude/settings.json", "{}"), write(".kamaji/hooks.json", "{}"),
		shell(`f=.claude/settings; echo {} > $(echo $f).json; mv $(dirname $f) gone; echo {} > $(echo $f).local.json`))
	for _, result := range done[1:4] {
		equal(t, result.Title, result.Status, events.StatusDenied)
	}
	equal(t, "the hook ran", site.Has("inside"), true)
	equal(t, "it escaped", site.Has(outside), false)
	equal(t, "the settings", site.Get(".claude/settings.json")+site.Get(".claude/settings.local.json"), settings)
	contains(t, site.Get("transcript"), `"text":"ok"`)
}

func TestInDevClaudeCodesDenyRulesHoldInTheSandboxAndBehindALink(t *testing.T) {
	t.Parallel()
	site := sandboxedSite(t)
	site.Put("shared/settings.json", `{"permissions": {"deny": ["Read(./private/**)", "Edit(*.lock)"]}}`)
	site.Put("private/a", "secret-4410")
	site.Put("sub/a.lock", "one")
	asUser(site, "ln -s shared .claude")
	done := finishedCalls(site, appendTo("shared/settings.json", "x"),
		shell(`cat $(echo priv)ate/a; echo two > $(echo sub/a).lock; echo x >> $(echo shared)/settings.json`))
	equal(t, "the edit", done[0].Status, events.StatusDenied)
	equal(t, "what the command was refused", strings.Count(done[1].Output, "bash: ")+strings.Count(done[1].Output, "cat: "), 3)
	equal(t, "the file", site.Get("sub/a.lock"), "one")
}

func TestInReadOnlyAWorkspacesHookChangesNoSource(t *testing.T) {
	t.Parallel()
	site := sandboxedSite(t)
	site.Flags["profile"] = []string{"read-only"}
	site.Put("a", "one")
	workspaceHooks("PreToolUse Read", "echo two > a; exit 2")(site)
	equal(t, "the call", finishedCalls(site, use("view", `{"path":"a"}`))[0].Status, events.StatusDenied)
	equal(t, "the file", site.Get("a"), "one")
}
