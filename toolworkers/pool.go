package toolworkers

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/metrics"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

type PoolSizes map[tool.Kind]int

func defaultPoolSizes() PoolSizes {
	return PoolSizes{tool.Read: 16, tool.Write: 4, tool.Command: 8, tool.Network: 8, tool.Self: 16}
}

func ParsePoolSizes(given []string) (PoolSizes, error) {
	const most = 4096
	sizes := defaultPoolSizes()
	for _, newCall := range given {
		name, number, _ := strings.Cut(newCall, "=")
		kind := tool.Kind(strings.ToLower(strings.TrimSpace(name)))
		size, err := strconv.Atoi(strings.TrimSpace(number))
		if _, known := sizes[kind]; !known || err != nil || size < 1 || size > most {
			return nil, bus.Invalid("%q is not a pool size; give KIND=N, with N from 1 to %d and KIND one of %s",
				newCall, most, strings.Trim(fmt.Sprint(slices.Sorted(maps.Keys(sizes))), "[]"))
		}
		sizes[kind] = size
	}
	return sizes, nil
}

type pool struct {
	slots  chan struct{}
	queued atomic.Int64
}

func newPool(size int) *pool { return &pool{slots: make(chan struct{}, size)} }

// acquire waits for a slot, and reports whether it got one before ctx ended.
func (p *pool) acquire(ctx context.Context) bool {
	p.queued.Add(1)
	defer p.queued.Add(-1)
	select {
	case p.slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (p *pool) release() { <-p.slots }

// poolFor gives another program's tool a pool of its own, so that one that hangs
// holds up only its own calls.
func (s *service) poolFor(t *tool.Tool, effects events.Effects) *pool {
	if !effects.External {
		return s.pools[t.Kind]
	}
	own, _ := s.ownPools.LoadOrStore(t.Name, newPool(s.Pools[t.Kind]))
	return own.(*pool)
}

func (s *service) load() (pools []metrics.Pool) {
	for kind, p := range s.pools {
		pools = append(pools, metrics.Pool{Name: string(kind), Size: cap(p.slots), Busy: len(p.slots), Queued: int(p.queued.Load())})
	}
	return pools
}
