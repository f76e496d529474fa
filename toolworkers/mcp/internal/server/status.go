package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/atomicfile"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/protocol"
)

// StatusDir is the folder where each process writes the status of its servers. A status
// file counts only while its lock is held, so none outlives a crash.
type StatusDir string

// Status is the content of a status file. Another release may read it: fields are only ever added.
type Status struct {
	protocol.Server
	Key   string    `json:"key"`
	Since time.Time `json:"since,omitzero"`
	Host  *address  `json:"host,omitempty"` // of a shared server
}

// Key tells apart servers of one name in different files.
func Key(file, name string) string {
	hash := events.ContentHash([]byte(file + "\x00" + name))
	return hash[len(hash)-16:]
}

func (spec Spec) stopped() Status {
	return Status{Key: Key(spec.File, spec.Name), Server: protocol.Server{
		Name: spec.Name, Description: spec.Description, File: spec.File,
		Transport: spec.Type, Target: spec.Target, State: protocol.ServerStopped,
	}}
}

// Idle describes the server as it is when no copy of it is running.
func (spec Spec) Idle(known *Catalog) protocol.Server {
	status := spec.stopped()
	if spec.Disabled {
		status.State = protocol.ServerDisabled
	}
	if known != nil {
		status.Describe(known)
	}
	return status.Server
}

// Describe adds what the server says of itself.
func (s *Status) Describe(catalog *Catalog) {
	s.Version = catalog.Version
	s.Tools = new(len(catalog.Tools))
	s.Description = cmp.Or(s.Description, catalog.Description)
}

// Measured returns the status with the current uptime and memory.
func (s Status) Measured() protocol.Server {
	if !s.Since.IsZero() {
		s.UptimeMS = max(time.Since(s.Since).Milliseconds(), 1)
	}
	if s.PID != 0 {
		s.MemoryBytes = process.Measure(s.PID).Memory
	}
	return s.Server
}

// statusFile is a status file whose lock this process holds.
type statusFile struct {
	base   string
	lock   *flock.Flock
	shared bool
}

var errAlreadyRunning = errors.New("is running already")

func (b StatusDir) sharedBase(key string) string { return filepath.Join(string(b), key) }

// lockStatus locks a shared server's one status file, or a new one for a private copy.
func (b StatusDir) lockStatus(key string, shared bool) (*statusFile, error) {
	if err := os.MkdirAll(string(b), 0o700); err != nil {
		return nil, err
	}
	p := &statusFile{base: b.sharedBase(key), shared: shared}
	if !shared {
		p.base += "-" + rand.Text()
	}
	p.lock = flock.New(p.base + ".lock")
	ctx, cancel := context.WithTimeout(context.Background(), time.Second) // a reader holds it for an instant
	defer cancel()
	if _, err := p.lock.TryLockContext(ctx, 5*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, errAlreadyRunning
	} else if err != nil {
		return nil, err
	}
	return p, nil
}

func (p *statusFile) write(status Status) error {
	content, err := json.Marshal(status)
	if err != nil {
		return err
	}
	return atomicfile.WriteCache(p.base+".json", content)
}

// remove leaves a shared server's lock file, on which its next host may be waiting.
func (p *statusFile) remove() {
	if p == nil {
		return
	}
	_ = os.Remove(p.base + ".json")
	if !p.shared {
		_ = os.Remove(p.base + ".lock")
	}
	_ = p.lock.Close()
}

// read returns the status of a running server, and removes the files of a dead one.
func read(base string) (status Status, alive bool) {
	content, err := os.ReadFile(base + ".json")
	if err != nil {
		return status, false
	}
	valid := json.Unmarshal(content, &status) == nil
	lock := flock.New(base + ".lock")
	free, err := lock.TryRLock()
	if free {
		(&statusFile{base: base, lock: lock, shared: !strings.Contains(filepath.Base(base), "-")}).remove()
	}
	return status, valid && err == nil && !free
}

// List returns the status of every copy of a server, in any process.
func (b StatusDir) List() (statuses []Status) {
	entries, _ := os.ReadDir(string(b))
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".json"); ok {
			if status, alive := read(filepath.Join(string(b), name)); alive {
				statuses = append(statuses, status)
			}
		}
	}
	return statuses
}

// Shared returns the status of a shared server, if it has a host.
func (b StatusDir) Shared(key string) (Status, bool) {
	status, alive := read(b.sharedBase(key))
	return status, alive && status.Host != nil
}
