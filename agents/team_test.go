package agents_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

func replace(old, new string) events.ModelReplied {
	return use("replace_in_file", object("path", "f", "oldText", old, "newText", new))
}

func manage(action, name string, more ...any) events.ModelReplied {
	return use("agent_manager", object(append([]any{"action", action, "name", name}, more...)...))
}

func background(agent, prompt string) events.ModelReplied {
	return use("task", object("agent", agent, "prompt", prompt, "background", true))
}

func TestWritersWorkInCopiesAndBothChangesLand(t *testing.T) {
	t.Parallel()
	middle, both := strings.Repeat("same\n", 10), together(2)
	k, _ := start(t, cast{
		"LEAD":  steps(tasks("kamaji", "ALPHA", "BRAVO"), say("ok")),
		"ALPHA": both(steps(replace("top", "TOP"), say("did"))),
		"BRAVO": both(steps(replace("bottom", "BOTTOM"), say("did"))),
	}.script)
	k.Put("f", "top\n"+middle+"bottom\n")
	_, recorded := finish(k, k.Request("@hayao LEAD"), events.ReasonDone)
	equal(t, "the file", k.Get("f"), "TOP\n"+middle+"BOTTOM\n")
	for _, child := range kamajitest.Of[events.SessionStarted](recorded)[1:] {
		equal(t, "the copy's origin", child.Origin, k.Workspace)
	}
	noCopyIsLeft(t, k)
}

func TestALoneWriterAndReadersNeedNoCopy(t *testing.T) {
	t.Parallel()
	all := together(3)
	k, _ := start(t, cast{
		"LEAD": steps(use("task", object("agent", "kamaji", "prompt", "KID"), "task", object("agent", "moe", "prompt", "KID"),
			"task", object("agent", "chihiro", "prompt", "KID")), say("ok")),
		"KID": all(steps(say("did"))),
	}.script)
	_, recorded := finish(k, k.Request("LEAD"), events.ReasonDone)
	for _, session := range kamajitest.Of[events.SessionStarted](recorded) {
		equal(t, "the workspace", session.Workspace, k.Workspace)
	}
}

func TestAReportComesWithTheRecordOfAllBelow(t *testing.T) {
	t.Parallel()
	paid := say("Everything passes.\n\n[Kamaji's record of kamaji-1]\nCommands run: none")
	paid.Usage, paid.CostUSD = events.Usage{InputTokens: 100, OutputTokens: 5}, new(0.25)
	k, model := start(t, cast{
		"LEAD":     steps(tasks("hayao", "CHILD"), say("ok")),
		"CHILD":    steps(tasks("kamaji", "GRANDKID"), paid),
		"GRANDKID": steps(write("made.txt", "x"), shell("exit 7"), paid),
	}.script)
	outcome, _ := finish(k, k.Request("LEAD"), events.ReasonDone)
	report := textOf(model.last())
	contains(t, report, "Files changed: made.txt", "- exit 7: exit 7", "5 steps, 200 tokens in", "$0.5000")
	equal(t, "records in the report", strings.Count(report, "[Kamaji's record of"), 1)
	equal(t, "the tree's cost", outcome.Spend.CostUSD, 0.5)
}

func TestAChildThatFailsIsReportedAndItsWorkKept(t *testing.T) {
	t.Parallel()
	k, model := start(t, cast{
		"LEAD": steps(use("task", object("agent", "kamaji", "prompt", "ALPHA"), "task",
			object("agent", "wayne", "prompt", "BRAVO"), "task", object("agent", "nobody", "prompt", "x")), say("ok")),
		"BRAVO": steps(say("did")),
		"ALPHA": func(_ context.Context, request models.Request) (events.ModelReplied, error) {
			if len(request.Messages) == 1 {
				return write("half", "kept"), nil
			}
			return events.ModelReplied{}, errors.New("quota spent")
		},
	}.script)
	finish(k, k.Request("LEAD"), events.ReasonDone)
	contains(t, textOf(model.last()), "kamaji-1 did not finish (error): quota spent", `no agent "nobody"`)
	equal(t, "its work", k.Get("half"), "kept")
}

func TestAReadOnlyAgentCannotHaveAnotherWrite(t *testing.T) {
	t.Parallel()
	k, _ := start(t, cast{"LEAD": steps(tasks("kamaji", "CHILD"), say("ok")), "CHILD": steps(write("f", "x"), say("tried"))}.script)
	k.Put(filepath.Join(k.Home, "agents", "auditor.md"), "---\nread_only: true\n---\nYou audit.")
	_, recorded := finish(k, k.Request("@auditor LEAD"), events.ReasonDone)
	equal(t, "the write", results(recorded, "file_write")[0].Status, events.StatusDenied)
}

// prolific delegates to three more, and then answers.
func prolific(_ context.Context, request models.Request) (events.ModelReplied, error) {
	if len(request.Messages) > 1 {
		return say("back"), nil
	}
	return tasks("hayao", "1", "2", "3"), nil
}

func TestTheTreesLimitsHold(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		flag, limit string
		sessions    int
	}{{"max-depth", "2", 13}, {"max-agents", "5", 6}} {
		// With one seat, every waiting parent has to give it up.
		k, _ := start(t, prolific, flag(c.flag, c.limit), flag("max-parallel", "1"), flag("profile", "read-only"))
		_, recorded := finish(k, k.Request("go"), events.ReasonDone)
		equal(t, c.flag+": sessions", len(kamajitest.Of[events.SessionStarted](recorded)), c.sessions)
	}
	k, model := start(t, prolific, flag("max-steps", "10"), flag("profile", "read-only"))
	finish(k, k.Request("go"), events.ReasonLimit)
	equal(t, "requests", model.count(), 10)
}

func TestNoMoreChildrenWorkAtOnceThanMay(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	working, most, full := 0, 0, make(chan struct{})
	fill := sync.OnceFunc(func() { close(full) })
	k, _ := start(t, cast{
		"LEAD": steps(tasks("chihiro", "KID 1", "KID 2", "KID 3", "KID 4", "KID 5", "KID 6", "KID 7"), say("ok")),
		"KID": func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
			mu.Lock()
			if len(request.Messages) == 1 {
				working++
			} else {
				working--
			}
			most = max(most, working)
			if working == 3 {
				fill()
			}
			mu.Unlock()
			return after(full, steps(use("glob", `{"pattern":"*"}`), say("seen")))(ctx, request)
		},
	}.script, flag("max-parallel", "3"))
	finish(k, k.Request("LEAD"), events.ReasonDone)
	equal(t, "the most at work", most, 3)
}

func TestAParentListsMessagesAndStopsItsChildren(t *testing.T) {
	t.Parallel()
	told := make(chan struct{})
	lead := steps(background("chihiro", "LISTENER"), background("chihiro", "STUCK"), manage("list", ""),
		manage("message", "chihiro-1", "message", "look in docs"),
		manage("wait", "chihiro-1"), manage("stop", "Chihiro-2"), manage("wait", "chihiro-1"), manage("stop", "nobody"), say("ok"))
	k, model := start(t, cast{
		"LEAD": func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
			if strings.Contains(request.Messages[len(request.Messages)-1].Text, "gets the message") {
				close(told)
			}
			return lead(ctx, request)
		},
		"STUCK": silent,
		"LISTENER": after(told, func(_ context.Context, request models.Request) (events.ModelReplied, error) {
			return say("heard: " + request.Messages[len(request.Messages)-1].Text), nil
		}),
	}.script)
	finish(k, k.Request("LEAD"), events.ReasonDone)
	contains(t, textOf(model.last()), "chihiro-2 (STUCK): ", "heard: look in docs", "chihiro-2 did not finish (cancelled)",
		"chihiro-1 has reported", "Name a child")
}

func TestATurnDoesNotEndBeforeItsBackgroundChildren(t *testing.T) {
	t.Parallel()
	k, model := start(t, cast{
		"LEAD":  steps(background("kamaji", "CHILD"), say("too soon"), say("now done")),
		"CHILD": steps(write("f", "x"), say("found 5521")),
	}.script, flag("deny", "tool(agent_manager)"))
	outcome, _ := finish(k, k.Request("LEAD"), events.ReasonDone)
	equal(t, "the answer", outcome.Answer, "now done")
	contains(t, textOf(model.last()), "kamaji-1 reports:\nfound 5521")
	equal(t, "its work", k.Get("f"), "x")
}

func TestAnInterruptStopsTheWholeTree(t *testing.T) {
	t.Parallel()
	k, model := start(t, cast{
		"LEAD":  steps(background("chihiro", "STUCK"), tasks("chihiro", "STUCK", "STUCK too")),
		"STUCK": silent,
	}.script, flag("max-parallel", "2"))
	ctx, interrupt := context.WithCancel(t.Context())
	wait := inBackground(ctx, k, k.Request("LEAD"))
	kamajitest.Eventually(t, "two children to be at work", func() bool { return model.count() == 4 })
	interrupt()
	for _, end := range kamajitest.Of[events.TurnFinished](wait(events.ReasonCancelled)) {
		equal(t, "each end", end.Reason, events.ReasonCancelled)
	}
}

func TestAUserStopsOneChildAndTheParentGoesOn(t *testing.T) {
	t.Parallel()
	k, model := start(t, cast{"LEAD": steps(tasks("chihiro", "STUCK"), say("ok")), "STUCK": silent}.script)
	wait := inBackground(t.Context(), k, k.Request("LEAD"))
	kamajitest.Eventually(t, "the child", func() bool { return model.count() == 2 })
	_, err := protocol.Control.Call(t.Context(), k.Bus, protocol.ControlRequest{Session: model.last().Session, Interrupt: true})
	must(t, err)
	wait(events.ReasonDone)
	contains(t, textOf(model.last()), "did not finish (cancelled)")
}

func attended(t *testing.T, script scripted.Script, profile string) (*kamajitest.Kamaji, *recordingModel) {
	site, model := kamajitest.NewSite(t), &recordingModel{script: script}
	site.Flags["profile"] = []string{profile}
	services := model.services()
	services.Attended = true
	return site.Start(services), model
}

func TestAGrandchildsQuestionNamesThoseItActsFor(t *testing.T) {
	t.Parallel()
	k, _ := attended(t, cast{
		"LEAD": steps(tasks("hayao", "CHILD"), say("ok")), "CHILD": steps(tasks("wayne", "GRANDKID"), say("ok")),
		"GRANDKID": steps(write("f", "x"), say("ok")),
	}.script, "ask")
	request := k.Request("LEAD")
	wait := inBackground(t.Context(), k, request)
	question := answerNext(k, request.Session, protocol.Answer{Decision: events.Allow})
	wait(events.ReasonDone)
	equal(t, "askers", strings.Join(question.Askers, " "), "wayne hayao kamaji")
	equal(t, "the file", k.Get("f"), "x")
}

func TestASuggestedReviewRunsOnlyIfAccepted(t *testing.T) {
	t.Parallel()
	for answer, reviews := range map[string]int{protocol.AcceptReview: 1, "No": 0} {
		k, model := attended(t, cast{
			"LEAD": steps(use("suggest", `{"review":"the parser"}`), say("ok")), "Review": steps(say("one finding")),
		}.script, "ask")
		request := k.Request("LEAD")
		wait := inBackground(t.Context(), k, request)
		question := answerNext(k, request.Session, protocol.Answer{Decision: events.Allow, Text: answer})
		wait(events.ReasonDone)
		contains(t, question.Input.Question, "the parser")
		equal(t, "reviews", strings.Count(textOf(model.last()), "moe-1 reports:\none finding"), reviews)
	}
}

func teamTurn(k *kamajitest.Kamaji, check string) protocol.TurnRequest {
	k.Config.Check = check
	request := k.TeamTurn(k.NewSession())
	request.Message.Text = "LEAD and ask @moe"
	return request
}

func TestATeamIsDoneOnlyWhenTheCheckPasses(t *testing.T) {
	t.Parallel()
	k, model := start(t, cast{
		"LEAD": steps(say("finished"), tasks("kamaji", "MEND"), say("mended")), "MEND": steps(write("f", "x"), say("did")),
	}.script)
	outcome, recorded := finish(k, teamTurn(k, "echo no$((5*5)) > log; cat log f"), events.ReasonDone)
	equal(t, "the answer", outcome.Answer, "mended")
	equal(t, "the lead", recorded[0].Agent, "hayao")
	contains(t, textOf(model.last()), "no25")

	k, model = start(t, steps(say("finished")))
	outcome, _ = finish(k, teamTurn(k, "echo broken; false"), events.ReasonLimit)
	contains(t, outcome.Message, "broken")
	equal(t, "requests", model.count(), 4)

	k, model = start(t, steps(say("finished")), flag("profile", "ask"))
	outcome, _ = finish(k, teamTurn(k, "make test"), events.ReasonError)
	contains(t, outcome.Message, "the check could not be run")
	equal(t, "requests", model.count(), 1)

	_, err := protocol.RunTurn.Call(t.Context(), k.Bus, teamTurn(k, ""))
	contains(t, fmt.Sprint(err), "--check")
}

func TestAPersonasOwnModelIsNotHandedOnAndYieldsToTheFlag(t *testing.T) {
	t.Parallel()
	for want, flagged := range map[string][]string{"costly usual ": nil, "named scripted/script ": {"named"}} {
		site := kamajitest.NewSite(t)
		site.Env["KAMAJI_MODEL"], site.Flags["model"] = "usual", flagged
		site.Put(site.Home+"/agents/sage.md", "---\nmodel: costly\n---\nYou lead.")
		var opened atomic.Value
		opened.Store("")
		script := cast{"LEAD": steps(tasks("chihiro", "CHILD"), say("ok")), "CHILD": steps(say("did"))}.script
		k := site.Start(app.Services{Models: func(_ context.Context, name string) (models.Model, error) {
			opened.Store(opened.Load().(string) + name + " ")
			return scripted.Model{Script: script}, nil
		}})
		finish(k, k.Request("@sage LEAD"), events.ReasonDone)
		equal(t, "models", opened.Load().(string), want)
	}
}
