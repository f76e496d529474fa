package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/pathglob"
	"github.com/kamaji/kamaji/internal/rule"
	"github.com/kamaji/kamaji/permissions/internal/shell"
)

// confinement is recorded with every decision, so it has only what the call can use.
func (j *judge) confinement() events.Confinement {
	if j.sandboxed {
		j.unveilCommitted()
		unwritable := append(strings.Fields(controlFiles), j.denyPatterns(rule.Write)...)
		return events.Confinement{Sandbox: true, Unreadable: j.alsoInOrigin(j.hidden()), Unwritable: unwritable}
	}
	folders := slices.DeleteFunc(slices.Clone(j.Effects.Reads), func(file string) bool {
		return !j.Disk.IsFolder(file) && j.Disk.Exists(file) // git may have a folder that is gone
	})
	switch {
	case len(folders) == 0:
		return events.Confinement{}
	case slices.ContainsFunc(folders, path.IsAbs):
		return events.Confinement{Unreadable: anywhere(j.hidden())}
	}
	return events.Confinement{Unreadable: slices.DeleteFunc(j.hidden(), func(pattern string) bool {
		return path.IsAbs(pattern) && !pathglob.New(j.Disk.Workspace, pattern).Reaches(".")
	})}
}

// alsoInOrigin hides the top of a copy's origin as the copy is hidden, since
// commands can read it.
func (j *judge) alsoInOrigin(patterns []string) (both []string) {
	for _, pattern := range patterns {
		both = append(both, pattern)
		if glob, exception := strings.CutPrefix(pattern, "!"); j.Standing.Origin != "" && !path.IsAbs(glob) && glob != "." {
			if glob = pathglob.Quote(j.Standing.Origin) + "/" + strings.TrimPrefix(glob, "**/"); exception {
				glob = "!" + glob
			}
			both = append(both, glob)
		}
	}
	return both
}

// mustLeave reports whether a command names something that the sandbox would stop
// whatever a person answered.
func (j *judge) mustLeave() bool {
	return j.Effects.Unsandboxed || len(j.Effects.Hosts) > 0 ||
		slices.ContainsFunc(j.script.Commands, func(c shell.Command) bool { return resemblesAny(c, publishing) }) ||
		slices.ContainsFunc(j.script.Writes, func(w shell.Write) bool { return j.protects(w.Path) }) ||
		slices.ContainsFunc(j.script.Reads, func(r shell.Read) bool {
			return r.Depth != shell.Names && path.IsAbs(r.Path) && j.isSecret(r.Path)
		})
}
