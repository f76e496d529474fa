package snapshot

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kamaji/kamaji/internal/atomicfile"
)

const (
	keySize   = 32
	keyIDFile = "key-id"
)

// useKey loads the key, and empties a store that was written with another.
func (s *Store) useKey() error {
	key, err := loadKey(s.KeyFile)
	if err != nil {
		return err
	}
	block, err := aes.NewCipher(key)
	if err == nil {
		s.cipher, err = cipher.NewGCMWithRandomNonce(block)
	}
	id, idFile := sha256.Sum256(key), filepath.Join(s.Dir, keyIDFile)
	if known, _ := os.ReadFile(idFile); err != nil || bytes.Equal(known, id[:]) {
		return err
	}
	if s.hasAnotherKey() { // the id alone may be what is damaged
		if err := s.empty("their key, " + s.KeyFile + ", had been deleted or changed"); err != nil {
			return err
		}
	}
	return atomicfile.WriteCache(idFile, id[:])
}

// hasAnotherKey reports whether the store has encrypted objects, of which the key opens none.
func (s *Store) hasAnotherKey() bool {
	const enough = 8 // a few may be damaged
	failures := 0
	for hash := range s.index.places {
		object, _ := s.get(hash) // what cannot be read tells nothing
		if sealed, ok := bytes.CutPrefix(object, []byte(encryptedPrefix)); ok {
			if _, err := s.cipher.Open(nil, nil, sealed, hash[:]); err == nil {
				return false
			}
			failures++
			if failures == enough {
				break
			}
		}
	}
	return failures > 0
}

func loadKey(path string) ([]byte, error) {
	key, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createKey(path); err == nil {
			key, err = os.ReadFile(path)
		}
	}
	if err == nil && len(key) != keySize {
		err = fmt.Errorf("the key in %s is damaged; delete it to start the snapshots anew", path)
	}
	return key, err
}

// createKey links the key into place, so that of two processes the first wins.
func createKey(path string) error {
	key, draft := make([]byte, keySize), path+"."+rand.Text()
	_, _ = rand.Read(key) // it never fails
	if err := atomicfile.Write(draft, key); err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft) }()
	err := os.Link(draft, path)
	if _, missing := os.Stat(path); missing != nil && err != nil { // the file system has no hard links
		return os.Rename(draft, path)
	}
	return nil
}
