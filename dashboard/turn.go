package dashboard

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/kamaji/kamaji/client"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/permissions/rule"
)

// turn is the one that the dashboard waits for.
type turn struct {
	*client.Turn
	started time.Time
	begun   bool                 // it has recorded something, or is being attached to
	queued  []events.UserMessage // too early or too late to steer it, so they start the next
}

// steerable reports whether a model works in the turn that a message could reach.
func (t *turn) steerable() bool {
	return t != nil && t.Request.Goal != events.GoalCompact && t.Request.Goal != events.GoalWorkflow
}

const defaultAgent = "kamaji"

// choices are what the user has picked here, over the settings in force.
type choices struct{ agent, model, profile, effort string }

// request returns a request for a turn in a session, with the user's choices.
func (d *dashboard) request(session client.Summary, goal events.Goal) client.TurnRequest {
	request := d.Client.Turn(session, goal)
	if session.Events > d.chat.session.Events {
		request.Agent = "" // a flag chose the first persona, and a mention may have switched it since
	}
	return d.withChoices(request)
}

func (d *dashboard) withChoices(request client.TurnRequest) client.TurnRequest {
	settings := &request.Settings
	request.Agent = cmp.Or(d.choices.agent, request.Agent)
	settings.Model, settings.ModelChosen = cmp.Or(d.choices.model, settings.Model), settings.ModelChosen || d.choices.model != ""
	settings.Effort = cmp.Or(d.choices.effort, settings.Effort)
	settings.Rights.Profile, request.ProfileChosen = cmp.Or(d.choices.profile, settings.Rights.Profile), d.chat.profileChosen
	return request
}

// nextTurnSettings is the persona and the settings that the next turn would have.
func (d *dashboard) nextTurnSettings() (agent string, settings events.Settings) {
	session := d.chat.summary()
	request := d.request(session, events.GoalAnswer)
	agent, settings = cmp.Or(request.Agent, session.Agent, defaultAgent), request.Settings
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
	return cmp.Or(d.request(session, events.GoalAnswer).Settings.Model, session.Model, d.info.model.Name)
}

// idle reports whether no turn is running, and tells the user if one is.
func (d *dashboard) idle() bool {
	if d.turn != nil {
		d.setStatus("A turn is running. Wait for it, or interrupt it with Esc.")
	}
	return d.turn == nil
}

// leaveTurnIfRemote is idle, but lets go of a turn that runs elsewhere.
func (d *dashboard) leaveTurnIfRemote() bool {
	if d.turn != nil && d.turn.Remote {
		d.turn.Leave()
		d.sendQueued(d.turn.queued, false)
		d.turn = nil
	}
	return d.idle()
}

// join opens a session, and attaches to its turn if another process has one.
func (d *dashboard) join(session client.Summary) {
	d.open(session)
	if session.Status == client.Running || session.Status == client.Waiting {
		d.start(client.TurnRequest{Session: session.ID, Attach: true})
	}
}

// send starts a turn with a message, or steers the one that is running.
func (d *dashboard) send(said string) {
	message := events.UserMessage{Text: said, Images: d.composer.images}
	d.composer.images, d.info.warnings = nil, nil
	d.chat.scroll.End()
	switch {
	case d.chat.shown != d.chat.tree.Root || d.turn.steerable():
		d.steer(d.chat.shown, message)
	case d.turn != nil:
		d.turn.queued = append(d.turn.queued, message)
	default:
		d.ask(message)
	}
}

func (d *dashboard) ask(message events.UserMessage) {
	request := d.request(d.chat.summary(), events.GoalAnswer)
	request.Message = message
	d.start(request)
}

func (d *dashboard) steer(agent *display.Agent, message events.UserMessage) {
	steer := func(ctx context.Context) (bool, error) { return d.Client.Steer(ctx, agent.ID, message) }
	fetch(d, steer, func(taken bool) {
		switch {
		case taken:
		case agent != d.chat.tree.Root:
			d.composer.restore(message)
			d.setStatus("That agent has finished, and takes no more messages.")
		case d.turn != nil:
			d.turn.queued = append(d.turn.queued, message)
		default:
			d.ask(message)
		}
	})
}

func (d *dashboard) start(request client.TurnRequest) {
	d.turn = &turn{Turn: d.startTurn(d.chat.feed, request), started: time.Now()}
	d.chat.session.Status = client.Idle
	if d.info.interrupted != nil && d.info.interrupted.ID == request.Session {
		d.info.interrupted = nil
	}
	d.chat.scroll.End()
}

// trackTurn takes the updates about the turn that the dashboard waits for. It ignores one that the user has left.
func (d *dashboard) trackTurn(update client.Update) {
	current := func(t *client.Turn) bool { return d.turn != nil && d.turn.Turn == t }
	switch update := update.(type) {
	case client.Queued:
		d.setStatus("Waiting: " + text.OneLine(update.Reason, 400))
	case client.Begun:
		if current(update.Turn) {
			d.turn.begun = true
		}
	case client.Ended:
		if current(update.Turn) {
			d.endTurn(d.turn)
		}
	}
}

func (d *dashboard) endTurn(t *turn) {
	d.turn = nil
	d.beepIfLong(t)
	if t.Refused() {
		d.composer.restore(t.Request.Message)
	}
	if t.Err != nil && !errors.Is(t.Err, context.Canceled) {
		d.chat.tell(display.Problem, t.Err.Error())
	}
	if t.Err == nil && t.Request.Agent == d.choices.agent {
		d.choices.agent = "" // the session has it now
	}
	d.sendQueued(t.queued, t.Outcome.Reason == events.ReasonDone)
}

// sendQueued sends the messages that missed a turn, or returns them to the composer
// if it did not end well.
func (d *dashboard) sendQueued(queued []events.UserMessage, done bool) {
	var next events.UserMessage
	for _, message := range queued {
		next.Text, next.Images = strings.TrimSpace(next.Text+"\n\n"+message.Text), append(next.Images, message.Images...)
	}
	if done && len(queued) > 0 {
		d.ask(next)
	} else {
		d.composer.restore(next)
	}
}

// beepAfter is how long a turn runs before the user is taken to be looking elsewhere.
const beepAfter = 30 * time.Second

// beepIfLong calls the user back to a long turn.
func (d *dashboard) beepIfLong(t *turn) {
	if t != nil && time.Since(t.started) > beepAfter {
		_ = d.screen.Beep()
	}
}

func (d *dashboard) interrupt() {
	if d.turn != nil {
		d.turn.Interrupt()
	}
}

func (d *dashboard) compact(string) {
	switch {
	case !d.idle():
	case d.chat.summary().Events == 0:
		d.setStatus("There is nothing to compact yet.")
	default:
		d.start(d.request(d.chat.summary(), events.GoalCompact))
	}
}

// resume finishes the open session's interrupted turn or, if it has none, that
// of the session which was found at start.
func (d *dashboard) resume(string) {
	switch {
	case !d.idle():
		return
	case d.chat.tree.Root.Open:
	case d.info.interrupted != nil:
		d.open(*d.info.interrupted)
	default:
		d.setStatus("No turn is waiting to be resumed.")
		return
	}
	request := d.withChoices(d.Client.Turn(d.chat.summary(), events.GoalAnswer))
	request.Resume, request.ProfileChosen = true, d.choices.profile != "" || d.Config.FromFlag("profile") // it can only tighten
	d.start(request)
}
