// Package sandbox confines commands. They can write only in the workspace, a temporary folder and build caches, and
// reach the network only through Kamaji's proxy. Kamaji's state is hidden, and so is the home folder, except for
// toolchains and their settings.
package sandbox

import (
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/sandbox/proxy"
)

// Support is what this system can enforce.
type Support struct {
	// Available is false if no command can be sandboxed here.
	Available bool
	// Mechanism names what does the enforcing.
	Mechanism string
	// Records is set if a [Recorder] is notified of every write.
	Records bool
	// Missing names, in a few words each, what is not enforced.
	Missing []string
	// Reason is why there is no sandbox, and the remedy.
	Reason string
}

// Probe finds out what this system can enforce, by trying it. The result is cached.
func Probe() Support { return probed() }

var probed = sync.OnceValue(probe)

// Options apply to all commands.
type Options struct {
	// Private folders are Kamaji's own. A workspace inside one stays usable.
	Private []string
	// State is the folder that keeps temporary files and caches. Without one they are in memory.
	State string
	// Environ is the commands' environment, and LookPath searches their PATH.
	Environ  map[string]string
	LookPath func(program string) (string, error)
	// Launch starts a program unconfined, where it can enter the sandbox by itself.
	Launch func(Program) (Child, error)
}

// Rules apply to one command. Patterns are those of package pathglob.
type Rules struct {
	Workspace string
	// Session and Workspace identify the commands that share a loopback network and a temporary folder.
	Session string
	// Origin is the workspace that this one is a copy of, if any.
	Origin string
	// ReadOnly allows no write in the repository, not even of build output.
	ReadOnly bool
	// OwnCachesOnly withholds the caches that the user's own builds use, such as Go's.
	OwnCachesOnly bool
	// The rest is as in [events.Confinement].
	Unreadable, Unwritable, Readable []string
	OutputOnly                       bool
	Git                              events.GitUse
	Network                          Network
	// Recorder, if set, is notified of writes where [Support.Records] is true.
	Recorder Recorder
}

// Recorder is notified of a change to a file just before it is made. An error refuses the change.
// Paths are absolute, with links resolved.
type Recorder interface {
	Change(path string) error
	// Create is a change that fails if the path exists, and Remove one that fails if it does not.
	Create(path string) error
	Remove(path string) error
	// Rewrite is a change in place, which affects every hard link. shared is set if the file is opened as a database
	// would open it: without truncating or appending.
	Rewrite(path string, shared bool) error
	Move(from, to string) error
	// Retain says that changes may come, until release is called.
	Retain() (release func())
}

type noRecorder struct{}

func (noRecorder) Change(string) error        { return nil }
func (noRecorder) Create(string) error        { return nil }
func (noRecorder) Remove(string) error        { return nil }
func (noRecorder) Rewrite(string, bool) error { return nil }
func (noRecorder) Move(string, string) error  { return nil }
func (noRecorder) Retain() func()             { return func() {} }

// Program is a process to start.
type Program struct {
	Argv, Env []string
	Dir       string
	Files     [3]*os.File // a nil input is empty
	Extra     *os.File    // descriptor 3, if set
}

// Child is a process that leads a session of its own.
type Child struct {
	PID int
	// Wait must be called, once.
	Wait func() syscall.WaitStatus
	// Quarantine, if set, renames the unwritable paths that have appeared since the start, and lists them.
	Quarantine func() []string
	// ApplyStaged, if set, must be called once, after Wait. It keeps the staged changes that are allowed.
	ApplyStaged func() Discarded
	// ProtectGitFolder, if set, makes git's folder read-only to a command that continues in the background.
	ProtectGitFolder func()
	Visibility       Visibility
	// Refused, if set, lists the writes that were refused because they could not be undone.
	Refused func() []string
	// listener is its seccomp listener, or 0.
	listener int
	// Network is set in the sandbox, and must be released when none of the child's processes is left.
	Network *proxy.Client
}

// Discarded lists a command's staged changes that were not kept.
type Discarded struct {
	Changed []string // files that were there, and git's settings
	Created []string
}

// QuarantineSuffix is added to the name of what a command should not have created.
const QuarantineSuffix = ".blocked"

// Killed is the status of a child whose real status is unknown.
const Killed = syscall.WaitStatus(syscall.SIGKILL)

// unset lists the variables that only point to what a sandbox cannot reach.
var unset = []string{
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy", "NO_PROXY", "no_proxy",
	"SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "KAMAJI_NATS_URL", "TMP", "TEMP", "TMPDIR",
}

// confinedEnv returns an environment as a sandboxed command gets it.
func confinedEnv(environ []string, temporary string) []string {
	return OverrideEnv(OverrideEnv(environ, unset...), "TMPDIR="+temporary, "KAMAJI_SANDBOX=1")
}

// OverrideEnv returns a copy of environ with changes made to it: NAME=VALUE sets a variable, and NAME removes it.
func OverrideEnv(environ []string, changes ...string) []string {
	environ = slices.Clone(environ)
	for _, change := range changes {
		name, _, sets := strings.Cut(change, "=")
		prefix := name + "="
		environ = slices.DeleteFunc(environ, func(entry string) bool { return strings.HasPrefix(entry, prefix) })
		if sets {
			environ = append(environ, change)
		}
	}
	return environ
}
