package process

import (
	"errors"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/sandbox"
	"github.com/kamaji/kamaji/workspace/sandbox/proxy"
)

// Command is what to run, and how.
type Command struct {
	// Script is run by [Runner.Shell]. Argv, if set, is run in its place, as it is.
	Script string
	Argv   []string
	// Dir defaults to the scope's workspace.
	Dir string
	// Env overrides the runner's environment: see [sandbox.OverrideEnv].
	Env []string

	// Stdin is empty if nil. An *os.File, here or as an output, is passed directly to the process; the caller closes
	// it.
	Stdin io.Reader
	// Stdout is discarded if nil. If Stderr is nil, Stdout gets both streams, in order.
	Stdout, Stderr io.Writer
	// Later gets what background processes print after the command has ended. It must be safe for concurrent use.
	Later io.Writer

	// Timeout bounds [Runner.Run]. Zero is no limit.
	Timeout time.Duration
	Scope   Scope
}

// Scope is the session and workspace that a command runs for, and its restrictions.
type Scope struct {
	Workspace string // absolute, with links resolved
	// Session groups the commands that share a sandbox, with its loopback and its /tmp.
	Session string
	// Origin is the workspace that this one is a copy of, if any.
	Origin      string
	Confinement events.Confinement
	// ReadOnly and OwnCachesOnly are as in [sandbox.Rules].
	ReadOnly, OwnCachesOnly bool
	// Gate decides which hosts a sandboxed command reaches. With none, it reaches none.
	Gate proxy.Gate
	// Recorder, if set, is notified of a sandboxed command's writes.
	Recorder sandbox.Recorder
}

func (s Scope) rules() sandbox.Rules {
	c := s.Confinement
	return sandbox.Rules{
		Workspace: s.Workspace, Session: s.Session, Origin: s.Origin,
		Unreadable: c.Unreadable, Unwritable: c.Unwritable, Readable: c.Readable, OutputOnly: c.OutputOnly, Git: c.Git,
		ReadOnly: s.ReadOnly, OwnCachesOnly: s.OwnCachesOnly,
		Network: sandbox.Network{Gate: s.Gate, Loopback: c.Loopback}, Recorder: s.Recorder,
	}
}

// ErrNUL is returned for a command with a NUL byte, which exec cannot pass.
var ErrNUL = errors.New(`a command cannot hold a NUL byte; printf '\0' writes one`)

func (c Command) commandLine(s shell, prelude string, environ []string) ([]string, *pipelines, error) {
	if strings.Contains(c.Script+strings.Join(c.Argv, ""), "\x00") {
		return nil, nil, ErrNUL
	}
	if len(c.Argv) == 0 {
		return s.commandLine(prelude, c.Script)
	}
	program, err := lookPath(c.Argv[0], environ)
	return execArgv(prelude, slices.Concat([]string{program}, c.Argv[1:])), nil, err
}

// lookPath searches the command's own PATH. It skips relative entries, through which a workspace could supply its own
// git.
func lookPath(name string, environ []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, folder := range filepath.SplitList(variables(environ)["PATH"]) {
		if filepath.IsAbs(folder) {
			if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
				return path, nil
			}
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

const noEditor = `sh -c 'echo "There is no terminal for an editor. ` +
	`Pass the text in a flag or a file, or set GIT_EDITOR=true to keep it as it is." >&2; exit 1' --`

// unattended stops programs from waiting for a person. A bare name removes the variable.
var unattended = []string{
	"TERM=dumb", "PAGER=cat", "GIT_PAGER=cat", "GH_PAGER=cat", "MANPAGER=cat",
	"EDITOR=" + noEditor, "VISUAL=" + noEditor, "GIT_EDITOR=" + noEditor, "GIT_SEQUENCE_EDITOR=" + noEditor,
	"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "GCM_INTERACTIVE=never", "GH_PROMPT_DISABLED=1",
	"SSH_ASKPASS_REQUIRE=never", "SSH_ASKPASS", "SUDO_ASKPASS", "GPG_TTY",
	"DEBIAN_FRONTEND=noninteractive", "PYTHONUNBUFFERED=1",
}

// shellSettings could make a command line do something other than what was approved.
var shellSettings = strings.Fields(`BASH_ENV ENV SHELLOPTS BASHOPTS BASH_COMPAT BASH_XTRACEFD BASH_LOADABLES_PATH BASH_ARGV0
	POSIXLY_CORRECT POSIX_PEDANTIC CDPATH GLOBIGNORE GLOBSORT EXECIGNORE IFS PS4 FUNCNEST TMOUT`)

func commandEnviron(environ []string) []string {
	return slices.DeleteFunc(sandbox.OverrideEnv(environ, unattended...), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		// Versions of bash name an exported function differently, but its value always starts like this.
		return slices.Contains(shellSettings, name) || strings.HasPrefix(value, "() {")
	})
}

func variables(environ []string) map[string]string {
	byName := make(map[string]string, len(environ))
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		byName[name] = value
	}
	return byName
}
