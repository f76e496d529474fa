package agents_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models"
)

func TestACommandFileIsExpandedAndItsShellIsJudged(t *testing.T) {
	t.Parallel()
	k, model := start(t, steps(say("Done.")), flag("profile", "ask"), flag("deny", "read(private)"))
	k.Put("notes", "NOTES")
	k.Put("private", "PRIVATE")
	k.Put(".claude/commands/git/fix.md",
		"\ufeff---\r\nallowed-tools: Bash(touch:*)\r\n---\r\nFix $0: !`echo \"$1\"`, !`touch made`, @notes @private\r\n")
	request := k.Request("/git:fix 12 '; touch made'")
	request.Piped = "@.claude/commands/git/fix.md"
	_, recorded := finish(k, request, events.ReasonDone)
	contains(t, textOf(model.last()), "Fix 12: ; touch made, [`touch made` was not run. Denied", "NOTES", "<stdin>")
	equal(t, "a denied file was sent", strings.Contains(textOf(model.last()), "PRIVATE"), false)
	equal(t, "the attachments", len(kamajitest.Of[events.UserMessage](recorded)[0].Attachments), 2)
	equal(t, "the denied command ran", k.Has("made"), false)
	contains(t, kamajitest.Of[events.UserMessage](recorded)[0].Text, "/git:fix 12")
}

func TestANameIsFoundRefusedOrTakenForAPath(t *testing.T) {
	t.Parallel()
	k, model := start(t, steps(say("Done.")), flag("deny", "read(.kamaji/commands/hidden.md)"))
	k.Put(k.Env["HOME"]+"/.config/opencode/command/ops/ship.md", "Ship $1.")
	k.Put(".claude/commands/triage.md", "The file.")
	k.Put(".claude/skills/triage/SKILL.md", "The skill, on $ARGUMENTS.")
	k.Put(".claude/skills/inner/SKILL.md", "---\nuser-invocable: false\n---\nInner.")
	k.Put(".kamaji/commands/broken.md", "---\ndescription: fine\nmodel: \"open\n---\nText.")
	k.Put(".kamaji/commands/hidden.md", "Hidden.")
	for typed, want := range map[string]string{
		"/ops/ship it": "Ship it.", "/SHIP it": "Ship it.", "/triage x": "The skill, on x.",
		"/etc/hosts is wrong": "/etc/hosts is wrong", "/etc is full": "/etc is full", " /triage": " /triage",
	} {
		finish(k, k.Request(typed), events.ReasonDone)
		contains(t, textOf(model.last()), want)
	}
	for typed, want := range map[string]string{
		"/traige": "did you mean /triage?", "/broken": "broken.md was skipped: line 3", "/inner": "no command", "/hidden": "may not read",
	} {
		request := k.Request(typed)
		_, err := k.Client.Run(t.Context(), request)
		if err == nil || !strings.Contains(err.Error(), want) || len(k.Events(request.Session)) > 0 {
			t.Errorf("%s gives %v, want %q and no record", typed, err, want)
		}
	}
	list, err := k.SlashCommands(t.Context())
	must(t, err)
	equal(t, "how many are listed", len(list), 3)
}

func TestACommandsAgentLastsOneTurnAndLiftsNothing(t *testing.T) {
	t.Parallel()
	k, model := start(t, steps(say("Done.")))
	k.Put(".opencode/commands/look.md", "---\nagent: moe\n---\nLook.")
	request := k.Request("/look")
	finish(k, request, events.ReasonDone)
	contains(t, model.last().System, "You are Moe")
	request.Message.Text = "go on"
	finish(k, request, events.ReasonDone)
	contains(t, model.last().System, "You are Kamaji")
	request.Message.Text, request.Agent = "/look", "chihiro"
	if _, err := k.Client.Run(t.Context(), request); err == nil || !strings.Contains(err.Error(), "would lift") {
		t.Errorf("got %v", err)
	}
}

func TestACommandCanSteerATurn(t *testing.T) {
	t.Parallel()
	asked, steered := make(chan struct{}), make(chan struct{})
	k, model := start(t, func(_ context.Context, request models.Request) (events.ModelReplied, error) {
		if len(request.Messages) == 1 {
			close(asked)
			<-steered
		}
		return say("Done."), nil
	})
	k.Put(".kamaji/commands/also.md", "Also !`echo $1`.")
	request := k.Request("go")
	wait := inBackground(t.Context(), k, request)
	<-asked
	_, unknownErr := k.Steer(t.Context(), request.Session, events.UserMessage{Text: "/zzz"})
	_, err := k.Steer(t.Context(), request.Session, events.UserMessage{Text: "/also this"})
	close(steered)
	must(t, err)
	wait(events.ReasonDone)
	equal(t, "an unknown name is refused", unknownErr != nil, true)
	contains(t, textOf(model.last()), "Also this.")
}

func TestASubfoldersInstructionsComeBeforeItsFirstChange(t *testing.T) {
	t.Parallel()
	k, model := start(t, inOrder(
		write("web/a", "early"), write("web/b", "x"), use("view", `{"path":"api/x"}`), shell("echo x > api/y"),
		shell("echo x > cli/early"), shell("sh fmt"), write("hidden/a", "x"), say("Done."),
		write("web/c", "x"), write("web/d", "x"), say("Done."),
	), flag("deny", "read(hidden/AGENTS.md)", "read(private.md)"))
	for name, content := range map[string]string{
		"AGENTS.md": "@private.md", "private.md": "PRIVATE @under.md", "under.md": "PRIVATE", "hidden/AGENTS.md": "PRIVATE",
		"web/AGENTS.md": "WEB @style.md", "web/style.md": "STYLE", "api/CLAUDE.md": "API", "api/x": "", "cli/AGENTS.md": "CLI",
		"lib/AGENTS.md": "LIB", "fmt": "echo x > lib/y",
	} {
		k.Put(name, content)
	}
	request := k.Request("go")
	_, recorded := finish(k, request, events.ReasonDone)
	for name, want := range map[string]bool{"web/a": false, "web/b": true, "api/y": true, "cli/early": false, "hidden/a": true} {
		equal(t, "whether there is "+name, k.Has(name), want)
	}
	contains(t, textOf(model.last()), "WEB", "STYLE", "API", "CLI", "LIB")
	equal(t, "a denied file was sent", strings.Contains(model.last().System+textOf(model.last()), "PRIVATE"), false)
	equal(t, "how often instructions were given", len(kamajitest.Of[events.InstructionsGiven](recorded)), 4)
	request.Goal = events.GoalCompact
	finish(k, request, events.ReasonDone)
	request.Goal = events.GoalAnswer
	finish(k, request, events.ReasonDone)
	equal(t, "only the second edit after the summary ran", !k.Has("web/c") && k.Has("web/d"), true)
}

func TestAClaudeAgentIsHeldToItsTools(t *testing.T) {
	t.Parallel()
	k, _ := start(t, steps(
		use("view", `{"path":"a"}`), write("b", "x"), use("tool_run", `{"name":"file_append","input":{"path":"a","content":"x"}}`),
		shell("echo ok"), shell("echo ok; touch b"), shell("echo ok > b"), use("grep", `{"pattern":"a"}`), say("Done."),
	))
	k.Put("a", "a")
	k.Put(".claude/agents/team/file.md", "---\nname: Checker\ndescription: Use it: always.\n<example>\nuser: \"go\n</example>\n"+
		"tools:\n  - Read # to look\n  - Grep\n  - Bash(echo:*)\n  - Teleport\ndisallowedTools: Grep, mcp__db\ncolor: red\n---\nCheck.")
	k.Put(".claude/agents/broken.md", "---\nname: broken\ntools: [Read\n---\nText.")
	request := k.Request("go")
	request.Agent = "checker"
	_, recorded := finish(k, request, events.ReasonDone)
	var allowed []bool
	for _, result := range kamajitest.Of[events.ToolFinished](recorded) {
		allowed = append(allowed, result.Status != events.StatusDenied)
	}
	if !slices.Equal(allowed, []bool{true, false, false, true, false, false, false}) {
		t.Errorf("allowed: %v", allowed)
	}
	contains(t, strings.Join(k.Problems(t.Context()), "\n"), "broken.md was skipped: line 3")
}

func TestAClaudeAgentsModelStaysWithTheProvider(t *testing.T) {
	t.Parallel()
	const haiku = "anthropic/claude-haiku-4-5"
	for usual, want := range map[string]string{"anthropic/claude-sonnet-4-6": haiku, "ollama/qwen3": "ollama/qwen3"} {
		site := kamajitest.NewSite(t)
		site.Put(site.Env["HOME"]+"/.claude/agents/quick.md", "---\nname: quick\nmodel: claude-haiku-4-5\n---\nBe quick.")
		k := site.Start(serving(named(usual, steps(say("Done."))), named(haiku, steps(say("Done.")))))
		request := k.Request("@quick go")
		request.Settings.Model = usual
		_, recorded := finish(k, request, events.ReasonDone)
		equal(t, "the model", kamajitest.Of[events.ModelReplied](recorded)[0].Model, want)
	}
}
