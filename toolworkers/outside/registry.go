package outside

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/atomicfile"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/userfile"
)

const (
	maxName     = 48
	maxCardSize = 512 << 10
)

// board is the folder of cards, locks and claims.
type board string

func boardIn(stateDir string) board { return board(filepath.Join(stateDir, "workers")) }

func (b board) cardFile(name string) string { return filepath.Join(string(b), name+".json") }
func (b board) lockFile(name string) string { return filepath.Join(string(b), name+".lock") }

func validName(name string) bool {
	return name != "" && len(name) <= maxName && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

// post announces a tool until remove is called or the process ends.
func (b board) post(ctx context.Context, c card) (remove func(), _ error) {
	if err := os.MkdirAll(string(b), 0o700); err != nil {
		return nil, err
	}
	// Whoever looks whether it is held holds it for a moment.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	lock := flock.New(b.lockFile(c.Name))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, errors.New("another worker serves it already; stop that one, or choose another name")
	} else if err != nil {
		return nil, err
	}
	remove = func() {
		_ = os.Remove(b.cardFile(c.Name)) // without its lock, a card counts for nothing
		_ = lock.Unlock()
	}
	content, err := json.Marshal(c)
	if err == nil {
		err = atomicfile.WriteCache(b.cardFile(c.Name), content)
	}
	if err != nil {
		remove()
	}
	return remove, err
}

// alive reports whether a worker holds a tool's lock.
func (b board) alive(name string) bool {
	probe := flock.New(b.lockFile(name), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free
}

// read fails with [fs.ErrNotExist] unless the tool's worker lives.
func (b board) read(name string) (c card, _ error) {
	if !validName(name) || !b.alive(name) {
		return c, fs.ErrNotExist
	}
	content, err := userfile.ReadBytes(b.cardFile(name), maxCardSize)
	if err == nil {
		err = json.Unmarshal(content, &c)
	}
	if err == nil && c.Version != version {
		err = fmt.Errorf("it speaks version %d and this Kamaji %d; update the older", c.Version, version)
	}
	c.Name = name
	return c, err
}

func (b board) names() (names []string) {
	entries, _ := os.ReadDir(string(b)) // there is no folder until there has been a worker
	for _, entry := range entries {
		if name, isCard := strings.CutSuffix(entry.Name(), ".json"); isCard {
			names = append(names, name)
		}
	}
	return names
}

// claimFile is named for the call alone, so that it binds every worker there will be.
func (b board) claimFile(call protocol.CallRef) string {
	hash := events.ContentHash([]byte(call.Session + "\x00" + call.Call))
	return filepath.Join(string(b), hash[len(hash)-32:]+".claim")
}

// claim fails with [fs.ErrExist] if the call has been claimed. It is not synced:
// a power cut ends Kamaji too, which then never asks again.
func (b board) claim(call protocol.CallRef) error {
	file, err := os.OpenFile(b.claimFile(call), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// release is for a call that the ledger would now refuse.
func (b board) release(call protocol.CallRef) { _ = os.Remove(b.claimFile(call)) }
