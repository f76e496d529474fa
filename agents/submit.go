package agents

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
)

const turnsQueue = "turns"

// setback is why a serve process has not run a queued turn, keyed by its ticket.
var setback = bus.Topic[hindrance]{Subject: "setback"}

type hindrance struct {
	Text string `json:"text"`
	// Final is set if the turn has been taken out of the queue.
	Final bool `json:"final,omitempty"`
}

var (
	errDetached  = errors.New("the turn goes on elsewhere")
	errWithdrawn = errors.New("the turn was withdrawn")
)

// submission is a turn on its way to a serve process.
type submission struct {
	*service
	queue    *bus.Queue[protocol.TurnRequest]
	request  protocol.TurnRequest
	follower *follower
	heard    atomic.Bool // from a serve process, since the last look
}

// submit has a serve process run a turn, and follows it in the ledger.
func (s *service) submit(ctx context.Context, request protocol.TurnRequest) (protocol.Outcome, error) {
	steady, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	job, err := s.newSubmission(steady, request)
	if err != nil {
		return protocol.Outcome{}, err
	}
	failed := make(chan error, 1)
	if err := job.queueUp(steady, failed); err != nil {
		return protocol.Outcome{}, err
	}
	if request.Detach {
		go job.detachOnceBegun(steady, failed)
	}
	outcome, err := s.followTurn(ctx, job.follower, failed, job.tend)
	switch {
	case errors.Is(err, errDetached):
		return protocol.Outcome{Detached: true}, nil
	case errors.Is(err, errWithdrawn):
		return protocol.Outcome{TurnFinished: events.TurnFinished{Reason: events.ReasonCancelled, Message: "interrupted before it began"}}, nil
	}
	return outcome, err
}

func (s *service) newSubmission(ctx context.Context, request protocol.TurnRequest) (job *submission, err error) {
	job = &submission{service: s}
	if job.request, err = s.Submits(request); err != nil {
		return nil, err
	}
	job.request.Ticket = uuid.NewString()
	if job.queue, err = s.queue(); err != nil {
		return nil, fmt.Errorf("open the queue of turns: %w", err)
	}
	job.follower, err = s.catchUp(ctx, request.Session)
	return job, err
}

func (job *submission) queueUp(ctx context.Context, failed chan<- error) error {
	// An entry outlasts its turn by an instant, or by a lease if its process was lost just then.
	const tries, pause = 100, 100 * time.Millisecond
	f, request := job.follower, job.request
	if request.Resume && f.ended() {
		return nil
	}
	err := setback.Subscribe(ctx, job.Bus, bus.Token(request.Ticket), func(heard hindrance) { job.hear(heard, failed) })
	for try := 0; err == nil; try++ {
		var queued protocol.TurnRequest
		switch queued, err = job.queue.Add(ctx, request.Session, request); {
		case err != nil:
		case queued.Ticket == request.Ticket:
			f.ticket = request.Ticket
			f.begun.Store(false)
			return nil
		case request.Resume:
			return nil // a serve process has it, or soon will
		case try == tries, f.state.Turn.Open:
			err = fmt.Errorf("session %s: %w", request.Session, ledger.ErrBusy)
		default:
			time.Sleep(pause)
		}
	}
	return err
}

func (job *submission) hear(heard hindrance, failed chan<- error) {
	job.heard.Store(true)
	if heard.Final {
		offer(failed, bus.Invalid("%s", heard.Text))
	} else if !job.follower.begun.Load() {
		job.say(heard.Text)
	}
}

func offer(to chan<- error, err error) {
	select {
	case to <- err:
	default:
	}
}

func (job *submission) say(text string) {
	protocol.Waiting.Publish(job.Bus, job.request.Session, text)
}

// tend looks after a turn that has not begun.
func (job *submission) tend(ctx context.Context, cancelled bool) error {
	request := job.request
	switch {
	case job.follower.begun.Load():
		return nil
	case cancelled:
		return job.withdraw(ctx)
	case !job.heard.Swap(false):
		job.say("no serve process has taken the turn yet; start one with `kamaji serve`, if none runs or all are full")
	}
	// A refusal may have been lost. The ticket keeps a turn that has begun from running twice.
	if _, err := job.queue.Add(ctx, request.Session, request); err != nil || !request.Detach {
		return err
	}
	return errDetached
}

// withdraw leaves alone a turn that turns out to have begun.
func (job *submission) withdraw(ctx context.Context) error {
	request := job.request
	now, err := job.catchUp(ctx, request.Session)
	if err != nil || now.state.Tickets[request.Ticket] {
		return err
	}
	err = job.queue.Withdraw(ctx, request.Session, func(queued protocol.TurnRequest) bool { return queued.Ticket == request.Ticket })
	if err != nil {
		return err
	}
	// A serve process may have been handed it meanwhile.
	if taken, err := job.control(ctx, protocol.ControlRequest{Session: request.Session, Interrupt: true}); taken || err != nil {
		return err
	}
	return errWithdrawn
}

func (job *submission) detachOnceBegun(ctx context.Context, failed chan<- error) {
	for !job.follower.begun.Load() {
		if sleep(ctx, 10*time.Millisecond) != nil {
			return
		}
	}
	offer(failed, errDetached)
}
