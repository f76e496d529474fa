package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// JudgeWithin is [Judge], made no more lenient than any of the case's ceilings.
func JudgeWithin(c protocol.Case, w World) protocol.Explanation {
	ceilings := c.Access.Ceilings
	// Every judgement gets every deny rule, so that whichever confinement is chosen hides all that is denied.
	for _, ceiling := range ceilings {
		c.Access.Rights.Deny = slices.Concat(c.Access.Rights.Deny, ceiling.Rights.Deny)
	}
	explanation := Judge(c, w)
	for _, ceiling := range ceilings {
		explanation = stricter(explanation, judgeBy(ceiling, c, w))
	}
	return explanation
}

// judgeBy lets a person's grants answer a ceiling's questions, but never override its denials.
func judgeBy(ceiling protocol.Ceiling, c protocol.Case, w World) protocol.Explanation {
	grants := c.Access.Grants
	c.Access.Rights = events.Rights{Profile: ceiling.Rights.Profile, Allow: ceiling.Rights.Allow, Deny: c.Access.Rights.Deny}
	c.Access.Grants = nil
	bound := Judge(c, w)
	c.Access.Grants = grants
	if len(grants) > 0 && (bound.Action == protocol.ActionAsk || bound.Action == protocol.ActionFail) {
		bound = Judge(c, w)
	}
	if bound.Reason != "" {
		bound.Reason = fmt.Sprintf("%s (the ceiling of `kamaji %s`)", bound.Reason, ceiling.Of)
	}
	return bound
}

func stricter(own, bound protocol.Explanation) protocol.Explanation {
	order := []protocol.Action{protocol.ActionAllow, protocol.ActionAsk, protocol.ActionFail, protocol.ActionDeny}
	chosen := own
	if slices.Index(order, bound.Action) > slices.Index(order, own.Action) {
		chosen = bound
	}
	if chosen.Action == protocol.ActionAllow || chosen.Action == protocol.ActionAsk {
		chosen.Confinement = protocol.Tighter(own.Confinement, bound.Confinement)
		chosen.Scope = slices.Clone(own.Scope)
		for _, wanted := range bound.Scope {
			chosen.Scope = addNew(chosen.Scope, wanted)
		}
	}
	return chosen
}

func UsableWithin(request protocol.UsableRequest, w World) ([]bool, error) {
	usable, err := Usable(request, w)
	request.Access.Grants = nil
	for _, ceiling := range request.Access.Ceilings {
		request.Access.Rights = ceiling.Rights
		within, ceilingErr := Usable(request, w)
		err = cmp.Or(err, ceilingErr)
		for i := range min(len(usable), len(within)) {
			usable[i] = usable[i] && within[i]
		}
	}
	return usable, err
}
