package process

import (
	"slices"
	"strings"

	"github.com/kamaji/kamaji/workspace/sandbox"
)

const noEditor = `sh -c 'echo "There is no terminal for an editor. Pass the text in a flag or a file, or set GIT_EDITOR=true to keep it as it is." >&2; exit 1' --`

// unattended makes programs that would wait for a person fail or go on at once.
// A bare name removes the variable.
var unattended = []string{
	"TERM=dumb", "PAGER=cat", "GIT_PAGER=cat", "GH_PAGER=cat", "MANPAGER=cat",
	"EDITOR=" + noEditor, "VISUAL=" + noEditor, "GIT_EDITOR=" + noEditor, "GIT_SEQUENCE_EDITOR=" + noEditor,
	"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "GCM_INTERACTIVE=never", "GH_PROMPT_DISABLED=1",
	"SSH_ASKPASS_REQUIRE=never", "SSH_ASKPASS", "SUDO_ASKPASS", "GPG_TTY",
	"DEBIAN_FRONTEND=noninteractive", "PYTHONUNBUFFERED=1",
}

// shellSettings would make a command line do other than it was judged to.
var shellSettings = strings.Fields(`BASH_ENV ENV SHELLOPTS BASHOPTS BASH_COMPAT BASH_XTRACEFD BASH_LOADABLES_PATH BASH_ARGV0
	POSIXLY_CORRECT POSIX_PEDANTIC CDPATH GLOBIGNORE GLOBSORT EXECIGNORE IFS PS4 FUNCNEST TMOUT`)

// commandEnviron returns an environment as commands get it.
func commandEnviron(environ []string) []string {
	return slices.DeleteFunc(sandbox.OverrideEnv(environ, unattended...), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		// Versions of bash name an exported function in different ways, but all start it so.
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
