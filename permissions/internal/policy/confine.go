package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/permissions/internal/shell"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// confinement is recorded with every decision, so it has only what the call can use.
func (j *judge) confinement() events.Confinement {
	if j.sandboxed {
		j.exposeCommitted()
		return events.Confinement{
			Sandbox: true, Unreadable: j.hidden(),
			Unwritable: slices.Concat(j.controlPatterns(), j.denyPatterns(rule.Write)), Readable: j.readable(),
			OutputOnly: j.mayNotEdit(), Git: j.gitUse(), Loopback: j.loopback(),
		}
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

// wantsSandbox reports whether the commands that may do anything are meant to run in the sandbox.
func (j *judge) wantsSandbox() bool {
	return j.profile == Dev || j.profile != Unrestricted && j.mayNotEdit()
}

// mayNotEdit reports whether the persona is denied every write. Its commands can still build.
func (j *judge) mayNotEdit() bool { return slices.ContainsFunc(j.rules, deniesAllEdits) }

func deniesAllEdits(entry rule.Entry) bool {
	return denies(entry) && entry.Source == fromPersona && entry.Rule.Kind == rule.Write && coversAll(entry.Rule)
}

// readable lists what allow rules name outside the workspace. A rule to write in /tmp
// counts, since it means the system's.
func (j *judge) readable() (patterns []string) {
	for _, entry := range j.rules {
		glob := entry.Rule.Glob(j.Disk.Home)
		reads := entry.Rule.Kind == rule.Read && (path.IsAbs(glob) || strings.HasPrefix(glob, ".."))
		if !denies(entry) && (reads || entry.Rule.Kind == rule.Write && strings.HasPrefix(entry.Rule.Pattern, "/tmp/")) {
			patterns = addNew(patterns, glob)
		}
	}
	return patterns
}

// isTemporary reports whether a file is in the session's own /tmp.
func (j *judge) isTemporary(file string) bool {
	return j.profile == Dev && j.Temporary != "" && strings.HasPrefix(file+"/", j.Temporary+"/")
}

// needsUnsandboxed reports whether a command names something that the sandbox would stop
// whatever a person answered.
func (j *judge) needsUnsandboxed() bool {
	return j.Effects.Unsandboxed || len(j.Effects.Hosts) > 0 || j.runs(publishes) ||
		slices.ContainsFunc(j.script.Writes, func(w shell.Write) bool { return j.protects(w.Path) || holdsHistory(w.Path) }) ||
		slices.ContainsFunc(j.script.Reads, func(r shell.Read) bool {
			return r.Depth != shell.Names && path.IsAbs(r.Path) && j.isSecret(j.fromOrigin(r.Path))
		})
}
