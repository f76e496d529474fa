package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/models"
)

const (
	// liveTimeout leaves a local model time to load.
	liveTimeout = 5 * time.Minute
	// liveAttempts lets Kamaji learn what a server does not take, as it does in a turn.
	liveAttempts = 4
	liveWait     = 5 * time.Second
	liveWord     = "lantern"
)

// roundTrip has a model call one tool and repeat its result. Nothing of the workspace is sent.
type roundTrip struct {
	*checker
	model   models.Model
	request models.Request
	tokens  int
	cost    float64
}

// checkLive reports whether the provider served both requests.
func (e *checker) checkLive(ctx context.Context, model models.Model) (served bool) {
	ctx, cancel := context.WithTimeout(ctx, liveTimeout)
	defer cancel()
	trip := &roundTrip{checker: e, model: model, request: models.Request{
		Session: "doctor", System: "Use the tool when you are asked to.", Effort: e.config.Effort,
		Tools: []events.ToolSchema{{
			Name: "file_read", Description: "Reads a file.",
			Schema: json.RawMessage(`{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}`),
		}},
		Messages: []*models.Message{{Role: models.User, Seq: 1, Text: "Read word.txt with the tool, and tell me the word in it."}},
	}}
	name, began := model.Info().Name, time.Now()
	problem, err := trip.run(ctx)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		e.report("live", Failed, "%s did not finish within %s; try a smaller model, or again later", name, liveTimeout)
	case err != nil:
		e.report("live", Failed, "%v", err)
	case problem != "":
		e.report("live", Failed, "%s %s", name, problem)
	default:
		spent := fmt.Sprintf("%d tokens", trip.tokens)
		if trip.cost > 0 {
			spent += fmt.Sprintf(", $%.4f", trip.cost)
		}
		e.report("live", OK, "%s called a tool and used its result, in %.1f s; %s", name, time.Since(began).Seconds(), spent)
	}
	return err == nil
}

// run returns what the model did wrong, or why the provider failed.
func (t *roundTrip) run(ctx context.Context) (problem string, err error) {
	first, err := t.reply(ctx)
	if err != nil {
		return "", err
	}
	if len(first.Calls) == 0 {
		provider, _, _ := strings.Cut(first.Model, "/")
		return fmt.Sprintf("answered %q and called no tool; choose a model that can, or, if its server has no tool API, "+
			"set text-calls = true under [providers.%s]", text.OneLine(first.Text, longestLine), provider), nil
	}
	made := &models.Message{Role: models.Assistant, Text: first.Text, Reasoning: first.Reasoning, Opaque: first.Opaque}
	t.add(made)
	for i, call := range first.Calls {
		if call.Name != t.request.Tools[0].Name || call.Malformed != "" {
			return fmt.Sprintf("made a call that cannot be run (%s); choose a model that is better at tools",
				text.OneLine(call.Name+" "+call.Malformed, longestLine)), nil
		}
		if call.ID == "" {
			call.ID = fmt.Sprint("call_", i)
		}
		made.Calls = append(made.Calls, call)
		t.add(&models.Message{Role: models.Tool, Answers: call, Text: "The word is " + liveWord + "."})
	}
	second, err := t.reply(ctx)
	if err != nil {
		return "", fmt.Errorf("the model called the tool, but the request with the result failed: %w", err)
	}
	if !strings.Contains(strings.ToLower(second.Text), liveWord) {
		return fmt.Sprintf("called the tool, but its answer (%q) does not use the result; its server's chat template may drop results, "+
			"or the model is too weak", text.OneLine(second.Text, longestLine)), nil
	}
	return "", nil
}

func (t *roundTrip) add(message *models.Message) {
	message.Seq = uint64(len(t.request.Messages) + 1)
	t.request.Messages = append(t.request.Messages, message)
}

func (t *roundTrip) reply(ctx context.Context) (events.ModelReplied, error) {
	for attempt := 1; ; attempt++ {
		reply, err := t.model.Reply(ctx, t.request, func(models.Delta) {})
		t.tokens += reply.Usage.InputTokens + reply.Usage.OutputTokens
		if reply.CostUSD != nil {
			t.cost += *reply.CostUSD
		}
		failure, failed := errors.AsType[*models.Failure](err)
		if !failed || failure.Kind != events.FailurePassing || failure.RetryAfter > liveWait || attempt == liveAttempts {
			return reply, err
		}
		select {
		case <-time.After(max(failure.RetryAfter, time.Duration(attempt)*250*time.Millisecond)):
		case <-ctx.Done():
		}
	}
}
