package agents_test

import (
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

func TestInReadOnlyAWorkspacesHookChangesNoSource(t *testing.T) {
	t.Parallel()
	site := sandboxedSite(t)
	site.Flags["profile"] = []string{"read-only"}
	site.Put("a", "one")
	workspaceHooks("PreToolUse Read", "echo two > a; exit 2")(site)
	equal(t, "the call", finishedCalls(site, use("view", `{"path":"a"}`))[0].Status, events.StatusDenied)
	equal(t, "the file", site.Get("a"), "one")
}
