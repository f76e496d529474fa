package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/gitrepo"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// temporary are the folders of which a sandbox on Linux has its own.
var temporary = []string{"/tmp", "/var/tmp", "/dev/shm"}

// Temporary is a session's /tmp, for a tool that is to see what commands see. The
// zero Temporary is the system's.
type Temporary struct {
	Folder string
	kept   []string
}

// Temporary returns the /tmp of the commands that run under some rules.
func (s *Sandbox) Temporary(rules Rules) Temporary {
	folder, kept := TemporaryFolder(s.options.State, rules.Session), s.options.keptEntries(rules)
	if folder == "" || runtime.GOOS != "linux" || slices.Contains(kept, "/tmp") || os.MkdirAll(folder, 0o700) != nil {
		return Temporary{}
	}
	return Temporary{folder, kept}
}

// Real returns where a clean, absolute path is outside the sandbox.
func (t Temporary) Real(path string) string {
	if t.Folder == "" || !workspace.Within(path, "/tmp") || withinAny(path, t.kept) || workspace.Within(path, t.Folder) {
		return path
	}
	return t.Folder + path[len("/tmp"):]
}

// Readable is [Temporary.Real], unless only the system has the path: a user may have named it.
func (t Temporary) Readable(path string) string {
	if own := t.Real(path); exists(own) || !exists(path) {
		return own
	}
	return path
}

// keptEntries lists what stays in sight of the system's temporary folders: the entries
// that hold something which the work needs, or a whole folder if the workspace holds it.
func (o Options) keptEntries(rules Rules) (entries []string) {
	repository := gitrepo.Find(rules.Workspace, o.home())
	candidates := append(repository.Alternates(), rules.Workspace, rules.Origin, repository.Common)
	for name, value := range o.Environ {
		if strings.Contains(value, "/") && !slices.Contains(unset, name) && name != "OLDPWD" {
			candidates = append(candidates, filepath.SplitList(value)...)
		}
	}
	for _, name := range topLinks(rules.Workspace) {
		candidates = append(candidates, filepath.Join(rules.Workspace, name))
	}
	var needed []string
	for _, candidate := range sorted(candidates) {
		if filepath.IsAbs(candidate) {
			if to := trace(candidate); to.exists && to.mode.IsDir() {
				needed = append(needed, to.steps...)
			}
		}
	}
	for _, pattern := range rules.Readable {
		if base, rest := pathglob.Split(pattern); slices.Contains(temporary, base) {
			needed = append(needed, expand(rules.Workspace, []string{base + "/" + cmp.Or(rest, "*")})...)
		} else {
			needed = append(needed, base)
		}
	}
	for _, folder := range temporary {
		if workspace.Within(folder, rules.Workspace) {
			entries = append(entries, folder)
			continue
		}
		for _, path := range needed {
			if below, ok := strings.CutPrefix(path, folder+"/"); ok {
				name, _, _ := strings.Cut(below, "/")
				entries = append(entries, filepath.Join(folder, name))
			}
		}
	}
	return sorted(entries)
}
