// Package toolworkers plans and runs tool calls, in pools, on the machine that
// has the files.
package toolworkers

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/metrics"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/toolworkers/internal/spool"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace/history"
	"github.com/kamaji/kamaji/workspace/sandbox"
	"github.com/kamaji/kamaji/workspace/secrets"
)

// Options configure the workers.
type Options struct {
	Bus    *bus.Bus
	Ledger *ledger.Ledger
	Tools  []*tool.Tool
	// Sources supply more tools. If names collide, Tools wins, and then the earlier source.
	Sources []tool.Source
	// Disabled names tools or families that are neither listed nor run.
	Disabled []string
	// StateDir holds the output of running calls, and sessions' temporary files.
	StateDir string
	Secrets  secrets.Set
	// Temporary, if set, returns the /tmp that commands have.
	Temporary func(process.Scope) sandbox.Temporary
	// History records what calls change, and keeps the copies that children work in.
	History *history.History
	// Pools may be nil, for the usual sizes.
	Pools   PoolSizes
	Metrics *metrics.Metrics
	// Claims are set where another process could get the same call.
	Claims  *Claims
	Address string // where other workers reach this one, if they can
	// Bounded has each call judged again before it runs, because others write the ledger
	// and the process's ceiling must hold anyway.
	Bounded bool
}

type service struct {
	Options
	registry registry
	spools   spool.Folder
	pools    map[tool.Kind]*pool
	ownPools sync.Map // by the name of another program's tool
	running  sync.Map // of protocol.CallRef, from a call's run until its result is recorded
}

// Serve handles tool requests until ctx ends.
func Serve(ctx context.Context, options Options) error {
	s := &service{Options: options, spools: spool.Folder(filepath.Join(options.StateDir, "spool")), pools: map[tool.Kind]*pool{}}
	var err error
	if s.registry, err = newRegistry(options.Tools, options.Sources, options.Disabled); err != nil {
		return fmt.Errorf("register the tools: %w", err)
	}
	if s.Pools == nil {
		s.Pools = defaultPoolSizes()
	}
	for kind, size := range s.Pools {
		s.pools[kind] = newPool(size)
	}
	s.Metrics.WatchPools(s.load)
	return errors.Join(
		protocol.ListTools.Serve(ctx, s.Bus, s.list),
		protocol.CheckToolNames.Serve(ctx, s.Bus, s.checkNames),
		protocol.PlanCall.Serve(ctx, s.Bus, s.plan),
		protocol.RunCall.Serve(ctx, s.Bus, s.run),
		protocol.CopyWorkspace.Serve(ctx, s.Bus, s.History.Copy),
		protocol.MergeCopy.Serve(ctx, s.Bus, s.History.Merge),
		protocol.RemoveCopies.Serve(ctx, s.Bus, s.History.RemoveCopies),
		protocol.Recorded.Subscribe(ctx, s.Bus, "*", s.forget),
	)
}

func (s *service) forget(call protocol.CallRef) {
	if _, ours := s.running.LoadAndDelete(call); ours {
		s.spools.Remove(call.Session, call.Call)
	}
	s.History.Recorded(call)
}
