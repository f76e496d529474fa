package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/workspace/copypath"
	"github.com/kamaji/kamaji/workspace/sandbox/proxy"
	"github.com/kamaji/kamaji/workspace/sandbox/seatbelt"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// Sandbox starts confined commands. It opens nothing until the first.
type Sandbox struct {
	options Options

	mu    sync.Mutex
	proxy *proxy.Server
	boxes map[[2]string]*box // by session and workspace
}

// box is what the commands of one session and workspace share.
type box struct {
	toolchains *toolchains
	// temporary is not under the state folder, whose path is too long for a socket.
	temporary string
	storage   storage
}

// New returns a sandbox.
func New(options Options) *Sandbox { return &Sandbox{options: options, boxes: map[[2]string]*box{}} }

// Start starts a program in the sandbox, or not at all.
func (s *Sandbox) Start(program Program, rules Rules) (Child, error) {
	profile, sight, err := s.prepare(&program, rules)
	var client *proxy.Client
	if err == nil {
		client, err = s.connect(rules.Network)
	}
	if err != nil {
		return Child{}, fmt.Errorf("not run: cannot set up the sandbox: %w", err)
	}
	program.Argv = append([]string{sandboxExec, "-p", profile.String()}, program.Argv...)
	child, err := startWith(client, program, s.options.Launch)
	child.Sight = sight
	return child, err
}

// prepare also sets the program's environment.
func (s *Sandbox) prepare(program *Program, rules Rules) (seatbelt.Profile, Sight, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b, err := s.box(rules)
	if err != nil {
		return seatbelt.Profile{}, Sight{}, err
	}
	at := s.options.survey(rules, b.toolchains)
	at.makeHookFolders()
	moved, err := s.options.moveAside(at, cmp.Or(b.storage.folder, b.temporary))
	profile := seatbelt.Profile{
		Workspace: at.Workspace, Home: at.home, Private: at.private, Unreadable: append(at.Unreadable, moved.hidden...), Unwritable: at.Unwritable,
		Writable: append(at.writable(), moved.writable...), Temporary: append(systemTemporary(), b.temporary),
	}
	if copied := copypath.Of(rules.Workspace, rules.Origin); copied.Copy != "" {
		profile.Opened = []string{copied.Copy, copied.Python()}
	}
	if at.drafts() {
		profile.Writable = append(profile.Writable, outputs(s.options.ignoring(at.Top), outputDepth)...)
	}
	for _, path := range sorted(slices.Concat(at.shown, moved.shown, []string{at.Common})) {
		if to := trace(path); filepath.IsAbs(path) && to.exists {
			profile.Shown = append(profile.Shown, to.path)
		}
	}
	program.Env = confinedEnv(OverrideEnv(program.Env, moved.environ...), b.temporary)
	return profile, at.sight(s.options.Environ["HOME"], slices.Concat(profile.Shown, profile.Writable), at.private), err
}

func (s *Sandbox) box(rules Rules) (_ *box, err error) {
	key := [2]string{rules.Session, rules.Workspace}
	if b, ok := s.boxes[key]; ok {
		return b, nil
	}
	b := &box{toolchains: s.options.newToolchains(rules.Workspace)}
	if b.temporary, err = os.MkdirTemp("", "kamaji-"); err != nil {
		return nil, err
	}
	b.temporary = trace(b.temporary).path
	if s.options.State != "" {
		if b.storage, err = claimStorage(trace(s.options.State).path, cmp.Or(rules.Origin, rules.Workspace)); err != nil {
			return nil, err
		}
	}
	s.boxes[key] = b
	return b, nil
}

// systemTemporary is the folder that Apple's programs use whatever TMPDIR says.
var systemTemporary = sync.OnceValue(func() []string {
	printed, _ := exec.Command("/usr/bin/getconf", "DARWIN_USER_TEMP_DIR").Output() // without it, only those programs fail
	if to := trace(strings.TrimSpace(string(printed))); to.exists && to.path != "/" {
		return slices.Clip([]string{to.path})
	}
	return nil
})

// Close removes the temporary folders.
func (s *Sandbox) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.boxes {
		_ = os.RemoveAll(b.temporary) // the system clears what is left
		b.storage.release()
	}
	clear(s.boxes)
	if s.proxy != nil {
		s.proxy.Close()
	}
}

// probe uses every kind of rule, so that a profile that this release of macOS
// refuses means questions, and not commands that all fail.
func probe() Support {
	profile := seatbelt.Profile{
		Workspace: "/private/var/empty/work", Temporary: []string{"/private/var/empty/tmp"}, Home: "/private/var/root", Private: []string{"/private/var/empty"},
		Unreadable: []string{"**/.env.*", "!**/.env.{example,sample}"}, Unwritable: []string{".git/config"},
	}
	if output, err := exec.Command(sandboxExec, "-p", profile.String(), "/bin/sh", "-c", ":").CombinedOutput(); err != nil {
		return Support{Reason: fmt.Sprintf("sandbox-exec fails (%v: %s); it cannot be used from inside another sandbox", err, strings.TrimSpace(string(output)))}
	}
	return Support{Available: true, Mechanism: "sandbox-exec", Missing: []string{"a private loopback", "a record of who wrote"}}
}
