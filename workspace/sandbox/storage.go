package sandbox

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/gitrepo"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// Under the state folder, the sandbox keeps:
//
//	sandbox/sessions/ID/tmp        the session's /tmp
//	sandbox/sessions/ID/command*   what a running command has written that may not be kept
//	sandbox/projects/HASH/N        what a project's commands wrote to caches

// cacheLifetime is how long a project's caches are kept after their last use.
const cacheLifetime = 30 * 24 * time.Hour

func sessionFolder(state, session string) string {
	if state == "" || !filepath.IsLocal(session) {
		return ""
	}
	if to := resolvePath(state); to.exists {
		state = to.path
	}
	return filepath.Join(state, "sandbox", "sessions", session)
}

// TemporaryFolder returns where a session's temporary files are kept, with links
// resolved. It is empty if there is no state folder or no session.
func TemporaryFolder(state, session string) string {
	if folder := sessionFolder(state, session); folder != "" {
		return filepath.Join(folder, "tmp")
	}
	return ""
}

// storage is one of a project's folders for caches, locked by one sandbox at a time.
type storage struct {
	folder string
	// first is the preferred folder. The others start with its content.
	first string
	lock  *flock.Flock
}

func lockStorage(state, project string) (storage, error) {
	base := filepath.Join(state, "sandbox", "projects", shortHash(project))
	if err := os.MkdirAll(base, 0o700); err != nil {
		return storage{}, err
	}
	for n := 0; ; n++ {
		s := storage{folder: filepath.Join(base, strconv.Itoa(n)), first: filepath.Join(base, "0")}
		s.lock = flock.New(s.folder + ".lock")
		if locked, err := s.lock.TryLock(); err != nil {
			return storage{}, err
		} else if locked {
			_ = os.Chtimes(s.lock.Path(), time.Time{}, time.Now()) // at worst the caches expire early
			return s, nil
		}
	}
}

func (s storage) release() {
	if s.lock != nil {
		_ = s.lock.Unlock()
	}
}

func shortHash(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// Forget removes sessions' temporary files, and the caches of projects that have not been used for a long time.
func Forget(state string, sessions []string) (err error) {
	for _, session := range sessions {
		if folder := sessionFolder(state, session); folder != "" {
			err = errors.Join(err, workspace.RemoveTree(folder))
		}
	}
	locks, _ := fs.Glob(os.DirFS(state), "sandbox/projects/*/*.lock")
	for _, name := range slices.Backward(locks) {
		path := filepath.Join(state, name)
		if info, failure := os.Stat(path); failure != nil || time.Since(info.ModTime()) < cacheLifetime {
			continue
		}
		lock := flock.New(path)
		if locked, _ := lock.TryLock(); locked {
			err = errors.Join(err, workspace.RemoveTree(path[:len(path)-len(".lock")]), lock.Unlock())
		}
	}
	return err
}

// temporary lists the folders that a sandbox on Linux replaces with its own.
var temporary = []string{"/tmp", "/var/tmp", "/dev/shm"}

// Temporary is a session's /tmp, for a tool that must see what commands see. The
// zero Temporary is the system's.
type Temporary struct {
	Folder string
	kept   []string
}

// Temporary returns the /tmp of the commands that run under some rules.
func (s *Sandbox) Temporary(rules Rules) Temporary {
	folder := TemporaryFolder(s.options.State, rules.Session)
	kept := s.options.keptEntries(rules)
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

// keptEntries lists what stays visible in the system's temporary folders: the entries that contain something the
// project needs, or a whole folder if it is in the workspace.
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
			if to := resolvePath(candidate); to.exists && to.mode.IsDir() {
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
