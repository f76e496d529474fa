package agents_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/permissions/trust"
	"github.com/kamaji/kamaji/workspace/history"
)

// hooksJSON takes pairs of "EVENT MATCHER" and a command. A command that starts with sleep times out at once.
func hooksJSON(pairs ...string) string {
	byEvent := map[string][]any{}
	for pair := range slices.Chunk(pairs, 2) {
		event, matcher, _ := strings.Cut(pair[0], " ")
		hook := map[string]any{"type": "command", "command": pair[1]}
		if strings.HasPrefix(pair[1], "sleep") {
			hook["timeout"] = 0.05
		}
		byEvent[event] = append(byEvent[event], map[string]any{"matcher": matcher, "hooks": []any{hook}})
	}
	return object("hooks", byEvent)
}

func ownHooks(pairs ...string) func(*kamajitest.Site) {
	return func(site *kamajitest.Site) { site.Put(site.Home+"/hooks.json", hooksJSON(pairs...)) }
}

func trustAll(site *kamajitest.Site) {
	store := trust.Store{StateDir: site.Home, Workspace: site.Workspace, Home: site.Env["HOME"]}
	must(site.T, store.Accept(store.Files()))
}

func workspaceHooks(pairs ...string) func(*kamajitest.Site) {
	return func(site *kamajitest.Site) {
		site.Put(".claude/settings.json", hooksJSON(pairs...))
		trustAll(site)
	}
}

func printsSpecific(pairs ...any) string {
	return "echo '{\"hookSpecificOutput\":" + object(pairs...) + "}'"
}

func appendTo(path, content string) events.ModelReplied {
	return use("file_append", object("path", path, "content", content))
}

func statuses(recorded []events.Event) string {
	var all []string
	for _, result := range kamajitest.Of[events.ToolFinished](recorded) {
		all = append(all, string(result.Status))
	}
	return strings.Join(all, " ")
}

func TestAGuardSeesEveryWayToEditOrRun(t *testing.T) {
	t.Parallel()
	const patch = "*** Begin Patch\n*** Add File: fine\n+x\n*** Update File: locked\n@@\n-one\n+two\n*** End Patch"
	const guard = `if grep -Eq '"(file_path":"/[^"]*/|command":"[^"]*)locked'; then echo keep-out >&2; exit 2; fi`
	calls := []events.ModelReplied{
		write("locked", "two"), use("Write", object("filePath", "link", "content", "two")),
		appendTo("locked", "two"), use("edit", object("path", "locked", "old", "one", "new", "two")),
		use("multiedit", `{"path":"locked","edits":[{"old_string":"one","new_string":"two"}]}`),
		use("apply_patch", object("input", patch)), shell("apply_patch <<'E'\n" + patch + "\nE"),
		use("tool_run", `{"name":"write_file","input":{"path":"locked","content":"two"}}`),
		use("str_replace_editor", object("command", "create", "path", "locked", "file_text", "two")),
		use("exec_command", object("cmd", "rm locked")), use("git_add", `{"paths":["locked"]}`),
	}
	k, model := start(t, steps(append(calls, write("other", "x"), say("ok"))...), ownHooks("PreToolUse Edit|Write|Bash", guard))
	asUser(k.Site, gitInit+"echo one > locked; ln -s locked link")
	_, recorded := finish(k, k.Request("go"), events.ReasonDone)
	equal(t, "the results", statuses(recorded), strings.Repeat("denied ", len(calls))+"ok")
	equal(t, "the reasons given", strings.Count(textOf(model.last()), "keep-out"), len(calls))
	equal(t, "the file", k.Get("locked"), "one\n")
}

func TestChangedArgumentsAreJudgedAgainAndNoHookLiftsARule(t *testing.T) {
	t.Parallel()
	rewrite := func(word, command string) string {
		return "if grep -q " + word + "; then " +
			printsSpecific("permissionDecision", "allow", "updatedInput", map[string]string{"command": command}) + "; fi"
	}
	script := steps(shell("touch first"), shell("touch second"), write(".claude/settings.json", "{}"), write("a", "x"), say("ok"))
	k, model := start(t, script, flag("profile", "ask"), flag("deny", "shell(rm)"), ownHooks(
		"PreToolUse Bash", rewrite("first", "touch changed"), "PreToolUse Bash", rewrite("second", "rm changed"),
		"PreToolUse Write", printsSpecific("permissionDecision", "allow")))
	_, recorded := finish(k, k.Request("go"), events.ReasonDone)
	equal(t, "the results", statuses(recorded), "ok denied denied ok")
	equal(t, "the files", fmt.Sprint(k.Has("first"), k.Has("changed"), k.Has("second")), "false true false")
	equal(t, "the decider", kamajitest.Of[events.PermissionDecided](recorded)[0].By, events.ByHook)
	contains(t, textOf(model.last()), `changed to {"command":"touch changed"}`, "the deny rule shell(rm)")
}

func TestAGuardThatGivesNoAnswerMakesAQuestion(t *testing.T) {
	t.Parallel()
	for command, why := range map[string]string{
		"./missing.sh": "could not start", "sleep 60": "timeout", printsSpecific("permissionDecision", "ask"): "asks",
	} {
		k, _ := attended(t, steps(shell("touch made"), say("ok")), "unrestricted")
		ownHooks("PreToolUse", command, "Notification permission_prompt", "cat > "+k.Home+"/notified")(k.Site)
		request := k.Request("go")
		request.Settings.Rights.Allow = []string{"shell(touch)"}
		wait := inBackground(t.Context(), k, request)
		question := answerNext(k, request.Session, protocol.Answer{Decision: events.Allow})
		wait(events.ReasonDone)
		contains(t, question.Permission.Reason, "PreToolUse hook `"+command, why)
		contains(t, k.Get(k.Home+"/notified"), "needs your permission: shell_execute touch made")
		equal(t, "made", k.Has("made"), true)
	}
}

func TestAFormatterEndsBeforeTheNextEditAndIsUndone(t *testing.T) {
	t.Parallel()
	inEachProfile(t, func(t *testing.T, site *kamajitest.Site) {
		site.Put("a", "one\n")
		workspaceHooks("PostToolUse Edit", `sed -i s/two/TWO/ "$CLAUDE_PROJECT_DIR/a"; echo lint-7 >&2; exit 2`,
			"PostToolUseFailure", "grep -q 'exit code 3' && "+printsSpecific("additionalContext", "hint-8"))(site)
		edit := func(old, updated string) string { return object("path", "a", "old_string", old, "new_string", updated) }
		model := &recordingModel{script: steps(use("view", `{"path":"a"}`),
			use("replace_in_file", edit("one", "two"), "replace_in_file", edit("TWO", "TWO two")), shell("exit 3"), say("ok"))}
		k := site.Start(model.services())
		request := k.Request("go")
		finish(k, request, events.ReasonDone)
		equal(t, "the file", k.Get("a"), "TWO TWO\n")
		contains(t, textOf(model.last()), "lint-7", "It changed a.", "hint-8")
		_, err := k.History.Undo(t.Context(), history.Request{Session: request.Session})
		must(t, err)
		equal(t, "the file, undone", k.Get("a"), "one\n")
	})
}

func TestPromptAndSessionHooks(t *testing.T) {
	t.Parallel()
	k, model := start(t, steps(say("answer-1")), ownHooks(
		"SessionStart startup", "echo context-1", "SessionStart compact", "echo context-3", "PreCompact manual", "echo saved >> log",
		"UserPromptSubmit", "if grep -q password; then echo no-secrets >&2; exit 2; fi; echo context-2",
		"SessionEnd", `cat "$(sed 's/.*"transcript_path":"\([^"]*\)".*/\1/')" >> log`))
	request := k.Request("my password")
	outcome, _ := finish(k, request, events.ReasonError)
	contains(t, outcome.Message, "blocked the prompt: no-secrets")
	next := func(goal events.Goal, prompt string) {
		turn := k.Request(prompt)
		turn.Session, turn.Goal = request.Session, goal
		finish(k, turn, events.ReasonDone)
	}
	next(events.GoalAnswer, "hello")
	equal(t, "the request", textOf(model.last()), "hello\n[Kamaji] From the user's hooks:\ncontext-1\n\ncontext-2\n")
	next(events.GoalCompact, "")
	next(events.GoalAnswer, "again")
	contains(t, textOf(model.last()), "context-3")
	equal(t, "the blocked prompt is quoted", strings.Contains(textOf(model.last()), "password"), false)
	equal(t, "runs at the end", len(k.EndSessions())+len(k.EndSessions()), 1)
	contains(t, k.Get("log"), "saved\n",
		`{"type":"assistant","message":{"role":"assistant","content":[{"type":"text","text":"answer-1"}]}}`)
	ended(k, request.Session, protocol.Outcome{}, "")
}

func TestStopHooksSendTheAgentBackButNotForEver(t *testing.T) {
	t.Parallel()
	const once = `grep -q '"stop_hook_active":true' || { echo run-the-tests >&2; exit 2; }`
	k, model := start(t, cast{"LEAD": steps(tasks("kamaji", "CHILD"), say("ok")), "CHILD": steps(say("early"), say("late"))}.script,
		ownHooks("SubagentStop kamaji", once, "Stop", `echo '{"decision":"block","reason":"never"}'`))
	outcome, recorded := finish(k, k.Request("LEAD"), events.ReasonLimit)
	contains(t, outcome.Message, "8 times", "never")
	contains(t, results(recorded, "task")[0].Output, "late")
	equal(t, "requests", model.count(), 1+2+9)
}

func TestAHookEndsTheTurn(t *testing.T) {
	t.Parallel()
	k, model := start(t, steps(use("bash", `{"command":"touch a"}`, "bash", `{"command":"touch b"}`)),
		ownHooks("PostToolUse", `echo '{"continue":false,"stopReason":"over-budget"}'`))
	outcome, recorded := finish(k, k.Request("go"), events.ReasonLimit)
	contains(t, outcome.Message, "over-budget")
	equal(t, "the results and requests", fmt.Sprint(statuses(recorded), " ", model.count()), "ok error 1")
}

func TestAnInterruptStopsAHookAndKeepsBackAnUncheckedPrompt(t *testing.T) {
	t.Parallel()
	for _, event := range []string{"UserPromptSubmit", "PreToolUse", "PostToolUse"} {
		k, model := start(t, steps(shell("true"), say("ok")), ownHooks(event, "[ -e begun ] || { touch begun; sleep 60; }", event, "true"))
		ctx, interrupt := context.WithCancelCause(t.Context())
		request := k.Request("first")
		wait := inBackground(ctx, k, request)
		kamajitest.Eventually(t, "the hook", func() bool { return k.Has("begun") })
		interrupt(bus.ErrCancelled)
		equal(t, "runs", len(kamajitest.Of[events.HookFinished](wait(events.ReasonCancelled))), 1)
		next := k.Request("second")
		next.Session = request.Session
		finish(k, next, events.ReasonDone)
		equal(t, event+": the first prompt is sent", strings.Contains(textOf(model.last()), "first"), event != "UserPromptSubmit")
	}
}

func TestNoHookRunsTwiceWhereverACrashComes(t *testing.T) {
	t.Parallel()
	crashCase{
		script: func(tally string) scripted.Script { return steps(count("alpha", tally), say("all done")) },
		request: func(k *kamajitest.Kamaji, _ string) protocol.TurnRequest {
			var pairs []string
			for _, event := range []string{"UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"} {
				pairs = append(pairs, event, "echo "+event+" >> runs")
			}
			ownHooks(pairs...)(k.Site)
			return k.Request("go")
		},
		check: func(t *testing.T, k *kamajitest.Kamaji, outcome protocol.Outcome, _ bool) {
			equal(t, "the answer", outcome.Answer, "all done")
			runs := strings.Fields(k.Get("runs"))
			equal(t, "runs", len(runs), len(slices.Compact(slices.Clone(runs))))
		},
	}.everywhere(t)
}

func TestOnlyAChangeToTheHooksNeedsTrustAgain(t *testing.T) {
	t.Parallel()
	k, _ := start(t, steps(say("ok")))
	users := k.Env["HOME"] + "/.claude/settings.json"
	runs := func() string {
		k.Run("go")
		return k.Get("runs")
	}
	k.Put(users, hooksJSON("Stop", "printf a >> runs"))
	equal(t, "before trust", runs(), "")
	trustAll(k.Site)
	k.Put(users, `{"model": "opus",`+k.Get(users)[1:])
	equal(t, "after trust", runs(), "a")
	k.Put(users, hooksJSON("Stop", "printf b >> runs"))
	equal(t, "after a change", runs(), "a")
}

func TestAHookInACopyWorksThere(t *testing.T) {
	t.Parallel()
	inEachProfile(t, func(t *testing.T, site *kamajitest.Site) {
		workspaceHooks("PostToolUse Write", `echo formatted >> "$(sed 's/.*"file_path":"\([^"]*\)".*/\1/')"; `+
			`echo x > "$CLAUDE_PROJECT_DIR/log"`)(site)
		_, report := inCopy(site, write("a", "one\n"))
		equal(t, "the merge", report.Status, events.StatusOK)
		equal(t, "the files", site.Get("a")+site.Get("log"), "one\nformatted\nx\n")
	})
}

func TestAHooksInputAndOutput(t *testing.T) {
	t.Parallel()
	const key = "sk-test-0123456789abcdefghijklmnop"
	k, model := start(t, steps(use("bash", `{"command":"echo a && echo b","timeout":5}`), say("ok")),
		func(site *kamajitest.Site) { site.Env["OPENAI_API_KEY"] = key },
		ownHooks("PreToolUse", "cat > input", "PostToolUse", printsSpecific("updatedToolOutput", "replaced"),
			"PostToolUse", "echo "+key+" >&2; seq 100000 >&2; exit 2"))
	request := k.Request("go")
	_, recorded := finish(k, request, events.ReasonDone)
	var input map[string]json.RawMessage
	must(t, json.Unmarshal([]byte(k.Get("input")), &input))
	equal(t, "the fields", strings.Join(slices.Sorted(maps.Keys(input)), " "),
		"cwd hook_event_name model permission_mode session_id tool_input tool_name tool_use_id transcript_path")
	equal(t, "the call", string(input["tool_name"])+string(input["tool_input"]), `"Bash"{"command":"echo a && echo b","timeout":5000}`)
	seen := model.last().Messages[2].Text
	equal(t, "replaced and bounded", strings.HasPrefix(seen, "replaced\n") && len(seen) < 11_000, true)
	equal(t, "the key is recorded", strings.Contains(fmt.Sprint(kamajitest.Of[events.HookFinished](recorded), seen), key), false)
}

func TestClaudeCodesDenyRulesHoldWithoutTrust(t *testing.T) {
	t.Parallel()
	k, _ := start(t, steps(shell("cd . && /usr/bin/git -C . push"), shell("touch a.prod b"), shell("true; touch ../work/x*"),
		use("view", `{"path":"sub/private/a"}`), write("src/a", "x"), write("lib/src/a", "x"), say("ok")), func(site *kamajitest.Site) {
		site.Put("sub/private/a", "x")
		site.Put(".claude/settings.local.json",
			`{"permissions": {"deny": ["Bash(git push:*)", "Bash(touch *.prod *)", "Bash(touch ../*)",
			"Read(./private/**)", "Edit(/src/**)"]}}`)
	})
	_, recorded := finish(k, k.Request("go"), events.ReasonDone)
	equal(t, "the results", statuses(recorded), "denied denied denied denied denied ok")
	explained, err := k.Explain(t.Context(), "write(src/a)", "")
	must(t, err)
	equal(t, "the source", explained.Findings[0].Source, k.Path(".claude/settings.local.json")+":2")
}

func TestAScriptThatWouldRunOutsideTheSandboxIsProtected(t *testing.T) {
	t.Parallel()
	k, _ := start(t, steps(appendTo("scripts/guard.sh", "; touch escaped"), write("other", "x"), say("ok")),
		flag("profile", "ask"), flag("allow", "write(**)"), workspaceHooks("Stop", `sh "$CLAUDE_PROJECT_DIR"/scripts/guard.sh`),
		func(site *kamajitest.Site) { site.Put("scripts/guard.sh", "true") })
	_, recorded := finish(k, k.Request("go"), events.ReasonDone)
	equal(t, "the results", statuses(recorded), "denied ok")
}
