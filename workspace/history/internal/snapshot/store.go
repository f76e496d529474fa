// Package snapshot stores whole states of a workspace, and compares them.
//
// A snapshot is a tree of folders, each stored under the hash of its entries. An entry also holds the file's metadata,
// so any snapshot can be the cache for the next scan. The store survives a crash of any process, but is synced only on
// request, so every read is checked against its hash.
package snapshot

import (
	"context"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math"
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

// Why an object cannot be read. A damaged one is dropped, so that the next scan that finds it stores it again.
var (
	ErrMissing = errors.New("this machine's snapshots do not hold it")
	ErrDamaged = errors.New("its stored copy is damaged")
)

// Options configure a [Store].
type Options struct {
	Dir     string
	KeyFile string // made if it is missing; stores may share it
	Limit   int64  // in bytes, or 0 for none: see [Store.Capacity]
	// Unmask puts secrets back into what the first release stored with masks.
	Unmask func(string) string
}

// Store holds each object once, for any number of processes. Its methods may be
// called, from any goroutine, only between Lock and Unlock.
type Store struct {
	Options
	cipher    cipher.AEAD
	semaphore chan struct{}
	lock      fileLock

	mu      sync.Mutex
	index   *index // nil while the store is closed
	packs   *packs
	failure error // of a write since the last Flush
	granted int64 // how much may be written before free space is checked again
	epoch   int   // changes whenever objects may have gone
}

// NewStore opens nothing until the store is locked.
func NewStore(options Options) *Store {
	lock := fileLock{Flock: flock.New(filepath.Join(options.Dir, "lock")), timeout: heartbeatTimeout}
	return &Store{Options: options, semaphore: make(chan struct{}, 1), lock: lock}
}

// Lock waits for the store, and catches up with what other processes added.
func (s *Store) Lock(ctx context.Context) error {
	select {
	case s.semaphore <- struct{}{}:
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

// Unlock flushes and releases the store.
func (s *Store) Unlock() {
	_ = s.Flush() // a caller that needs the objects has already flushed and seen any error
	s.lock.release()
	<-s.semaphore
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
		err = s.reset("their index or pack was missing or damaged")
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
	// A power cut can keep a record and lose its object. The record must go before another object takes that location.
	var lost []string
	for hash, at := range index.locations {
		if packs.find(at) == nil {
			index.remove(hash)
			lost = append(lost, hash.String())
		}
	}
	if !index.sweeping {
		s.noteLoss(lost...)
	}
	return s.flush()
}

// reset erases the store and starts an empty one.
func (s *Store) reset(cause string) error {
	if hadObjects(s.Dir) {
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

// put adds an object, unless the store has it. After a failure it accepts nothing until Flush has reported the error.
func (s *Store) put(hash Hash, object []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil {
		return fs.ErrClosed
	}
	if _, stored := s.index.locations[hash]; stored || s.failure != nil {
		return s.failure
	}
	s.failure = s.grant(int64(len(object)))
	if s.failure == nil {
		var at location
		at, s.failure = s.packs.add(object)
		s.index.add(hash, at)
	}
	return s.failure
}

// Flush makes what was put survive this process. On failure it discards all of that, and the store stays closed until
// it is locked again.
func (s *Store) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.flush()
}

// flush writes the objects first, so that the index never refers to a missing one.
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

// Sync makes what was put survive a power cut.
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
	_, stored := s.index.locations[hash]
	return stored
}

// get returns an object as it is on disk. The caller checks it.
func (s *Store) get(hash Hash) ([]byte, error) { return s.getFirst(hash, math.MaxUint32) }

func (s *Store) getFirst(hash Hash, limit uint32) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil {
		return nil, fs.ErrClosed
	}
	at, stored := s.index.locations[hash]
	if !stored {
		return nil, ErrMissing
	}
	return s.packs.read(location{at.position, min(at.size, limit)})
}

// drop removes an object from the index, for every process.
func (s *Store) drop(hash Hash) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index != nil {
		s.index.remove(hash)
		s.epoch++
	}
}
