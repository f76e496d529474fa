package agents_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kamaji/kamaji/agents"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/workspace/history"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

func TestSteeringIsAcknowledgedOnlyOnceItIsCommitted(t *testing.T) {
	t.Parallel()
	site, model := kamajitest.NewSite(t), &recordingModel{script: silent}
	services := model.services()
	var broken atomic.Bool
	services.OnCommit = func(bool) error {
		if broken.Load() {
			return errCrash
		}
		return nil
	}
	k := site.Start(services)
	request := k.Request("go")
	go func() { _, _ = protocol.RunTurn.Call(t.Context(), k.Bus, request) }()
	kamajitest.Eventually(t, "the request", func() bool { return model.count() == 1 })
	steer := protocol.ControlRequest{Session: request.Session, Message: events.UserMessage{Text: "use tabs"}}
	for _, works := range []bool{true, false} {
		broken.Store(!works)
		taken, err := protocol.Control.Call(t.Context(), k.Bus, steer)
		equal(t, "taken", taken, works)
		equal(t, "no error", err == nil, works)
		equal(t, "messages in the ledger", len(kamajitest.Of[events.UserMessage](k.Events(request.Session))), 2)
	}
}

// forward serves an endpoint by calling another process, except for the requests that are to fail.
func forward[Request, Reply any](k *kamajitest.Kamaji, on *bus.Bus, endpoint bus.Endpoint[Request, Reply], fails func(Request) bool) {
	must(k.T, endpoint.Serve(k.T.Context(), on, func(ctx context.Context, request Request) (none Reply, _ error) {
		if fails != nil && fails(request) {
			return none, errors.New("out of order")
		}
		return endpoint.Call(ctx, k.Bus, request)
	}))
}

func TestAReplyIsCommittedWhenPlanningOrJudgingFails(t *testing.T) {
	t.Parallel()
	for name, reply := range map[string]events.ModelReplied{
		"planning":      shell("touch unplanned"),
		"judging":       shell("touch unjudged"),
		"a second call": use("shell_execute", object("command", "touch first"), "shell_execute", object("command", "touch unplanned")),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k, model := start(t, steps(reply, say("done")))
			faulty, err := app.Open(t.Context(), k.Config)
			must(t, err)
			t.Cleanup(faulty.Close)
			forward(k, faulty.Bus, protocol.ReadProject, nil)
			forward(k, faulty.Bus, protocol.CheckRights, nil)
			forward(k, faulty.Bus, protocol.Inspect, nil)
			forward(k, faulty.Bus, protocol.ListTools, nil)
			forward(k, faulty.Bus, protocol.PlanCall, func(job protocol.Job) bool {
				return strings.Contains(string(job.Call.Input), "unplanned")
			})
			forward(k, faulty.Bus, protocol.Judge, func(c protocol.Case) bool { return strings.Contains(c.Effects.Command, "unjudged") })
			_, err = agents.Serve(t.Context(), agents.Options{Bus: faulty.Bus, Ledger: faulty.Ledger, Models: model.services().Models})
			must(t, err)

			request := k.Request("go")
			if _, err := protocol.RunTurn.Call(t.Context(), faulty.Bus, request); err == nil {
				t.Fatal("the turn did not fail")
			}
			equal(t, "replies in the ledger", len(kamajitest.Of[events.ModelReplied](k.Events(request.Session))), 1)
			_, recorded := finish(k, protocol.TurnRequest{Session: request.Session, Resume: true}, events.ReasonDone)
			equal(t, "model requests", model.count(), 2)
			for _, result := range results(recorded, "shell_execute") {
				equal(t, "the status of "+result.Title, result.Status, events.StatusOK)
			}
		})
	}
}

func TestUndoAndForkHaveTheLoopEndACrashedTurn(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	recordsWrites := sandbox.Probe().Records
	if recordsWrites { // undo then commits the job's late write ahead of the turn's end
		site.Flags["profile"] = []string{"dev"}
	}
	job := use("shell_execute", object("command", "until [ -e go ]; do sleep 0.01; done; echo x > late; sleep 600", "background", true))
	lead := steps(write("f", "x"), job, background("chihiro", "CHILD"))
	model := &recordingModel{script: func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
		switch {
		case request.Messages[len(request.Messages)-1].Text == "go on":
			return say("done"), nil
		case request.Messages[0].Text == "CHILD", len(request.Messages) > 5:
			return silent(ctx, request)
		}
		return lead(ctx, request)
	}}
	k := site.Start(model.services())
	request := k.Request("LEAD")
	go func() { _, _ = protocol.RunTurn.Call(t.Context(), k.Bus, request) }()
	kamajitest.Eventually(t, "both agents to wait for the model", func() bool { return model.count() == 5 })
	k.Put("go", "")
	kamajitest.Eventually(t, "the job's write", func() bool { return k.Get("late") != "" })
	k.Close()
	k = site.Start(model.services())

	// Earlier releases ended such a turn without stopping its child.
	byHand := k.Events(request.Session)
	for _, data := range []events.Payload{
		events.TurnInterrupted{}, events.TurnFinished{Reason: events.ReasonCancelled, Message: "interrupted"},
	} {
		byHand = append(byHand, events.Event{Session: request.Session, Seq: 1000, Type: data.EventType(), Data: data})
	}
	must(t, agents.Rederive(byHand))

	summary, err := k.Ledger.Find(t.Context(), request.Session, k.Workspace)
	must(t, err)
	fork, err := k.History.Fork(t.Context(), history.ForkRequest{Session: summary, At: summary.Events})
	must(t, err)
	_, err = k.History.Undo(t.Context(), history.Request{Session: request.Session, TakeInferred: true})
	must(t, err)
	equal(t, "the file is there", k.Has("f"), false)
	equal(t, "the job's write is on record", len(kamajitest.Of[events.FilesChanged](k.Events(request.Session))) > 0, recordsWrites)
	for _, session := range []string{request.Session, fork.Session} {
		request.Session, request.Message.Text = session, "go on"
		_, recorded := finish(k, request, events.ReasonDone)
		stopped := slices.ContainsFunc(kamajitest.Of[events.ToolRequested](recorded), func(requested events.ToolRequested) bool {
			return requested.Purpose == events.ForChildren
		})
		equal(t, "the child was stopped", stopped, true)
	}
}

func TestEndTurnEndsAnInconsistentSession(t *testing.T) {
	twice := events.ModelReplied{Calls: []events.Call{{ID: "same"}, {ID: "same"}}}
	ending := agents.EndTurn([]events.Event{{Data: events.TurnStarted{Goal: events.GoalAnswer}}, {Data: twice}}, nil)
	equal(t, "the last event", ending[len(ending)-1].EventType(), "turn.finished")
}
