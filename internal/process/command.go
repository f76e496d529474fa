package process

import (
	"errors"
	"fmt"
	"io"
	"os"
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
	// Env holds NAME=VALUE entries that override the runner's.
	Env []string

	// Stdin is empty if nil. An *os.File, here or as an output, is handed to the
	// process itself, and stays the caller's to close.
	Stdin io.Reader
	// Stdout is discarded if nil. With no Stderr it takes both, in their order.
	Stdout, Stderr io.Writer
	// Later takes what is printed after the command has ended, by whatever it
	// left running. It must be safe for concurrent use.
	Later io.Writer

	// Timeout bounds [Runner.Run]. Zero is no limit.
	Timeout time.Duration
	Scope   Scope
}

// Scope is on whose behalf a command runs, and what it is held to.
type Scope struct {
	Workspace string // absolute, with links resolved
	// Session names those who share a sandbox, with its loopback and its /tmp.
	Session string
	// Origin is the workspace that this one is a copy of, if any.
	Origin      string
	Confinement events.Confinement
	// Gate decides which hosts a sandboxed command reaches. With none, it reaches none.
	Gate proxy.Gate
	// Recorder, if set, hears of a sandboxed command's writes.
	Recorder sandbox.Recorder
}

func (s Scope) rules() sandbox.Rules {
	c := s.Confinement
	return sandbox.Rules{
		Workspace: s.Workspace, Session: s.Session, Origin: s.Origin,
		Unreadable: c.Unreadable, Unwritable: c.Unwritable, Readable: c.Readable, OutputOnly: c.OutputOnly, Git: c.Git,
		Network: sandbox.Network{Gate: s.Gate, Loopback: c.Loopback}, Recorder: s.Recorder,
	}
}

// ErrNUL is for a command that no system could run.
var ErrNUL = errors.New(`a command cannot hold a NUL byte; printf '\0' writes one`)

// invoke prepares the command to run after prelude.
func (c Command) invoke(s shell, prelude string, environ []string) (invocation, error) {
	if strings.Contains(c.Script+strings.Join(c.Argv, ""), "\x00") {
		return invocation{}, ErrNUL
	}
	if len(c.Argv) == 0 {
		return s.invoke(prelude, c.Script)
	}
	program, err := lookPath(c.Argv[0], environ)
	return invocation{argv: execArgv(prelude, slices.Concat([]string{program}, c.Argv[1:]))}, err
}

// lookPath searches the command's own PATH. It passes over relative entries,
// through which a workspace could supply its own git.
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

func checkDir(dir string) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("cannot run a command in %s: there is no such folder", dir)
	}
	return nil
}
