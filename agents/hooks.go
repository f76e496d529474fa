package agents

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// setHooks records the hooks of a turn that begins or resumes, unless it has none and had none.
func (d *driver) setHooks(hooks []events.Hook, resumed bool) {
	if len(hooks) == 0 && !d.state.Turn.HasHooks() || d.state.Turn.Goal == events.GoalCheck {
		return
	}
	set := events.HooksSet{Hooks: hooks}
	if d.session == d.tree.root && d.state.Session.Kind == events.KindChat {
		hasEndHook := slices.ContainsFunc(hooks, func(hook events.Hook) bool { return hook.Event == events.SessionEnd })
		switch _, known := d.hooked.Swap(d.session, hasEndHook); {
		case known:
		case resumed || d.state.Turns > 1:
			set.Source = "resume"
		default:
			set.Source = "startup"
		}
	}
	d.stage(set)
}

// resumeHooks gives a resumed turn the hooks that hold now. With no worker to ask, it keeps those that it had.
func (d *driver) resumeHooks(ctx context.Context) {
	if project, err := protocol.ReadProject.Call(ctx, d.Bus, projectOf(d.state.Session)); err == nil {
		d.setHooks(project.Hooks, true)
	}
}

func (d *driver) hookRequest(start events.HookStarted) protocol.RunRequest {
	return protocol.RunRequest{
		Job:     d.job(&loop.Call{Call: events.Call{ID: start.Run, Name: "hook", Input: json.RawMessage("{}")}}),
		Started: d.startedAt[start.Run], Resumed: d.inherited[start.Run], Hook: new(d.state.HookRun(start)),
	}
}

func (s *Service) callHook(ctx context.Context, request protocol.RunRequest) (result events.HookFinished, _ error) {
	reply, err := protocol.RunCall.Call(ctx, s.Bus, request)
	if err == nil {
		err = json.Unmarshal(reply.Metadata, &result)
	}
	result.FileHistory = reply.FileHistory
	return request.Hook.Finish(result), err
}

func (d *driver) runHook(work context.Context, start events.HookStarted) {
	key := awaitedCall{start.Run, loop.Started}
	if d.awaited[key] {
		return
	}
	d.awaited[key] = true
	request := d.hookRequest(start)
	d.spawn(func() func() {
		var result events.HookFinished
		err := d.retryUntilWorker(work, func() (err error) {
			result, err = d.callHook(work, request)
			return err
		})
		if noWorker(err) {
			result.Problem, err = "was interrupted while no worker could be reached", nil
		}
		return func() {
			d.fail(err)
			d.stage(result)
		}
	})
}

// EndSessions runs the SessionEnd hooks of the sessions that this process has worked in, and returns those runs.
// A session that is still at work, here or elsewhere, has not ended.
func (s *Service) EndSessions(ctx context.Context) (finished []events.Event) {
	var all sync.WaitGroup
	var mu sync.Mutex
	s.hooked.Range(func(key, value any) bool {
		session, _ := key.(string)
		if hasEndHook, _ := value.(bool); hasEndHook {
			all.Go(func() {
				d, err := s.openTurn(ctx, protocol.TurnRequest{Session: session})
				if err != nil {
					return
				}
				defer d.close()
				runs := d.endSession(ctx)
				mu.Lock()
				defer mu.Unlock()
				finished = append(finished, runs...)
			})
		}
		return true
	})
	all.Wait()
	return finished
}

func (d *driver) endSession(ctx context.Context) (finished []events.Event) {
	d.hooked.Delete(d.session)
	d.stopControlListener() // nothing would take a request, such as a hook's for a host
	defer d.effects.Wait()
	for due := d.state.EndingHook(); due != nil && d.fault == nil; due = d.state.EndingHook() {
		start, _ := due.(events.HookStarted)
		d.stage(start)
		d.commit(ctx)
		if d.fault != nil {
			break
		}
		result, err := d.callHook(ctx, d.hookRequest(start))
		if err != nil {
			result.Problem = "could not be run: " + err.Error()
		}
		d.stage(result)
		finished = append(finished, d.staged...)
		d.commit(ctx)
	}
	return finished
}
