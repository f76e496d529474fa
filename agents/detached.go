package agents

import (
	"context"
	"errors"
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/clock"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/ledger/queue"
)

// RunDetached records a turn and calls recorded. If fewer than [Options.MaxTasks] detached turns work, it then
// runs the turn to its end. Otherwise it lets the session go, and returns the ticket for [Service.RunQueued].
func (s *Service) RunDetached(ctx context.Context, request protocol.TurnRequest, recorded func(protocol.Outcome)) (*queue.Ticket, error) {
	uncancelled := context.WithoutCancel(ctx)
	d, err := s.openTurn(uncancelled, request)
	if err != nil {
		return nil, err
	}
	defer d.close()
	keepPlace := request.Resume && d.state.Queued
	if err := d.takeRequest(uncancelled, request); err != nil {
		return nil, err
	}
	if !d.state.Turn.Open {
		recorded(protocol.Outcome{Detached: true})
		return nil, nil
	}
	ticket, err := s.Ledger.Queue().Join(d.session, projectOf(d.state.Session), keepPlace)
	if err != nil {
		return nil, err
	}
	started, err := ticket.TryStart(s.MaxTasks)
	d.fail(err)
	if started {
		return nil, d.runWithTicket(ctx, ticket, func() { recorded(protocol.Outcome{Detached: true}) })
	}
	d.stage(events.TurnQueued{})
	d.commit(uncancelled)
	if d.fault != nil {
		ticket.Release()
		return nil, d.fault
	}
	recorded(protocol.Outcome{Detached: true, Queued: true})
	return ticket, nil
}

// RunQueued runs the turn whose ticket's wait is over, unless that turn has been ended or taken meanwhile.
// If it cannot begin, it keeps its place for the next restart of the queue.
func (s *Service) RunQueued(ctx context.Context, ticket *queue.Ticket, request protocol.TurnRequest) error {
	defer ticket.Release()
	uncancelled := context.WithoutCancel(ctx)
	var d *driver
	err := whileBusy(ctx, func() (err error) {
		d, err = s.open(uncancelled, newTree(s.Ledger, ticket.Session), ticket.Session)
		return err
	})
	if err != nil {
		return err
	}
	defer d.close()
	if !d.state.Queued || !ticket.Valid() {
		ticket.Finish()
		return nil
	}
	// The profile that the request chose is on record, and may have been tightened since.
	request.ProfileChosen = false
	if err := d.resume(uncancelled, request); err != nil {
		return err
	}
	return d.runWithTicket(ctx, ticket, func() {})
}

func (d *driver) runWithTicket(ctx context.Context, ticket *queue.Ticket, recorded func()) error {
	d.stage(events.TurnDetached{})
	d.commit(context.WithoutCancel(ctx))
	if d.fault != nil {
		ticket.Release()
		return d.fault
	}
	defer ticket.Finish()
	recorded()
	d.tree.mu.Lock()
	d.tree.ticket = ticket
	d.tree.mu.Unlock()
	_, err := d.run(ctx)
	if err == nil {
		d.endSession(context.WithoutCancel(ctx))
	}
	return err
}

// askPerson waits for an answer, and tells the queue so that a detached turn does not hold up the others for long.
func (d *driver) askPerson(ctx context.Context, request protocol.AskRequest) (protocol.Resolution, error) {
	d.tree.countQuestions(1)
	defer d.tree.countQuestions(-1)
	return protocol.Ask.Call(ctx, d.Bus, request)
}

func (t *tree) countQuestions(more int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.questions += more
	if t.ticket != nil {
		t.ticket.SetAsking(t.questions > 0)
	}
}

// whileBusy repeats an attempt while another process has the session for a moment, as to rename it.
func whileBusy(ctx context.Context, attempt func() error) error {
	const tries, pause = 8, 50 * time.Millisecond
	err := attempt()
	for try := 1; try < tries && errors.Is(err, ledger.ErrBusy) && clock.Sleep(ctx, pause) == nil; try++ {
		err = attempt()
	}
	return err
}

// detach replies once a detached turn is recorded. With no [Options.Launch], the turn goes on in this process.
func (s *Service) detach(ctx context.Context, request protocol.TurnRequest) (protocol.Outcome, error) {
	if s.Launch != nil {
		return s.Launch(request)
	}
	work, abandon := context.WithCancelCause(context.WithoutCancel(ctx))
	context.AfterFunc(s.life, func() { abandon(bus.ErrAbandoned) })
	recorded, failed := make(chan protocol.Outcome), make(chan error, 1)
	go func() {
		ticket, err := s.RunDetached(work, request, func(outcome protocol.Outcome) { recorded <- outcome })
		if ticket != nil {
			defer ticket.Release()
			if err = ticket.Wait(work, func() int { return s.MaxTasks }); err == nil {
				err = s.RunQueued(work, ticket, request)
			}
		}
		failed <- err
	}()
	select {
	case outcome := <-recorded:
		return outcome, nil
	case err := <-failed:
		return protocol.Outcome{}, err
	}
}
