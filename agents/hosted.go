package agents

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// hosted returns the performer of a tool that the agent runs itself. Each is
// safe to perform again after a crash.
func (d *driver) hosted(call *loop.Call) performer {
	switch call.Start.Tool {
	case protocol.ToolTask:
		return withInput(call, d.task)
	case protocol.ToolManager:
		return withInput(call, d.manage)
	case protocol.ToolSuggest:
		return withInput(call, d.suggest)
	case protocol.ToolQuestion:
		return withInput(call, d.question)
	}
	return settled(failed("this version of Kamaji cannot run %s", call.Start.Tool))
}

func withInput[Input any](call *loop.Call, prepare func(*loop.Call, Input) performer) performer {
	var input Input
	if err := json.Unmarshal(call.Start.Hosted, &input); err != nil {
		return settled(failed("the input is not valid: %v", err))
	}
	return prepare(call, input)
}

func settled(result events.ToolFinished) performer {
	return func(context.Context) (events.ToolFinished, error) { return result, nil }
}

func succeeded(format string, values ...any) events.ToolFinished {
	return events.ToolFinished{Status: events.StatusOK, Output: fmt.Sprintf(format, values...)}
}

func failed(format string, values ...any) events.ToolFinished {
	return events.ToolFinished{Status: events.StatusError, Output: fmt.Sprintf(format, values...)}
}

// question needs no event of its own: front ends see the call's start.
func (d *driver) question(call *loop.Call, _ protocol.QuestionInput) performer {
	if d.state.Turn.IsCheck() {
		return d.offer(call, loop.AcceptCheck, offerWords{
			unanswered: "No person accepted the changed check.",
			declined:   "The user did not accept the changed check.",
			accepted:   "The user accepted the changed check.",
		})
	}
	request := d.askRequest(call)
	return func(ctx context.Context) (events.ToolFinished, error) {
		resolution, err := protocol.Ask.Call(ctx, d.Bus, request)
		switch {
		case resolution.Decision == "":
			return failed("No answer: the user interrupted the turn."), err
		case resolution.By != events.ByUser:
			return failed("No person is attached to answer. Choose what is most reasonable, and say what you assumed."), nil
		case resolution.Decision == events.Deny:
			return failed("The user chose not to answer."), nil
		}
		return succeeded("The user answered: %s", resolution.Text), nil
	}
}

// offerWords are the results of an offer.
type offerWords struct{ unanswered, declined, accepted string }

// offer asks a question that only a person can say yes to.
func (d *driver) offer(call *loop.Call, yes string, words offerWords) performer {
	request := d.askRequest(call)
	return func(ctx context.Context) (events.ToolFinished, error) {
		resolution, err := protocol.Ask.Call(ctx, d.Bus, request)
		answer := strings.TrimSpace(resolution.Text)
		agreed := answer == yes || strings.EqualFold(answer, "yes") || strings.EqualFold(answer, "y")
		switch {
		case resolution.Decision == "" || resolution.By != events.ByUser:
			return failed("%s", words.unanswered), err
		case resolution.Decision == events.Deny || !agreed:
			return succeeded("%s %s", words.declined, answer), nil
		}
		result := succeeded("%s", words.accepted)
		result.Metadata, err = json.Marshal(loop.Offered{Accepted: true})
		return result, err
	}
}
