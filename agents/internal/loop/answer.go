package loop

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
)

// The reasons for which the loop sends a reply back to the model.
const (
	reasonCutOff   = "cut-off"
	reasonEmpty    = "empty"
	reasonNoAnswer = "no-answer"
	reasonMisfit   = "schema"
)

// maxRetries is how often a reply is sent back for one of those reasons.
const maxRetries = 3

var flawWords = map[events.Flaw]struct{ fault, advice string }{
	events.FlawTextCall: {
		"wrote calls as text that could not be run",
		"Your reply holds a tool call written as text, and nothing was run. Make the call properly. If it is only an example, put it in a code block and explain it below.",
	},
	events.FlawInventedResult: {
		"made up tool results",
		"You wrote a tool's result yourself. Nothing was run, and that result is not real. Call the tool, or answer in plain words.",
	},
	events.FlawUnfinished: {
		"announced steps and did not take them",
		"Your reply ends before what it announces. Make the call now, or give your whole answer.",
	},
}

// conclude handles a reply with no calls.
func (s *State) conclude() Action {
	t := &s.Turn
	empty := strings.TrimSpace(t.Answer) == ""
	switch {
	case t.stop == events.StopRefusal:
		return s.finish(events.ReasonError, "the model or its provider refused to answer; reword the request or choose another model")
	case t.stop == events.StopLength && t.continuations < maxRetries:
		return notify(reasonCutOff, "Your reply was cut off at the output limit. Go on from where it stopped.")
	case t.stop == events.StopLength:
		return s.finish(events.ReasonLimit, fmt.Sprintf("the model's reply was cut off at its output limit %d times; ask for less at once", t.continuations+1))
	case t.flaw != "" && t.flaws <= maxRetries:
		return notify(reasonNoAnswer, flawWords[t.flaw].advice)
	case t.flaw != "":
		return s.finish(events.ReasonError, fmt.Sprintf("the model gave no answer in %d replies: it %s; choose a model that can call tools", t.flaws, flawWords[t.flaw].fault))
	case empty && !t.prodded:
		return notify(reasonEmpty, "Your reply was empty. Go on with the work, or give your answer.")
	case empty && t.LoopVersion > 0:
		return s.finish(events.ReasonError, "the model gave two empty replies, so the work is not known to be done; go on with `kamaji run --continue`, or choose another model")
	case len(t.jobs) > 0 && t.jobWaits >= maxJobWaits:
		return s.finish(events.ReasonLimit, "a command did not end, and the model did not stop it")
	case len(t.jobs) > 0 || slices.ContainsFunc(t.Children, (*Child).uncollected):
		return s.finish(events.ReasonDone, "")
	}
	if action := s.holdForUnmerged(); action != nil {
		return action
	}
	if action := s.holdToSchema(); action != nil {
		return action
	}
	return Record{s.nextForCheck()}
}

func notify(reason, words string) Action {
	return Record{events.AgentNotified{Reason: reason, Text: words}}
}
