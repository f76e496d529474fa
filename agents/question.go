package agents

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// withQuestions lets an MCP server ask a person questions while one of its calls runs.
func (d *driver) withQuestions(call *loop.Call, run runner) runner {
	if !strings.HasPrefix(call.Start.Tool, protocol.ExternalPrefix) {
		return run
	}
	request := d.askRequest(call.ID)
	return func(ctx context.Context) (events.ToolFinished, error) {
		running, stop := context.WithCancel(context.WithoutCancel(ctx))
		defer stop()
		var asked atomic.Uint64
		ask := func(ctx context.Context, question protocol.ServerQuestion) (protocol.Resolution, error) {
			ctx, withdraw := context.WithCancel(ctx)
			defer withdraw()
			defer context.AfterFunc(running, withdraw)()
			numbered := request
			numbered.Call = events.QuestionCall(request.Call, asked.Add(1))
			return d.askForServer(ctx, numbered, question)
		}
		if err := protocol.AskDuringCall.ServeAt(running, d.Bus, protocol.CallAddress(request.CallRef), ask); err != nil {
			return events.ToolFinished{}, err
		}
		return run(ctx)
	}
}

func (d *driver) askForServer(ctx context.Context, request protocol.AskRequest, q protocol.ServerQuestion) (protocol.Resolution, error) {
	if err := d.record(events.QuestionAsked{Call: request.Call, Server: q.Server, Question: q.Question, Options: q.Options}); err != nil {
		return protocol.Resolution{}, err
	}
	resolution, _ := d.askPerson(ctx, request) // a failure withdraws the question
	answered := events.QuestionAnswered{Call: request.Call, Decision: resolution.Decision, By: resolution.By, User: resolution.User}
	if !q.Secret {
		answered.Text = resolution.Text
	}
	return resolution, d.record(answered)
}
