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
	id := sha256.Sum256(key)
	idFile := filepath.Join(s.Dir, keyIDFile)
	if known, _ := os.ReadFile(idFile); err != nil || bytes.Equal(known, id[:]) {
		return err
	}
	if s.hasAnotherKey() { // the id alone may be what is damaged
		if err := s.reset("their key, " + s.KeyFile + ", had been deleted or changed"); err != nil {
			return err
		}
	}
	return atomicfile.WriteCache(idFile, id[:])
}

// hasAnotherKey reports whether the store has encrypted objects, none of which the key decrypts.
func (s *Store) hasAnotherKey() bool {
	const enough = 8 // a few may be damaged
	failures := 0
	for hash := range s.index.locations {
		object, _ := s.get(hash) // an unreadable object is skipped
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
		err = fmt.Errorf("the key in %s is damaged; delete it to reset the snapshots", path)
	}
	return key, err
}

// createKey links the key into place, so that of two processes the first wins.
func createKey(path string) error {
	key := make([]byte, keySize)
	_, _ = rand.Read(key) // it never fails
	temp := path + "." + rand.Text()
	if err := atomicfile.Write(temp, key); err != nil {
		return err
	}
	defer func() { _ = os.Remove(temp) }()
	err := os.Link(temp, path)
	if _, statErr := os.Stat(path); statErr != nil && err != nil { // the file system has no hard links
		return os.Rename(temp, path)
	}
	return nil
}
