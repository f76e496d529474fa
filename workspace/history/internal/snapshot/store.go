// Package snapshot keeps whole states of a workspace, and finds what differs
// between two of them.
//
// A snapshot is a tree of folders, each stored under the hash of its entries. An
// entry holds what stat said too, so any snapshot can be the cache for the next
// scan. The store is a cache as well: it survives the death of any process, but
// is synced only on request.
package snapshot

import (
	"bufio"
	"context"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/internal/atomicfile"
)

// Hash names an object: a file's content, or part of a folder.
type Hash [sha256.Size]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// ParseHash returns the zero Hash, which names nothing, for text that is not one.
func ParseHash(text string) (hash Hash) {
	if decoded, err := hex.DecodeString(text); err == nil && len(decoded) == len(hash) {
		copy(hash[:], decoded)
	}
	return hash
}

// ErrMissing reports an object that the store does not hold.
var ErrMissing = errors.New("the snapshot store does not hold it")

// Objects are appended to a pack, and then their places to the index, so the
// index never names what is not there. Its first line names the pack.
const (
	indexFile  = "index-1"
	packPrefix = "pack-"
	headerSize = len(packPrefix) + 26 + 1
	recordSize = sha256.Size + 8 + 4
)

type place struct {
	offset int64
	size   uint32
}

// Store holds each object once, for any number of processes. Its methods may be
// called, from any goroutine, only between Lock and Unlock.
type Store struct {
	dir     string
	keyFile string
	cipher  cipher.AEAD
	turn    chan struct{}
	lock    fileLock

	mu       sync.Mutex
	index    *os.File
	identity fs.FileInfo // of the index, which a sweep replaces
	indexed  int64       // how much of the index is in places
	places   map[Hash]place
	pack     *os.File
	packSize int64
	buffer   *bufio.Writer
	records  []byte // for what is in the buffer
	epoch    int    // changes whenever objects may have gone
}

// NewStore opens nothing until the store is locked. keyFile, which stores may share,
// is made if it is missing.
func NewStore(dir, keyFile string) *Store {
	return &Store{dir: dir, keyFile: keyFile, turn: make(chan struct{}, 1), lock: fileLock{path: filepath.Join(dir, "lock"), quiet: lockQuiet}}
}

// Lock waits for the store, and catches up with what other processes added.
func (s *Store) Lock(ctx context.Context) error {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	err := s.lock.take(ctx)
	if err == nil {
		err = s.catchUp()
	}
	if err != nil {
		s.close()
		s.Unlock()
		return fmt.Errorf("open the file history in %s: %w", s.dir, err)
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
	_, _ = s.index.Close(), s.pack.Close()
	s.index, s.pack, s.places, s.records = nil, nil, nil, nil
	s.epoch++
}

func (s *Store) catchUp() error {
	info, err := os.Stat(filepath.Join(s.dir, indexFile))
	if s.index == nil || err != nil || !os.SameFile(info, s.identity) || info.Size() < s.indexed {
		if err = s.open(); errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) {
			err = s.rewrite(nil)
		}
		if err == nil {
			err = s.useKey()
		}
		if err != nil {
			return err
		}
		info = s.identity
	}
	if s.packSize, err = s.pack.Seek(0, io.SeekEnd); err != nil || info.Size() == s.indexed {
		return err
	}
	added := make([]byte, info.Size()-s.indexed)
	if _, err := s.index.ReadAt(added, s.indexed); err != nil {
		return err
	}
	for ; len(added) >= recordSize; added = added[recordSize:] {
		at := place{int64(binary.BigEndian.Uint64(added[sha256.Size:])), binary.BigEndian.Uint32(added[sha256.Size+8:])}
		if at.offset < 0 || at.offset+int64(at.size) > s.packSize {
			break
		}
		s.places[Hash(added)] = at
		s.indexed += recordSize
	}
	if len(added) > 0 { // a torn record, or one whose object a power cut took
		return s.index.Truncate(s.indexed)
	}
	return nil
}

func (s *Store) open() (err error) {
	s.close()
	if s.index, err = os.OpenFile(filepath.Join(s.dir, indexFile), os.O_RDWR|os.O_APPEND, 0); err != nil {
		return err
	}
	if s.identity, err = s.index.Stat(); err != nil {
		return err
	}
	header := make([]byte, headerSize)
	if _, err := s.index.ReadAt(header, 0); err != nil {
		return err
	}
	name := strings.TrimSpace(string(header))
	if !strings.HasPrefix(name, packPrefix) || strings.ContainsAny(name, "/\x00") {
		return fs.ErrNotExist
	}
	if s.pack, err = os.OpenFile(filepath.Join(s.dir, name), os.O_RDWR|os.O_APPEND, 0); err != nil {
		return err
	}
	s.indexed, s.buffer = int64(headerSize), bufio.NewWriterSize(s.pack, 64<<10)
	s.places = make(map[Hash]place, s.identity.Size()/recordSize)
	return nil
}

func appendRecord(records []byte, hash Hash, at place) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(append(records, hash[:]...), uint64(at.offset)), at.size)
}

// Put adds an object, unless the store has it. A failure shows at the next Flush.
func (s *Store) Put(hash Hash, object []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, stored := s.places[hash]; stored || s.pack == nil {
		return
	}
	_, _ = s.buffer.Write(object)
	at := place{s.packSize, uint32(len(object))}
	s.places[hash], s.records, s.packSize = at, appendRecord(s.records, hash, at), s.packSize+int64(len(object))
}

// Flush makes what was put outlast this process.
func (s *Store) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pack == nil {
		return fs.ErrClosed
	}
	if len(s.records) == 0 {
		return nil
	}
	err := s.buffer.Flush()
	if err == nil {
		_, err = s.index.Write(s.records)
	}
	if err != nil {
		s.close()
		return err
	}
	s.indexed, s.records = s.indexed+int64(len(s.records)), nil
	return nil
}

// Sync makes what was put outlast a power cut.
func (s *Store) Sync() error {
	if err := s.Flush(); err != nil {
		return err
	}
	return errors.Join(s.pack.Sync(), s.index.Sync())
}

func (s *Store) has(hash Hash) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, stored := s.places[hash]
	return stored
}

// Get returns an object as it was put. The caller checks it against its hash.
func (s *Store) Get(hash Hash) ([]byte, error) {
	if err := s.Flush(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	at, stored := s.places[hash]
	s.mu.Unlock()
	if !stored {
		return nil, ErrMissing
	}
	object := make([]byte, at.size)
	_, err := s.pack.ReadAt(object, at.offset)
	return object, err
}

// Sweep erases all but the objects of these snapshots.
func (s *Store) Sweep(snapshots []string) error {
	kept, opened := map[Hash]bool{}, map[Hash]bool{}
	for _, id := range snapshots {
		s.mark(ParseHash(id), kept, opened)
	}
	if err := s.rewrite(kept); err != nil {
		return err
	}
	return s.catchUp()
}

// rewrite starts a new pack with some of the objects, and removes all others.
func (s *Store) rewrite(kept map[Hash]bool) error {
	name := packPrefix + rand.Text()[:26]
	pack, err := os.OpenFile(filepath.Join(s.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer pack.Close()
	index, buffer, size := []byte(name+"\n"), bufio.NewWriter(pack), int64(0)
	for hash := range kept {
		if object, err := s.Get(hash); err == nil {
			index = appendRecord(index, hash, place{size, uint32(len(object))})
			size += int64(len(object))
			_, _ = buffer.Write(object)
		}
	}
	write := atomicfile.WriteCache
	if len(kept) > 0 {
		write, err = atomicfile.Write, errors.Join(buffer.Flush(), pack.Sync())
	}
	if err == nil {
		err = write(filepath.Join(s.dir, indexFile), index)
	}
	if err != nil {
		return errors.Join(err, os.Remove(pack.Name()))
	}
	return errors.Join(s.erasePacksBut(name), s.open())
}

// erasePacksBut empties the packs too, since other processes may hold them open.
func (s *Store) erasePacksBut(current string) error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if path := filepath.Join(s.dir, entry.Name()); strings.HasPrefix(entry.Name(), packPrefix) && entry.Name() != current {
			err = errors.Join(err, os.Truncate(path, 0), os.Remove(path))
		}
	}
	return err
}
