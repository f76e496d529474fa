package agents_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kamaji/kamaji/agents"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

func TestAStepCostsTwoCommits(t *testing.T) {
	t.Parallel()
	k, _ := start(t, steps(use("view", `{"file_path":"a"}`), say("read")))
	k.Put("a", "text")
	session, _ := k.Run("go")
	var commits []string
	must(t, k.Ledger.Read(t.Context(), ledger.Session(session), func(commit ledger.Commit) error {
		var types []string
		for _, event := range commit.Events {
			types = append(types, string(event.Type))
		}
		commits = append(commits, strings.Join(types, " "))
		return nil
	}))
	equal(t, "commits", strings.Join(commits, "\n"), `session.started turn.started context.set user.message
model.replied permission.decided tool.started
tool.finished
model.replied turn.finished`)
}

func TestEachRequestExtendsTheLast(t *testing.T) {
	t.Parallel()
	k, model := start(t, steps(shell("echo 1"), say("one"), shell("echo 2"), say("two")))
	request := k.Request("first")
	finish(k, request, events.ReasonDone)
	k.Put("AGENTS.md", "written between the turns")
	request.Message.Text = "second"
	finish(k, request, events.ReasonDone)
	for i, later := range model.requests[1:] {
		earlier := model.requests[i]
		if later.System != earlier.System || len(later.Tools) != len(earlier.Tools) || !strings.HasPrefix(textOf(later), textOf(earlier)) {
			t.Errorf("request %d does not extend the one before", i+1)
		}
	}
}

func TestEveryPersonaHasItsToolsAndASmallFirstRequest(t *testing.T) {
	t.Parallel()
	k, model := start(t, steps(say("hello")))
	personas, err := protocol.ListPersonas.Call(t.Context(), k.Bus, k.Workspace)
	must(t, err)
	equal(t, "personas", len(personas.List), 7)
	for _, persona := range personas.List {
		k.Run("@" + strings.ToUpper(persona.Name) + " hello")
		request := model.last()
		size := len(request.System)
		for _, tool := range request.Tools {
			size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
		}
		if size > 7000 {
			t.Errorf("%s's fixed prompt has %d bytes", persona.Name, size)
		}
		equal(t, persona.Name+"'s tools", len(request.Tools), len(persona.Tools)+2)
	}
}

func TestARefusedRequestRecordsNothing(t *testing.T) {
	t.Parallel()
	k, _ := start(t, steps(say("hello")))
	for want, spoil := range map[string]func(*protocol.TurnRequest){
		"the prompt is empty": func(r *protocol.TurnRequest) { r.Message.Text = " \n" },
		`no agent "nobody"`:   func(r *protocol.TurnRequest) { r.Agent = "nobody" },
		"reckless":            func(r *protocol.TurnRequest) { r.Settings.Rights.Profile = "reckless" },
		"there is no session": func(r *protocol.TurnRequest) { r.Resume = true },
	} {
		request := k.Request("hello")
		spoil(&request)
		_, err := protocol.RunTurn.Call(t.Context(), k.Bus, request)
		if !errors.As(err, &bus.InvalidError{}) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
		equal(t, "events", len(k.Events(request.Session)), 0)
	}
}

func TestAnInterruptEndsASilentStreamAndACommand(t *testing.T) {
	t.Parallel()
	two := use("shell_execute", object("command", "touch begun; sleep 600"), "shell_execute", object("command", "touch never"))
	k, model := start(t, func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
		return cast{"SILENT": silent, "BUSY": steps(two), "AGAIN": steps(say("fine"))}.script(ctx,
			models.Request{Messages: request.Messages[len(request.Messages)-1:]})
	})
	request := k.Request("")
	for _, word := range []string{"SILENT", "BUSY"} {
		ctx, interrupt := context.WithCancel(t.Context())
		request.Message.Text = word
		wait := inBackground(ctx, k, request)
		kamajitest.Eventually(t, "the turn to be under way", func() bool {
			return word == "SILENT" && model.count() == 1 || k.Has("begun")
		})
		interrupt()
		wait(events.ReasonCancelled)
	}
	request.Message.Text = "AGAIN"
	finish(k, request, events.ReasonDone)
	equal(t, "the second command ran", k.Has("never"), false)
}

func TestSteeringReachesTheNextStep(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	k, model := start(t, after(release, steps(say("first thought"), say("second thought"))))
	request := k.Request("go")
	wait := inBackground(t.Context(), k, request)
	kamajitest.Eventually(t, "the request", func() bool { return model.count() == 1 })
	taken, err := protocol.Control.Call(t.Context(), k.Bus,
		protocol.ControlRequest{Session: request.Session, Message: events.UserMessage{Text: "use tabs"}})
	must(t, err)
	close(release)
	wait(events.ReasonDone)
	equal(t, "taken", taken, true)
	equal(t, "the history", textOf(model.last()), "go\nfirst thought\nuse tabs\n")
}

func TestAPassingFailureIsRetriedAndAPermanentOneIsNot(t *testing.T) {
	t.Parallel()
	var attempts atomic.Int64
	k, _ := start(t, func(context.Context, models.Request) (events.ModelReplied, error) {
		if attempts.Add(1) == 1 {
			return events.ModelReplied{}, &models.Failure{Kind: events.FailurePassing, Message: "overloaded"}
		}
		return events.ModelReplied{}, errors.New("bad key")
	})
	outcome, recorded := finish(k, k.Request("go"), events.ReasonError)
	equal(t, "the message", outcome.Message, "bad key")
	equal(t, "failures", len(kamajitest.Of[events.ModelFailed](recorded)), 2)
}

func TestCompactionKeepsTheUsersWordsTheChangedFilesAndThePlan(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	site.Put("big", strings.Repeat("some filler words\n", 200))
	var step atomic.Int64
	model := &recordingModel{window: 8000, script: func(_ context.Context, request models.Request) (events.ModelReplied, error) {
		if len(request.Tools) == 0 {
			return say("Things happened."), nil
		}
		switch n := step.Add(1); {
		case n == 1:
			return use("file_write", object("file_path", "kept.txt", "content", "x"), "plan",
				`{"steps":[{"text":"polish the teapot","state":"doing"}]}`), nil
		case n < 12:
			return shell(fmt.Sprint("cat big; echo ", n)), nil
		}
		return say("done"), nil
	}}
	k := site.Start(model.services())
	_, recorded := finish(k, k.Request("never rename 7391"), events.ReasonDone)
	if len(kamajitest.Of[events.ContextCompacted](recorded)) < 2 {
		t.Error("the history was not compacted twice")
	}
	contains(t, model.last().Messages[0].Text, "never rename 7391", "kept.txt", "[doing] polish the teapot", "Things happened.")
}

func TestLimitsAndLoopsEndATurn(t *testing.T) {
	t.Parallel()
	costly := func(_ context.Context, request models.Request) (events.ModelReplied, error) {
		reply := shell(fmt.Sprint("echo ", len(request.Messages)))
		reply.Usage, reply.CostUSD = events.Usage{InputTokens: 90, OutputTokens: 10}, new(0.5)
		return reply, nil
	}
	for name, c := range map[string]struct {
		script   scripted.Script
		limit    string
		requests int
	}{"max-steps": {costly, "2", 2}, "max-tokens": {costly, "250", 3}, "max-cost": {costly, "2", 4},
		"max-depth": {steps(shell("echo same")), "1", 5}} {
		k, model := start(t, c.script, flag(name, c.limit))
		finish(k, k.Request("go"), events.ReasonLimit)
		equal(t, name+": requests", model.count(), c.requests)
	}
}

func TestASideQuestionSeesTheConversationAndStaysOutOfIt(t *testing.T) {
	t.Parallel()
	k, model := start(t, cast{"MAIN": steps(say("the answer is 8812")), "SIDE": steps(write("f", "x"), say("because"))}.script)
	main, _ := k.Run("MAIN")
	before := len(k.Events(main))
	request := k.Request("SIDE why?")
	request.Aside, request.About = true, main
	finish(k, request, events.ReasonDone)
	contains(t, textOf(model.last()), "8812")
	equal(t, "it wrote", k.Has("f"), false)
	equal(t, "the conversation's events", len(k.Events(main)), before)
	newest, err := k.NewestConversation(t.Context())
	must(t, err)
	equal(t, "the conversation to continue", newest.ID, main)
}

func TestRederiveNamesTheFirstEventThatDiffers(t *testing.T) {
	t.Parallel()
	k, _ := start(t, steps(shell("echo hi"), say("done")))
	_, recorded := finish(k, k.Request("go"), events.ReasonDone)
	at := func(kind events.Type) int {
		return slices.IndexFunc(recorded, func(event events.Event) bool { return event.Type == kind })
	}
	for _, c := range []struct {
		kind   events.Type
		change func(events.Payload) events.Payload
		want   string
	}{
		{"user.message", func(events.Payload) events.Payload { return events.UserMessage{Text: "stop"} }, "event 5 (model.replied)"},
		{"tool.finished", func(data events.Payload) events.Payload {
			result := data.(events.ToolFinished)
			result.Output = "other"
			return result
		}, "event 9 (model.replied)"},
		{"permission.decided", func(data events.Payload) events.Payload {
			decided := data.(events.PermissionDecided)
			decided.Decision = events.Deny
			return decided
		}, "started with no approval"},
		{"turn.finished", func(events.Payload) events.Payload { return events.TurnFinished{Reason: events.ReasonError} },
			`derived:  turn.finished {"reason":"done"}`},
	} {
		changed := slices.Clone(recorded)
		changed[at(c.kind)].Data = c.change(changed[at(c.kind)].Data)
		contains(t, fmt.Sprint(agents.Rederive(changed)), c.want)
	}
}
