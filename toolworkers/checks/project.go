package checks

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/internal/userfile"
)

const (
	maxManifest = 4 << 20
	// These bound the search below a root for tests, and for projects of their own.
	maxFolders = 256
	maxDepth   = 3
)

var manifests = []string{
	"go.mod", "go.work", "Cargo.toml", "package.json", "pyproject.toml", "pytest.ini", "setup.py", "setup.cfg", "tox.ini",
	"requirements.txt", "pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts",
	"GNUmakefile", "makefile", "Makefile", "mise.toml", ".mise.toml",
}

// skippedFolders are the subfolders that are not searched for nested projects.
var skippedFolders = strings.Fields(`doc docs site website example examples sample samples demo demos
	bench benches benchmark benchmarks fuzz test tests testdata fixtures template templates tools scripts
	vendor third_party external deps node_modules build dist out target venv env`)

// project is a folder that may be a project's root.
type project struct {
	Checker
	folder  string // absolute
	entries func() []os.DirEntry
}

func (c Checker) project(folder string) project {
	return project{Checker: c, folder: folder, entries: sync.OnceValue(func() []os.DirEntry {
		entries, _ := os.ReadDir(folder) // a folder that cannot be listed is no project
		return entries
	})}
}

func (p project) installed(program string) bool {
	_, err := p.Runner.LookPath(program)
	return err == nil
}

// has reports whether any of the files is there. A name may be a glob.
func (p project) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		first, rest, deeper := strings.Cut(name, "/")
		isGlob := strings.ContainsAny(first, "*?[")
		return slices.ContainsFunc(p.entries(), func(entry os.DirEntry) bool {
			matched := first == entry.Name()
			if isGlob {
				matched, _ = filepath.Match(first, entry.Name())
			}
			return matched && (!deeper || p.project(filepath.Join(p.folder, entry.Name())).has(rest))
		})
	})
}

// read returns the first of the files that can be read.
func (p project) read(names ...string) string {
	for _, name := range names {
		if content, err := userfile.Read(filepath.Join(p.folder, name), maxManifest); err == nil {
			return content
		}
	}
	return ""
}

// parent returns the folder above, unless that is past the repository's root, or is
// a home folder or a shared one such as /tmp.
func (p project) parent() (project, bool) {
	above := filepath.Dir(p.folder)
	info, err := os.Stat(above)
	if err != nil || p.has(".git") || above == p.Home || above == filepath.Dir(above) || info.Mode()&fs.ModeSticky != 0 {
		return p, false
	}
	return p.project(above), true
}

// ancestors lists the folder and those above it that could be its project's root.
func (p project) ancestors() (folders []project) {
	for more := true; more; p, more = p.parent() {
		folders = append(folders, p)
	}
	return folders
}

// findUpward returns the path to the nearest of some files, here or in a folder above.
func (p project) findUpward(names ...string) string {
	for up, above := range p.ancestors() {
		if at := slices.IndexFunc(names, func(name string) bool { return above.has(name) }); at >= 0 {
			return strings.Repeat("../", up) + names[at]
		}
	}
	return ""
}

// root returns the nearest project that holds a folder, and its kinds. Test files alone
// make only the workspace a project, or pytest would be run from tests/.
func (c Checker) root(workspace, folder string) (project, []commands) {
	for _, p := range c.project(folder).ancestors() {
		if p.has(manifests...) {
			if kinds := detect(p); kinds != nil {
				return p, kinds
			}
		}
	}
	p := c.project(workspace)
	return p, detect(p)
}

// part is a kind of project, and where it is.
type part struct {
	commands
	folder string
}

// below lists the folders under a project that could hold a part of it, the nearest first.
func (p project) below() []project {
	var found []project
	for depth, level := 0, []project{p}; depth < maxDepth; depth++ {
		start := len(found)
		for _, parent := range level {
			for _, entry := range parent.entries() {
				name := strings.ToLower(entry.Name())
				if !entry.IsDir() || strings.ContainsAny(name[:1], "._") ||
					slices.Contains(skippedFolders, name) || len(found) == maxFolders {
					continue
				}
				if folder := p.project(filepath.Join(parent.folder, entry.Name())); !folder.has(".git") {
					found = append(found, folder)
				}
			}
		}
		level = found[start:]
	}
	return found
}

// parts returns a root's own kinds, then the projects below it that none above them checks.
func (p project) parts(kinds []commands) (parts []part) {
	for _, kind := range kinds {
		parts = append(parts, part{kind, p.folder})
	}
	for _, folder := range p.below() {
		if !folder.has(manifests...) {
			continue
		}
		for _, found := range detect(folder) {
			if !slices.ContainsFunc(parts, func(above part) bool {
				return above.kind == found.kind && !above.standalone && strings.HasPrefix(folder.folder, above.folder+"/")
			}) {
				parts = append(parts, part{found, folder.folder})
			}
		}
	}
	return parts
}

// hasGoTests looks at the whole tree, but usually stops early.
func (p project) hasGoTests() (found bool) {
	_ = filepath.WalkDir(p.folder, func(_ string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules"):
			return filepath.SkipDir
		case strings.HasSuffix(entry.Name(), "_test.go"):
			found = true
			return filepath.SkipAll
		}
		return nil
	})
	return found
}
