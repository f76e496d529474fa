package policy

import (
	"path"
	"slices"

	"github.com/kamaji/kamaji/permissions/internal/shell"
	"github.com/kamaji/kamaji/workspace/gitconfig"
)

// A program that only reads may still start others: git runs what its configuration
// names, and a toolchain fetches the version that the workspace asks for. In a line
// that only reads, variables turn that off. In any other line they would also change
// what the other commands do, so there such a reader needs permission.

// runsAnything reports whether the profile lets any program of this line run without asking.
func (j *judge) runsAnything() bool {
	return !j.Standing.ReadOnly && (j.profile == Unrestricted || j.profile == Dev && j.sandboxed)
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
