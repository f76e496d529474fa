package providers

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/workspace/secrets"
	"github.com/kamaji/kamaji/workspace/secrets/keyring"
)

// renewEarly keeps a token from expiring on its way to the server.
const renewEarly = time.Minute

// keySource is a provider's [wire.Keys]. It keeps a key until that is refused or expires, so that a command
// or the keyring is asked once however many agents are at work.
type keySource struct {
	provider *provider

	mu     sync.Mutex
	latest *keySearch
	worked bool // an earlier search gave a key
}

// keySearch outlives the request that began it: a person may be unlocking the keyring, and others may wait for it.
type keySearch struct {
	done    chan struct{}
	key     string
	expires time.Time
	err     error
}

func (k *keySource) Key(ctx context.Context) (string, error) {
	return k.wait(ctx, func(last *keySearch) bool { return !last.expires.IsZero() && time.Until(last.expires) < renewEarly })
}

func (k *keySource) Renew(ctx context.Context, refused string) (string, error) {
	return k.wait(ctx, func(last *keySearch) bool { return last.key == refused })
}

func (k *keySource) wait(ctx context.Context, isStale func(*keySearch) bool) (string, error) {
	p := k.provider
	if key := p.keyInEnv(); key != "" && p.KeyCommand == "" && p.trial == nil {
		return key, nil
	}
	search := k.search(isStale)
	select {
	case <-search.done:
		return search.key, search.err
	case <-ctx.Done():
		return "", &models.Failure{
			Kind: events.FailurePassing, Message: fmt.Sprintf("the key of %s has not yet come from its key-command or the keyring", p.name),
		}
	}
}

// search returns the latest search, and begins one if that has failed or is stale.
func (k *keySource) search(isStale func(*keySearch) bool) *keySearch {
	k.mu.Lock()
	defer k.mu.Unlock()
	if last := k.latest; last != nil {
		select {
		case <-last.done:
		default:
			return last
		}
		if last.err == nil && !isStale(last) {
			return last
		}
		k.worked = k.worked || last.key != ""
	}
	next, worked := &keySearch{done: make(chan struct{})}, k.worked
	k.latest = next
	go func() {
		defer close(next.done)
		next.key, next.err = k.provider.findKey(context.Background()) // keyring.Run bounds it
		next.expires = expiryOf(next.key)
		if failure, failed := errors.AsType[*models.Failure](next.err); failed && worked {
			failure.Kind = events.FailurePassing
		}
	}()
	return next
}

// expiryOf reads the time from a token that is a JWT, as Azure's are.
func expiryOf(token string) time.Time {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return time.Time{}
	}
	var claims struct{ Exp int64 }
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Exp <= 0 {
		return time.Time{}
	}
	return time.Unix(claims.Exp, 0)
}

func (p *provider) keyInEnv() string {
	if p.KeyEnv == "" {
		return ""
	}
	return secrets.TrimKey(p.config.Getenv(p.KeyEnv))
}

// keyOrigin says where the key comes from, or is empty if there is none. It runs no program.
func (p *provider) keyOrigin() string {
	switch {
	case p.KeyCommand != "":
		return "key-command"
	case p.keyInEnv() != "":
		return p.KeyEnv
	}
	if stored, _ := p.storedKey(); stored != (config.StoredKey{}) { // findKey reports a damaged file
		return originLogin
	}
	return ""
}

const originLogin = "kamaji login"

// storedKey returns what login kept for the provider's present host. A variable such as ANTHROPIC_BASE_URL comes and
// goes, and must not take a gateway's key and the code to the maker, or the maker's key to a gateway.
func (p *provider) storedKey() (config.StoredKey, error) {
	all, err := p.config.StoredKeys()
	if stored := all[p.name]; stored.Host == "" || strings.EqualFold(stored.Host, p.url.Hostname()) {
		return stored, err
	}
	return config.StoredKey{}, nil
}

// findKey takes the key from the command, else the environment, else what login stored.
func (p *provider) findKey(ctx context.Context) (string, error) {
	switch {
	case p.trial != nil:
		return p.trial.Key, nil
	case p.KeyCommand != "":
		return p.runKeyCommand(ctx)
	case p.keyInEnv() != "":
		return p.keyInEnv(), nil
	}
	stored, err := p.storedKey()
	if stored.InKeyring {
		if stored.Key, err = keyring.Get(ctx, p.environ, p.name); err != nil {
			err = fmt.Errorf("the keyring did not give the key of %s (%w); unlock it, or run `kamaji login %[1]s`", p.name, err)
		}
		p.config.MaskKey(p.name, stored.Key)
	}
	if err != nil {
		return "", &models.Failure{Kind: events.FailurePermanent, Message: err.Error()}
	}
	return stored.Key, nil
}

// runKeyCommand never quotes the command or its output, either of which may hold a secret.
func (p *provider) runKeyCommand(ctx context.Context) (string, error) {
	printed, err := keyring.Run(ctx, p.environ, process.Command{Script: p.KeyCommand})
	printed = secrets.TrimKey(printed)
	if keyring.Check(printed) == nil { // a command that failed may repeat it in its complaint
		p.config.MaskKey(p.name, printed)
	}
	if err == nil {
		err = keyring.Check(printed)
	}
	if err != nil {
		return "", &models.Failure{
			Kind: events.FailurePermanent,
			Message: fmt.Sprintf("key-command under [providers.%s] gave no key: %s; run it in a shell, where it must print only the key",
				p.name, p.quote(err)),
		}
	}
	return printed, nil
}
