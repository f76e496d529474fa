package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/trust"
	"github.com/kamaji/kamaji/toolworkers/mcp/internal/server"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
)

// Serve answers for the servers until ctx ends.
func (s *Servers) Serve(ctx context.Context) error {
	return errors.Join(
		protocol.ListServers.Serve(ctx, s.bus, s.list),
		protocol.StartServer.Serve(ctx, s.bus, s.start),
		protocol.StopServer.Serve(ctx, s.bus, s.stop),
		protocol.CheckServer.Serve(ctx, s.bus, s.check),
	)
}

// posts returns the running copies of the servers of this workspace's two files.
func (s *Servers) posts() []server.Status {
	files := []string{mcpconfig.UserFile(s.config), mcpconfig.WorkspaceFile(s.config)}
	return slices.DeleteFunc(s.board().Posts(), func(post server.Status) bool { return !slices.Contains(files, post.File) })
}

func (s *Servers) list(context.Context, struct{}) (protocol.Servers, error) {
	members, problems := s.load()
	servers, posts := protocol.Servers{Problems: problems}, s.posts()
	for _, m := range members {
		if !slices.ContainsFunc(posts, m.posted) {
			servers.List = append(servers.List, m.spec.Idle(m.known().catalog))
		}
		servers.Problems = append(servers.Problems, m.known().problems...)
	}
	for _, post := range posts {
		row := post.Measured()
		if !slices.ContainsFunc(members, func(m *member) bool { return m.posted(post) }) {
			row.Problem = "its entry is not in use here"
		}
		servers.List = append(servers.List, row)
	}
	slices.SortStableFunc(servers.List, func(a, b protocol.Server) int { return strings.Compare(a.Name, b.Name) })
	return servers, nil
}

func (m *member) posted(post server.Status) bool {
	return post.File == m.spec.File && post.Name == m.spec.Name
}

// usable returns the server of a name, or why there is none to run.
func (s *Servers) usable(name string) (*member, error) {
	members, problems := s.load()
	at := slices.IndexFunc(members, func(m *member) bool { return strings.EqualFold(m.spec.Name, name) })
	switch {
	case at >= 0 && members[at].spec.Disabled:
		return nil, bus.Invalid(`%s is turned off in %s; take out its "disabled"`, name, members[at].spec.File)
	case at >= 0:
		return members[at], nil
	}
	if _, err := s.config.Trust().Read(trust.ServersFile); errors.Is(err, trust.ErrUntrusted) && mcpconfig.Has(mcpconfig.WorkspaceFile(s.config), name) {
		return nil, bus.Invalid("%s is listed in %w", name, err)
	}
	return nil, bus.Invalid("%s", strings.Join(append([]string{fmt.Sprintf("there is no MCP server %q in use; `kamaji mcp list` shows them", name)}, problems...), "\n"))
}

func (s *Servers) start(ctx context.Context, request protocol.ServerStart) (protocol.Server, error) {
	m, err := s.usable(request.Name)
	if err != nil {
		return protocol.Server{}, err
	}
	if shared, live := m.shared(); live && len(request.Args) > 0 {
		return protocol.Server{}, bus.Invalid("%s is running already; stop it to give it other arguments", shared.Name)
	} else if !live {
		spec := m.spec
		if spec.Server, err = spec.With(request.Args); err != nil {
			return protocol.Server{}, bus.InvalidError{Err: err}
		}
		m.own.Stop()
		if err := server.Share(ctx, spec, s.confine, s.environ); err != nil {
			if _, live := m.shared(); !live { // else another start won the race
				return protocol.Server{}, err
			}
		}
	}
	if _, err := m.learn(ctx); err != nil {
		return protocol.Server{}, err
	}
	shared, live := m.shared()
	if !live {
		return protocol.Server{}, fmt.Errorf("%s was stopped as it started", m.spec.Name)
	}
	return shared.Measured(), nil
}

// stop also ends a shared server whose entry has gone.
func (s *Servers) stop(ctx context.Context, name string) (stopped bool, _ error) {
	for _, post := range s.posts() {
		if post.Host != nil && strings.EqualFold(post.Name, name) {
			if err := s.board().StopShared(ctx, post); err != nil {
				return false, err
			}
			stopped = true
		}
	}
	m, err := s.usable(name)
	if err == nil {
		return m.own.Stop() || stopped, nil
	} else if stopped {
		return true, nil
	}
	return false, err
}

func (s *Servers) check(ctx context.Context, name string) (protocol.Server, error) {
	m, err := s.usable(name)
	if err != nil {
		return protocol.Server{}, err
	}
	wasRunning := m.own.Running()
	current, err := m.learn(ctx)
	if !wasRunning {
		m.own.Stop()
	}
	row := m.spec.Idle(current.catalog)
	row.Problem = strings.Join(current.problems, "\n")
	return row, err
}
