package snapshot

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kamaji/kamaji/internal/atomicfile"
)

// The index has a line that names the packs, and then records that are only ever
// appended. Of those for one hash, the last counts.
const (
	indexFile  = "index-1"
	headerSize = len(packPrefix) + 26 + 1
	recordSize = sha256.Size + 8 + 4
)

// place is where an object is. Its position holds a pack's number, above the offset.
type place struct {
	position int64
	size     uint32
}

const offsetBits = 44

// nowhere is the place in a record that removes an object.
var nowhere = place{position: -1}

func (p place) pack() int64   { return p.position >> offsetBits }
func (p place) offset() int64 { return p.position & (1<<offsetBits - 1) }

type index struct {
	file     *os.File
	identity fs.FileInfo // of the file, which a sweep replaces
	pack     string
	size     int64 // how much of the file is in places
	places   map[Hash]place
	pending  []byte // records that are yet to be written
	// sweeping is set if a sweep has begun and not ended, so that objects may have gone by design.
	sweeping bool
}

// openIndex takes an index with no sound first line for a missing one.
func openIndex(dir string) (_ *index, err error) {
	file, err := os.OpenFile(filepath.Join(dir, indexFile), os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = file.Close()
		}
	}()
	x, header := &index{file: file, size: int64(headerSize)}, make([]byte, headerSize)
	if x.identity, err = file.Stat(); err != nil {
		return nil, err
	}
	if _, err := file.ReadAt(header, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	x.pack = strings.TrimSpace(string(header))
	if !strings.HasPrefix(x.pack, packPrefix) || strings.ContainsAny(x.pack, "/\x00") {
		return nil, fs.ErrNotExist
	}
	x.places = make(map[Hash]place, x.identity.Size()/recordSize)
	_, err = x.readUpTo(x.identity.Size())
	return x, err
}

// catchUp reads what other processes added. It reports false if they did anything
// else, and then the store must be opened again.
func (x *index) catchUp() bool {
	info, err := os.Stat(x.file.Name())
	if err != nil || !os.SameFile(info, x.identity) || info.Size() < x.size {
		return false
	}
	removed, err := x.readUpTo(info.Size())
	return err == nil && !removed
}

func (x *index) readUpTo(end int64) (removed bool, _ error) {
	added := make([]byte, end-x.size)
	if _, err := x.file.ReadAt(added, x.size); err != nil {
		return false, err
	}
	for ; len(added) >= recordSize; added, x.size = added[recordSize:], x.size+recordSize {
		at := place{int64(binary.BigEndian.Uint64(added[sha256.Size:])), binary.BigEndian.Uint32(added[sha256.Size+8:])}
		x.places[Hash(added)] = at
		if at.position < 0 {
			delete(x.places, Hash(added))
			removed, x.sweeping = true, x.sweeping || Hash(added) == Hash{}
		}
	}
	if len(added) > 0 { // a torn record
		return removed, x.file.Truncate(x.size)
	}
	return removed, nil
}

func appendRecord(records []byte, hash Hash, at place) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(append(records, hash[:]...), uint64(at.position)), at.size)
}

func (x *index) add(hash Hash, at place) {
	x.places[hash], x.pending = at, appendRecord(x.pending, hash, at)
}

func (x *index) remove(hash Hash) {
	delete(x.places, hash)
	x.pending = appendRecord(x.pending, hash, nowhere)
}

// flush writes all of the pending records, or none.
func (x *index) flush() error {
	if len(x.pending) == 0 {
		return nil
	}
	if _, err := x.file.Write(x.pending); err != nil {
		return errors.Join(err, x.file.Truncate(x.size))
	}
	x.size, x.pending = x.size+int64(len(x.pending)), nil
	return nil
}

func writeIndex(dir, pack string, places map[Hash]place) error {
	content, write := []byte(pack+"\n"), atomicfile.WriteCache
	for hash, at := range places {
		content, write = appendRecord(content, hash, at), atomicfile.Write
	}
	return write(filepath.Join(dir, indexFile), content)
}
