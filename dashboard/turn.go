package dashboard

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/permissions/rule"
)

// turn is the one that the dashboard waits for.
type turn struct {
	end       context.CancelCauseFunc
	ended     <-chan struct{}
	elsewhere bool // another process runs it, and goes on without the dashboard
	began     time.Time
	deaf      bool                 // no model works in it that a message could steer
	after     uint64               // the session's last event before it
	queued    []events.UserMessage // too early or too late to steer it, so they start the next
}

const defaultAgent = "kamaji"

// choices are what the user has picked here, over the settings in force.
type choices struct{ agent, model, profile, effort string }

// request returns a request for a turn in a session, with the user's choices.
func (d *dashboard) request(session ledger.Summary, goal events.Goal) protocol.TurnRequest {
	request := d.Host.Turn(session, goal)
	if session.Events > d.chat.session.Events {
		request.Agent = "" // a flag chose the first persona, and a mention may have switched it since
	}
	return d.withChoices(request)
}

func (d *dashboard) withChoices(request protocol.TurnRequest) protocol.TurnRequest {
	settings := &request.Settings
	request.Agent = cmp.Or(d.choices.agent, request.Agent)
	settings.Model, settings.ModelChosen = cmp.Or(d.choices.model, settings.Model), settings.ModelChosen || d.choices.model != ""
	settings.Effort = cmp.Or(d.choices.effort, settings.Effort)
	settings.Rights.Profile, request.ProfileChosen = cmp.Or(d.choices.profile, settings.Rights.Profile), d.chat.profileChosen
	return request
}

// upcoming is the persona and the settings that the next turn would have.
func (d *dashboard) upcoming() (agent string, settings events.Settings) {
	session := d.chat.summary()
	request := d.request(session, events.GoalAnswer)
	agent, settings = cmp.Or(request.Agent, session.Agent, defaultAgent), request.Settings
	settings.Model = d.sessionModel()
	settings.Rights = rule.Reopen(d.chat.tree.Root.Settings.Rights, settings.Rights, request.ProfileChosen)
	for _, persona := range d.known.personas.List {
		if persona.Name == agent && !settings.ModelChosen {
			settings.Model = cmp.Or(persona.Model, settings.Model)
		}
	}
	return agent, settings
}

// sessionModel is the next turn's model, unless its persona has its own.
func (d *dashboard) sessionModel() string {
	session := d.chat.summary()
	return cmp.Or(d.request(session, events.GoalAnswer).Settings.Model, session.Model, d.known.model.Name)
}

// idle reports whether no turn is running, and tells the user if one is.
func (d *dashboard) idle() bool {
	if d.turn != nil {
		d.say("A turn is running. Wait for it, or interrupt it with Esc.")
	}
	return d.turn == nil
}

// mayLeave is idle, but lets go of a turn that runs elsewhere.
func (d *dashboard) mayLeave() bool {
	if d.turn != nil && d.turn.elsewhere {
		d.turn.end(bus.ErrAbandoned)
		d.goOn(d.turn.queued, false)
		d.turn = nil
	}
	return d.idle()
}

// join opens a session, and attaches to its turn if another process has one.
func (d *dashboard) join(session ledger.Summary) {
	d.open(session)
	if session.Status == ledger.Running || session.Status == ledger.Waiting {
		d.start(protocol.TurnRequest{Session: session.ID, Attach: true})
	}
}

// send starts a turn with a message, or steers the one that is running.
func (d *dashboard) send(said string) {
	message := events.UserMessage{Text: said, Images: d.composer.images}
	d.composer.images, d.known.warnings = nil, nil
	d.chat.scroll.End()
	switch {
	case d.chat.shown != d.chat.tree.Root || d.turn != nil && !d.turn.deaf:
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
	fetch(d, call(d, protocol.Control, protocol.ControlRequest{Session: agent.ID, Message: message}), func(taken bool) {
		switch {
		case taken:
		case agent != d.chat.tree.Root:
			d.composer.restore(message)
			d.say("That agent has finished, and takes no more messages.")
		case d.turn != nil:
			d.turn.queued = append(d.turn.queued, message)
		default:
			d.ask(message)
		}
	})
}

func (d *dashboard) start(request protocol.TurnRequest) {
	ctx, end := context.WithCancelCause(context.WithoutCancel(d.ctx))
	t := &turn{end: end, ended: ctx.Done(), elsewhere: request.Attach || d.Config.Remote, began: time.Now(), after: d.chat.summary().Events}
	if request.Attach {
		t.after-- // so that a question that is already open is shown
	}
	t.deaf = request.Goal == events.GoalCompact || request.Goal == events.GoalWorkflow
	d.turn, d.chat.session.Status = t, ledger.Idle
	if d.known.interrupted != nil && d.known.interrupted.ID == request.Session {
		d.known.interrupted = nil
	}
	d.chat.scroll.End()
	run := func(context.Context) (protocol.Outcome, error) {
		defer end(nil)
		defer context.AfterFunc(d.ctx, t.part)()
		d.tellWaiting(ctx, request.Session)
		return protocol.RunTurn.Call(ctx, d.Bus, request)
	}
	spawn(d, run, func(outcome protocol.Outcome, err error) {
		if d.turn != t {
			return // the user has left it
		}
		d.turn, d.chat.ended = nil, max(d.chat.ended, outcome.Seq)
		d.ringAfter(t)
		if err != nil {
			d.refused(request, err)
		} else if request.Agent == d.choices.agent {
			d.choices.agent = "" // the session has it now
		}
		d.goOn(t.queued, outcome.Reason == events.ReasonDone)
	})
}

// part is for when the dashboard closes.
func (t *turn) part() {
	if t.elsewhere {
		t.end(bus.ErrAbandoned)
	}
	t.end(nil)
}

// tellWaiting shows why a remote turn has not begun. Without that, it still runs.
func (d *dashboard) tellWaiting(ctx context.Context, session string) {
	if d.Config.Remote {
		_ = protocol.Waiting.Subscribe(ctx, d.Bus, session, func(reason string) {
			d.mail.post(func() { d.say("Waiting: " + text.OneLine(reason, 400)) })
		})
	}
}

// refused gives the user their words back if the turn recorded nothing.
func (d *dashboard) refused(request protocol.TurnRequest, err error) {
	if errors.As(err, &bus.InvalidError{}) || errors.Is(err, ledger.ErrBusy) {
		d.composer.restore(request.Message)
	}
	if !errors.Is(err, context.Canceled) {
		d.chat.tell(display.Problem, err.Error())
	}
}

// goOn sends the messages that missed a turn, or returns them to the composer
// if it did not end well.
func (d *dashboard) goOn(queued []events.UserMessage, done bool) {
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

// unattended is how long a turn runs before the user is taken to be looking elsewhere.
const unattended = 30 * time.Second

// ringAfter calls the user back to a long turn.
func (d *dashboard) ringAfter(t *turn) {
	if t != nil && time.Since(t.began) > unattended {
		_ = d.screen.Beep()
	}
}

func (d *dashboard) interrupt() {
	if d.turn != nil {
		d.turn.end(nil)
	}
}

func (d *dashboard) compact(string) {
	switch {
	case !d.idle():
	case d.chat.summary().Events == 0:
		d.say("There is nothing to compact yet.")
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
	case d.known.interrupted != nil:
		d.open(*d.known.interrupted)
	default:
		d.say("No turn is waiting to be resumed.")
		return
	}
	request := d.withChoices(d.Host.Turn(d.chat.summary(), events.GoalAnswer))
	request.Resume, request.ProfileChosen = true, d.choices.profile != "" || d.Config.FromFlag("profile") // it can only tighten
	d.start(request)
}
