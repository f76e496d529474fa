package dashboard

import (
	"context"
	"sync"
	"time"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
)

// frameGap is the least time between two frames that no key asked for.
const frameGap = 25 * time.Millisecond

// updateQueue takes functions from any goroutine, in order, without making it wait
// for the screen. A burst is thus drawn in one frame, and none of it is dropped.
type updateQueue struct {
	mu      sync.Mutex
	pending []func()
	ready   chan struct{}
}

func (m *updateQueue) post(update func()) {
	m.mu.Lock()
	m.pending = append(m.pending, update)
	m.mu.Unlock()
	select {
	case m.ready <- struct{}{}:
	default:
	}
}

func (m *updateQueue) runAll() {
	m.mu.Lock()
	pending := m.pending
	m.pending = nil
	m.mu.Unlock()
	for _, update := range pending {
		update()
	}
}

// deliver is the only caller of tview's queue and of Stop, because an update that
// is queued after Stop never returns.
func (d *dashboard) deliver() {
	defer d.app.Stop()
	for {
		d.app.QueueUpdateDraw(d.queue.runAll)
		time.Sleep(frameGap)
		select {
		case <-d.ctx.Done():
			return
		case <-d.queue.ready:
		}
	}
}

// spawn does slow work off the dashboard's goroutine, and hands the result to
// done on it.
func spawn[Result any](d *dashboard, work func(context.Context) (Result, error), done func(Result, error)) {
	d.working.Go(func() {
		result, err := work(d.ctx)
		d.queue.post(func() { done(result, err) })
	})
}

// fetch is spawn for work whose failure only has to be shown.
func fetch[Result any](d *dashboard, work func(context.Context) (Result, error), done func(Result)) {
	spawn(d, work, func(result Result, err error) {
		if err != nil {
			d.showError(err)
			return
		}
		done(result)
	})
}

// with returns the work of one call of the client.
func with[In, Out any](call func(context.Context, In) (Out, error), in In) func(context.Context) (Out, error) {
	return func(ctx context.Context) (Out, error) { return call(ctx, in) }
}

// redrawTimer is the dashboard's only timer. Whatever is drawn differently later asks
// for that frame, so an idle screen has none running.
type redrawTimer struct {
	due   time.Time
	timer *time.Timer
}

func (a *redrawTimer) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}

func (d *dashboard) redrawAt(due time.Time) {
	if d.redrawTimer.due.After(d.now) && !due.Before(d.redrawTimer.due) {
		return
	}
	d.redrawTimer.stop()
	d.redrawTimer = redrawTimer{due, time.AfterFunc(time.Until(due), func() { d.queue.post(func() {}) })}
}

// spinner returns the present frame of one, and asks for the next.
func (d *dashboard) spinner() styled.Line {
	d.redrawAt(d.now.Truncate(view.SpinnerStep).Add(view.SpinnerStep))
	return styled.Of(styled.Accent, view.Spinner(d.now)+" ")
}
