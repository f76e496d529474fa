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

const maxOutput = 8 << 20

// Tool is one that a worker serves.
type Tool struct {
	Name        string
	Description string
	Schema      json.RawMessage
	Timeout     time.Duration
	Run         runFunc
}

type worker struct {
	stateDir string
	registry registry
	bus      *bus.Bus

	stopping context.Context
	// unrecorded holds a context.CancelFunc for each protocol.CallRef whose result is not yet in the ledger.
	unrecorded sync.Map
}

// Serve serves tools until ctx ends. It calls ready once they can be found. With no
// servers it uses the embedded bus.
func Serve(ctx context.Context, stateDir string, servers bus.Servers, tools []Tool, ready func()) (err error) {
	var b *bus.Bus
	if servers.URL != "" {
		b, err = bus.Join(ctx, servers, filepath.Join(stateDir, "bus"))
	} else {
		b, err = bus.OpenClient(filepath.Join(stateDir, "bus"))
	}
	if err != nil {
		return err
	}
	defer b.Close()
	// Keep answering for a moment after ctx ends, so that callers get the results of the cancelled
	// calls.
	answering, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	w := &worker{stateDir: stateDir, registry: registryIn(stateDir), bus: b, stopping: ctx}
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
	w.awaitRecorded()
	return nil
}

func (w *worker) offer(ctx context.Context, t Tool) (remove func(), _ error) {
	m := manifest{
		Version: version, Name: t.Name, Description: t.Description, Schema: t.Schema, TimeoutMS: max(t.Timeout.Milliseconds(), 1),
	}
	if !validName(m.Name) {
		return nil, fmt.Errorf("name it with at most %d lower-case letters, digits and underscores", maxName)
	}
	declared, err := m.tool(t.Run)
	if err != nil {
		return nil, err
	}
	if remove, err = w.registry.register(ctx, m); err != nil {
		return nil, err
	}
	err = runTool.ServeAt(ctx, w.bus, addressOf(w.bus, m.Name), func(ctx context.Context, asked request) (reply, error) {
		return w.handle(ctx, declared, asked), nil
	})
	if err != nil {
		remove()
	}
	return remove, err
}

// handle claims a call before it reads the ledger. A claim is released only once the
// ledger has the result, so one of the two always prevents a second run.
func (w *worker) handle(ctx context.Context, t *tool.Tool, asked request) reply {
	if w.stopping.Err() != nil {
		return notRun(errors.New("the worker is stopping"))
	}
	ref := protocol.CallRef{Session: asked.Session, Call: asked.Call.ID}
	if err := w.registry.claim(ref); errors.Is(err, fs.ErrExist) {
		return unknown("A worker has already started this call")
	} else if err != nil {
		return notRun(err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.stopping, cancel)()
	w.unrecorded.Store(ref, cancel)
	invocation, err := w.approved(ctx, t, asked)
	if err != nil {
		w.forget(ref)
		return notRun(err)
	}
	// The notice that the result was recorded may be lost.
	defer func() { time.AfterFunc(time.Minute, func() { w.unrecorded.Delete(ref) }) }()
	result := make(chan reply, 1)
	go func() { result <- run(ctx, invocation) }()
	select {
	case done := <-result:
		return done
	case <-ctx.Done():
	}
	select {
	case done := <-result:
		return done
	case <-time.After(bus.StopTimeout):
		return reply{}
	}
}

func run(ctx context.Context, invocation *tool.Invocation) (result reply) {
	defer func() {
		if fault := recover(); fault != nil {
			result = unknown(fmt.Sprintf("The tool panicked (%v)", fault))
		}
	}()
	ran, err := invocation.Run(ctx)
	if err != nil {
		ran.Output = strings.TrimLeft(strings.TrimRight(ran.Output, "\n")+"\nError: "+err.Error(), "\n")
		return reply{Status: events.StatusError, Output: text.Clip(ran.Output, maxOutput)}
	}
	return reply{Status: events.StatusOK, Output: text.Clip(ran.Output, maxOutput)}
}

func (w *worker) approved(ctx context.Context, t *tool.Tool, asked request) (*tool.Invocation, error) {
	record, err := ledger.Open(ctx, w.bus, ledger.Options{Dir: filepath.Join(w.stateDir, "ledger")})
	if err != nil {
		return nil, err
	}
	setting := &tool.Call{Workspace: asked.Workspace, Session: asked.Session, ID: asked.Call.ID}
	setting.Request = protocol.RunRequest{Job: protocol.Job{Session: asked.Session, Call: asked.Call}, Started: asked.Started}
	return toolworkers.Approved(ctx, record, t, setting)
}

// forget cancels a call that the ledger would now refuse, and releases its claim.
func (w *worker) forget(ref protocol.CallRef) {
	if cancel, found := w.unrecorded.LoadAndDelete(ref); found {
		cancel.(context.CancelFunc)()
	}
	w.registry.release(ref)
}

// awaitRecorded waits a moment for the results of the cancelled calls to be recorded.
func (w *worker) awaitRecorded() {
	deadline := time.Now().Add(bus.StopTimeout)
	for ref := range w.unrecorded.Range {
		for time.Now().Before(deadline) {
			if _, waiting := w.unrecorded.Load(ref); !waiting {
				break
			}
			time.Sleep(25 * time.Millisecond)
		}
	}
}
