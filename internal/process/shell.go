package process

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/internal/shellsyntax"
)

const posixShell = "/bin/sh"

// bashPaths are the usual places of bash, with newer versions before the 3.2 of macOS. PATH is not searched, since it
// may name folders that commands can write.
var bashPaths = []string{
	"/opt/homebrew/bin/bash", "/usr/local/bin/bash", "/bin/bash", "/usr/bin/bash",
	"/run/current-system/sw/bin/bash", "/run/current-system/profile/bin/bash",
}

var installedBashes = sync.OnceValue(func() (found []string) {
	for _, path := range bashPaths {
		if _, err := exec.LookPath(path); err == nil {
			if resolved, err := filepath.EvalSymlinks(path); err == nil {
				found = append(found, resolved)
			}
		}
	}
	return found
})

// Shell names the shell that runs scripts: "bash", or "sh" where there is none.
func (r *Runner) Shell() string { return r.shellFor("").name }

type shell struct{ name, path string }

// shellFor skips a bash in the workspace, which an agent could replace.
func (r *Runner) shellFor(workspace string) shell {
	for _, path := range r.bashes() {
		if workspace == "" || !strings.HasPrefix(path, workspace+"/") {
			return shell{name: "bash", path: path}
		}
	}
	return shell{name: "sh", path: posixShell}
}

// maxArgument is below the 128 KiB that Linux allows one argument.
const maxArgument = 100 << 10

// argv returns the arguments that have the shell run prelude and then a script. Both
// are on one line, so that the line numbers in errors are the script's own.
func (s shell) argv(prelude, script string) []string {
	argv := []string{s.path, "-c"}
	if s.name == "bash" {
		argv = []string{s.path, "--norc", "-c"} // it would read ~/.bashrc under sshd
	}
	if len(prelude)+len(script) <= maxArgument {
		return append(argv, prelude+script, s.name)
	}
	var pieces []string
	var joined strings.Builder
	for piece := range slices.Chunk([]byte(script), maxArgument) {
		pieces = append(pieces, string(piece))
		fmt.Fprintf(&joined, "${%d}", len(pieces))
	}
	return slices.Concat(argv, []string{prelude + `eval "set --; ` + joined.String() + `"`, s.name}, pieces)
}

// commandLine returns the arguments that run prelude and then a script, and the pipelines that it watches, if any.
func (s shell) commandLine(prelude, script string) ([]string, *pipelines, error) {
	statements, syntaxErr := shellsyntax.Parse(script)
	if s.name != "bash" {
		if found := shellsyntax.BashOnly(statements); found != "" {
			return nil, nil, fmt.Errorf("not run: the command uses %s, which needs bash, and this system has only sh; "+
				"write it for a POSIX shell, or install bash", found)
		}
	}
	if syntaxErr != nil {
		// Bash quotes the faulty line, which should show nothing but the script.
		return execArgv(prelude, s.argv("", script)), nil, nil
	}
	watched := watchPipelines(script, statements, s)
	if watched == nil {
		return s.argv(prelude, script), nil, nil
	}
	return s.argv(prelude+watched.prelude, watched.script), watched, nil
}

// execArgv returns the arguments of a shell that runs prelude and then becomes a program.
func execArgv(prelude string, program []string) []string {
	return append([]string{posixShell, "-c", prelude + `exec "$@"`, "sh"}, program...)
}
