// Package mcp brings the tools of MCP servers into the registry, and offers their prompts and logins.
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
	"github.com/kamaji/kamaji/permissions/trust"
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
	entries []*configured
	given   mcpconfig.Listing // by an editor
	ignored []string          // as of the last load
	closed  bool
	closing sync.WaitGroup
}

// New returns the servers. They get only a few variables of environ.
func New(c *config.Config, b *bus.Bus, environ []string) *Servers {
	return &Servers{config: c, bus: b, environ: environ}
}

// Close ends every server but the shared ones.
func (s *Servers) Close() {
	s.mu.Lock()
	s.closed = true
	s.closeAll(s.entries)
	s.entries = nil
	s.mu.Unlock()
	s.closing.Wait()
}

func (s *Servers) closeAll(entries []*configured) {
	for _, c := range entries {
		s.closing.Go(c.own.Close)
	}
}

// load returns the servers as the files have them now, and ends those that have
// changed or gone.
func (s *Servers) load() (_ []*configured, problems []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, nil
	}
	listed := mcpconfig.Read(s.config)
	listed.Replace(s.given.Servers...)
	left, entries := slices.Clone(s.entries), make([]*configured, len(listed.Servers))
	for i, entry := range listed.Servers {
		if at := slices.IndexFunc(left, func(c *configured) bool { return reflect.DeepEqual(c.spec.Server, entry) }); at >= 0 {
			entries[i] = left[at]
			left = slices.Delete(left, at, at+1)
		} else {
			entries[i] = s.newConfigured(entry)
		}
	}
	s.closeAll(left)
	s.entries, s.ignored = entries, listed.Ignored
	return entries, listed.Problems
}

func (s *Servers) add(_ context.Context, servers []protocol.GivenServer) (problems []string, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, given := range servers {
		if entry, err := mcpconfig.Given(s.config, given); err != nil {
			problems = append(problems, fmt.Sprintf("the editor's MCP server %q is skipped: %v", given.Name, err))
		} else {
			s.given.Replace(entry)
		}
	}
	return problems, nil
}

func (s *Servers) enabled() (_ []*configured, problems []string) {
	entries, problems := s.load()
	return slices.DeleteFunc(slices.Clone(entries), func(c *configured) bool { return c.spec.Disabled }), problems
}

func (s *Servers) statusDir() server.StatusDir {
	return server.StatusDir(filepath.Join(s.config.StateDir, "mcp", "running"))
}

// inherited are the variables that a program needs in order to run at all, and to reach the network.
// The sandbox, which has no network, removes the proxies.
const inherited = `HOME LANG LC_ALL LOGNAME PATH SHELL TMPDIR TZ USER
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy NODE_USE_ENV_PROXY
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS NODE_USE_SYSTEM_CA REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT UV_NATIVE_TLS
	DENO_CERT AWS_CA_BUNDLE GIT_SSL_CAINFO CARGO_HTTP_CAINFO`

func (s *Servers) newConfigured(entry mcpconfig.Server) *configured {
	c := s.config
	spec := server.Spec{Server: entry, Workspace: c.Workspace, Private: []string{c.StateDir, c.ConfigDir}, StatusDir: s.statusDir()}
	spec.Logins = s.store()
	names := strings.Fields(inherited)
	for _, variable := range s.environ {
		if name, _, _ := strings.Cut(variable, "="); slices.Contains(names, name) {
			spec.Environ = append(spec.Environ, variable)
		}
	}
	return &configured{
		spec: spec, prefix: mcpconfig.Prefix(entry.Name), own: server.New(spec, s.confine), bus: s.bus,
		cache: filepath.Join(c.StateDir, "mcp", "tools", server.Key(entry.File, entry.Name)+".json"),
	}
}

// confine gives a server the sandbox that a command gets in the dev profile.
func (s *Servers) confine(ctx context.Context) (events.Confinement, error) {
	if support := sandbox.Probe(); !support.Available {
		return events.Confinement{}, fmt.Errorf("it is to run in the sandbox, and there is none here: %s", support.Reason)
	}
	rights := protocol.Access{Workspace: s.config.Workspace, Rights: events.Rights{Profile: "dev", Deny: s.config.Deny}}
	verdict, err := protocol.Judge.Call(ctx, s.bus, protocol.Case{Access: rights, Effects: events.Effects{Command: "./mcp-server"}})
	if err == nil && !verdict.Confinement.Sandbox {
		err = errors.New("it is to run in the sandbox, and a deny rule lets nothing run there")
	}
	return verdict.Confinement, err
}

// Find implements [tool.Source]. Until a server has listed its tools to this process, any
// name under its prefix stands for a tool, so that none starts before a call is allowed.
func (s *Servers) Find(name string) *tool.Tool {
	// A tool has one spelling, so that another cannot bypass a rule.
	if !strings.HasPrefix(name, protocol.ExternalPrefix) || name != mcpconfig.Legal(name) || len(name) > mcpconfig.MaxToolName {
		return nil
	}
	entries, problems := s.enabled()
	for _, c := range entries {
		if strings.HasPrefix(name, c.prefix) {
			return c.find(name)
		}
	}
	return explainMissing(name, problems)
}

// Tools implements [tool.Source].
func (s *Servers) Tools() (tools []*tool.Tool) {
	entries, _ := s.enabled()
	for _, c := range entries {
		tools = append(tools, c.known().tools...)
	}
	return tools
}

// discoveryWait is how long after its start a server may delay a search.
const discoveryWait = 5 * time.Second

// Discover implements [tool.Source].
func (s *Servers) Discover(ctx context.Context, wanted func(prefix string) bool) []string {
	entries, problems := s.enabled()
	entries = slices.DeleteFunc(entries, func(c *configured) bool { return !wanted(c.prefix) })
	fetches := make([]*pendingFetch, len(entries))
	for i, c := range entries {
		fetches[i] = c.startFetch()
	}
	for i, c := range entries {
		if err := fetches[i].wait(ctx); errors.Is(err, context.DeadlineExceeded) {
			problems = append(problems,
				fmt.Sprintf("the MCP server %s has not answered yet; search again later for its tools", c.spec.Name))
		} else if err != nil {
			problems = append(problems, err.Error())
		}
		problems = append(problems, c.known().problems()...)
	}
	return problems
}

// Serve answers for the servers until ctx ends.
func (s *Servers) Serve(ctx context.Context) error {
	return errors.Join(
		protocol.ListServers.Serve(ctx, s.bus, s.list),
		protocol.StartServer.Serve(ctx, s.bus, s.start),
		protocol.StopServer.Serve(ctx, s.bus, s.stop),
		protocol.CheckServer.Serve(ctx, s.bus, s.check),
		protocol.AddServers.Serve(ctx, s.bus, s.add),
		protocol.ListPrompts.Serve(ctx, s.bus, s.listPrompts),
		protocol.GetPrompt.Serve(ctx, s.bus, s.getPrompt),
	)
}

// statuses returns the running copies of the servers of this workspace's files.
func (s *Servers) statuses() []server.Status {
	files := []string{mcpconfig.UserFile(s.config), mcpconfig.WorkspaceFile(s.config)}
	for _, name := range trust.OtherServersFiles() {
		files = append(files, filepath.Join(s.config.Workspace, name))
	}
	s.mu.Lock()
	if len(s.given.Servers) > 0 {
		files = append(files, mcpconfig.GivenFile)
	}
	s.mu.Unlock()
	return slices.DeleteFunc(s.statusDir().List(), func(status server.Status) bool { return !slices.Contains(files, status.File) })
}

func (s *Servers) list(context.Context, struct{}) (protocol.Servers, error) {
	entries, problems := s.load()
	servers, statuses := protocol.Servers{Problems: problems}, s.statuses()
	s.mu.Lock()
	servers.Ignored = s.ignored
	s.mu.Unlock()
	for _, c := range entries {
		if !slices.ContainsFunc(statuses, c.owns) {
			servers.List = append(servers.List, c.withLogin(c.spec.Idle(c.known().catalog)))
		}
		servers.Problems = append(servers.Problems, c.known().problems()...)
	}
	for _, status := range statuses {
		row := status.Measured()
		if at := slices.IndexFunc(entries, func(c *configured) bool { return c.owns(status) }); at >= 0 {
			row = entries[at].withLogin(row)
		} else {
			row.Problem = "its entry is not in use here"
		}
		servers.List = append(servers.List, row)
	}
	slices.SortStableFunc(servers.List, func(a, b protocol.Server) int { return strings.Compare(a.Name, b.Name) })
	return servers, nil
}

func (c *configured) owns(status server.Status) bool {
	return status.File == c.spec.File && status.Name == c.spec.Name
}

// usable returns the server of a name, or why there is none to run.
func (s *Servers) usable(name string) (*configured, error) {
	entries, problems := s.load()
	at := slices.IndexFunc(entries, func(c *configured) bool { return strings.EqualFold(c.spec.Name, name) })
	switch {
	case at >= 0 && entries[at].spec.Disabled:
		return nil, bus.Invalid(`%s is turned off in %s; remove its "disabled"`, name, entries[at].spec.File)
	case at >= 0:
		return entries[at], nil
	}
	_, err := s.config.Trust().Read(trust.ServersFile)
	if errors.Is(err, trust.ErrUntrusted) && mcpconfig.Has(mcpconfig.WorkspaceFile(s.config), name) {
		return nil, bus.Invalid("%s is listed in %w", name, err)
	}
	missing := fmt.Sprintf("there is no MCP server %q in use; `kamaji mcp list` shows them", name)
	return nil, bus.Invalid("%s", strings.Join(append([]string{missing}, problems...), "\n"))
}

func (s *Servers) start(ctx context.Context, request protocol.ServerStart) (protocol.Server, error) {
	c, err := s.usable(request.Name)
	if err != nil {
		return protocol.Server{}, err
	}
	shared, live := c.shared()
	if live && len(request.Args) > 0 {
		return protocol.Server{}, bus.Invalid("%s is running already; stop it to give it other arguments", shared.Name)
	}
	if !live {
		spec := c.spec
		if spec.Server, err = spec.With(request.Args); err != nil {
			return protocol.Server{}, bus.InvalidError{Err: err}
		}
		c.own.Stop()
		if err := server.Share(ctx, spec, s.confine, s.environ); err != nil {
			if _, live := c.shared(); !live { // else another start won the race
				return protocol.Server{}, err
			}
		}
	}
	if _, err := c.fetchTools(ctx); err != nil {
		return protocol.Server{}, err
	}
	shared, live = c.shared()
	if !live {
		return protocol.Server{}, fmt.Errorf("%s was stopped as it started", c.spec.Name)
	}
	return shared.Measured(), nil
}

// stop also ends a shared server whose entry has gone.
func (s *Servers) stop(ctx context.Context, name string) (stopped bool, _ error) {
	for _, status := range s.statuses() {
		if status.Host != nil && strings.EqualFold(status.Name, name) {
			if err := s.statusDir().StopShared(ctx, status); err != nil {
				return false, err
			}
			stopped = true
		}
	}
	c, err := s.usable(name)
	if err == nil {
		return c.own.Stop() || stopped, nil
	} else if stopped {
		return true, nil
	}
	return false, err
}

func (s *Servers) check(ctx context.Context, name string) (protocol.Server, error) {
	c, err := s.usable(name)
	if err != nil {
		return protocol.Server{}, err
	}
	wasRunning := c.own.Running()
	current, err := c.fetchTools(ctx)
	if !wasRunning {
		c.own.Stop()
	}
	row := c.spec.Idle(current.catalog)
	row.Problem = strings.Join(current.problems(), "\n")
	return row, err
}
