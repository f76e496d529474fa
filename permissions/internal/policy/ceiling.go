package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// JudgeWithin is [Judge], made no more lenient than any of the standing's ceilings.
func JudgeWithin(c protocol.Case, w World) protocol.Explanation {
	ceilings := c.Standing.Ceilings
	// Every judgement gets every deny rule, so that whichever confinement is chosen hides all that is denied.
	for _, ceiling := range ceilings {
		c.Standing.Rights.Deny = slices.Concat(c.Standing.Rights.Deny, ceiling.Rights.Deny)
	}
	explanation := Judge(c, w)
	for _, ceiling := range ceilings {
		explanation = stricter(explanation, judgeBy(ceiling, c, w))
	}
	return explanation
}

// judgeBy lets a person's grants answer a ceiling's questions, but never override its denials.
func judgeBy(ceiling protocol.Ceiling, c protocol.Case, w World) protocol.Explanation {
	grants := c.Standing.Grants
	c.Standing.Rights = events.Rights{Profile: ceiling.Rights.Profile, Allow: ceiling.Rights.Allow, Deny: c.Standing.Rights.Deny}
	c.Standing.Grants = nil
	bound := Judge(c, w)
	c.Standing.Grants = grants
	if len(grants) > 0 && (bound.Ruling == protocol.RulingAsk || bound.Ruling == protocol.RulingMoot) {
		bound = Judge(c, w)
	}
	if bound.Reason != "" {
		bound.Reason = fmt.Sprintf("%s (the ceiling of `kamaji %s`)", bound.Reason, ceiling.Of)
	}
	return bound
}

func stricter(own, bound protocol.Explanation) protocol.Explanation {
	order := []protocol.Ruling{protocol.RulingAllow, protocol.RulingAsk, protocol.RulingMoot, protocol.RulingDeny}
	chosen := own
	if slices.Index(order, bound.Ruling) > slices.Index(order, own.Ruling) {
		chosen = bound
	}
	if chosen.Ruling == protocol.RulingAllow || chosen.Ruling == protocol.RulingAsk {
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
	request.Standing.Grants = nil
	for _, ceiling := range request.Standing.Ceilings {
		request.Standing.Rights = ceiling.Rights
		within, ceilingErr := Usable(request, w)
		err = cmp.Or(err, ceilingErr)
		for i := range min(len(usable), len(within)) {
			usable[i] = usable[i] && within[i]
		}
	}
	return usable, err
}
