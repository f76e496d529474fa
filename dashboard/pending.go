package dashboard

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/events"
)

// This file has the messages that wait for something to end, and the user's own commands.

// busy reports whether a turn, or a command of the user's, is running.
func (c *chat) busy() bool { return c.turn != nil || c.stopCommand != nil }

// queueDraft has the draft wait for the end of the turn.
func (d *dashboard) queueDraft() {
	draft := d.composer.text()
	if _, _, isCommand := d.builtIn(draft); isCommand || strings.HasPrefix(draft, "!") {
		d.setStatus("Only a message can be queued. Enter runs this now.")
	} else if strings.TrimSpace(draft) != "" && d.sendable(draft) {
		d.composer.take()
		d.queueMessage(draft)
	}
}

func (d *dashboard) queueMessage(said string) {
	if said == "" {
		d.setStatus("Write the message after /queue, or press Alt+Q in place of Enter.")
		return
	}
	d.chat.queued = append(d.chat.queued, events.UserMessage{Text: said, Images: d.composer.images})
	d.composer.images = nil
	d.chat.sendQueued(true)
}

// sendQueued starts a turn for the first waiting message once nothing runs. If what they
// waited for did not end well, they all go back to the composer.
func (c *chat) sendQueued(done bool) {
	switch {
	case !done:
		c.composer.restore(c.queued...)
		c.queued = nil
	case len(c.queued) > 0 && !c.busy():
		next := c.queued[0]
		c.queued = c.queued[1:]
		c.ask(next)
	}
}

// takeBackSteering returns to the composer what an interrupt kept from the agents that the user wrote to.
func (c *chat) takeBackSteering(commit client.Committed) {
	for _, event := range commit.Events {
		if _, withdrawn := event.Data.(events.SteeringWithdrawn); !withdrawn || c.turn == nil {
			continue
		}
		if agent := c.tree.Find(event.Session); slices.Contains(c.turn.steered, agent) {
			for _, entry := range slices.Backward(agent.Withdrawn) {
				c.composer.restore(events.UserMessage{Text: entry.Text, Images: entry.Images})
			}
		}
	}
}

// runCommand runs the user's own command. What it leaves running lasts as long as the chat.
func (c *chat) runCommand(line string) {
	ctx, stop := context.WithCancel(c.ctx)
	c.stopCommand = stop
	if c.shown != c.tree.Root {
		c.show(c.tree.Root)
	}
	c.scroll.End()
	spawn(c.d, func(context.Context) (bool, error) { return true, c.RunCommand(ctx, line) }, func(_ bool, err error) {
		c.stopCommand, c.d.info.branchAt = nil, time.Time{} // it may have switched the branch
		if err != nil {
			c.tell(display.Problem, err.Error())
		}
		if c.turn == nil {
			c.sendQueued(ctx.Err() == nil && err == nil)
		}
	})
}

func (d *dashboard) submitCommand(line string) {
	switch {
	case line == "":
		d.setStatus("Write a command after the !, as in !git status.")
	case d.chat.stopCommand != nil:
		d.setStatus("Your last command is still running. Esc stops it.")
	default:
		d.composer.take()
		d.chat.runCommand(line)
	}
}
