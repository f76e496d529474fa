package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth/extauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
)

const (
	requestTimeout = 30 * time.Second
	// renewEarly keeps a token from expiring on its way to the server.
	renewEarly = time.Minute
)

// ErrNoToken reports a request that the server did not carry out, because no token could be had for now.
var ErrNoToken = errors.New("it has no valid token")

// Send makes a request with the token, and once more if the token is refused and can be renewed.
// It fails with a [NeededError] if only a person can help. The refusal of an optional request is returned as it is.
func (a *Account) Send(request *http.Request, optional bool) (*http.Response, error) {
	ctx := request.Context()
	l, err := a.load(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoToken, err)
	}
	if l.RefreshToken != "" && !l.RenewAt.IsZero() && time.Now().After(l.RenewAt) {
		if renewed, err := a.renew(ctx, l.AccessToken); err == nil { // or else the server judges the old one
			l = renewed
		}
	}
	for retried := false; ; retried = true {
		if l.AccessToken != "" {
			request.Header.Set("Authorization", "Bearer "+l.AccessToken)
		}
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil || optional {
			return response, err
		}
		refused, isRefusal := refusalIn(response, l.AccessToken != "")
		if !isRefusal {
			if response.StatusCode < http.StatusMultipleChoices && l.AccessToken != "" {
				a.accepted()
			}
			return response, nil
		}
		_ = response.Body.Close()
		old := l.AccessToken
		switch ownGrant := a.server.OAuth.Grant == mcpconfig.ClientCredentials; {
		case ownGrant && retried:
			err = fmt.Errorf("it refused the token that its client was given (HTTP %d)", response.StatusCode)
		case ownGrant:
			l, err = a.grantToClient(ctx, refused)
		case !retried && len(refused.Lacks) == 0:
			l, err = a.renew(ctx, old)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoToken, err)
		} else if l.AccessToken == "" || l.AccessToken == old {
			a.note(refused)
			return nil, a.needed(refused.Reason)
		}
		request = request.Clone(ctx)
		if request.GetBody != nil {
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// renew replaces an access token, unless another process has. If it cannot be renewed, the login has no refresh token.
func (a *Account) renew(ctx context.Context, old string) (login, error) {
	unlock, err := a.lock(ctx)
	if err != nil {
		return login{}, err
	}
	defer unlock()
	l, err := a.load(ctx)
	if err != nil || l.AccessToken != old || l.RefreshToken == "" {
		return l, err
	}
	// Once the request is sent, the old refresh token may be void, so the new one must be stored.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{
		Timeout: requestTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	// The library's own refresh cannot name the resource, which the protocol requires.
	grant := clientcredentials.Config{
		ClientID: l.ClientID, ClientSecret: l.ClientSecret, TokenURL: l.TokenURL, AuthStyle: l.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {l.RefreshToken}, "resource": {l.Resource}},
	}
	token, err := grant.Token(ctx)
	switch {
	case err == nil:
		l.take(token)
	case isFinal(err):
		l.RefreshToken = ""
	default:
		return l, fmt.Errorf("its login could not be renewed: %s", describe(err))
	}
	_, err = a.save(ctx, l)
	return l, err
}

// isFinal tells a token endpoint's refusal from an outage, which must not cost the user a login.
func isFinal(err error) bool {
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok || refused.ErrorCode == "temporarily_unavailable" || refused.ErrorCode == "server_error" {
		return false
	}
	status := refused.Response.StatusCode
	return status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusOK && refused.ErrorCode != ""
}

// describe leaves out the body of a token endpoint's answer, which may repeat a secret.
func describe(err error) string {
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return text.OneLine(fmt.Sprintf("the token endpoint answered HTTP %d %s", refused.Response.StatusCode, refused.ErrorCode), 200)
	}
	return text.OneLine(err.Error(), 500)
}

func (l *login) take(token *oauth2.Token) {
	l.AccessToken, l.RefreshToken = token.AccessToken, cmp.Or(token.RefreshToken, l.RefreshToken)
	l.RenewAt = time.Time{}
	if !token.Expiry.IsZero() {
		l.RenewAt = token.Expiry.Add(-min(renewEarly, time.Until(token.Expiry)/2))
	}
	if granted, _ := token.Extra("scope").(string); granted != "" {
		l.Scopes = strings.Fields(granted)
	}
}

// grantToClient gets a token with the client's own secret, which needs no person.
func (a *Account) grantToClient(ctx context.Context, refused refusal) (l login, _ error) {
	handler, err := extauth.NewClientCredentialsHandler(&extauth.ClientCredentialsHandlerConfig{
		Credentials: a.registeredClient(), HTTPClient: &http.Client{Timeout: requestTimeout},
	})
	if err == nil {
		err = a.authorize(ctx, handler, refused)
	}
	if err != nil {
		return l, fmt.Errorf("its client was given no token: %s", describe(err))
	}
	source, _ := handler.TokenSource(ctx) // it never fails
	token, err := source.Token()
	if err != nil {
		return l, errors.New(describe(err))
	}
	a.mask(token.AccessToken)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cached = login{AccessToken: token.AccessToken}
	return a.cached, nil
}
