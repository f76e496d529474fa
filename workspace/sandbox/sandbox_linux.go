package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kamaji/kamaji/workspace/sandbox/proxy"
)

// maxInstances is how many instances are kept before idle ones are closed, least recently used first. One with a
// process in it is never closed.
const maxInstances = 4

// Sandbox starts confined commands. It opens nothing until the first.
type Sandbox struct {
	options Options

	mu        sync.Mutex
	instances []*instance // the most recently used is last
}

// New returns a sandbox.
func New(options Options) *Sandbox { return &Sandbox{options: options} }

// Start starts a program in the sandbox, or not at all.
func (s *Sandbox) Start(program Program, rules Rules) (Child, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	child, err := s.start(program, rules)
	if errors.Is(err, errSupervisorGone) || errors.Is(err, errNoOverlay) { // retry with a new supervisor, or without an overlay
		child, err = s.start(program, rules)
	}
	if err != nil {
		return child, fmt.Errorf("not run: cannot set up the sandbox: %w", err)
	}
	return child, nil
}

func (s *Sandbox) start(program Program, rules Rules) (Child, error) {
	in, err := s.instanceFor(rules)
	if err != nil {
		return Child{}, err
	}
	in.checkWatched()
	pol := s.options.newPolicy(rules, in.toolchains)
	pol.makeHookFolders()
	finder := in.finder(pol)
	protected := finder.find(pol)
	staged := in.stageWrites(pol, s.options, finder)
	view, err := pol.layout(slices.Concat(in.mounts(rules, s.options.keptEntries(rules)), staged.mounts), protected, hostSockets())
	before := pol.existing(protected)
	var client *proxy.Client
	if err == nil {
		client, err = in.connect(rules.Network, s.options.getenv)
	}
	var child Child
	if err == nil {
		program.Dir = view.Copy.InOriginal(program.Dir)
		program.Env = OverrideEnv(confinedEnv(program.Env, "/tmp"), "PWD="+program.Dir)
		if pol.Top != pol.Workspace { // the rest of the work tree may be an overlay
			program.Env = append(program.Env, "GIT_DISCOVERY_ACROSS_FILESYSTEM=1")
		}
		child, err = startWith(client, program, func(program Program) (Child, error) { return in.supervisor.start(program, view) })
	}
	if err != nil {
		staged.remove()
		in.noOverlay = in.noOverlay || errors.Is(err, errNoOverlay)
		if errors.Is(err, errSupervisorGone) {
			s.remove(in)
		}
		return child, err
	}
	if child.listener != 0 {
		monitor := pol.watchWrites(protected, view.Copy)
		monitor.serve(child.listener)
		child.Refused = monitor.refused
	}
	child.ApplyStaged = staged.apply
	child.Visibility = pol.visibility(s.options.Environ["HOME"], view.visibleIn(pol.home), slices.Concat(pol.private, protected.unreadable))
	watched := pol.watchedPaths(before)
	if rules.Git != "" {
		child.ProtectGitFolder = nil // the command needs git's folder until its shell ends
	}
	child.Quarantine = func() []string {
		if len(watched) > 0 {
			defer s.startWatch(in, pol, watched)
		}
		return pol.quarantine(before, finder.find(pol), protected.unlisted)
	}
	return child, nil
}

func (s *Sandbox) instanceFor(rules Rules) (*instance, error) {
	matches := func(in *instance) bool { return in.session == rules.Session && in.workspace == rules.Workspace }
	if i := slices.IndexFunc(s.instances, matches); i >= 0 {
		in := s.instances[i]
		s.instances = append(slices.Delete(s.instances, i, i+1), in)
		return in, nil
	}
	for _, in := range slices.Clone(s.instances) {
		if len(s.instances) >= maxInstances && !in.supervisor.busy() {
			s.remove(in)
		}
	}
	in, err := s.options.openInstance(rules)
	if err != nil {
		return nil, err
	}
	s.instances = append(s.instances, in)
	return in, nil
}

func (s *Sandbox) remove(gone *instance) {
	gone.close()
	s.instances = slices.DeleteFunc(s.instances, func(in *instance) bool { return in == gone })
}

// Close ends every process in the sandbox.
func (s *Sandbox) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, in := range s.instances {
		in.close()
	}
	s.instances = nil
}

func probe() Support {
	sup, err := startSupervisor(nil)
	var records bool
	if err == nil {
		defer sup.close()
		records, err = sup.selfTest()
	}
	if err != nil {
		return Support{Reason: fmt.Sprintf("%v; %s", err, remedy())}
	}
	return sup.support(records)
}

// selfTest runs a command that only opens a file for writing, and reports whether the listener was notified.
func (sup *supervisor) selfTest() (records bool, _ error) {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return false, err
	}
	defer null.Close()
	program := Program{Argv: []string{"/bin/sh", "-c", ": >/dev/null"}, Dir: "/", Files: [3]*os.File{nil, null, null}}
	child, err := sup.start(program, layout{})
	if err != nil {
		return false, err
	}
	var notified atomic.Bool
	if child.listener != 0 {
		go listen(child.listener, func(w write) bool {
			notified.CompareAndSwap(false, w.path == os.DevNull)
			return true
		})
	}
	if child.Wait() != 0 {
		return false, errors.New("/bin/sh fails in the sandbox")
	}
	return notified.Load(), nil
}

func (h handshake) support(records bool) Support {
	support := Support{Available: true, Mechanism: "namespaces", Records: records}
	if !records {
		support.Missing = append(support.Missing, "a record of who wrote")
	}
	if h.Landlock > 0 {
		support.Mechanism = fmt.Sprintf("namespaces and Landlock ABI %d", h.Landlock)
	} else {
		support.Missing = append(support.Missing, "Landlock")
	}
	if h.Landlock < landlockSockets {
		support.Missing = append(support.Missing, "full Unix socket isolation")
	}
	if !h.OwnProc {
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
