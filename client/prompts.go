package client

import (
	"context"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger/memory"
)

// EditedPlan is the text of the answer that takes one of a plan question's options for an edited plan.
func EditedPlan(option, plan string) string { return protocol.EditedPlan(option, plan) }

// ResultHit is the kind of a [SearchHit] in a call's result.
const ResultHit = memory.Result

// Mention spells a path as a message attaches it.
func Mention(path string) string {
	switch {
	case !strings.ContainsAny(path, " \t"):
		return "@" + path
	case strings.Contains(path, `"`):
		return "@'" + path + "'"
	}
	return `@"` + path + `"`
}

// InitPrompt has an agent draft the workspace's instructions.
const InitPrompt = "Draft AGENTS.md in the root of this workspace: the instructions that a coding agent reads before each task here. " +
	"First look at the README, the build and CI files, some source and tests, and any instructions for other agents, " +
	"such as CLAUDE.md or .cursor/rules. Give the exact commands to build, test, run one test, lint and format; the layout; " +
	"and the conventions that the code does not make obvious. State only what you have seen, in under 60 lines. " +
	"If the file exists, improve it and keep what is true."

// GoOnPrompt has an agent take up the work of a turn that ended badly.
const GoOnPrompt = "Go on from where you stopped."

// GoOn completes a request for a turn that takes up the work of one that was interrupted or failed.
// It has that turn's check and answer schema. A workflow cannot be taken up.
func GoOn(request TurnRequest, last events.TurnStarted) (TurnRequest, error) {
	request.Goal = last.Goal
	switch last.Goal {
	case events.GoalAnswer:
		request.Message.Text = GoOnPrompt
		request.KeepCheck, request.AnswerSchema = last.Check != nil, last.AnswerSchema
	case events.GoalCompact:
	default:
		return request, Invalid("the last turn was a workflow or a call, which cannot go on once it has ended; run it again")
	}
	return request, nil
}

// Rewind returns a new session with a conversation as it was before the turn that began at an event.
// The old session stays as it is. To take the files back too, first [Client.Undo] all after the event before.
func (c *Client) Rewind(ctx context.Context, session string, turn uint64) (Summary, error) {
	fork, err := c.Fork(ctx, session, new(turn-1), "")
	if err != nil {
		return Summary{}, err
	}
	return c.Find(ctx, fork.Session)
}
