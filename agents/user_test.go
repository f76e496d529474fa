package agents_test

import (
	"context"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/agents"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
)

func withPerson(site *kamajitest.Site, script scripted.Script) (*kamajitest.Kamaji, *recordingModel) {
	model := &recordingModel{script: script}
	services := model.services()
	services.Attended = true
	return site.Start(services), model
}

func planning(k *kamajitest.Kamaji, prompt string) protocol.TurnRequest {
	request := k.Request(prompt)
	request.PlanFirst = new(true)
	return request
}

func TestAPlanHoldsTheWholeTreeToReadingUntilItIsApproved(t *testing.T) {
	t.Parallel()
	k, model := withPerson(kamajitest.NewSite(t), cast{
		"LEAD": steps(write("early", "x"), shell("touch early"), tasks("kamaji", "CHILD"), say("First plan."),
			write("early", "x"), say("Second plan."), write("late", "x"), say("Done.")),
		"CHILD": steps(write("early", "x"), say("Tried.")),
	}.script)
	request := planning(k, "LEAD")
	wait := inBackground(t.Context(), k, request)
	first := answerNext(k, request.Session, protocol.Answer{Decision: events.Allow, Text: "Approve only if it has tests"})
	plan, _ := first.Plan()
	equal(t, "the plan", plan, "First plan.")
	answerNext(k, request.Session, protocol.Answer{Decision: events.Allow, Text: client.EditedPlan(first.Input.Options[0], "My plan.")})
	recorded := wait(events.ReasonDone)
	equal(t, "written before the approval", k.Has("early"), false)
	equal(t, "written after it", k.Has("late"), true)
	equal(t, "the approval", kamajitest.Of[events.PlanApproved](recorded)[0], events.PlanApproved{Text: "My plan.", Edited: true})
	contains(t, textOf(model.last()), "Approve only if it has tests", "<plan>\nMy plan.\n</plan>")
}

func TestAPlanWaitsAcrossACrashAndGoesOnInTheChosenProfile(t *testing.T) {
	t.Parallel()
	site, script := kamajitest.NewSite(t), steps(say("The plan."), write("made", "x"), say("Done."))
	site.Flags["profile"] = []string{"ask"}
	k, _ := withPerson(site, script)
	request := planning(k, "go")
	ctx, crash := context.WithCancelCause(t.Context())
	go func() {
		kamajitest.Eventually(t, "the question", func() bool {
			return len(kamajitest.Of[events.ToolStarted](k.Events(request.Session))) > 0
		})
		crash(bus.ErrAbandoned)
	}()
	_, _ = k.Client.Run(ctx, request)
	k.Close()
	k, _ = withPerson(site, script)
	wait := inBackground(t.Context(), k, k.Resume(request.Session))
	kamajitest.Eventually(t, "the resume", func() bool { return len(kamajitest.Of[events.TurnResumed](k.Events(request.Session))) > 0 })
	answerNext(k, request.Session, protocol.Answer{Decision: events.Allow, Text: protocol.PlanQuestion("", "ask").Options[1]})
	decided := kamajitest.Of[events.PermissionDecided](wait(events.ReasonDone))
	equal(t, "what allowed the edit", decided[len(decided)-1].Rule, "dev")
}

func TestWithNobodyToApproveASessionPlansUntilItIsToldToStop(t *testing.T) {
	t.Parallel()
	k, _ := start(t, steps(say("The plan."), write("made", "x"), say("Again."), write("made", "x"), say("Done.")))
	request := planning(k, "go")
	outcome, _ := finish(k, request, events.ReasonLimit)
	equal(t, "the answer", outcome.Answer, "The plan.")
	request.PlanFirst = nil
	finish(k, request, events.ReasonLimit)
	equal(t, "written", k.Has("made"), false)
	request.PlanFirst = new(false)
	finish(k, request, events.ReasonDone)
	equal(t, "written", k.Has("made"), true)
}

func TestAnInterruptWithdrawsSteeringButNotTheUsersCommand(t *testing.T) {
	t.Parallel()
	open := make(chan struct{})
	k, model := start(t, after(open, steps(say("Done."), say("Summary."))))
	request := k.Request("go")
	wait := inBackground(t.Context(), k, request)
	kamajitest.Eventually(t, "the request", func() bool { return model.count() == 1 })
	_, err := k.Steer(t.Context(), request.Session, events.UserMessage{Text: "never mind this"})
	must(t, err)
	session := k.Open(t.Context(), client.Summary{ID: request.Session}, func(client.Update) {})
	must(t, session.RunCommand(t.Context(), "echo $((6*7))"))
	_, err = k.Interrupt(t.Context(), request.Session)
	must(t, err)
	equal(t, "withdrawals", len(kamajitest.Of[events.SteeringWithdrawn](wait(events.ReasonCancelled))), 1)
	close(open)
	finish(k, request, events.ReasonDone)
	contains(t, textOf(model.last()), "<output>\n42\n</output>")
	equal(t, "sent", strings.Contains(textOf(model.last()), "never mind"), false)
	request.Goal = events.GoalCompact
	_, recorded := finish(k, request, events.ReasonDone)
	equal(t, "quoted", strings.Contains(kamajitest.Of[events.ContextCompacted](recorded)[0].Text, "never mind"), false)
}

func TestTheUsersCommandKeepsItsSecretsAndItsChanges(t *testing.T) {
	t.Parallel()
	const token, password = "tok-4f9a8b7c6d5e4f3a", "pw-1029384756"
	script := steps(shell("touch theirs; until [ -e .git/go ]; do sleep 0.02; done"), say("Done."))
	k, model := start(t, script, func(site *kamajitest.Site) {
		site.Env["MY_TOKEN"] = token
		site.Put(".env", "DB="+password)
		site.Put(".git/keep", "")
	})
	request := k.Request("go")
	session := k.Open(t.Context(), client.Summary{ID: request.Session}, func(client.Update) {})
	must(t, session.RunCommand(t.Context(), "echo $MY_TOKEN; seq 20000"))
	turn := session.Start(t.Context(), request)
	kamajitest.Eventually(t, "the agent's command", func() bool { return k.Has("theirs") })
	must(t, session.RunCommand(t.Context(), "cat .env | head -1"))
	must(t, session.RunCommand(t.Context(), "grep -rh DB= ."))
	must(t, session.RunCommand(t.Context(), "echo hello > mine"))
	k.Put(".git/go", "")
	<-turn.Done
	must(t, session.RunCommand(t.Context(), "touch later"))
	equal(t, "requests", model.count(), 2)
	contains(t, textOf(model.last()), "[masked:MY_TOKEN]", "\n20000\n", "withheld, because the command reads .env", "echo hello > mine")
	recorded := k.Events(request.Session)
	must(t, agents.Rederive(recorded))
	equal(t, "commands", len(kamajitest.Of[events.UserCommand](recorded)), 5)
	for _, event := range recorded {
		if raw := string(event.RawData()); strings.Contains(raw, token) || strings.Contains(raw, password) {
			t.Errorf("a secret is in %s", raw)
		}
	}
	_, err := k.Undo(t.Context(), client.UndoRequest{Session: request.Session, TakeInferred: true})
	must(t, err)
	equal(t, "what is left", [3]bool{k.Has("theirs"), k.Has("mine"), k.Has("later")}, [3]bool{false, true, true})
}

func TestAttachmentsAreReadWithinTheRules(t *testing.T) {
	t.Parallel()
	open := make(chan struct{})
	k, model := start(t, after(open, steps(say("First."), say("Second."))), flag("profile", "ask"), flag("deny", "read(closed)"))
	for name, content := range map[string]string{
		"my notes": "one\ntwo\nthree\n", "dir/inside": "", "persona": "@moe speaks",
		".env": "KEY=hidden", "closed": "hidden", "more": "four",
	} {
		k.Put(name, content)
	}
	request := k.Request(`the @writer decorator: @"my notes":2-2, @dir @persona @.env @closed`)
	request.Piped = "@more"
	wait := inBackground(t.Context(), k, request)
	kamajitest.Eventually(t, "the request", func() bool { return model.count() == 1 })
	sent := textOf(model.last())
	contains(t, sent, "two", "inside", "@moe speaks", "could not be read (view .env)", "could not be read (view closed)")
	equal(t, "sent too much", strings.Contains(sent, "hidden") || strings.Contains(sent, "three") || strings.Contains(sent, "four"), false)
	_, err := k.Steer(t.Context(), request.Session, events.UserMessage{Text: "and @more"})
	must(t, err)
	close(open)
	recorded := wait(events.ReasonDone)
	contains(t, textOf(model.last()), "four")
	equal(t, "the persona", recorded[len(recorded)-1].Agent, "kamaji")
}

func TestASideQuestionIsNoPlan(t *testing.T) {
	t.Parallel()
	k, _ := start(t, steps(say("Briefly.")))
	request := planning(k, "why?")
	request.Aside = true
	finish(k, request, events.ReasonDone)
}

func TestACommandsOutputIsWithheldIfTheRulesCannotBeChecked(t *testing.T) {
	t.Parallel()
	k, _ := start(t, steps())
	withoutServices, err := app.Open(t.Context(), k.Config)
	must(t, err)
	defer withoutServices.Close()
	var shown string
	session := withoutServices.Open(t.Context(), k.NewSession(), func(update client.Update) {
		if command, ok := update.(client.OwnCommand); ok {
			shown = command.Output
		}
	})
	_ = session.RunCommand(t.Context(), "echo private") // recording it fails too
	contains(t, shown, "private", "the agent is not given it")
}
