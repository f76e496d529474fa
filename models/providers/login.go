package providers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/internal/openai"
	"github.com/kamaji/kamaji/models/internal/wire"
	"github.com/kamaji/kamaji/workspace/secrets"
	"github.com/kamaji/kamaji/workspace/secrets/keyring"
)

const workspaceHeader = "Anthropic-Workspace-Id"

func needsLogin(format string, values ...any) error {
	return bus.Error{Kind: models.ErrNeedsLogin.Kind, Text: fmt.Sprintf(format, values...)}
}

// Accounts implements [models.Logins]. It asks no server and no keyring.
func (s *Set) Accounts() []models.Account {
	var accounts []models.Account
	kept, _ := s.config.StoredKeys() // a login reports a damaged file
	for _, p := range s.all {
		_, stored := kept[p.name]
		accounts = append(accounts, models.Account{
			Provider: p.name, KeyPage: p.preset.keyPage, KeyFrom: p.keyOrigin(), Stored: stored,
			NeedsKey: p.KeyCommand == "" && (p.needsKey || p.API != apiOllama && p.API != apiQ),
		})
	}
	return accounts
}

// Account returns one of [Set.Accounts].
func (s *Set) Account(name string) (models.Account, error) {
	for _, account := range s.Accounts() {
		if strings.EqualFold(account.Provider, strings.TrimSpace(name)) {
			return account, nil
		}
	}
	// The name is not repeated: it may be a key that was typed in its place.
	return models.Account{}, bus.InvalidError{Err: fmt.Errorf("there is no such provider; %s", s.knownProviders())}
}

// Login implements [models.Logins].
func (s *Set) Login(ctx context.Context, given models.Credential) (models.LoggedIn, error) {
	account, err := s.Account(given.Provider)
	if err != nil {
		return models.LoggedIn{}, err
	}
	p := s.find(account.Provider)
	if _, key, assigned := strings.Cut(given.Key, p.KeyEnv+"="); assigned && p.KeyEnv != "" { // a line of a .env file
		given.Key = key
	}
	stored := config.StoredKey{Key: secrets.TrimKey(given.Key), Workspace: secrets.TrimKey(given.Workspace), Host: p.url.Hostname()}
	if err := keyring.Check(stored.Key); err != nil {
		return models.LoggedIn{}, bus.InvalidError{Err: fmt.Errorf("that is not a key: %w; copy it again", err)}
	}
	if stored.Workspace != "" && keyring.Check(stored.Workspace) != nil {
		return models.LoggedIn{}, bus.InvalidError{Err: errors.New("that is not a workspace's ID, such as wrkspc_01; copy it again")}
	}
	s.config.MaskKey(p.name, stored.Key)
	done := models.LoggedIn{Provider: p.name, KeptIn: s.config.KeysFile()}
	if done.Unchecked, err = s.tryKey(ctx, p, stored); err != nil {
		return models.LoggedIn{}, err
	}
	if err := s.keep(ctx, p, stored, &done); err != nil {
		return models.LoggedIn{}, err
	}
	if origin := p.keyOrigin(); origin != originLogin {
		done.OverriddenBy = origin
	}
	p.forgetKey()
	return done, nil
}

// tryKey makes a request that costs nothing. It fails only if the key is at fault, and otherwise says
// why the key could not be checked.
func (s *Set) tryKey(ctx context.Context, of *provider, stored config.StoredKey) (unchecked string, err error) {
	p := newProvider(of.name, of.own, of.configured, s.config, of.environ)
	p.trial = &stored
	connected, err := p.connect(ctx)
	switch {
	case err != nil:
		return "", bus.InvalidError{Err: err}
	case p.API == apiQ:
		return "the program checks it at its first request", nil
	}
	limited, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if connected.server.Maker == openai.Router { // its list is public
		_, err = wire.CallJSON[struct{}](limited, connected.server, "/key", nil)
	} else {
		_, err = connected.List(limited)
	}
	refusal, refused := errors.AsType[*wire.Refusal](err)
	switch {
	case err == nil || ctx.Err() != nil:
		return "", ctx.Err()
	case refused && refusal.Mentions("anthropic-workspace-id") && stored.Workspace == "":
		return "", models.ErrNeedsWorkspace
	case refused && (refusesKey(refusal) || refusal.Status < http.StatusInternalServerError && refusal.Mentions("workspace")):
		return "", fmt.Errorf("%s answered %s; the key was not kept", p.name, p.quote(refusal))
	}
	return p.explain(err, "").Message, nil
}

// keep uses the file if the keyring fails, as it does where there is none.
func (s *Set) keep(ctx context.Context, p *provider, stored config.StoredKey, done *models.LoggedIn) error {
	if _, err := s.config.StoredKeys(); err != nil {
		return err
	}
	if s.config.Getenv("KAMAJI_HOME") == "" && keyring.Set(ctx, p.environ, p.name, stored.Key) == nil {
		stored.Key, stored.InKeyring, done.KeptIn = "", true, keyring.Name
	}
	if ctx.Err() != nil && !stored.InKeyring {
		return ctx.Err()
	}
	return s.config.StoreKey(p.name, stored)
}

// Logout implements [models.Logins]. It also serves a provider that has left the config.
func (s *Set) Logout(ctx context.Context, name string) (models.LoggedOut, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	all, err := s.config.StoredKeys()
	if err != nil {
		return models.LoggedOut{}, err
	}
	stored, found := all[name]
	if _, err := s.Account(name); err != nil && !found {
		return models.LoggedOut{}, err
	}
	done := models.LoggedOut{Provider: name, Removed: found}
	if found {
		if err := s.config.StoreKey(name, config.StoredKey{}); err != nil {
			return done, err
		}
	}
	if p := s.find(name); p != nil {
		p.forgetKey()
		done.StillFrom = p.keyOrigin()
	}
	if provider, _, _ := strings.Cut(s.remembered(), "/"); found && provider == name && done.StillFrom == "" {
		err = s.Remember("")
	}
	if stored.InKeyring {
		if failed := keyring.Remove(ctx, s.environ, name); failed != nil {
			return done, fmt.Errorf("Kamaji no longer uses the key of %s, but the keyring did not delete it (%w); look there for %q",
				name, failed, keyring.Service)
		}
	}
	return done, err
}
