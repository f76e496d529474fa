package snapshot

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"slices"

	"github.com/kamaji/kamaji/workspace/secrets"
)

// Files are stored exactly, so that undo needs no variable to restore a secret, and
// encrypted, so that the store holds no readable copy of one. An object with neither
// prefix is part of a folder, or a file as the first release stored it.
const (
	encryptedPrefix = "\x00kamaji aes-gcm\x00"
	listPrefix      = "\x00kamaji list\x00"
)

var errMasked = errors.New("its stored copy has a mask in place of a secret that is not in the environment")

// Keep stores content of any size under its hash, and returns that and its size. It
// holds little of it in memory, and stores only the chunks that are new. The content
// is safe after [Store.Flush], and stays while a snapshot that is in use names it.
func (s *Store) Keep(content io.Reader) (Hash, int64, error) {
	start, err := io.ReadAll(io.LimitReader(content, MaxChunk+1))
	if err != nil {
		return Hash{}, 0, err
	}
	if len(start) <= MaxChunk {
		hash, err := s.keepWhole(start)
		return hash, int64(len(start)), err
	}
	sum, sink := sha256.New(), &keeper{Store: s}
	parts, err := Split(io.TeeReader(io.MultiReader(bytes.NewReader(start), content), sum), sink)
	if err != nil {
		return Hash{}, 0, err
	}
	hash := Hash(sum.Sum(nil))
	return hash, sink.size, sink.List(hash, parts)
}

func (s *Store) keepWhole(content []byte) (Hash, error) {
	hash := Hash(sha256.Sum256(content))
	return hash, s.seal(encryptedPrefix, hash, content)
}

type keeper struct {
	*Store
	size int64
}

func (k *keeper) Chunk(hash Hash, content []byte) error {
	k.size += int64(len(content))
	return k.seal(encryptedPrefix, hash, content)
}

func (k *keeper) List(hash Hash, parts []Hash) error {
	return k.seal(listPrefix, hash, joinHashes(parts))
}

// seal ties the content to its hash, so that whatever decrypts is what was stored there.
func (s *Store) seal(prefix string, hash Hash, content []byte) error {
	if s.has(hash) {
		return nil
	}
	return s.put(hash, s.cipher.Seal([]byte(prefix), nil, content, hash[:]))
}

// read checks one object, and returns its content or else the parts that it lists.
func (s *Store) read(hash Hash) (content []byte, parts []Hash, _ error) {
	object, err := s.get(hash)
	if errors.Is(err, ErrMissing) {
		return nil, nil, err
	}
	if sealed, ok := bytes.CutPrefix(object, []byte(encryptedPrefix)); ok {
		if content, err := s.cipher.Open(nil, nil, sealed, hash[:]); err == nil {
			return content, nil, nil
		}
	}
	if sealed, ok := bytes.CutPrefix(object, []byte(listPrefix)); ok {
		if joined, err := s.cipher.Open(nil, nil, sealed, hash[:]); err == nil {
			for part := range slices.Chunk(joined, sha256.Size) {
				parts = append(parts, Hash(part))
			}
			return nil, parts, nil
		}
	}
	switch {
	case err != nil:
		return nil, nil, err
	case sha256.Sum256(object) == hash:
		return object, nil, nil
	case bytes.Contains(object, []byte(secrets.MaskPrefix)) && s.Unmask != nil:
		content = []byte(s.Unmask(string(object)))
		if sha256.Sum256(content) == hash {
			return content, nil, nil
		}
		return nil, nil, errMasked
	}
	s.noteLoss(hash.String())
	s.drop(hash)
	return nil, nil, ErrDamaged
}

// partsOf returns what an object lists. It does not read one that is no list.
func (s *Store) partsOf(hash Hash) ([]Hash, error) {
	s.mu.Lock()
	start, err := []byte(nil), ErrMissing
	if s.index != nil {
		if at, stored := s.index.places[hash]; stored {
			start, err = s.packs.read(place{at.position, min(at.size, uint32(len(listPrefix)))})
		}
	}
	s.mu.Unlock()
	if err != nil || string(start) != listPrefix {
		return nil, err
	}
	_, parts, err := s.read(hash)
	return parts, err
}

// holdsAll reports whether every part of some content is there, be it sound or not.
func (s *Store) holdsAll(hash Hash) bool {
	parts, err := s.partsOf(hash)
	return err == nil && !slices.ContainsFunc(parts, func(part Hash) bool { return !s.holdsAll(part) })
}

// Copy writes what Keep stored. What it has written is sound only if it returns nil.
func (s *Store) Copy(to io.Writer, hash Hash) error {
	sum := sha256.New()
	if err := s.copyParts(io.MultiWriter(to, sum), hash); err != nil {
		return err
	}
	if Hash(sum.Sum(nil)) != hash {
		return ErrDamaged
	}
	return nil
}

func (s *Store) copyParts(to io.Writer, hash Hash) error {
	content, parts, err := s.read(hash)
	if err == nil && parts == nil {
		_, err = to.Write(content)
	}
	for i := 0; err == nil && i < len(parts); i++ {
		err = s.copyParts(to, parts[i])
	}
	return err
}

// Open is Copy as a reader, which must be closed before the store is unlocked.
func (s *Store) Open(hash Hash) io.ReadCloser {
	from, to := io.Pipe()
	opened := stream{PipeReader: from, ended: make(chan struct{})}
	go func() {
		defer close(opened.ended)
		_ = to.CloseWithError(s.Copy(to, hash))
	}()
	return opened
}

type stream struct {
	*io.PipeReader
	ended chan struct{}
}

func (s stream) Close() error {
	err := s.PipeReader.Close()
	<-s.ended
	return err
}

// Content is Copy for content that fits in memory.
func (s *Store) Content(hash Hash) ([]byte, error) {
	var content bytes.Buffer
	if err := s.Copy(&content, hash); err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

// Check reads all of some content. It goes on past a fault, so that every damaged part is dropped.
func (s *Store) Check(hash Hash) error {
	_, parts, err := s.read(hash)
	for _, part := range parts {
		err = cmp.Or(err, s.Check(part))
	}
	return err
}
