package agents_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kamaji/kamaji/agents/workflow"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
)

var errCrash = errors.New("crashed")

// crashCase is a turn whose commands each append a word of their own to a tally.
type crashCase struct {
	script  func(tally string) scripted.Script
	request func(k *kamajitest.Kamaji, tally string) protocol.TurnRequest
	// check is given whether the crash cut some call off.
	check func(t *testing.T, k *kamajitest.Kamaji, outcome protocol.Outcome, cutOff bool)
}

// everywhere crashes the turn before and after each of its commits, and resumes
// it in a new set of services.
func (c crashCase) everywhere(t *testing.T) {
	for boundary, crashed := 1, true; crashed && !t.Failed(); boundary++ {
		t.Run(fmt.Sprint("boundary ", boundary), func(t *testing.T) {
			crashed = false
			crashed = c.crashAt(t, boundary)
			if !crashed && boundary < 8 {
				t.Errorf("the turn has only %d boundaries", boundary-1)
			}
		})
	}
}

func (c crashCase) crashAt(t *testing.T, boundary int) (crashed bool) {
	site := kamajitest.NewSite(t)
	tally := t.TempDir() + "/tally"
	model := &recordingModel{script: c.script(tally)}
	services := model.services()
	var passed atomic.Int64
	services.OnCommit = func(bool) error {
		if passed.Add(1) >= int64(boundary) {
			return errCrash
		}
		return nil
	}
	k := site.Start(services)
	request := c.request(k, tally)
	outcome, err := protocol.RunTurn.Call(t.Context(), k.Bus, request)
	crashed = err != nil
	if crashed {
		contains(t, err.Error(), errCrash.Error())
		k.Close()
		k = site.Start(model.services())
		if len(k.Events(request.Session)) > 0 {
			request = protocol.TurnRequest{Session: request.Session, Resume: true}
		}
		outcome = k.Do(request)
	}
	recorded := ended(k, request.Session, outcome, outcome.Reason)
	cutOff := checkTally(t, recorded, site.Get(tally))
	c.check(t, k, outcome, cutOff)
	return crashed
}

// checkTally checks that each call has one result, and that a command ran once if
// its result says so, and never twice.
func checkTally(t *testing.T, recorded []events.Event, tally string) (cutOff bool) {
	commands, finished := map[protocol.CallRef]string{}, map[protocol.CallRef]int{}
	for _, event := range recorded {
		switch data := event.Data.(type) {
		case events.ToolStarted:
			commands[protocol.CallRef{Session: event.Session, Call: data.Call}] = data.Effects.Command
		case events.ToolFinished:
			call := protocol.CallRef{Session: event.Session, Call: data.Call}
			finished[call]++
			cutOff = cutOff || data.Status == events.StatusUnknown
			if words := strings.Fields(commands[call]); len(words) > 1 && words[0] == "echo" {
				if runs := strings.Count(tally, words[1]); runs > 1 || runs == 0 && data.Status == events.StatusOK {
					t.Errorf("%q ran %d times, and ended as %s", commands[call], runs, data.Status)
				}
			}
		}
	}
	for call := range commands {
		equal(t, "results of "+call.Call, finished[call], 1)
	}
	return cutOff
}

func count(word, tally string) events.ModelReplied { return shell("echo " + word + " >> " + tally) }

func prompt(words string) func(*kamajitest.Kamaji, string) protocol.TurnRequest {
	return func(k *kamajitest.Kamaji, _ string) protocol.TurnRequest { return k.Request(words) }
}

func TestASessionResumesFromEveryCommitBoundary(t *testing.T) {
	t.Parallel()
	crashCase{
		script: func(tally string) scripted.Script {
			return cast{
				"LEAD": steps(
					use("file_write", object("file_path", "f", "content", "one\n"), "view", object("file_path", "f"),
						"plan", `{"steps":[{"text":"go"}]}`),
					count("alpha", tally),
					use("replace_in_file", object("path", "f", "oldText", "one", "newText", "one two")),
					tasks("kamaji", "CHILD"),
					say("all done")),
				"CHILD": steps(count("bravo", tally), say("counted")),
			}.script
		},
		request: prompt("LEAD"),
		check: func(t *testing.T, k *kamajitest.Kamaji, outcome protocol.Outcome, _ bool) {
			equal(t, "the answer", outcome.Answer, "all done")
			equal(t, "the file, edited once", k.Get("f"), "one two\n")
			equal(t, "steps", outcome.Spend.Steps, 7)
		},
	}.everywhere(t)
}

func TestATeamResumesFromEveryCommitBoundary(t *testing.T) {
	t.Parallel()
	crashCase{
		script: func(tally string) scripted.Script {
			return cast{
				"LEAD": steps(
					use("task", object("agent", "kamaji", "prompt", "ALPHA"), "task",
						object("agent", "kamaji", "prompt", "BRAVO", "background", true)),
					say("all done")),
				"ALPHA": steps(write("a", "A"), count("alpha", tally), say("did")),
				"BRAVO": steps(write("b", "B"), say("did")),
			}.script
		},
		request: func(k *kamajitest.Kamaji, _ string) protocol.TurnRequest {
			k.Config.Check = "test -f a && test -f b"
			request := k.TeamTurn(k.NewSession())
			request.Message.Text = "LEAD"
			return request
		},
		check: func(t *testing.T, k *kamajitest.Kamaji, outcome protocol.Outcome, _ bool) {
			equal(t, "the end", outcome.Reason, events.ReasonDone)
			equal(t, "both children's work", k.Get("a")+k.Get("b"), "AB")
			sessions, err := k.Ledger.Sessions(t.Context())
			must(t, err)
			equal(t, "sessions", len(sessions), 3)
		},
	}.everywhere(t)
}

func TestAWorkflowResumesFromEveryCommitBoundary(t *testing.T) {
	t.Parallel()
	crashCase{
		script: func(string) scripted.Script { return steps(say("told")) },
		request: func(k *kamajitest.Kamaji, tally string) protocol.TurnRequest {
			return flowRequest(k, `steps:
  - {id: a, tool: shell_execute, input: {command: "echo alpha >> {{ inputs.tally }}"}}
  - {id: b, needs: a, agent: chihiro, prompt: look}
  - {id: c, needs: b, tool: shell_execute, input: {command: "echo bravo >> {{ inputs.tally }}; echo {{ steps.b.output }}"}}
`, map[string]string{"tally": tally})
		},
		check: func(t *testing.T, _ *kamajitest.Kamaji, outcome protocol.Outcome, cutOff bool) {
			if cutOff {
				contains(t, outcome.Message, "ended as unknown")
				return
			}
			contains(t, outcome.Answer, "told")
		},
	}.everywhere(t)
}

func flowRequest(k *kamajitest.Kamaji, source string, inputs map[string]string) protocol.TurnRequest {
	k.T.Helper()
	flow, err := workflow.Parse("flow", source)
	must(k.T, err)
	request := k.Turn(k.NewSession(), events.GoalWorkflow)
	request.Workflow, err = flow.Start(inputs)
	must(k.T, err)
	return request
}

func TestAQuestionThatWasOpenIsAskedAgain(t *testing.T) {
	t.Parallel()
	site, model := kamajitest.NewSite(t), &recordingModel{script: steps(write("f", "x"), say("done"))}
	site.Flags["profile"] = []string{"ask"}
	services := model.services()
	services.Attended = true
	k := site.Start(services)
	request := k.Request("go")
	go func() { _, _ = protocol.RunTurn.Call(t.Context(), k.Bus, request) }()
	kamajitest.Eventually(t, "the question", func() bool {
		return len(kamajitest.Of[events.PermissionRequested](k.Events(request.Session))) == 1
	})
	k.Close()

	k = site.Start(services)
	wait := inBackground(t.Context(), k, protocol.TurnRequest{Session: request.Session, Resume: true})
	kamajitest.Eventually(t, "the question again", func() bool {
		return len(kamajitest.Of[events.PermissionRequested](k.Events(request.Session))) == 2
	})
	answerNext(k, request.Session, protocol.Answer{Decision: events.Allow})
	wait(events.ReasonDone)
	equal(t, "the file", k.Get("f"), "x")
}

func TestANewPromptEndsTheTurnThatACrashLeftOpen(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	model := &recordingModel{script: cast{"LEAD": steps(tasks("chihiro", "CHILD"), say("moved on")), "CHILD": silent}.script}
	k := site.Start(model.services())
	request := k.Request("LEAD")
	go func() { _, _ = protocol.RunTurn.Call(t.Context(), k.Bus, request) }()
	kamajitest.Eventually(t, "the child's request", func() bool { return model.count() == 2 })
	k.Close()

	k = site.Start(model.services())
	request.Message.Text = "something else"
	outcome, _ := finish(k, request, events.ReasonDone)
	equal(t, "the answer", outcome.Answer, "moved on")
	equal(t, "requests", model.count(), 3)
}
