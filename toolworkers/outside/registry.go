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
	maxName         = 48
	maxManifestSize = 512 << 10
)

// registry is the folder of manifests, locks and claims.
type registry string

func registryIn(stateDir string) registry { return registry(filepath.Join(stateDir, "workers")) }

func (r registry) manifestFile(name string) string { return filepath.Join(string(r), name+".json") }
func (r registry) lockFile(name string) string     { return filepath.Join(string(r), name+".lock") }

func validName(name string) bool {
	return name != "" && len(name) <= maxName && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

// register announces a tool until remove is called or the process ends.
func (r registry) register(ctx context.Context, m manifest) (remove func(), _ error) {
	if err := os.MkdirAll(string(r), 0o700); err != nil {
		return nil, err
	}
	// Wait briefly, because alive takes the lock for an instant.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	lock := flock.New(r.lockFile(m.Name))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, errors.New("another worker serves it already; stop that one, or choose another name")
	} else if err != nil {
		return nil, err
	}
	remove = func() {
		_ = os.Remove(r.manifestFile(m.Name)) // a manifest is ignored once its lock is free
		_ = lock.Unlock()
	}
	content, err := json.Marshal(m)
	if err == nil {
		err = atomicfile.WriteCache(r.manifestFile(m.Name), content)
	}
	if err != nil {
		remove()
	}
	return remove, err
}

// alive reports whether a worker holds a tool's lock.
func (r registry) alive(name string) bool {
	probe := flock.New(r.lockFile(name), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free
}

// read fails with [fs.ErrNotExist] unless the tool's worker is running.
func (r registry) read(name string) (m manifest, _ error) {
	if !validName(name) || !r.alive(name) {
		return m, fs.ErrNotExist
	}
	content, err := userfile.ReadBytes(r.manifestFile(name), maxManifestSize)
	if err == nil {
		err = json.Unmarshal(content, &m)
	}
	if err == nil && m.Version != version {
		err = fmt.Errorf("it speaks version %d and this Kamaji %d; update the older", m.Version, version)
	}
	m.Name = name
	return m, err
}

func (r registry) names() (names []string) {
	entries, _ := os.ReadDir(string(r)) // there is no folder until there has been a worker
	for _, entry := range entries {
		if name, isManifest := strings.CutSuffix(entry.Name(), ".json"); isManifest {
			names = append(names, name)
		}
	}
	return names
}

// claimFile does not depend on the worker, so a restarted worker sees the claim too.
func (r registry) claimFile(call protocol.CallRef) string {
	hash := events.ContentHash([]byte(call.Session + "\x00" + call.Call))
	return filepath.Join(string(r), hash[len(hash)-32:]+".claim")
}

// claim fails with [fs.ErrExist] if the call is already claimed. It needs no sync: a power cut also ends
// Kamaji, which never sends the call again.
func (r registry) claim(call protocol.CallRef) error {
	file, err := os.OpenFile(r.claimFile(call), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// release is safe only once the ledger would refuse the call.
func (r registry) release(call protocol.CallRef) { _ = os.Remove(r.claimFile(call)) }
