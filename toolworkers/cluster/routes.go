// Package cluster carries the requests of one process's services to another's. A
// service asks its own process as always, and a relay there passes the request on.
package cluster

import (
	"context"
	"errors"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// place is what a request is about.
type place struct {
	project   string // the workspace that a worker serves
	workspace string // that, or a private copy of it
	root      string // the session, if it matters which worker has seen it
}

func standingPlace(standing protocol.Standing, root string) place {
	return place{project: standing.Project(), workspace: standing.Workspace, root: root}
}

func jobPlace(job protocol.Job) place              { return standingPlace(job.Standing, job.Root) }
func runPlace(run protocol.RunRequest) place       { return jobPlace(run.Job) }
func casePlace(c protocol.Case) place              { return standingPlace(c.Standing, "") }
func projectPlace(workspace string) place          { return place{project: workspace, workspace: workspace} }
func copyPlace(c protocol.CopyRequest) place       { return place{c.Project, c.Workspace, c.Root} }
func inspectPlace(i protocol.InspectRequest) place { return standingPlace(i.Standing, "") }
func queryPlace(q protocol.ToolQuery) place {
	if q.Standing != nil {
		return standingPlace(*q.Standing, "")
	}
	return projectPlace(q.Workspace)
}

// route is a request that only a worker can answer.
type route[Request, Reply any] struct {
	bus.Endpoint[Request, Reply]
	about func(Request) place
	// noteLoss, if set, tells the next worker which one was found gone.
	noteLoss func(request *Request, address string)
}

func routeOf[Request, Reply any](endpoint bus.Endpoint[Request, Reply], about func(Request) place) route[Request, Reply] {
	return route[Request, Reply]{Endpoint: endpoint, about: about}
}

var runRoute = route[protocol.RunRequest, events.ToolFinished]{
	Endpoint: protocol.RunCall,
	about:    runPlace,
	noteLoss: func(run *protocol.RunRequest, address string) { run.Lost = address },
}

type anyRoute interface {
	relay(context.Context, *Router) error
	offer(context.Context, *Worker) error
}

// plainRoutes may be asked of any worker, and again of another.
func plainRoutes() []anyRoute {
	return []anyRoute{
		routeOf(protocol.ReadProject, projectPlace), routeOf(protocol.ListTools, queryPlace), routeOf(protocol.PlanCall, jobPlace),
		routeOf(protocol.CopyWorkspace, copyPlace), routeOf(protocol.MergeCopy, copyPlace), routeOf(protocol.Inspect, inspectPlace),
		routeOf(protocol.CheckToolNames, queryPlace), routeOf(protocol.RemoveCopies, copyPlace),
	}
}

func (r route[Request, Reply]) relay(ctx context.Context, router *Router) error {
	return r.Serve(ctx, router.bus, func(ctx context.Context, request Request) (Reply, error) {
		return r.send(ctx, router, request)
	})
}

// send fails with [bus.ErrGone] if no worker serves the request's workspace.
func (r route[Request, Reply]) send(ctx context.Context, router *Router, request Request) (reply Reply, err error) {
	const tries = 3
	about := r.about(request)
	for range tries {
		var address string
		if address, err = router.locate(context.WithoutCancel(ctx), about); err != nil {
			break
		}
		if reply, err = r.CallAt(ctx, router.bus, address, request); !errors.Is(err, bus.ErrGone) {
			break
		}
		router.workers.dropAll(address) // or each place that it served would wait out its silence in turn
		if r.noteLoss != nil {
			r.noteLoss(&request, address)
		}
	}
	return reply, err
}

func (r route[Request, Reply]) offer(ctx context.Context, w *Worker) error {
	return r.ServeAt(ctx, w.Bus, w.Address, func(ctx context.Context, request Request) (reply Reply, _ error) {
		leave, err := w.admit(r.about(request))
		if err != nil {
			return reply, err
		}
		defer leave()
		return r.Call(ctx, w.Bus, request)
	})
}
