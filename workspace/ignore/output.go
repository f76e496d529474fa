package ignore

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Rebuildable reports whether an excluded entry was installed or built, and so can be rebuilt. A name that people also
// use counts only if the folder above is not excluded: data/target may be data.
func Rebuildable(name string, isDir, inExcluded bool) bool {
	if !isDir {
		return slices.Contains(compiledSuffixes, filepath.Ext(name))
	}
	return slices.Contains(toolFolders, name) || filepath.Ext(name) == ".egg-info" || !inExcluded && slices.Contains(buildFolders, name)
}

var (
	toolFolders = strings.Fields(`node_modules bower_components .yarn .pnpm-store .venv .bundle .build DerivedData .gradle
		.next .nuxt .svelte-kit .turbo .parcel-cache .dart_tool .zig-cache zig-out __pycache__ .pytest_cache
		.mypy_cache .ruff_cache .hypothesis .tox .nox .eggs`)
	buildFolders     = strings.Fields(`venv vendor Pods deps _build target build dist obj coverage htmlcov .cache`)
	compiledSuffixes = strings.Fields(`.pyc .o .class .tsbuildinfo .eslintcache .coverage`)
	// Builds write these too, but a file with one may be the only copy.
	otherSuffixes = strings.Fields(`.egg-info .a .so .dylib .d .test`)
)

// OutputFolders are the names that tools give to dependencies, caches and what they build.
var OutputFolders = slices.Concat(toolFolders, buildFolders)

// IsOutput reports whether a name is one that builds and tests write, if git ignores it too.
func IsOutput(name string) bool {
	suffix := filepath.Ext(name)
	return slices.Contains(OutputFolders, name) || slices.Contains(compiledSuffixes, suffix) || slices.Contains(otherSuffixes, suffix)
}

// IsEnvironment reports whether a folder is the top of an installed environment.
func IsEnvironment(folder string) bool { return holdsAny(folder, "pyvenv.cfg", "conda-meta") }

// IsConfiguredBuild reports whether a folder is the top of a build of CMake, Ninja or Autoconf.
func IsConfiguredBuild(folder string) bool {
	return holdsAny(folder, "CMakeCache.txt", "build.ninja", "config.status")
}

// IsMarkedOutput reports whether a folder of any name shows by its content that a tool made it.
func IsMarkedOutput(folder string) bool {
	return IsEnvironment(folder) || IsConfiguredBuild(folder) || holdsAny(folder, "CACHEDIR.TAG")
}

func holdsAny(folder string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Lstat(filepath.Join(folder, name))
		return err == nil
	})
}
