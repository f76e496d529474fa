package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/kamaji/kamaji/internal/atomicfile"
)

const (
	asideDir = "set-aside"
	spareDir = "spare"
	metaFile = "meta.inf"
	sumFile  = "meta.sum"
)

// block is one of a stream's files of records.
type block struct{ stream, path string }

func (b block) checker() checker {
	return newChecker(b.stream + "-" + strings.TrimSuffix(filepath.Base(b.path), blockSuffix))
}

func (s Store) blocks(stream string) []block {
	var blocks []block
	for _, name := range list(s.blockDir(stream)) {
		name = strings.TrimSuffix(name, heldSuffix)
		if strings.HasSuffix(name, blockSuffix) {
			blocks = append(blocks, block{stream: stream, path: filepath.Join(s.blockDir(stream), name)})
		}
	}
	return slices.Compact(blocks)
}

// Damaged reads every record, and changes nothing. Beside a running server it
// may take a write in progress for damage.
func (s Store) Damaged() bool {
	for _, stream := range s.streams() {
		for _, b := range s.blocks(stream) {
			content, err := os.ReadFile(b.path)
			if _, damage := b.checker().split(content); err != nil || len(damage) > 0 {
				return true
			}
		}
	}
	return false
}

// SetAside lists the files that hold what was taken out of the store.
func (s Store) SetAside() []string {
	files := list(s.path(asideDir))
	for i, name := range files {
		files[i] = s.path(asideDir, name)
	}
	return files
}

// mend leaves only intact records in the store, and erases those whose parent
// subject is doomed. Cut short at any point, it loses nothing and can be repeated.
func (s Store) mend(doomed map[string]bool) error {
	surviving := map[string]bool{}
	var blocks []block
	for _, stream := range s.streams() {
		if err := s.mendMeta(stream); err != nil {
			return err
		}
		// The server makes its index again from the blocks. Half-written copies of
		// blocks go too, because they may hold what is to be erased.
		for _, name := range list(s.blockDir(stream)) {
			if name == indexFile || strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".tmp") {
				if err := os.RemoveAll(filepath.Join(s.blockDir(stream), name)); err != nil {
					return err
				}
			}
		}
		blocks = append(blocks, s.blocks(stream)...)
	}
	if err := s.mendBlocks(blocks, doomed, surviving); err != nil {
		return err
	}
	if len(doomed) == 0 {
		return nil
	}
	// Damaged bytes stay only if they are plainly one message of something that survives.
	for _, path := range s.SetAside() {
		content, _ := os.ReadFile(path)
		if r := frame(content); r == nil || len(r) != len(content) || !surviving[r.parent()] {
			if err := os.Remove(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// mendBlocks comes back to a block that there was no room to copy, since erasing
// from the others makes room.
func (s Store) mendBlocks(blocks []block, doomed, surviving map[string]bool) (full error) {
	var left []block
	for _, b := range blocks {
		if err := s.mendBlock(b, doomed, surviving); errors.Is(err, syscall.ENOSPC) {
			left, full = append(left, b), err
		} else if err != nil {
			return err
		}
	}
	if len(left) == len(blocks) {
		return full
	}
	return s.mendBlocks(left, doomed, surviving)
}

func (s Store) mendBlock(b block, doomed, surviving map[string]bool) error {
	// A server that lost a block to Hold may have begun it anew. If a crash left
	// both after they were joined, the records that repeat are dropped here.
	held, heldErr := os.ReadFile(b.path + heldSuffix)
	content, err := os.ReadFile(b.path)
	for _, err := range []error{heldErr, err} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	sums, changed := b.checker(), heldErr == nil
	if changed {
		content = append(held, content...)
	}
	records, damage := sums.split(content)
	for _, stretch := range damage {
		if err := s.putAside(b.stream+"-"+filepath.Base(b.path), stretch); err != nil {
			return err
		}
	}
	if changed {
		records = withoutRepeats(records)
	}
	for i, r := range records {
		if doomed[r.parent()] {
			records[i], changed = sums.erased(r), true
		} else if len(doomed) > 0 {
			surviving[r.parent()] = true
		}
	}
	if !changed && len(damage) == 0 {
		return nil
	}
	if err := atomicfile.Write(b.path, slices.Concat(records...)); err != nil {
		return err
	}
	return os.RemoveAll(b.path + heldSuffix)
}

func withoutRepeats(records []record) []record {
	seen := map[uint64]bool{}
	return slices.DeleteFunc(records, func(r record) bool {
		sequence := le.Uint64(r[4:]) &^ erasedBit
		repeat := seen[sequence]
		seen[sequence] = true
		return repeat
	})
}

// putAside names a file by its content, so that a repeat makes no second one.
func (s Store) putAside(origin string, content []byte) error {
	sum := sha256.Sum256(content)
	return atomicfile.Write(s.path(asideDir, fmt.Sprintf("%s-%x", origin, sum[:6])), content)
}

// meta returns a stream's settings, and whether they match their checksum. If
// they do not, the server leaves the whole stream out.
func (s Store) meta(stream string) ([]byte, bool) {
	meta, _ := os.ReadFile(filepath.Join(s.StreamDir(stream), metaFile))
	sum, _ := os.ReadFile(filepath.Join(s.StreamDir(stream), sumFile))
	return meta, bytes.Equal(sum, metaSum(stream, meta))
}

func metaSum(stream string, meta []byte) []byte {
	return hex.AppendEncode(nil, newChecker(stream).sum(meta))
}

// keepSpare copies a stream's settings once, after their checksum.
func (s Store) keepSpare(stream string) error {
	if _, held := s.spare(stream); held {
		return nil
	}
	meta, intact := s.meta(stream)
	if !intact {
		return nil
	}
	return atomicfile.WriteCache(s.path(spareDir, stream), append(metaSum(stream, meta), meta...))
}

func (s Store) spare(stream string) ([]byte, bool) {
	saved, _ := os.ReadFile(s.path(spareDir, stream))
	sum, meta := saved[:min(len(saved), 2*checksumSize)], saved[min(len(saved), 2*checksumSize):]
	return meta, bytes.Equal(sum, metaSum(stream, meta))
}

func (s Store) mendMeta(stream string) error {
	if _, intact := s.meta(stream); intact {
		return s.keepSpare(stream)
	}
	spare, held := s.spare(stream)
	if !held {
		return nil
	}
	return errors.Join(
		atomicfile.Write(filepath.Join(s.StreamDir(stream), metaFile), spare),
		atomicfile.Write(filepath.Join(s.StreamDir(stream), sumFile), metaSum(stream, spare)),
	)
}
