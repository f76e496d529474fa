package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/permissions/internal/shell"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/workspace/gitconfig"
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

// A program that only reads may still start others: git runs what its configuration
// names, and a toolchain fetches the version that the workspace asks for. In a line
// that only reads, variables turn that off. In any other line they would also change
// what the other commands do, so there such a reader needs permission.

// runsAnything reports whether the profile lets any program of this line run without asking.
func (j *judge) runsAnything() bool {
	return !j.Access.ReadOnly && (j.profile == Unrestricted || j.profile == Dev && j.sandboxed)
}

func (j *judge) gitOverrides() (overrides []gitconfig.Override) {
	for _, folder := range slices.Compact(slices.Sorted(slices.Values(j.script.Repositories))) {
		for _, override := range j.GitOverrides(j.Disk.Abs(folder)) {
			overrides = addNew(overrides, override)
		}
	}
	return overrides
}

// installsPackages is false for a line that commits too, whose hooks must run.
func (j *judge) installsPackages() bool {
	const installers = "npm install,npm i,npm ci,pnpm install,pnpm i,pnpm add,yarn install,yarn add,bun install,bun add"
	runs := func(list string) bool {
		return j.runs(func(c shell.Command) bool { return c.Role == shell.Arbitrary && matchesAny(c, list) })
	}
	bareYarn := j.runs(func(c shell.Command) bool { return slices.Equal(c.Words, []string{"yarn"}) })
	return (bareYarn || runs(installers)) && !runs(committing)
}

// readerEnv returns the variables that keep a line from starting what it need not.
func (j *judge) readerEnv() (env []string) {
	if j.sandboxed && j.installsPackages() { // husky's installer would fail on the hooks, and the installation with it
		return []string{"HUSKY=0"}
	}
	if j.Effects.Command == "" || j.runsAnything() || !j.onlyReads() {
		return nil
	}
	if len(j.script.Repositories) > 0 {
		env = append(gitconfig.NoFetch(), "GIT_EXTERNAL_DIFF")
		if overrides := j.gitOverrides(); len(overrides) > 0 {
			env = append(env, gitconfig.Variable(overrides))
		}
	}
	if j.runs(func(c shell.Command) bool { return c.Toolchain }) {
		env = append(env, "GOTOOLCHAIN=local", "COREPACK_ENABLE_NETWORK=0", "MISE_AUTO_INSTALL=false")
	}
	return env
}

// mayStart tells what a reader could start in a line that does more than read. It is
// empty if nothing, or if the same program is being judged for more than reading anyway.
func (j *judge) mayStart(c shell.Command) string {
	name := path.Base(c.Words[0])
	acts := func(other shell.Command) bool {
		return other.Role == shell.Arbitrary && path.Base(other.Words[0]) == name
	}
	switch {
	case name != "git" && name != "go", j.runsAnything(), j.onlyReads(), j.runs(acts):
		return ""
	case name == "go":
		return "may download and run the toolchain that go.mod names, unless it is run by itself"
	}
	for _, override := range j.gitOverrides() {
		if override.Local {
			return "may run a program through the repository's " + override.Key + ", unless it is run by itself"
		}
	}
	return ""
}
