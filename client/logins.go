package client

import (
	"context"

	"github.com/kamaji/kamaji/models"
)

// The types of logging in, under the names that front ends use.
type (
	Account    = models.Account
	Credential = models.Credential
	LoggedIn   = models.LoggedIn
	LoggedOut  = models.LoggedOut
)

// ErrNeedsWorkspace is the error of a login that can be repeated with a workspace.
var ErrNeedsWorkspace = models.ErrNeedsWorkspace

// ErrNeedsLogin is the error of a model that cannot be opened for lack of a key.
var ErrNeedsLogin = models.ErrNeedsLogin

func (c *Client) logins() (models.Logins, error) {
	if c.Logins == nil {
		return nil, Invalid("the models do not run in this process; run `kamaji login` where they do")
	}
	return c.Logins, nil
}

// Accounts lists the providers that a person can log in to or use.
func (c *Client) Accounts(context.Context) ([]Account, error) {
	logins, err := c.logins()
	if err != nil {
		return nil, err
	}
	return logins.Accounts(), nil
}

// Login checks a key with its provider and keeps it.
func (c *Client) Login(ctx context.Context, credential Credential) (LoggedIn, error) {
	logins, err := c.logins()
	if err != nil {
		return LoggedIn{}, err
	}
	return logins.Login(ctx, credential)
}

// Logout removes the key that a login kept.
func (c *Client) Logout(ctx context.Context, provider string) (LoggedOut, error) {
	logins, err := c.logins()
	if err != nil {
		return LoggedOut{}, err
	}
	return logins.Logout(ctx, provider)
}

// ChosenModel is a model that the user picked.
type ChosenModel struct {
	ModelInfo
	// Forgotten says why the next start will not use it, if it will not.
	Forgotten string
}

// ChooseModel opens a model, and remembers it for the starts at which no setting names another.
func (c *Client) ChooseModel(ctx context.Context, name string) (chosen ChosenModel, err error) {
	if chosen.ModelInfo, err = c.Model(ctx, name); err != nil {
		return chosen, err
	}
	if c.Logins == nil {
		chosen.Forgotten = "to keep it, set model in config.toml"
	} else if err := c.Logins.Remember(chosen.Name); err != nil {
		chosen.Forgotten = err.Error()
	} else if sources := c.Config.Sources["model"]; len(sources) > 0 && c.Config.Model != "" && !c.Config.FromFlag("model") {
		chosen.Forgotten = "the next start takes its model from " + sources[len(sources)-1]
	}
	return chosen, nil
}
