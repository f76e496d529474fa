package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/kamaji/kamaji/internal/atomicfile"
	"github.com/kamaji/kamaji/internal/userfile"
)

// StoredKey is what `kamaji login` keeps for a provider, or `kamaji mcp login` for a server.
type StoredKey struct {
	Key string `json:"key,omitempty"`
	// InKeyring stands in for Key, so that the keyring is asked only for a key that it has.
	InKeyring bool   `json:"in_keyring,omitempty"`
	Workspace string `json:"workspace,omitempty"` // Anthropic's, for a key that spans several
	Host      string `json:"host,omitempty"`      // of the provider at the login; no other is sent the key
	// Revision changes with a server's tokens, so that a process can tell that its copy is old.
	Revision string `json:"revision,omitempty"`
}

// KeysFile is the path of the stored keys. It is in the state folder, which is closed to agents and
// which people do not share as they do their config.
func (c *Config) KeysFile() string { return filepath.Join(c.StateDir, "keys.json") }

// StoredKeys returns the stored keys by provider, and has them masked from now on.
func (c *Config) StoredKeys() (map[string]StoredKey, error) {
	content, err := userfile.ReadBytes(c.KeysFile(), maxFileSize)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the stored keys: %w", err)
	}
	var keys map[string]StoredKey
	if json.Unmarshal([]byte(userfile.Decode(content)), &keys) != nil { // the decoder's error could quote a key
		return nil, fmt.Errorf("%s is damaged; delete it, and run `kamaji login` again", c.KeysFile())
	}
	for provider, stored := range keys {
		c.MaskKey(provider, stored.Key)
	}
	return keys, nil
}

// StoreKey replaces what is kept for a provider. The zero value removes it.
func (c *Config) StoreKey(provider string, key StoredKey) error {
	if err := c.MakeStateDir(); err != nil {
		return err
	}
	lock := flock.New(c.KeysFile() + ".lock")
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("cannot lock %s: %w", c.KeysFile(), err)
	}
	defer lock.Close()
	keys, err := c.StoredKeys()
	if err != nil {
		return err
	}
	if keys == nil {
		keys = map[string]StoredKey{}
	}
	keys[provider] = key
	if key == (StoredKey{}) {
		delete(keys, provider)
	}
	content, err := json.MarshalIndent(keys, "", "  ")
	if err == nil {
		err = atomicfile.Write(c.KeysFile(), append(content, '\n'))
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", c.KeysFile(), err)
	}
	return nil
}
