package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
)

// timing is how patient the checks are.
type timing struct {
	discover time.Duration // for an answer to server/discover
	interval time.Duration // between health checks
	answer   time.Duration // for an answer to one
}

func defaultTiming() timing {
	return timing{discover: 3 * time.Second, interval: 30 * time.Second, answer: 15 * time.Second}
}

const (
	maxMisses = 2
	// measureEvery is how often a server with limits is measured.
	measureEvery = 250 * time.Millisecond
)

// watch returns why a link is over. A server that is at work is not checked, since
// many do one thing at a time; its calls have their own time limit.
func (s *Server) watch(l *link) error {
	broken := make(chan error, 1)
	go func() { broken <- l.session.Wait() }()
	for misses := 0; misses < maxMisses; {
		select {
		case <-l.life.Done():
			return errStopped
		case err := <-broken:
			return l.explain(err, "lost its connection")
		case <-time.After(s.timing.interval):
		case <-l.doubt:
		}
		if l.busy.Load() > 0 || s.answers(l) || l.busy.Load() > 0 {
			misses = 0
		} else {
			misses++
			l.suspect()
		}
	}
	return errors.New("stopped answering" + l.child.lastWords())
}

func (l *link) suspect() {
	select {
	case l.doubt <- struct{}{}:
	default:
	}
}

// answers takes a refusal for an answer too.
func (s *Server) answers(l *link) bool {
	ctx, cancel := context.WithTimeout(l.life, s.timing.answer)
	defer cancel()
	_, err := within(ctx, func() (any, error) {
		if l.session.InitializeResult().ProtocolVersion > lastWithInitialize { // which has no ping
			return l.session.ListTools(ctx, nil)
		}
		return nil, l.session.Ping(ctx, nil)
	})
	return err == nil || refused(err)
}

// hold keeps a process and its children within limits, by measuring them. An
// address-space limit would stop Node, Go and Java from starting at all, and
// control groups are not every user's to make.
func (c *child) hold(limits mcpconfig.Limits, exceeded func(error)) {
	var owed, spent time.Duration
	for last := time.Now(); ; {
		select {
		case <-c.process.Done():
			return
		case <-c.stopping:
			return
		case <-time.After(measureEvery):
		}
		usage := process.Measure(c.process.PID())
		if held := float64(usage.Memory) / (1 << 20); limits.MaxMemoryMB > 0 && held > limits.MaxMemoryMB {
			exceeded(fmt.Errorf("was stopped for holding %.0f MB, and its maxMemoryMB is %g", held, limits.MaxMemoryMB))
			return
		}
		owed = debt(owed, usage.CPU-spent, time.Since(last), limits.MaxCPUPercent)
		spent, last = usage.CPU, time.Now()
		if owed > 0 {
			c.process.Pause(owed, c.stopping)
		}
	}
}

// debt is how long a process must rest to be back within its share of a core.
func debt(owed, used, passed time.Duration, percent float64) time.Duration {
	if percent == 0 {
		return 0
	}
	return max(0, owed+time.Duration(float64(max(used, 0))*100/percent)-passed)
}
