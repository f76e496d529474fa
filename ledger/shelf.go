package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/atomicfile"
)

// ErrBusy reports a session that another writer has.
var ErrBusy error = bus.Error{Kind: "busy", Text: "it is running in another process; wait for it, or watch it with `kamaji attach`"}

// The kinds of thing on a shelf.
const (
	headsDir    = "heads"
	importedDir = "imported"
	flagsDir    = "flags"
)

// shelf keeps the little that lies outside the stream, by kind and name, and knows
// which sessions have a writer.
type shelf interface {
	get(ctx context.Context, kind, name string) (content []byte, found bool, _ error)
	// put returns once the content is on disk.
	put(ctx context.Context, kind, name string, content []byte) error
	drop(ctx context.Context, kind, name string) error
	names(ctx context.Context, kind string) ([]string, error)
	// where tells a person where to look.
	where(kind, name string) string

	// hold makes the caller a session's writer, or fails with [ErrBusy]. A shelf that
	// cannot be sure of that calls challenged whenever another process asks after it.
	hold(ctx context.Context, session string, challenged func()) (holding, error)
	// held reports whether a live process is the session's writer.
	held(ctx context.Context, session string) bool
	// headLag is how long a writer lets pass between two heads.
	headLag() time.Duration
}

// holding is a session's head, in the hands of its one writer.
type holding interface {
	write(ctx context.Context, head []byte) error
	release()
}

// folder is the shelf of an embedded bus. The lock on a head's file marks its writer.
type folder string

// headSize is what every head is padded to: one sector, written in place.
const headSize = 512

func (f folder) where(kind, name string) string { return filepath.Join(string(f), kind, name) }

func (f folder) get(_ context.Context, kind, name string) ([]byte, bool, error) {
	// A read that overlaps a write may see some of each, so take what is read twice.
	var saved []byte
	for {
		again, err := os.ReadFile(f.where(kind, name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, false, nil
		case err != nil, bytes.Equal(again, saved):
			return saved, true, err
		}
		saved = again
	}
}

func (f folder) put(_ context.Context, kind, name string, content []byte) error {
	if err := os.MkdirAll(f.where(kind, ""), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(f.where(kind, name), content)
}

func (f folder) drop(_ context.Context, kind, name string) error {
	return os.RemoveAll(f.where(kind, name))
}

func (f folder) names(_ context.Context, kind string) (names []string, _ error) {
	files, err := os.ReadDir(f.where(kind, ""))
	for _, file := range files {
		names = append(names, file.Name())
	}
	return names, err
}

func (f folder) hold(ctx context.Context, session string, _ func()) (holding, error) {
	// A listing holds the lock for an instant, to see whether anyone else does.
	briefly, cancel := context.WithTimeoutCause(ctx, 250*time.Millisecond, ErrBusy)
	defer cancel()
	lock, err := awaitLock(briefly, f.where(headsDir, session))
	return headFile{lock}, err
}

func (f folder) held(_ context.Context, session string) bool {
	probe := flock.New(f.where(headsDir, session), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free
}

// headLag spares a burst of steps most of its signatures.
func (folder) headLag() time.Duration { return 50 * time.Millisecond }

type headFile struct{ lock *flock.Flock }

func (h headFile) write(_ context.Context, head []byte) error {
	file, err := os.OpenFile(h.lock.Path(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%-*s\n", headSize-1, head)
	return errors.Join(err, file.Close())
}

func (h headFile) release() {
	if info, err := h.lock.Stat(); err == nil && info.Size() == 0 {
		_ = os.Remove(h.lock.Path()) // the session never began
	}
	_ = h.lock.Unlock() // exiting frees it in any case
}
