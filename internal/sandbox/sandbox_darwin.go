package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/internal/sandbox/proxy"
	"github.com/kamaji/kamaji/internal/sandbox/seatbelt"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// Sandbox starts confined commands. It opens nothing until the first.
type Sandbox struct {
	options Options

	mu        sync.Mutex
	proxy     *proxy.Server
	temporary map[string]string // each session's folder
}

// New returns a sandbox.
func New(options Options) *Sandbox { return &Sandbox{options: options, temporary: map[string]string{}} }

// Start starts a program in the sandbox, or not at all.
func (s *Sandbox) Start(program Program, rules Rules) (Child, error) {
	temporary, err := s.temporaryFolder(rules.Session)
	if err != nil {
		return Child{}, fmt.Errorf("not run: cannot set up the sandbox: %w", err)
	}
	private := s.options.private()
	rules = rules.apartFrom(private)
	profile := seatbelt.Profile{
		Workspace: rules.Workspace, Temporary: temporary, Caches: s.options.buildCaches(rules.Workspace),
		Private: private, Unreadable: rules.Unreadable, Unwritable: rules.Unwritable,
	}
	program.Argv = append([]string{sandboxExec, "-p", profile.String()}, program.Argv...)
	program.Env = inside(program.Env, temporary)
	client, err := s.connect(rules.Network)
	if err != nil {
		return Child{}, fmt.Errorf("not run: cannot set up the sandbox: %w", err)
	}
	return startWith(client, program, s.options.Launch)
}

func (s *Sandbox) temporaryFolder(session string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if folder, ok := s.temporary[session]; ok {
		return folder, nil
	}
	folder, err := os.MkdirTemp("", "kamaji-")
	if err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	if err == nil {
		s.temporary[session] = folder
	}
	return folder, err
}

// Close removes the temporary folders.
func (s *Sandbox) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, folder := range s.temporary {
		_ = os.RemoveAll(folder) // the system clears what is left
	}
	clear(s.temporary)
	if s.proxy != nil {
		s.proxy.Close()
	}
}

// probe uses every kind of rule, so that a profile that this release of macOS
// refuses means questions, and not commands that all fail.
func probe() Support {
	profile := seatbelt.Profile{
		Workspace: "/private/var/empty/work", Temporary: "/private/var/empty/tmp", Private: []string{"/private/var/empty"},
		Unreadable: []string{"**/.env.*", "!**/.env.{example,sample}"}, Unwritable: []string{".git/config"},
	}
	if output, err := exec.Command(sandboxExec, "-p", profile.String(), "/bin/sh", "-c", ":").CombinedOutput(); err != nil {
		return Support{Reason: fmt.Sprintf("sandbox-exec fails (%v: %s); it cannot be used from inside another sandbox", err, strings.TrimSpace(string(output)))}
	}
	return Support{Available: true, Mechanism: "sandbox-exec", Missing: []string{"a private loopback"}}
}
