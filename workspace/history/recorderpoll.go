package history

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
)

// The kernel reports when a write begins, but not when it ends. A recorder polls for that.

const (
	// quietPeriod is how long a file must be left alone before its change counts as complete.
	quietPeriod = 50 * time.Millisecond
	// visibleWithin is how long a resumed system call takes to show on disk, unless the disk stalls.
	visibleWithin = 500 * time.Millisecond
	// inferAfter is how long a change counts as the command's alone while it has not shown, or its file is shared.
	inferAfter = 2 * time.Second
	// giveUpAfter is when a system call that has not shown counts as having changed nothing.
	giveUpAfter = time.Minute
	// maxPerTick bounds the work of one tick. A call's end does the rest in one pass.
	maxPerTick = 100
)

func (r *Recorder) tick() {
	r.site.background.RLock()
	defer r.site.background.RUnlock()
	r.mu.Lock()
	due := len(r.pending) > 0 && r.log.file != nil
	// During a burst of writes, polling would only slow the command down.
	busy := len(r.pending) > maxPerTick && time.Since(r.notifiedAt) < quietPeriod/10
	r.ticking = due
	r.mu.Unlock()
	if !due {
		return
	}
	_ = os.Chtimes(r.log.path, time.Time{}, time.Now()) // after a crash, this shows how long the commands lived
	if !busy {
		_ = r.site.withBatchLock(func() error { // with no lock, the next tick tries again
			r.endQuietWrites(quietPeriod, maxPerTick)
			return nil
		})
	}
	time.AfterFunc(quietPeriod, r.tick)
}

// endQuietWrites ends up to limit changes whose files have been left alone for some time. The site is locked.
func (r *Recorder) endQuietWrites(quiet time.Duration, limit int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, write := range r.pending {
		if time.Since(write.notifiedAt) < quiet {
			continue
		}
		limit--
		if limit < 0 {
			return
		}
		entry, err := r.site.Stat(name)
		switch {
		case err != nil, r.mayStillChange(write, entry), entry.Size() > events.MaxFileBody && r.commands > 0:
		case entry != nil && entry.Omitted == snapshot.Special:
			_ = r.end(write, events.FileState{}) // it stays pending otherwise
		case !entry.HasBytes() || r.site.Capture(name, entry) == nil:
			_ = r.end(write, entry.State())
		}
	}
}

// mayStillChange reports whether a file may change again with no further notice. It marks the change as inferred once
// someone else could have made it.
func (r *Recorder) mayStillChange(write *pendingWrite, now *snapshot.Entry) bool {
	silence := time.Since(write.notifiedAt)
	replaced := write.held != nil && !write.held.SameFile(now)
	write.Inferred = write.Inferred || replaced
	switch {
	case r.commands == 0:
		return false
	case now.State().Kind == events.RegularFile && isOpenForWriting(filepath.Join(r.site.Root, write.Path)):
		write.Inferred = write.Inferred || write.shared && silence > inferAfter
		if silence > visibleWithin {
			write.held = now
		}
		return true
	case now.Unchanged(write.found):
		write.idle = silence > inferAfter
		return silence < giveUpAfter
	}
	return false
}

func (r *Recorder) end(write *pendingWrite, after events.FileState) error {
	ended := write.loggedWrite
	ended.After, ended.Ended, ended.Inferred = after, true, write.Inferred || write.idle
	err := r.log.add(ended)
	if err == nil {
		delete(r.pending, write.Path)
	}
	return err
}

// Rewrite calls Change for each hard link to a file in the workspace. shared is set if the file is opened as a
// database is, so that others may write to it meanwhile.
func (r *Recorder) Rewrite(absolute string, shared bool) error {
	err := r.Change(absolute)
	if shared {
		r.mu.Lock()
		if write := r.pending[workspace.Rel(r.site.Root, absolute)]; write != nil {
			write.shared = true
		}
		r.mu.Unlock()
	}
	inode, linked := linkedInode(absolute)
	if !linked || r.isLeftOut(absolute) {
		return err
	}
	r.mu.Lock()
	all := r.linked
	r.mu.Unlock()
	if all[inode] == nil {
		all = r.findLinked()
		r.mu.Lock()
		r.linked = all
		r.mu.Unlock()
	}
	for _, name := range all[inode] {
		err = errors.Join(err, r.Change(name))
	}
	return err
}

func linkedInode(absolute string) (inode uint64, linked bool) {
	var stat syscall.Stat_t
	err := syscall.Lstat(absolute, &stat)
	return stat.Ino, err == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFREG && stat.Nlink > 1
}

// findLinked walks the workspace, the only way to find a file's other hard links.
func (r *Recorder) findLinked() map[uint64][]string {
	all := map[uint64][]string{}
	_ = filepath.WalkDir(r.site.Root, func(absolute string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && absolute != r.site.Root && r.isLeftOut(absolute) {
			return fs.SkipDir
		}
		if inode, linked := linkedInode(absolute); linked {
			all[inode] = append(all[inode], absolute)
		}
		return nil
	})
	return all
}
