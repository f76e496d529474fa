package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/kamaji/kamaji/internal/text"
)

const loginTimeout = 10 * time.Minute

// Options are how a login reaches the person.
type Options struct {
	// Scopes are asked for besides those that the server names.
	Scopes []string
	// Open is given the page on which the person agrees.
	Open func(page string)
	// Pasted takes the address that a browser on another machine was sent back to.
	Pasted <-chan string
}

// Login gets tokens through the person's browser, and stores them.
func (a *Account) Login(ctx context.Context, options Options) (keptIn string, _ error) {
	ctx, cancel := context.WithTimeoutCause(ctx, loginTimeout, fmt.Errorf("the browser did not come back within %s", loginTimeout))
	defer cancel()
	if _, err := a.keys.StoredKeys(); err != nil { // before the person has done the work
		return "", err
	}
	settings, refused := a.server.OAuth, a.lastRefusal()
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(settings.CallbackPort))
	if err != nil {
		return "", fmt.Errorf(`%w; end the program that has that port, or change "callbackPort"`, err)
	}
	defer listener.Close()
	redirect := "http://" + listener.Addr().String() + "/callback"
	if settings.CallbackPort != 0 { // the form that Claude Code has people register
		redirect = fmt.Sprintf("http://localhost:%d/callback", settings.CallbackPort)
	}
	earlier, _ := a.load(ctx) // this login replaces one that cannot be read
	var l login
	config := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: redirect, RequestRefreshToken: true, AcceptUnadvertisedIss: true, Client: &http.Client{Timeout: requestTimeout},
		PreregisteredClient: a.registeredClient(),
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "Kamaji", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}},
		ScopeFilter: func(discovered []string) []string {
			if len(settings.Scopes) > 0 {
				return union(settings.Scopes, refused.Lacks, options.Scopes)
			}
			return union(discovered, earlier.Scopes, refused.Lacks, options.Scopes)
		},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			page, err := url.Parse(args.URL)
			if err != nil || !isSecure(page) {
				return nil, errors.New("its login page is not at an https:// address")
			}
			l.Resource = page.Query().Get("resource")
			return awaitCode(ctx, listener, page, options)
		},
		NewTokenSource: func(_ context.Context, c *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			l.ClientID, l.ClientSecret, l.Scopes = c.ClientID, c.ClientSecret, c.Scopes
			l.TokenURL, l.AuthStyle = c.Endpoint.TokenURL, c.Endpoint.AuthStyle
			l.take(token)
			return oauth2.StaticTokenSource(token), nil
		},
	}
	if settings.ClientMetadataURL != "" {
		config.ClientIDMetadataDocumentConfig = &auth.ClientIDMetadataDocumentConfig{URL: settings.ClientMetadataURL}
	}
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err == nil {
		err = a.authorize(ctx, handler, refused)
	}
	if err != nil {
		return "", a.explain(err, refused)
	}
	unlock, err := a.lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	if keptIn, err = a.save(ctx, l); err == nil {
		_ = os.Remove(a.path(".json"))
	}
	return keptIn, err
}

func (a *Account) explain(err error, refused refusal) error {
	said := a.server.Masks().Mask(describe(err))
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case refused.Reason == "":
		return fmt.Errorf("it answers without one, and %s", said)
	case strings.Contains(said, "regist") && a.server.OAuth.ClientID == "": // the SDK has no type for these errors
		return fmt.Errorf(`%s; register a client with its makers, and give its "oauth" a "clientId" and a "callbackPort" in %s`,
			said, a.server.File)
	}
	return errors.New(said)
}

func (a *Account) registeredClient() *oauthex.ClientCredentials {
	settings := a.server.OAuth
	if settings.ClientID == "" {
		return nil
	}
	client := &oauthex.ClientCredentials{ClientID: settings.ClientID}
	if settings.ClientSecret != "" {
		client.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: settings.ClientSecret}
	}
	return client
}

// authorize gives the SDK the refusal from which it finds the authorization server.
func (a *Account) authorize(ctx context.Context, handler auth.OAuthHandler, refused refusal) error {
	address, err := url.Parse(a.server.URL)
	if err != nil || !isSecure(address) {
		return errors.New("a token is sent only to an https:// address, or to this machine")
	}
	response := &http.Response{
		StatusCode: http.StatusUnauthorized, Header: http.Header{"Www-Authenticate": refused.Challenges}, Body: http.NoBody,
	}
	// The query may hold a secret, and is no part of the resource's name.
	resource := &url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path, RawPath: address.RawPath}
	return handler.Authorize(ctx, &http.Request{URL: resource}, response)
}

func isSecure(address *url.URL) bool {
	ip, _ := netip.ParseAddr(address.Hostname())
	return address.Scheme == "https" || address.Scheme == "http" && (ip.IsLoopback() || address.Hostname() == "localhost")
}

// awaitCode takes the first answer that carries this login's state. Any page in the browser can reach the port.
func awaitCode(ctx context.Context, listener net.Listener, page *url.URL, options Options) (*auth.AuthorizationResult, error) {
	state, answers := page.Query().Get("state"), make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: requestTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != state {
			http.Error(w, "This is not the login that Kamaji waits for.", http.StatusBadRequest)
			return
		}
		const body = "Kamaji has the answer. Close this page, and go back to the terminal.\n"
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write([]byte(body))
		_ = http.NewResponseController(w).Flush() // the server is closed next
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	options.Open(page.String())
	var answer url.Values
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case answer = <-answers:
	case pasted := <-options.Pasted:
		_, query, _ := strings.Cut(pasted, "?")
		query, _, _ = strings.Cut(query, "#")
		if answer, _ = url.ParseQuery(query); answer.Get("state") != state {
			return nil, errors.New("that is not the address that this login ended at; run the command again, and paste all of it")
		}
	}
	if answer.Get("code") == "" {
		why := cmp.Or(answer.Get("error_description"), answer.Get("error"), "no code")
		return nil, errors.New("it was refused: " + text.OneLine(why, 200))
	}
	return &auth.AuthorizationResult{Code: answer.Get("code"), State: state, Iss: answer.Get("iss")}, nil
}
