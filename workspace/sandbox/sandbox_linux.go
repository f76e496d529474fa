package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// maxBoxes is how many boxes are kept before the idle ones are closed, the
// longest unused first. A box with a process in it is never closed.
const maxBoxes = 4

// Sandbox starts confined commands. It opens nothing until the first.
type Sandbox struct {
	options Options

	mu    sync.Mutex
	boxes []*box // the last used is last
}

// New returns a sandbox.
func New(options Options) *Sandbox { return &Sandbox{options: options} }

// Start starts a program in the sandbox, or not at all.
func (s *Sandbox) Start(program Program, rules Rules) (Child, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	child, err := s.start(program, rules)
	if errors.Is(err, errKeeperGone) || errors.Is(err, errNoDraft) { // the second try does without
		child, err = s.start(program, rules)
	}
	if err != nil {
		return child, fmt.Errorf("not run: cannot set up the sandbox: %w", err)
	}
	return child, nil
}

func (s *Sandbox) start(program Program, rules Rules) (Child, error) {
	b, err := s.box(rules)
	if err != nil {
		return Child{}, err
	}
	b.inspect()
	at := s.options.survey(rules, b.toolchains)
	at.makeHookFolders()
	finder := b.finder(at)
	protected := finder.find(at)
	held := b.holdBack(at, s.options, finder)
	view, err := at.layout(slices.Concat(b.mounts(s.options.keptEntries(rules)), held.mounts), protected, hostSockets())
	var child Child
	before := at.present(protected)
	if err == nil {
		program.Env = confinedEnv(program.Env, "/tmp")
		if at.Top != at.Workspace { // the rest of the work tree may be an overlay
			program.Env = append(program.Env, "GIT_DISCOVERY_ACROSS_FILESYSTEM=1")
		}
		program.Dir = view.Copy.InOriginal(program.Dir)
		program.Env = OverrideEnv(program.Env, "PWD="+program.Dir)
		child, err = b.startConnected(program, view, rules.Network, s.options.upstream)
	}
	if err != nil {
		held.remove()
		b.noDrafts = b.noDrafts || errors.Is(err, errNoDraft)
		if errors.Is(err, errKeeperGone) {
			s.remove(b)
		}
		return child, err
	}
	if child.listener != 0 {
		writes := at.watchWrites(protected, view.Copy)
		writes.serve(child.listener)
		child.Refused = writes.refused
	}
	child.Settle, child.Sight = held.settle, at.sight(s.options.Environ["HOME"], view.inSight(at.home), slices.Concat(at.private, protected.unreadable))
	patrolled := at.patrolled(before)
	if rules.Git != "" {
		child.Seal = nil // the line needs git's folder until its shell ends
	}
	child.SetAside = func() []string {
		if len(patrolled) > 0 {
			defer s.startPatrol(b, at, patrolled)
		}
		return at.setAside(before, finder.find(at), protected.unlisted)
	}
	return child, nil
}

func (s *Sandbox) box(rules Rules) (*box, error) {
	if i := slices.IndexFunc(s.boxes, func(b *box) bool { return b.session == rules.Session && b.workspace == rules.Workspace }); i >= 0 {
		b := s.boxes[i]
		s.boxes = append(slices.Delete(s.boxes, i, i+1), b)
		return b, nil
	}
	for _, b := range slices.Clone(s.boxes) {
		if len(s.boxes) >= maxBoxes && !b.keeper.busy() {
			s.remove(b)
		}
	}
	b, err := s.options.openBox(rules)
	if err != nil {
		return nil, err
	}
	s.boxes = append(s.boxes, b)
	return b, nil
}

func (s *Sandbox) remove(gone *box) {
	gone.close()
	s.boxes = slices.DeleteFunc(s.boxes, func(b *box) bool { return b == gone })
}

// Close ends every process in the sandbox.
func (s *Sandbox) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.boxes {
		b.close()
	}
	s.boxes = nil
}

func probe() Support {
	k, err := startKeeper(nil)
	var records bool
	if err == nil {
		defer k.close()
		records, err = k.try()
	}
	if err != nil {
		return Support{Reason: fmt.Sprintf("%v; %s", err, remedy())}
	}
	return k.support(records)
}

// try runs a command that only opens a file for writing, and reports whether that was heard of.
func (k *keeper) try() (records bool, _ error) {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return false, err
	}
	defer null.Close()
	child, err := k.start(Program{Argv: []string{"/bin/sh", "-c", ": >/dev/null"}, Dir: "/", Files: [3]*os.File{nil, null, null}}, layout{})
	if err != nil {
		return false, err
	}
	var heard atomic.Bool
	if child.listener != 0 {
		go listen(child.listener, func(w write) bool {
			heard.CompareAndSwap(false, w.path == os.DevNull)
			return true
		})
	}
	if child.Wait() != 0 {
		return false, errors.New("/bin/sh fails in the sandbox")
	}
	return heard.Load(), nil
}

func (g greeting) support(records bool) Support {
	support := Support{Available: true, Mechanism: "namespaces", Records: records}
	if !records {
		support.Missing = append(support.Missing, "a record of who wrote")
	}
	if g.Landlock > 0 {
		support.Mechanism = fmt.Sprintf("namespaces and Landlock ABI %d", g.Landlock)
	} else {
		support.Missing = append(support.Missing, "Landlock")
	}
	if g.Landlock < landlockSockets {
		support.Missing = append(support.Missing, "full Unix socket isolation")
	}
	if !g.OwnProc {
		support.Missing = append(support.Missing, "a private process list")
	}
	return support
}

func remedy() string {
	setting := func(path string) string {
		value, _ := os.ReadFile("/proc/sys/" + path)
		return strings.TrimSpace(string(value))
	}
	switch {
	case os.Getenv("KAMAJI_SANDBOX") != "":
		return "this is already inside a sandbox"
	case setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor restricts user namespaces here; give kamaji a profile that allows userns, as docs/sandbox.md shows"
	case setting("user/max_user_namespaces") == "0":
		return "user namespaces are off; raise the sysctl user.max_user_namespaces"
	case setting("kernel/unprivileged_userns_clone") == "0":
		return "user namespaces are off; set the sysctl kernel.unprivileged_userns_clone to 1"
	}
	return "the sandbox needs Linux 5.12 or later and the right to make user namespaces, which containers often withhold"
}
