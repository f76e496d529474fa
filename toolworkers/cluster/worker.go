package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nuid"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

const (
	// resultLife is how long a result waits for a serve process to come and record it.
	resultLife = 15 * time.Minute
	// partingWait is how long a worker that has drained still does so.
	partingWait = 15 * time.Second
)

var errDraining = bus.Gone("the worker is draining")

// Worker offers the process's tool pools to the serve processes.
type Worker struct {
	Bus       *bus.Bus
	Address   string
	Workspace string
	// IsCopy tells a child agent's private copy of the workspace from any other folder.
	IsCopy func(path string) bool

	sessions recent[struct{}]
	withdraw context.CancelFunc

	mu       sync.Mutex
	draining bool
	busy     int
	flights  map[protocol.CallRef]*flight
}

// flight is a call, from its first request until its result is in the ledger. It
// outlives the serve process that asked, so that the next one gets the true result.
type flight struct {
	digest string
	cancel context.CancelCauseFunc
	done   chan struct{}
	result events.ToolFinished
	err    error
}

// NewAddress returns an address that no other worker has had.
func NewAddress() string { return "worker." + nuid.Next() }

// Offer answers until ctx ends.
func (w *Worker) Offer(ctx context.Context) error {
	w.flights, w.sessions.life = map[protocol.CallRef]*flight{}, 12*time.Hour
	err := errors.Join(
		protocol.RunCall.ServeAt(ctx, w.Bus, w.Address, w.run),
		routeOf(protocol.Explain, casePlace).offer(ctx, w),
		protocol.Recorded.Subscribe(ctx, w.Bus, "*", w.forget),
	)
	for _, route := range plainRoutes() {
		err = errors.Join(err, route.offer(ctx, w))
	}
	ctx, w.withdraw = context.WithCancel(ctx)
	return errors.Join(err, volunteer.ServeAt(ctx, w.Bus, workersOf(w.Workspace), w.volunteer))
}

// volunteer is quickest for a session that it has served, whose background jobs are
// here, and otherwise the quicker the less it has to do.
func (w *Worker) volunteer(_ context.Context, root string) (string, error) {
	if _, known := w.sessions.get(root); !known {
		w.mu.Lock()
		load := min(w.busy, 50)
		w.mu.Unlock()
		time.Sleep(time.Duration(5+load) * time.Millisecond)
	}
	return w.Address, nil
}

func (w *Worker) admit(about place) (leave func(), _ error) {
	if about.project != w.Workspace || about.workspace != w.Workspace && !w.IsCopy(about.workspace) {
		return nil, bus.Invalid("this worker serves only %s, and not %s", w.Workspace, about.workspace)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.draining {
		return nil, errDraining
	}
	w.busy++
	if about.root != "" {
		w.sessions.put(about.root, struct{}{})
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.busy--
	}, nil
}

func (w *Worker) run(ctx context.Context, request protocol.RunRequest) (events.ToolFinished, error) {
	f, err := w.flightOf(request)
	if err != nil {
		return events.ToolFinished{}, err
	}
	select {
	case <-f.done:
	case <-ctx.Done():
		if !errors.Is(context.Cause(ctx), bus.ErrCancelled) {
			return events.ToolFinished{}, context.Cause(ctx)
		}
		f.cancel(bus.ErrCancelled)
		<-f.done
	}
	return f.result, f.err
}

func (w *Worker) flightOf(request protocol.RunRequest) (*flight, error) {
	call, digest := protocol.CallRef{Session: request.Session, Call: request.Call.ID}, request.Call.Digest()
	leave, refusal := w.admit(runPlace(request))
	w.mu.Lock()
	f := w.flights[call]
	if f == nil && refusal == nil {
		ctx, cancel := context.WithCancelCause(context.Background())
		f = &flight{digest: digest, cancel: cancel, done: make(chan struct{})}
		w.flights[call] = f
		go w.fly(ctx, f, call, request, leave)
		leave = nil
	}
	w.mu.Unlock()
	if leave != nil {
		leave()
	}
	switch {
	case f == nil:
		return nil, refusal
	case f.digest != digest:
		return nil, bus.Invalid("the call %s was made with other arguments", call.Call)
	}
	return f, nil
}

func (w *Worker) fly(ctx context.Context, f *flight, call protocol.CallRef, request protocol.RunRequest, leave func()) {
	defer leave()
	defer f.cancel(nil)
	f.result, f.err = protocol.RunCall.Call(ctx, w.Bus, request)
	if f.err != nil {
		w.forget(call)
	} else {
		time.AfterFunc(resultLife, func() { w.forget(call) })
	}
	close(f.done)
}

func (w *Worker) forget(call protocol.CallRef) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.flights, call)
}

// Ready fails once the worker takes no more calls.
func (w *Worker) Ready() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.draining {
		return errDraining
	}
	return w.Bus.Connected()
}

// Drain takes no more calls, and waits until ctx ends for those that it has to be
// finished and recorded. It returns how many are still running.
func (w *Worker) Drain(ctx context.Context) int {
	const poll = 20 * time.Millisecond
	w.withdraw()
	for idle := time.Duration(0); ; time.Sleep(poll) {
		w.mu.Lock()
		w.draining = true
		busy, unrecorded := w.busy, len(w.flights)
		w.mu.Unlock()
		if busy == 0 {
			idle += poll
		}
		if ctx.Err() != nil || busy == 0 && (unrecorded == 0 || idle > partingWait) {
			return busy
		}
	}
}
