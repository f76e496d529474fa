package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/atomicfile"
)

// ErrBusy reports a session that another writer has.
var ErrBusy error = bus.Error{Kind: "busy", Text: "it is running in another process; wait for it, or watch it with `kamaji attach`"}

// The kinds of metadata.
const (
	headsDir    = "heads"
	importedDir = "imported"
	flagsDir    = "flags"
)

// metadataStore keeps small values outside the stream, by kind and name, and knows which sessions have a
// writer.
type metadataStore interface {
	get(ctx context.Context, kind, name string) (content []byte, found bool, _ error)
	// put returns once the content is on disk.
	put(ctx context.Context, kind, name string, content []byte) error
	drop(ctx context.Context, kind, name string) error
	names(ctx context.Context, kind string) ([]string, error)
	// location is for error messages.
	location(kind, name string) string

	// lock makes the caller a session's writer, or fails with [ErrBusy]. If the lock is only advisory,
	// onContention is called whenever another process checks it.
	lock(ctx context.Context, session string, onContention func()) (lockedHead, error)
	// hasWriter reports whether a live process is the session's writer.
	hasWriter(ctx context.Context, session string) bool
	// headLag is the least time between two writes of a head.
	headLag() time.Duration
}

// lockedHead lets a session's writer update its head.
type lockedHead interface {
	write(ctx context.Context, head []byte) error
	release()
}

// localMetadata is the folder that an embedded bus uses. The lock on a head's file marks its writer.
type localMetadata string

// headSize is what every head is padded to: one sector, written in place.
const headSize = 512

func (m localMetadata) location(kind, name string) string {
	return filepath.Join(string(m), kind, name)
}

func (m localMetadata) get(_ context.Context, kind, name string) ([]byte, bool, error) {
	// A read that overlaps a write may see some of each, so take what is read twice.
	var saved []byte
	for {
		again, err := os.ReadFile(m.location(kind, name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, false, nil
		case err != nil, bytes.Equal(again, saved):
			return saved, true, err
		}
		saved = again
	}
}

func (m localMetadata) put(_ context.Context, kind, name string, content []byte) error {
	return atomicfile.Write(m.location(kind, name), content)
}

func (m localMetadata) drop(_ context.Context, kind, name string) error {
	return os.RemoveAll(m.location(kind, name))
}

func (m localMetadata) names(_ context.Context, kind string) (names []string, _ error) {
	files, err := os.ReadDir(m.location(kind, ""))
	for _, file := range files {
		names = append(names, file.Name())
	}
	return names, err
}

func (m localMetadata) lock(ctx context.Context, session string, _ func()) (lockedHead, error) {
	// A listing holds the lock for an instant, to see whether anyone else does.
	briefly, cancel := context.WithTimeoutCause(ctx, 250*time.Millisecond, ErrBusy)
	defer cancel()
	lock, err := awaitLock(briefly, m.location(headsDir, session))
	return headFile{lock}, err
}

func (m localMetadata) hasWriter(_ context.Context, session string) bool {
	probe := flock.New(m.location(headsDir, session), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free
}

// headLag lets a burst of commits share one signature.
func (localMetadata) headLag() time.Duration { return 50 * time.Millisecond }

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

// awaitLock locks a file, which it creates if need be. It tries once even if ctx has ended.
func awaitLock(ctx context.Context, path string) (*flock.Flock, error) {
	lock := flock.New(path, flock.SetFlag(os.O_RDWR|os.O_CREATE))
	for {
		if locked, err := lock.TryLock(); locked || err != nil {
			return lock, err
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// WasImported reports whether an event came with an import, or precedes one that did. Anyone can write
// an export, so such an event grants no permission. If the record of the import is unreadable, every
// event counts as imported.
func (l *Ledger) WasImported(session string, seq uint64) bool {
	noted, found, err := l.metadata.get(context.Background(), importedDir, session)
	if err == nil && !found {
		return false
	}
	last, err := strconv.ParseUint(string(noted), 10, 64)
	return err != nil || seq <= last
}

// noteImported is synced before the events are stored.
func (l *Ledger) noteImported(ctx context.Context, session string, seq uint64) error {
	return l.metadata.put(ctx, importedDir, session, strconv.AppendUint(nil, seq, 10))
}

// Flag sets a persistent flag that every process can check without scanning the ledger.
func (l *Ledger) Flag(ctx context.Context, name string) error {
	if _, found, err := l.metadata.get(ctx, flagsDir, bus.Token(name)); found && err == nil {
		return nil
	}
	return l.metadata.put(ctx, flagsDir, bus.Token(name), nil)
}

// Flagged reports whether a flag is set, or could not be read.
func (l *Ledger) Flagged(ctx context.Context, name string) bool {
	_, found, err := l.metadata.get(ctx, flagsDir, bus.Token(name))
	return found || err != nil
}
