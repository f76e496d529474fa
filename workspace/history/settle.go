package history

import (
	"os"
	"path/filepath"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
)

// The kernel tells when a write begins, and not when it has ended. A recorder finds that out by looking.

const (
	// settleAfter is how long a file is left alone before its change is taken as made.
	settleAfter = 50 * time.Millisecond
	// showsWithin is how long a call that was let go on takes to show, unless the disk stalls.
	showsWithin = 500 * time.Millisecond
	// doubtAfter is how long a change is taken for the command's alone while it has not shown, or its file is shared.
	doubtAfter = 2 * time.Second
	// giveUpAfter is when a call that has not shown is taken to have changed nothing.
	giveUpAfter = time.Minute
	// maxSettled bounds the work of one tick. A call's end does the rest in one pass.
	maxSettled = 100
)

func (r *Recorder) tick() {
	r.site.tidying.RLock()
	defer r.site.tidying.RUnlock()
	r.mu.Lock()
	due := len(r.pending) > 0 && r.log.file != nil
	// Among very many writes, the looks would only hold the command up.
	busy := len(r.pending) > maxSettled && time.Since(r.heard) < settleAfter/10
	r.ticking = due
	r.mu.Unlock()
	if !due {
		return
	}
	_ = os.Chtimes(r.log.path, time.Time{}, time.Now()) // after a crash, this tells how long the commands lived
	if !busy {
		_ = r.site.briefly(func() error { // with no lock, the next tick tries again
			r.settle(settleAfter, maxSettled)
			return nil
		})
	}
	time.AfterFunc(settleAfter, r.tick)
}

// settle ends up to limit changes whose files have been left alone for some time. The site is locked.
func (r *Recorder) settle(quiet time.Duration, limit int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, write := range r.pending {
		if time.Since(write.heard) < quiet {
			continue
		}
		limit--
		if limit < 0 {
			return
		}
		entry, err := r.site.Look(name)
		switch {
		case err != nil, r.mayGoOn(write, entry), entry.Size() > events.MaxFileBody && r.commands > 0:
		case entry != nil && entry.Omitted == snapshot.Special:
			_ = r.end(write, events.FileState{}) // it stays pending otherwise
		case !entry.HasBytes() || r.site.Capture(name, entry) == nil:
			_ = r.end(write, entry.State())
		}
	}
}

// mayGoOn reports whether a file may still change with no further word. It marks the change as
// inferred once that could as well be someone else's doing.
func (r *Recorder) mayGoOn(write *pendingWrite, now *snapshot.Entry) bool {
	silence, replaced := time.Since(write.heard), write.held != nil && !write.held.SameFile(now)
	write.Inferred = write.Inferred || replaced
	switch {
	case r.commands == 0:
		return false
	case now.State().Kind == events.RegularFile && isOpenForWriting(filepath.Join(r.site.Root, write.Path)):
		write.Inferred = write.Inferred || write.shared && silence > doubtAfter
		if silence > showsWithin {
			write.held = now
		}
		return true
	case now.Unchanged(write.found):
		write.idle = silence > doubtAfter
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
