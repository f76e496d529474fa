package dashboard

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/kamaji/kamaji/client"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/permissions/rule"
)

// turn is the one that a chat waits for.
type turn struct {
	*client.Turn
	started     time.Time
	steered     []*display.Agent // those that the user has written to from here
	interrupted bool
	// recorded, if set, is told once whether the turn's request was recorded. Whoever set it keeps the message.
	recorded func(error)
}

// steerable reports whether a model works in the turn that a message could reach.
func (t *turn) steerable() bool {
	return t != nil && t.Request.Goal != events.GoalCompact && t.Request.Goal != events.GoalWorkflow
}

const defaultAgent = "kamaji"

// choices are what the user has picked here, over the settings in force.
type choices struct{ model, profile, effort string }

// request returns a request for a turn in a session, with the user's choices.
func (c *chat) request(session client.Summary, goal events.Goal) client.TurnRequest {
	request := c.d.Client.Turn(session, goal)
	if session.Events > c.session.Events {
		request.Agent = "" // a flag chose the first persona, and a mention may have switched it since
	}
	return c.withChoices(request)
}

func (c *chat) withChoices(request client.TurnRequest) client.TurnRequest {
	settings, chosen := &request.Settings, c.d.choices
	request.Agent, request.PlanFirst = cmp.Or(c.agent, request.Agent), c.planFirst
	settings.Model, settings.ModelChosen = cmp.Or(chosen.model, settings.Model), settings.ModelChosen || chosen.model != ""
	settings.Effort = cmp.Or(chosen.effort, settings.Effort)
	settings.Rights.Profile, request.ProfileChosen = cmp.Or(chosen.profile, settings.Rights.Profile), c.profileChosen
	return request
}

// nextTurnSettings is the persona and the settings that the next turn would have.
func (d *dashboard) nextTurnSettings() (agent string, settings events.Settings) {
	session := d.chat.summary()
	request := d.chat.request(session, events.GoalAnswer)
	agent, settings = cmp.Or(request.Agent, d.chat.tree.Root.LastTurn.UsualAgent, session.Agent, defaultAgent), request.Settings
	settings.Model = d.sessionModel()
	settings.Rights = rule.Reopen(d.chat.tree.Root.Settings.Rights, settings.Rights, request.ProfileChosen)
	for _, persona := range d.info.personas.List {
		if persona.Name == agent && !settings.ModelChosen {
			settings.Model = cmp.Or(persona.Model, settings.Model)
		}
	}
	return agent, settings
}

// sessionModel is the next turn's model, unless its persona has its own.
func (d *dashboard) sessionModel() string {
	session := d.chat.summary()
	return cmp.Or(d.chat.request(session, events.GoalAnswer).Settings.Model, session.Model, d.info.model.Name)
}

// idle reports whether no turn is running in a session, and tells the user if one is.
func (d *dashboard) idle(session string) bool {
	c := d.findChat(session)
	if c == nil || c.turn == nil {
		return true
	}
	d.setStatus("A turn is running in this conversation. Esc interrupts it; Ctrl+N starts another.")
	return false
}

// join opens a session, and attaches to its turn if another process has one.
func (d *dashboard) join(session client.Summary) {
	d.open(session)
	if d.chat.turn == nil && (session.Status == client.Running || session.Status == client.Waiting) {
		d.chat.start(client.TurnRequest{Session: session.ID, Attach: true})
	}
}

// send starts a turn with a message, or steers the one that is running.
func (c *chat) send(said string) {
	message := events.UserMessage{Text: said, Images: c.composer.images}
	c.composer.images, c.d.info.warnings, c.scroll.Search = nil, nil, nil
	c.scroll.End()
	switch {
	case c.shown != c.tree.Root || c.turn.steerable():
		c.steer(c.shown, message)
	default:
		c.queued = append(c.queued, message)
		c.sendQueued(true)
	}
}

func (c *chat) ask(message events.UserMessage) {
	request := c.request(c.summary(), events.GoalAnswer)
	request.Message = message
	c.start(request)
}

func (c *chat) steer(agent *display.Agent, message events.UserMessage) {
	during := cmp.Or(c.turn, &turn{})
	during.steered = append(during.steered, agent)
	steer := func(ctx context.Context) (bool, error) { return c.d.Client.Steer(ctx, agent.ID, message) }
	spawn(c.d, steer, func(taken bool, err error) {
		switch {
		case err != nil:
			c.composer.restore(message)
			c.tell(display.Problem, err.Error())
		case taken:
		case agent != c.tree.Root:
			c.composer.restore(message)
			c.d.setStatus("That agent has finished, and takes no more messages.")
		default: // too early or too late for its turn
			c.queued = append(c.queued, message)
			c.sendQueued(!during.interrupted)
		}
	})
}

func (c *chat) start(request client.TurnRequest) {
	request.Detach = request.Detach || c.session.Detached && !request.Attach
	c.turn = &turn{Turn: c.d.startTurn(c.feed, request), started: time.Now()}
	c.session.Status = client.Idle
	if info := &c.d.info; info.interrupted != nil && info.interrupted.ID == request.Session {
		info.interrupted = nil
	}
	c.scroll.End()
}

// trackTurn takes the updates about the chat's turn.
func (c *chat) trackTurn(update client.Update) {
	switch update := update.(type) {
	case client.Queued:
		if c == c.d.chat {
			c.d.setStatus("Waiting: " + text.OneLine(update.Reason, 400))
		}
	case client.Committed:
		c.takeBackSteering(update)
	case client.Loaded:
		c.loaded = true
		if c.onLoaded != nil {
			c.onLoaded(c)
		}
	case client.Damaged:
		c.damaged = c.damaged || update.Session == c.session.ID
	case client.Accepted:
		if request := update.Turn.Request; request.Goal == events.GoalAnswer && !request.Resume && request.PlanFirst == c.planFirst {
			c.planFirst = nil // the session has it now
		}
		if c.turn != nil && c.turn.Turn == update.Turn && c.turn.recorded != nil {
			c.turn.recorded(nil)
		}
	case client.Ended:
		if c.turn != nil && c.turn.Turn == update.Turn {
			c.endTurn(c.turn)
		}
	}
}

func (c *chat) endTurn(t *turn) {
	c.turn = nil
	c.notifyIfLong(t, "the turn has ended")
	if t.Refused() && t.recorded != nil {
		t.recorded(t.Err)
	} else if t.Refused() {
		c.composer.restore(t.Request.Message)
		c.d.offerLogin()
	}
	if t.Err != nil && !errors.Is(t.Err, context.Canceled) {
		c.tell(display.Problem, t.Err.Error())
	}
	if t.Err == nil && t.Request.Agent == c.agent {
		c.agent = "" // the session has it now
	}
	c.sendQueued(t.Outcome.Reason == events.ReasonDone && !t.interrupted)
}

func (c *chat) interrupt() {
	if c.turn != nil {
		c.turn.interrupted = true
		c.sendQueued(false)
		c.turn.Interrupt()
	}
}

func (d *dashboard) compact(string) {
	switch {
	case !d.idle(d.chat.session.ID):
	case d.chat.summary().Events == 0:
		d.setStatus("There is nothing to compact yet.")
	default:
		d.chat.start(d.chat.request(d.chat.summary(), events.GoalCompact))
	}
}

// resume takes up the open session's last turn if that did not end well or, if there is none, the
// interrupted turn of the session which was found at start.
func (d *dashboard) resume(string) {
	switch root := d.chat.tree.Root; {
	case d.chat.damaged:
		d.setStatus("This session is damaged, so it cannot go on. /fork continues from what is intact.")
		return
	case d.chat.turn == nil && root.Open:
	case d.chat.turn == nil && root.CutShort():
		d.chat.goOn()
		return
	case d.info.interrupted != nil:
		d.open(*d.info.interrupted)
	case !d.idle(d.chat.session.ID):
		return
	default:
		d.setStatus("No turn is waiting to be resumed.")
		return
	}
	request := d.chat.withChoices(d.Client.Turn(d.chat.summary(), events.GoalAnswer))
	request.Resume, request.ProfileChosen = true, d.choices.profile != "" || d.Config.FromFlag("profile") // it can only tighten
	d.chat.start(request)
}

func (c *chat) goOn() {
	request, err := client.GoOn(c.request(c.summary(), events.GoalAnswer), c.tree.Root.LastTurn)
	if err != nil {
		c.d.setStatus(err.Error())
		return
	}
	c.start(request)
}
