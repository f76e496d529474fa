// Package oauth gets, stores and renews the tokens of remote MCP servers.
package oauth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/oauth2"

	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
	"github.com/kamaji/kamaji/workspace/secrets"
	"github.com/kamaji/kamaji/workspace/secrets/keyring"
)

// Store is where logins are kept: with the providers' keys.
type Store struct {
	StateDir string   `json:"state_dir"`
	Keyring  bool     `json:"keyring"` // whether to try the system's
	Environ  []string `json:"-"`       // of the keyring's program
	// Mask, if set, is told of every secret before it is used.
	Mask func(name, value string) `json:"-"`
}

// login is all that is needed to use and renew a token. A renewal goes only to the endpoint that gave it.
type login struct {
	AccessToken  string           `json:"access_token"`
	RefreshToken string           `json:"refresh_token,omitempty"`
	RenewAt      time.Time        `json:"renew_at,omitzero"`
	Scopes       []string         `json:"scopes,omitempty"`
	Resource     string           `json:"resource,omitempty"`
	TokenURL     string           `json:"token_url"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret,omitempty"`
}

// Account is the login of one server.
type Account struct {
	store  Store
	keys   *config.Config
	server mcpconfig.Server
	id     string // from the address alone, so that an entry of the same name elsewhere gets no token
	masks  *secrets.Late

	mu       sync.Mutex
	cached   login
	revision string // of cached, in the store
}

// New reads nothing. Each secret is added to masks, if that is not nil.
func New(store Store, server mcpconfig.Server, masks *secrets.Late) *Account {
	sum := sha256.Sum256([]byte(strings.TrimSpace(server.URL)))
	id := fmt.Sprintf("mcp-%x", sum[:16])
	return &Account{store: store, keys: &config.Config{StateDir: store.StateDir}, server: server, id: id, masks: masks}
}

func (a *Account) path(extension string) string {
	return filepath.Join(a.store.StateDir, "mcp", "logins", a.id+extension)
}

func (a *Account) mask(values ...string) {
	for _, value := range values {
		if a.masks != nil {
			a.masks.Add("MCP_KEY", value)
		}
		if a.store.Mask != nil {
			a.store.Mask("mcp", value)
		}
	}
}

// load returns the login as it is stored now, so that a login or logout in another process counts at once.
// The keyring is asked only when that has changed.
func (a *Account) load(ctx context.Context) (login, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.server.OAuth.Grant == mcpconfig.ClientCredentials { // never stored
		return a.cached, nil
	}
	all, err := a.keys.StoredKeys()
	stored, found := all[a.id]
	if err != nil || !found {
		return login{}, err
	}
	if stored.Revision == a.revision {
		return a.cached, nil
	}
	if stored.InKeyring {
		if stored.Key, err = keyring.Get(ctx, a.store.Environ, a.id); err != nil {
			return login{}, a.needed(fmt.Sprintf("has a login that the keyring did not give (%v); unlock it, or", err))
		}
	}
	var l login
	if decoded, err := base64.RawURLEncoding.DecodeString(stored.Key); err != nil || json.Unmarshal(decoded, &l) != nil {
		return login{}, a.needed("has a damaged login;")
	}
	a.mask(stored.Key, l.AccessToken, l.RefreshToken, l.ClientSecret)
	a.cached, a.revision = l, stored.Revision
	return l, nil
}

// lock keeps other processes from changing the login. A refresh token may work only once.
func (a *Account) lock(ctx context.Context) (unlock func(), _ error) {
	if err := os.MkdirAll(filepath.Dir(a.path("")), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(a.path(".lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Close() }, nil
}

// save needs the lock. It uses the file if the keyring fails, as it does where there is none.
func (a *Account) save(ctx context.Context, l login) (keptIn string, _ error) {
	encoded, err := json.Marshal(l)
	if err != nil {
		return "", err
	}
	stored := config.StoredKey{Key: base64.RawURLEncoding.EncodeToString(encoded), Revision: rand.Text()}
	a.mask(stored.Key, l.AccessToken, l.RefreshToken, l.ClientSecret)
	keptIn = a.keys.KeysFile()
	if a.store.Keyring && keyring.Set(ctx, a.store.Environ, a.id, stored.Key) == nil {
		stored.Key, stored.InKeyring, keptIn = "", true, keyring.Name
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cached, a.revision = l, stored.Revision
	return keptIn, a.keys.StoreKey(a.id, stored)
}

// Logout deletes the login, and reports whether there was one.
func (a *Account) Logout(ctx context.Context) (removed bool, _ error) {
	unlock, err := a.lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	all, err := a.keys.StoredKeys()
	stored, found := all[a.id]
	if err != nil || !found {
		return false, err
	}
	if err := a.keys.StoreKey(a.id, config.StoredKey{}); err != nil {
		return false, err
	}
	a.note(refusal{Reason: reasonNoLogin})
	if a.store.Keyring || stored.InKeyring { // it may have an earlier login, if a later one did not fit there
		if err := keyring.Remove(ctx, a.store.Environ, a.id); err != nil && stored.InKeyring {
			return true, errors.Join(errors.New("the login is no longer used, but the keyring still has it as "+a.id), err)
		}
	}
	return true, nil
}
