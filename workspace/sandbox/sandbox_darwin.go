package sandbox

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/workspace/copypath"
	"github.com/kamaji/kamaji/workspace/ignore"
	"github.com/kamaji/kamaji/workspace/sandbox/proxy"
	"github.com/kamaji/kamaji/workspace/sandbox/seatbelt"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// Sandbox starts confined commands. It opens nothing until the first.
type Sandbox struct {
	options Options

	mu        sync.Mutex
	proxy     *proxy.Server
	instances map[[2]string]*instance // by session and workspace
}

// instance is what the commands of one session and workspace share.
type instance struct {
	toolchains *toolchains
	// temporary is not under the state folder, whose path is too long for a socket.
	temporary string
	storage   storage
}

// New returns a sandbox.
func New(options Options) *Sandbox {
	return &Sandbox{options: options, instances: map[[2]string]*instance{}}
}

// Start starts a program in the sandbox, or not at all.
func (s *Sandbox) Start(program Program, rules Rules) (Child, error) {
	profile, visibility, err := s.prepare(&program, rules)
	var client *proxy.Client
	if err == nil {
		client, err = s.connect(rules.Network)
	}
	if err != nil {
		return Child{}, fmt.Errorf("not run: cannot set up the sandbox: %w", err)
	}
	program.Argv = append([]string{sandboxExec, "-p", profile.String()}, program.Argv...)
	child, err := startWith(client, program, s.options.Launch)
	child.Visibility = visibility
	return child, err
}

// prepare also sets the program's environment.
func (s *Sandbox) prepare(program *Program, rules Rules) (seatbelt.Profile, Visibility, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	in, err := s.instanceFor(rules)
	if err != nil {
		return seatbelt.Profile{}, Visibility{}, err
	}
	pol := s.options.newPolicy(rules, in.toolchains)
	pol.makeHookFolders()
	moved, err := s.options.redirect(pol, cmp.Or(in.storage.folder, in.temporary))
	profile := seatbelt.Profile{
		Workspace: pol.Workspace, Home: pol.home, Private: pol.private,
		Unreadable: append(pol.Unreadable, moved.hidden...), Unwritable: pol.Unwritable,
		Writable: append(pol.writable(), moved.writable...), Temporary: append(systemTemporary(), in.temporary),
	}
	if copied := copypath.Of(rules.Workspace, rules.Origin); copied.Copy != "" {
		profile.Opened = []string{copied.Copy, copied.Python()}
	}
	if pol.needsOverlay() {
		profile.Writable = append(profile.Writable, outputs(ignore.Open(pol.Top, s.options.getenv), outputDepth)...)
	}
	for _, path := range sorted(slices.Concat(pol.shown, moved.shown, []string{pol.Common})) {
		if to := resolvePath(path); filepath.IsAbs(path) && to.exists {
			profile.Shown = append(profile.Shown, to.path)
		}
	}
	program.Env = confinedEnv(OverrideEnv(program.Env, moved.environ...), in.temporary)
	return profile, pol.visibility(s.options.Environ["HOME"], slices.Concat(profile.Shown, profile.Writable), pol.private), err
}

func (s *Sandbox) instanceFor(rules Rules) (_ *instance, err error) {
	key := [2]string{rules.Session, rules.Workspace}
	if in, ok := s.instances[key]; ok {
		return in, nil
	}
	in := &instance{toolchains: s.options.newToolchains(rules.Workspace)}
	if in.temporary, err = os.MkdirTemp("", "kamaji-"); err != nil {
		return nil, err
	}
	in.temporary = resolvePath(in.temporary).path
	if s.options.State != "" {
		if in.storage, err = lockStorage(resolvePath(s.options.State).path, cmp.Or(rules.Origin, rules.Workspace)); err != nil {
			return nil, err
		}
	}
	s.instances[key] = in
	return in, nil
}

// systemTemporary is the folder that Apple's programs use whatever TMPDIR says.
var systemTemporary = sync.OnceValue(func() []string {
	printed, _ := exec.Command("/usr/bin/getconf", "DARWIN_USER_TEMP_DIR").Output() // without it, only those programs fail
	if to := resolvePath(strings.TrimSpace(string(printed))); to.exists && to.path != "/" {
		return slices.Clip([]string{to.path})
	}
	return nil
})

// Close removes the temporary folders.
func (s *Sandbox) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, in := range s.instances {
		_ = os.RemoveAll(in.temporary) // the system clears what is left
		in.storage.release()
	}
	clear(s.instances)
	if s.proxy != nil {
		s.proxy.Close()
	}
}

// probe uses every kind of rule. If this macOS rejects one, Kamaji then asks for approval instead of failing every
// command.
func probe() Support {
	profile := seatbelt.Profile{
		Workspace: "/private/var/empty/work", Temporary: []string{"/private/var/empty/tmp"},
		Home: "/private/var/root", Private: []string{"/private/var/empty"},
		Unreadable: []string{"**/.env.*", "!**/.env.{example,sample}"}, Unwritable: []string{".git/config"},
	}
	if output, err := exec.Command(sandboxExec, "-p", profile.String(), "/bin/sh", "-c", ":").CombinedOutput(); err != nil {
		const reason = "sandbox-exec fails (%v: %s); it cannot be used from inside another sandbox"
		return Support{Reason: fmt.Sprintf(reason, err, bytes.TrimSpace(output))}
	}
	return Support{Available: true, Mechanism: "sandbox-exec", Missing: []string{"a private loopback", "a record of who wrote"}}
}

// connect returns a command's proxy client. Loopback is the machine's own, so nothing is forwarded.
func (s *Sandbox) connect(network Network) (*proxy.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.proxy == nil {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		s.proxy = proxy.Serve(listener, proxy.UserUpstream(s.options.getenv))
	}
	return network.admit(s.proxy), nil
}
