// Package mcp brings the tools of MCP servers into the registry.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/mcp/internal/server"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

// Servers is the [tool.Source] of the servers that the user's and the workspace's
// files list. It reads them on each use, and never at start-up.
type Servers struct {
	config  *config.Config
	bus     *bus.Bus
	environ []string

	mu      sync.Mutex
	members []*member
	closed  bool
	leaving sync.WaitGroup
}

// New returns the servers. They get only a few variables of environ.
func New(c *config.Config, b *bus.Bus, environ []string) *Servers {
	return &Servers{config: c, bus: b, environ: environ}
}

// Close ends every server but the shared ones.
func (s *Servers) Close() {
	s.mu.Lock()
	s.closed = true
	s.dismiss(s.members)
	s.members = nil
	s.mu.Unlock()
	s.leaving.Wait()
}

func (s *Servers) dismiss(members []*member) {
	for _, m := range members {
		s.leaving.Go(m.own.Close)
	}
}

// load returns the servers as the files have them now, and ends those that have
// changed or gone.
func (s *Servers) load() (_ []*member, problems []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, nil
	}
	listed, problems := mcpconfig.Load(s.config)
	left, members := slices.Clone(s.members), make([]*member, len(listed))
	for i, entry := range listed {
		if at := slices.IndexFunc(left, func(m *member) bool { return reflect.DeepEqual(m.spec.Server, entry) }); at >= 0 {
			members[i] = left[at]
			left = slices.Delete(left, at, at+1)
		} else {
			members[i] = s.newMember(entry)
		}
	}
	s.dismiss(left)
	s.members = members
	return members, problems
}

func (s *Servers) enabled() (_ []*member, problems []string) {
	members, problems := s.load()
	return slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m.spec.Disabled }), problems
}

func (s *Servers) board() server.Board {
	return server.Board(filepath.Join(s.config.StateDir, "mcp", "running"))
}

// inherited are the variables that a program needs in order to run at all.
const inherited = " HOME LANG LC_ALL LOGNAME PATH SHELL TMPDIR TZ USER "

func (s *Servers) newMember(entry mcpconfig.Server) *member {
	c := s.config
	spec := server.Spec{Server: entry, Workspace: c.Workspace, Private: []string{c.StateDir, c.ConfigDir}, Board: s.board()}
	for _, variable := range s.environ {
		if name, _, _ := strings.Cut(variable, "="); strings.Contains(inherited, " "+name+" ") {
			spec.Environ = append(spec.Environ, variable)
		}
	}
	return &member{
		spec: spec, prefix: mcpconfig.Prefix(entry.Name), own: server.New(spec, s.confine),
		cache: filepath.Join(c.StateDir, "mcp", "tools", server.Key(entry.File, entry.Name)+".json"),
	}
}

// confine holds a server to what the policy would hold a command to in the dev profile.
func (s *Servers) confine(ctx context.Context) (events.Confinement, error) {
	if support := sandbox.Probe(); !support.Available {
		return events.Confinement{}, fmt.Errorf("it is to run in the sandbox, and there is none here: %s", support.Reason)
	}
	standing := protocol.Standing{Workspace: s.config.Workspace, Rights: events.Rights{Profile: "dev", Deny: s.config.Deny}}
	verdict, err := protocol.Judge.Call(ctx, s.bus, protocol.Case{Standing: standing, Effects: events.Effects{Command: "./mcp-server"}})
	if err == nil && !verdict.Confinement.Sandbox {
		err = errors.New("it is to run in the sandbox, and a deny rule lets nothing run there")
	}
	return verdict.Confinement, err
}

// Find implements [tool.Source]. Until a server has been heard in this process, any
// name under its prefix stands for a tool, so that none starts before a call is allowed.
func (s *Servers) Find(name string) *tool.Tool {
	// A tool has one spelling, so that no other gets past a rule.
	if !strings.HasPrefix(name, protocol.ExternalPrefix) || name != mcpconfig.Legal(name) || len(name) > mcpconfig.MaxToolName {
		return nil
	}
	members, problems := s.enabled()
	for _, m := range members {
		if strings.HasPrefix(name, m.prefix) {
			return m.find(name)
		}
	}
	return explainMissing(name, problems)
}

// Tools implements [tool.Source].
func (s *Servers) Tools() (tools []*tool.Tool) {
	members, _ := s.enabled()
	for _, m := range members {
		tools = append(tools, m.known().tools...)
	}
	return tools
}

// discoveryWait is how long after its start a server may hold up a search.
const discoveryWait = 5 * time.Second

// Discover implements [tool.Source].
func (s *Servers) Discover(ctx context.Context, wanted func(prefix string) bool) []string {
	members, problems := s.enabled()
	members = slices.DeleteFunc(members, func(m *member) bool { return !wanted(m.prefix) })
	lessons := make([]*lesson, len(members))
	for i, m := range members {
		lessons[i] = m.study()
	}
	for i, m := range members {
		if err := lessons[i].wait(ctx); errors.Is(err, context.DeadlineExceeded) {
			problems = append(problems, fmt.Sprintf("the MCP server %s has not answered yet; search again later for its tools", m.spec.Name))
		} else if err != nil {
			problems = append(problems, err.Error())
		}
		problems = append(problems, m.known().problems...)
	}
	return problems
}
