package models

import (
	"context"
	"errors"

	"github.com/kamaji/kamaji/bus"
)

// Logins keeps the providers' keys and the user's choice of model. It is called directly, never
// over the bus, so that a key stays in the process that it was typed into.
type Logins interface {
	// Accounts lists every provider.
	Accounts() []Account
	// Login checks a key with its provider and keeps it. A key that the provider refuses is not kept.
	Login(ctx context.Context, credential Credential) (LoggedIn, error)
	// Logout removes the key that Login kept.
	Logout(ctx context.Context, provider string) (LoggedOut, error)
	// Remember makes a model the one that is used when no setting names another.
	Remember(model string) error
}

// ErrNeedsLogin is the kind of error from opening a model that has no key, or from finding none.
var ErrNeedsLogin = bus.Error{Kind: "needs-login", Text: "no key"}

// ErrNeedsWorkspace is the error of a login that can be repeated with [Credential.Workspace].
var ErrNeedsWorkspace = errors.New("this key spans several of Anthropic's workspaces, so one must be named")

// Account is a provider, as a person who logs in sees it.
type Account struct {
	Provider string
	NeedsKey bool   // it is of little use without a key from the user
	KeyPage  string // where keys are made, if that is known
	KeyFrom  string // where its key comes from, if it has one
	Stored   bool   // a login kept a key for it
}

// Credential is what a person logs in with.
type Credential struct{ Provider, Key, Workspace string }

// LoggedIn is the outcome of a login.
type LoggedIn struct {
	Provider     string
	KeptIn       string
	Unchecked    string // why the provider could not confirm the key
	OverriddenBy string // a variable or setting whose key is used instead
}

// LoggedOut is the outcome of a logout.
type LoggedOut struct {
	Provider  string
	Removed   bool
	StillFrom string // a variable or setting that still gives it a key
}
