package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/mcp/internal/oauth"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
)

// LoginOptions are how a login reaches the person.
type LoginOptions = oauth.Options

// LoggedIn is the outcome of a login.
type LoggedIn struct {
	KeptIn string
	Tools  int
}

// Login has a person authorize Kamaji at a server, stores the tokens, and tries them.
func (s *Servers) Login(ctx context.Context, name string, options LoginOptions) (done LoggedIn, err error) {
	c, err := s.usable(name)
	if err != nil {
		return done, err
	}
	account := c.own.Account()
	switch {
	case account == nil:
		return done, bus.Invalid("%s takes no login: %s", c.spec.Name, c.spec.WhyNoLogin())
	case c.spec.OAuth.Grant == mcpconfig.ClientCredentials:
		return done, bus.Invalid("%s takes no login: it gets its tokens with its client's secret", c.spec.Name)
	}
	if err := c.spec.Probe(ctx); err != nil {
		return done, err
	}
	if done.KeptIn, err = account.Login(ctx, options); err != nil {
		return done, fmt.Errorf("cannot log in to %s: %w", c.spec.Name, err)
	}
	current, err := c.fetchTools(ctx)
	if err != nil {
		return done, fmt.Errorf("the login is kept in %s, but %w", done.KeptIn, err)
	}
	done.Tools = len(current.catalog.Tools)
	return done, nil
}

// Logout deletes the tokens of a server, given by its name or, if its entry has gone, its address.
func (s *Servers) Logout(ctx context.Context, name string) (removed bool, _ error) {
	entries, _ := s.load()
	address := name
	if at := slices.IndexFunc(entries, func(c *configured) bool { return strings.EqualFold(c.spec.Name, name) }); at >= 0 {
		address = entries[at].spec.URL
	} else if !strings.Contains(name, "://") {
		_, err := s.usable(name)
		return false, errors.Join(err, errors.New("for a server that has been removed, give its address"))
	}
	return oauth.New(s.store(), mcpconfig.Server{Entry: mcpconfig.Entry{URL: address}}, nil).Logout(ctx)
}

func (s *Servers) store() oauth.Store {
	c := s.config
	return oauth.Store{StateDir: c.StateDir, Keyring: c.Getenv("KAMAJI_HOME") == "", Environ: s.environ, Mask: c.MaskKey}
}

// withLogin shows whether a server waits for a login, which any process may have found or made.
func (c *configured) withLogin(row protocol.Server) protocol.Server {
	account := c.own.Account()
	if account == nil || row.State == protocol.ServerDisabled || row.State == protocol.ServerFailed {
		return row
	}
	row.Problem = account.Problem()
	if row.Problem == "" && row.State == protocol.ServerNeedsLogin {
		row.State = protocol.ServerStopped
	} else if row.Problem != "" && row.State == protocol.ServerStopped {
		row.State = protocol.ServerNeedsLogin
	}
	return row
}
