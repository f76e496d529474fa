package snapshot

import (
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"io"
	"slices"

	"github.com/restic/chunker"
)

// Chunking is content-defined, so two versions of a file share all chunks except those around a change. Changing a
// number here would end that sharing with what is already stored.
const (
	minChunk = 16 << 10
	// MaxChunk is the most that is stored in one piece.
	MaxChunk    = 64 << 10
	averageBits = 14
	polynomial  = chunker.Pol(0x3DA3358B4DC173)

	// Chunks are grouped into a tree of lists, whose boundaries also depend on the hashes. So a change stores only a
	// few short lists, whatever the file's size.
	averageList = 16
	maxList     = 128
)

// Sink receives the parts of some content, each after the parts that it lists.
type Sink interface {
	Chunk(hash Hash, content []byte) error // it must not keep content
	List(hash Hash, parts []Hash) error
}

// Split returns the parts that make up some content, in order. Its memory is bounded.
func Split(content io.Reader, sink Sink) ([]Hash, error) {
	buffer := make([]byte, 2*MaxChunk)
	cutter := chunker.New(content, polynomial,
		chunker.WithBoundaries(minChunk, MaxChunk), chunker.WithAverageBits(averageBits), chunker.WithBuffer(buffer[MaxChunk:]))
	l := lists{sink: sink, open: make([][]Hash, 1)}
	for {
		chunk, err := cutter.Next(buffer[:0:MaxChunk])
		if errors.Is(err, io.EOF) {
			return l.rest(), nil
		}
		hash := sha256.Sum256(chunk.Data)
		if err == nil {
			err = sink.Chunk(hash, chunk.Data)
		}
		if err == nil {
			err = l.add(0, hash)
		}
		if err != nil {
			return nil, err
		}
	}
}

// lists holds, for each level, the parts that are in no list yet.
type lists struct {
	sink Sink
	open [][]Hash
}

func (l *lists) add(level int, part Hash) error {
	if level == len(l.open) {
		l.open = append(l.open, nil)
	}
	l.open[level] = append(l.open[level], part)
	parts := l.open[level]
	if len(parts) < 2 || len(parts) < maxList && part[0]%averageList != 0 {
		return nil
	}
	// A different hash function is used, so that no file can have a list's hash.
	hash := Hash(sha512.Sum512_256(joinHashes(parts)))
	if err := l.sink.List(hash, parts); err != nil {
		return err
	}
	l.open[level] = nil
	return l.add(level+1, hash)
}

// rest lists the higher levels first, since they hold the earlier content.
func (l *lists) rest() (parts []Hash) {
	for _, level := range slices.Backward(l.open) {
		parts = append(parts, level...)
	}
	return parts
}

func joinHashes(hashes []Hash) []byte {
	joined := make([]byte, 0, len(hashes)*sha256.Size)
	for _, hash := range hashes {
		joined = append(joined, hash[:]...)
	}
	return joined
}
