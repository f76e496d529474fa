package sandbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"github.com/kamaji/kamaji/workspace"
)

// Under the state folder, the sandbox keeps:
//
//	sandbox/sessions/ID/tmp        the session's /tmp
//	sandbox/sessions/ID/command*   what a running command has written that may not be kept
//	sandbox/projects/HASH/N        what a project's commands wrote to caches

// layerLife is how long a project's caches outlast their last use.
const layerLife = 30 * 24 * time.Hour

func sessionFolder(state, session string) string {
	if state == "" || !filepath.IsLocal(session) {
		return ""
	}
	if to := trace(state); to.exists {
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

// storage is one of a project's folders for caches, held by one sandbox at a time.
type storage struct {
	folder string
	// first is the folder that is taken when it is free, and whose content the others start with.
	first string
	lock  *flock.Flock
}

func claimStorage(state, project string) (storage, error) {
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
			_ = os.Chtimes(s.lock.Path(), time.Time{}, time.Now()) // at worst the caches go early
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

// Forget removes sessions' temporary files, and the caches of projects that have long been left alone.
func Forget(state string, sessions []string) (err error) {
	for _, session := range sessions {
		if folder := sessionFolder(state, session); folder != "" {
			err = errors.Join(err, workspace.RemoveTree(folder))
		}
	}
	locks, _ := fs.Glob(os.DirFS(state), "sandbox/projects/*/*.lock")
	for _, name := range slices.Backward(locks) {
		path := filepath.Join(state, name)
		if info, failure := os.Stat(path); failure != nil || time.Since(info.ModTime()) < layerLife {
			continue
		}
		lock := flock.New(path)
		if locked, _ := lock.TryLock(); locked {
			err = errors.Join(err, workspace.RemoveTree(path[:len(path)-len(".lock")]), lock.Unlock())
		}
	}
	return err
}
