package agents

import (
	"context"
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

const (
	promptGist   = 100
	inBackground = "%s works in the background. Its changes and its report reach you when you wait for it with " + protocol.ToolManager + ", or when you answer."
)

func (d *driver) task(call *loop.Call, _ protocol.TaskInput) performer {
	if call.Collects() {
		return d.collect(call)
	}
	c, name := d.children[call.Child.Call], call.Child.Name
	if c == nil { // a later call of the same reply has collected it
		return settled(succeeded(inBackground, name))
	}
	return func(context.Context) (events.ToolFinished, error) {
		<-c.begun
		if c.refusal != nil {
			return failed("%v", c.refusal), nil
		}
		return succeeded(inBackground, name), nil
	}
}

func (d *driver) manage(call *loop.Call, order protocol.ManagerInput) performer {
	switch {
	case order.Action == protocol.ManagerList:
		return settled(succeeded("%s", d.listChildren()))
	case call.Child == nil:
		return settled(failed("Name a child that is at work. %s", d.listChildren()))
	case order.Action.Settles():
		return d.settleConflict(call, order.Action)
	case call.Child.Reported && call.Child.Unmerged():
		return settled(failed("%s has reported, and its work is not merged. To send it back, use the action %s.", call.Child.Name, protocol.ManagerResolve))
	case call.Child.Reported, order.Action.Collects() && !call.Collects():
		return settled(failed("%s has reported, or is about to. Give out a new task instead.", call.Child.Name))
	case order.Action == protocol.ManagerMessage:
		return d.message(call, order.Message)
	case order.Action == protocol.ManagerStop:
		d.children[call.Child.Call].stop(bus.ErrCancelled)
	}
	return d.collect(call)
}

func (d *driver) listChildren() string {
	var out strings.Builder
	for _, owed := range d.state.Turn.Children {
		session, doing := childID(d.session, owed.Call), "reported"
		if !owed.Reported {
			doing = with(d.tree, func(t *loop.Tree) string { return t.Doing(session) })
		} else if owed.Unmerged() {
			doing = "reported, and its work is not merged"
		}
		spend := with(d.tree, func(t *loop.Tree) events.Spend { return t.Account(session).Spend })
		fmt.Fprintf(&out, "\n%s (%s): %s; %s", owed.Name, text.OneLine(owed.Prompt, promptGist), doing, spend)
	}
	if out.Len() == 0 {
		return "You have no children in this turn; start one with task. Work that an earlier turn left unmerged must be given out again."
	}
	return "Your children:" + out.String()
}

func (d *driver) message(call *loop.Call, words string) performer {
	c, name := d.children[call.Child.Call], call.Child.Name
	if d.inherited[call.ID] {
		return settled(events.ToolFinished{Status: events.StatusUnknown, Output: "Kamaji was stopped during this call; the message may have been delivered."})
	}
	return func(ctx context.Context) (events.ToolFinished, error) {
		<-c.begun
		delivered, err := d.service.control(ctx, protocol.ControlRequest{Session: c.request.Session, Message: events.UserMessage{Text: words}})
		if !delivered {
			return failed("%s has finished; wait for it to get its report.", name), err
		}
		return succeeded("%s gets the message at its next step.", name), err
	}
}

// suggest only records the answer. The loop starts the reviewer from that.
func (d *driver) suggest(call *loop.Call, _ protocol.SuggestInput) performer {
	return d.offer(call, protocol.AcceptReview, offerWords{
		unanswered: "No person answered, so there is no review.",
		declined:   "The user declined the review.",
		accepted:   fmt.Sprintf("The user accepted. "+inBackground, "Moe"),
	})
}
