package agents

import (
	"context"
	"errors"

	"github.com/kamaji/kamaji/agents/internal/persona"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models"
)

// switchModel records a switch that the loop has decided on. It is in one commit with the new model's context.
func (d *driver) switchModel(ctx, work context.Context, change events.ModelSwitched) {
	var set events.ContextSet
	model, err := d.openModel(work, change.Model)
	if err == nil {
		err = checkPrice(model.Info(), d.state.Turn.Settings.Limits)
	}
	if err == nil {
		set, err = d.contextFor(ctx, model.Info())
	}
	if err == nil {
		if problem := d.state.CannotFit(set); problem != "" {
			err = errors.New(problem)
		}
	}
	switch {
	case work.Err() != nil:
		d.checkCancelled(work)
	case noWorker(err):
		d.stall(work)
	case err != nil:
		change.Problem = err.Error()
		d.stage(change)
	default:
		d.model = model
		d.stage(change, set)
	}
}

// contextFor writes the system prompt and the tool list for a model that joins the open turn.
func (d *driver) contextFor(ctx context.Context, model models.Info) (events.ContextSet, error) {
	start := &turnStart{turn: d.state.Turn.TurnStarted, access: accessOf(d.state.Session, d.state.Turn.TurnStarted, nil)}
	project, err := d.readProject(ctx, d.project, start.access.Rights)
	if err != nil {
		return events.ContextSet{}, err
	}
	start.team = persona.Load(project)
	if start.agent, err = start.team.Find(d.agent); err != nil {
		return events.ContextSet{}, err
	}
	facts, err := d.projectFacts(ctx, model, start, project, d.state.Session)
	if err != nil {
		return events.ContextSet{}, err
	}
	found, err := d.inspect(ctx, protocol.InspectRequest{Access: start.access})()
	facts.Environment = d.state.Environment
	return contextOf(model, facts, found, d.state.Session), err
}

func checkPrice(model models.Info, limits events.Limits) error {
	if limits.NeedsPrice && !model.Priced {
		return bus.Invalid("the price of %s is unknown, so a cost limit cannot hold; "+
			"set it under [prices] in config.toml, or use --max-tokens", model.Name)
	}
	return nil
}

// openOrStandIn lets a turn begin even if its model is too unavailable to be opened, to fall back or to record an interrupt.
func (d *driver) openOrStandIn(ctx context.Context, name string, settings events.Settings) (models.Model, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.asked, cancel)()
	model, err := d.openModel(ctx, name)
	interrupted := d.asked.Err() != nil
	if err != nil && interrupted && name == "" {
		return nil, errors.New("interrupted before a model was chosen")
	}
	failure, failed := errors.AsType[*models.Failure](err)
	if !failed || !failure.Unavailable || name == "" || len(settings.Fallback) == 0 && !interrupted {
		return model, err
	}
	const window = 1_000_000 // its own is unknown, and nothing should be compacted for it
	return standIn{models.Info{Name: name, Window: window, Priced: true}, *failure}, nil
}

// standIn fails as its model did when it was opened, so that the loop decides what follows.
type standIn struct {
	info    models.Info
	failure models.Failure
}

func (s standIn) Info() models.Info { return s.info }

func (s standIn) Reply(context.Context, models.Request, func(models.Delta)) (events.ModelReplied, error) {
	// It is given up on at once, and with no time to wait for: only a switch opens the model again.
	return events.ModelReplied{}, &models.Failure{Kind: events.FailurePermanent, Message: s.failure.Message, Unavailable: true}
}
