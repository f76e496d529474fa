package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/protocol"
)

// volunteer takes a session, and is asked of all that could serve it. The first to
// give its address has the work.
var volunteer = bus.Endpoint[string, string]{Subject: "volunteer"}

func workersOf(project string) string { return "worker.of-" + bus.Token(project) }

func (p place) key() string { return p.project + "\x00" + p.root }

// Router stands in for the workers in a process that has none.
type Router struct {
	bus     *bus.Bus
	workers recent[string]
}

// Relay passes the process's requests for workers on, until ctx ends.
func Relay(ctx context.Context, b *bus.Bus) (*Router, error) {
	r := &Router{bus: b, workers: recent[string]{life: time.Minute}}
	err := runRoute.relay(ctx, r)
	for _, route := range plainRoutes() {
		err = errors.Join(err, route.relay(ctx, r))
	}
	return r, errors.Join(err, protocol.FindWorker.Serve(ctx, b, func(ctx context.Context, project string) (string, error) {
		r.workers.drop(projectPlace(project).key())
		return r.locate(ctx, projectPlace(project))
	}))
}

// Explain has a call judged beside its files.
func (r *Router) Explain(ctx context.Context, c protocol.Case) (protocol.Explanation, error) {
	return routeOf(protocol.Explain, casePlace).send(ctx, r, c)
}

func (r *Router) locate(ctx context.Context, about place) (string, error) {
	if address, known := r.workers.get(about.key()); known {
		return address, nil
	}
	address, err := volunteer.Probe(ctx, r.bus, workersOf(about.project), about.root)
	if errors.Is(err, bus.ErrGone) {
		return "", bus.Gone("no worker serves %s; run `kamaji worker` there", about.project)
	} else if err == nil {
		r.workers.put(about.key(), address)
	}
	return address, err
}
