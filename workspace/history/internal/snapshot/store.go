// Package snapshot keeps whole states of a workspace, and finds what differs
// between two of them.
//
// A snapshot is a tree of folders, each stored under the hash of its entries. An
// entry holds what stat said too, so any snapshot can be the cache for the next
// scan. The store survives the death of any process, but is synced only on
// request, so all that is read from it is checked against its hash.
package snapshot

import (
	"context"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
)

// Hash names an object: some or all of a file's content, or part of a folder.
type Hash [sha256.Size]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// ParseHash returns the zero Hash, which names nothing, for text that is not one.
func ParseHash(text string) (hash Hash) {
	if decoded, err := hex.DecodeString(text); err == nil && len(decoded) == len(hash) {
		copy(hash[:], decoded)
	}
	return hash
}

// The ways in which an object cannot be read. One that is damaged is dropped, so
// that it is stored again when it is next met.
var (
	ErrMissing = errors.New("this machine's snapshots do not hold it")
	ErrDamaged = errors.New("its stored copy is damaged")
)

// Options configure a [Store].
type Options struct {
	Dir     string
	KeyFile string // made if it is missing; stores may share it
	Limit   int64  // in bytes, or 0 for none: see [Store.Room]
	// Unmask puts secrets back into what the first release stored with masks.
	Unmask func(string) string
}

// Store holds each object once, for any number of processes. Its methods may be
// called, from any goroutine, only between Lock and Unlock.
type Store struct {
	Options
	cipher cipher.AEAD
	turn   chan struct{}
	lock   fileLock

	mu      sync.Mutex
	index   *index // nil while the store is closed
	packs   *packs
	failure error // of a write since the last Flush
	granted int64 // how much may be written before the disk is looked at again
	epoch   int   // changes whenever objects may have gone
}

// NewStore opens nothing until the store is locked.
func NewStore(options Options) *Store {
	lock := fileLock{Flock: flock.New(filepath.Join(options.Dir, "lock")), timeout: heartbeatTimeout}
	return &Store{Options: options, turn: make(chan struct{}, 1), lock: lock}
}

// Lock waits for the store, and catches up with what other processes added.
func (s *Store) Lock(ctx context.Context) error {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	err := s.lock.acquire(ctx)
	if err == nil {
		err = s.catchUp()
	}
	if err != nil {
		s.close()
		s.Unlock()
		return fmt.Errorf("open the file history in %s: %w", s.Dir, err)
	}
	return nil
}

// Unlock gives the store up.
func (s *Store) Unlock() {
	_ = s.Flush() // whoever relies on the objects has flushed, and heard of a failure
	s.lock.release()
	<-s.turn
}

func (s *Store) close() {
	if s.index != nil {
		_ = s.index.file.Close()
		s.packs.close()
	}
	s.index, s.packs, s.failure = nil, nil, nil
	s.epoch++
}

func (s *Store) catchUp() error {
	s.granted = 0
	if s.index != nil && s.index.catchUp() {
		return s.packs.seekEnd()
	}
	err := s.open()
	if errors.Is(err, fs.ErrNotExist) {
		err = s.empty("their index or pack was missing or damaged")
	}
	if err != nil {
		return err
	}
	return s.useKey()
}

func (s *Store) open() error {
	s.close()
	index, err := openIndex(s.Dir)
	if err != nil {
		return err
	}
	packs, err := openPacks(s.Dir, index.pack)
	if err != nil {
		return errors.Join(err, index.file.Close())
	}
	s.index, s.packs = index, packs
	// A power cut may keep a record and lose its object, whose place the next one takes.
	var lost []string
	for hash, at := range index.places {
		if !packs.holds(at) {
			index.remove(hash)
			lost = append(lost, hash.String())
		}
	}
	if !index.sweeping {
		s.noteLoss(lost...)
	}
	return s.flush()
}

// empty starts the store anew.
func (s *Store) empty(cause string) error {
	if hasRemains(s.Dir) {
		s.noteLoss(cause)
	}
	name, err := replacePacks(s.Dir)
	if err == nil {
		err = writeIndex(s.Dir, name, nil)
	}
	if err != nil {
		return err
	}
	return s.open()
}

// put adds an object, unless the store has it. After a failure it takes nothing
// more until Flush has reported that.
func (s *Store) put(hash Hash, object []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil {
		return fs.ErrClosed
	}
	if _, stored := s.index.places[hash]; stored || s.failure != nil {
		return s.failure
	}
	s.failure = s.grant(int64(len(object)))
	if s.failure == nil {
		var at place
		at, s.failure = s.packs.add(object)
		s.index.add(hash, at)
	}
	return s.failure
}

// Flush makes what was put outlast this process. If it cannot, it gives back the
// room that all of it took, and the store stays closed until it is locked again.
func (s *Store) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.flush()
}

// flush writes the objects first, so that the index never names what is not there.
func (s *Store) flush() error {
	if s.index == nil {
		return fs.ErrClosed
	}
	err := s.failure
	if err == nil {
		err = s.packs.buffer.Flush()
	}
	if err == nil {
		err = s.index.flush()
	}
	if err != nil {
		s.packs.rollBack()
		s.close()
		return err
	}
	s.packs.committed = s.packs.last().size
	return nil
}

// Sync makes what was put outlast a power cut.
func (s *Store) Sync() error {
	if err := s.Flush(); err != nil {
		return err
	}
	return errors.Join(s.packs.last().file.Sync(), s.index.file.Sync())
}

func (s *Store) has(hash Hash) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil {
		return false
	}
	_, stored := s.index.places[hash]
	return stored
}

// get returns an object as it is on disk. The caller checks it.
func (s *Store) get(hash Hash) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil {
		return nil, fs.ErrClosed
	}
	at, stored := s.index.places[hash]
	if !stored {
		return nil, ErrMissing
	}
	return s.packs.read(at)
}

// drop has the store, in every process, no longer hold an object.
func (s *Store) drop(hash Hash) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index != nil {
		s.index.remove(hash)
		s.epoch++
	}
}
