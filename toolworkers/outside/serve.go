package outside

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/toolworkers"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const (
	ended     = "The worker that took this call has ended"
	maxOutput = 8 << 20
	// abandonedAfter is how long a call is kept up when nobody asks for its result.
	abandonedAfter = time.Minute
)

// Tool is one that a worker serves.
type Tool struct {
	Name        string
	Description string
	Schema      json.RawMessage
	Timeout     time.Duration
	Run         func(context.Context, *tool.Call, json.RawMessage) (tool.Result, error)
}

type worker struct {
	stateDir string
	board    board
	bus      *bus.Bus

	mu     sync.Mutex
	jobs   map[protocol.CallRef]*job
	closed bool
}

// job is a call that this worker has taken.
type job struct {
	digest    string
	cancel    context.CancelFunc
	abandoned *time.Timer
	done      chan struct{}
	answer    answer // set before done is closed
}

// Serve serves tools until ctx ends. It calls ready once they can be found. With no
// servers it uses the embedded bus.
func Serve(ctx context.Context, stateDir string, servers bus.Servers, tools []Tool, ready func()) (err error) {
	var b *bus.Bus
	if servers.URL != "" {
		b, err = bus.Join(ctx, servers, filepath.Join(stateDir, "bus"))
	} else {
		b, err = bus.Visit(filepath.Join(stateDir, "bus"))
	}
	if err != nil {
		return err
	}
	defer b.Close()
	// Answers go on for a moment after ctx ends, so that callers hear how their calls did.
	answering, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	w := &worker{stateDir: stateDir, board: boardIn(stateDir), bus: b, jobs: map[protocol.CallRef]*job{}}
	for _, t := range tools {
		remove, err := w.offer(answering, t)
		if err != nil {
			return fmt.Errorf("cannot serve the tool %q: %w", t.Name, err)
		}
		defer remove()
	}
	if err := protocol.Recorded.Subscribe(answering, b, "*", w.forget); err != nil {
		return err
	}
	ready()
	<-ctx.Done()
	w.windUp()
	return nil
}

func (w *worker) offer(ctx context.Context, t Tool) (remove func(), _ error) {
	c := card{Version: version, Name: t.Name, Description: t.Description, Schema: t.Schema, TimeoutMS: max(t.Timeout.Milliseconds(), 1)}
	if !validName(c.Name) {
		return nil, fmt.Errorf("name it with at most %d lower-case letters, digits and underscores", maxName)
	}
	declared, err := c.tool(t.Run)
	if err != nil {
		return nil, err
	}
	if remove, err = w.board.post(ctx, c); err != nil {
		return nil, err
	}
	err = endpoint(c.Name).Serve(ctx, w.bus, func(_ context.Context, q question) (answer, error) { return w.answer(declared, q), nil })
	if err != nil {
		remove()
	}
	return remove, err
}

func (w *worker) answer(t *tool.Tool, q question) answer {
	j := w.take(t, q)
	switch {
	case j == nil && q.Taken:
		return unknown(ended)
	case j == nil:
		return notRun(errors.New("the worker is stopping"))
	case !q.Taken && j.digest != q.Call.Digest():
		return notRun(errors.New("this call was made with other arguments"))
	}
	if q.Cancel {
		j.cancel()
	}
	select {
	case <-j.done:
		return j.answer
	case <-time.After(beat):
		return answer{}
	}
}

// take returns a call's job, and starts it if it is new.
func (w *worker) take(t *tool.Tool, q question) *job {
	ref := protocol.CallRef{Session: q.Session, Call: q.Call.ID}
	w.mu.Lock()
	defer w.mu.Unlock()
	if j := w.jobs[ref]; j != nil {
		j.abandoned.Reset(abandonedAfter)
		return j
	}
	if w.closed || q.Taken {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	if q.Cancel {
		cancel()
	}
	j := &job{digest: q.Call.Digest(), cancel: cancel, done: make(chan struct{})}
	j.abandoned = time.AfterFunc(abandonedAfter, func() { w.drop(ref) })
	w.jobs[ref] = j
	go func() {
		defer close(j.done)
		j.answer = w.perform(ctx, t, ref, q)
	}()
	return j
}

// perform claims a call before it reads the ledger: a claim is released only once
// the ledger has the result, so one of the two always stops a second run.
func (w *worker) perform(ctx context.Context, t *tool.Tool, ref protocol.CallRef, q question) (result answer) {
	if err := w.board.claim(ref); errors.Is(err, fs.ErrExist) {
		return unknown(ended)
	} else if err != nil {
		return notRun(err)
	}
	bound, err := w.approved(ctx, t, q)
	if err != nil {
		w.board.release(ref)
		w.drop(ref)
		return notRun(err)
	}
	defer func() {
		if fault := recover(); fault != nil {
			result = unknown(fmt.Sprintf("The tool panicked (%v)", fault))
		}
	}()
	ran, err := bound.Run(ctx)
	if err != nil {
		ran.Output = strings.TrimLeft(strings.TrimRight(ran.Output, "\n")+"\nError: "+err.Error(), "\n")
		return answer{Status: events.StatusError, Output: text.Clip(ran.Output, maxOutput)}
	}
	return answer{Status: events.StatusOK, Output: text.Clip(ran.Output, maxOutput)}
}

func (w *worker) approved(ctx context.Context, t *tool.Tool, q question) (*tool.Invocation, error) {
	record, err := ledger.Open(ctx, w.bus, ledger.Options{Dir: filepath.Join(w.stateDir, "ledger")})
	if err != nil {
		return nil, err
	}
	setting := &tool.Call{Workspace: q.Workspace, Session: q.Session, ID: q.Call.ID}
	setting.Request = protocol.RunRequest{Job: protocol.Job{Session: q.Session, Call: q.Call}, Started: q.Started}
	return toolworkers.Approved(ctx, record, t, setting)
}

func notRun(why error) answer {
	return answer{Status: events.StatusError, Output: "Not run: " + why.Error()}
}

// drop cancels a job and lets go of its result. Its claim stays.
func (w *worker) drop(ref protocol.CallRef) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if j := w.jobs[ref]; j != nil {
		j.cancel()
		j.abandoned.Stop()
		delete(w.jobs, ref)
	}
}

// forget is for a call whose result is in the ledger.
func (w *worker) forget(ref protocol.CallRef) {
	w.drop(ref)
	w.board.release(ref)
}

// windUp cancels the jobs, and waits a moment for their results to be recorded.
func (w *worker) windUp() {
	for range lastBeats * 10 {
		w.mu.Lock()
		w.closed = true
		left := len(w.jobs)
		for _, j := range w.jobs {
			j.cancel()
		}
		w.mu.Unlock()
		if left == 0 {
			return
		}
		time.Sleep(beat / 10)
	}
}
