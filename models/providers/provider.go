package providers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/models/internal/amazonq"
	"github.com/kamaji/kamaji/models/internal/anthropic"
	"github.com/kamaji/kamaji/models/internal/ollama"
	"github.com/kamaji/kamaji/models/internal/openai"
	"github.com/kamaji/kamaji/models/internal/wire"
)

// The APIs, as the config names them.
const (
	apiChat      = "chat"
	apiResponses = "responses"
	apiAnthropic = "anthropic"
	apiOllama    = "ollama"
	apiQ         = "q"
)

const (
	// A hosted model can reason for minutes in silence. A local one can take far
	// longer to load, and then to read a long history on a CPU.
	hostedIdle = 10 * time.Minute
	localIdle  = time.Hour
	// queryTimeout bounds a request that lists or describes models.
	queryTimeout = 10 * time.Second
)

// provider is a source of models, with its settings filled in.
type provider struct {
	config.Provider
	name       string
	own        config.Provider // as the config has it
	configured bool            // the config has a table for it
	preset     preset          // of its name
	urlFrom    string          // where its address is set
	ownURL     bool            // the user set that
	url        *url.URL
	needsKey   bool
	trial      *config.StoredKey // what a login is checking

	config  *config.Config
	environ []string
	program func() string

	mu        sync.Mutex
	connected *connection
}

// connection is a provider with one key and one set of headers.
type connection struct {
	wire.Dialect
	server *wire.Server // nil for a program
}

// newProvider takes each setting from the environment, else the config, else the preset.
func newProvider(name string, own config.Provider, configured bool, c *config.Config, environ []string) *provider {
	base := presetNamed(name)
	p := &provider{Provider: own, own: own, name: name, configured: configured, preset: base, config: c, environ: environ}
	p.urlFrom = "base-url under [providers." + name + "]"
	if set := strings.TrimSpace(c.Getenv(base.urlEnv)); base.urlEnv != "" && (set != "" || p.BaseURL == "") {
		p.BaseURL, p.urlFrom = set, base.urlEnv
	}
	p.BaseURL = strings.TrimSpace(p.BaseURL)
	p.ownURL = p.BaseURL != ""
	if p.ownURL && strings.TrimRight(p.BaseURL, "/") != base.url {
		base.model = "" // another server has other models
		if base.api == apiResponses {
			base.api = apiChat
		}
		if !base.sendsKeyTo(p.BaseURL) {
			base.keyEnv = ""
		}
	}
	// With both set, the token is the gateway's, and the key is not for it to see.
	if name == "anthropic" && c.Getenv("ANTHROPIC_AUTH_TOKEN") != "" && (base.model == "" || c.Getenv(base.keyEnv) == "") {
		base.keyEnv = "ANTHROPIC_AUTH_TOKEN"
	}
	if name == "openai" {
		p.API = cmp.Or(c.OpenAIAPI, p.API)
	}
	p.API = strings.ToLower(cmp.Or(strings.TrimSpace(p.API), base.api))
	p.BaseURL = cmp.Or(p.BaseURL, base.url)
	p.needsKey = p.API != apiQ && (own.KeyEnv != "" || base.model != "")
	p.KeyEnv, p.KeyCommand = cmp.Or(p.KeyEnv, base.keyEnv), strings.TrimSpace(p.KeyCommand)
	p.Model = cmp.Or(strings.TrimSpace(p.Model), base.model)
	if p.API == apiOllama {
		p.BaseURL = ollama.BaseURL(p.BaseURL)
	}
	if p.url, _ = url.Parse(p.BaseURL); p.url == nil { // check reports it
		p.url = &url.URL{}
	}
	p.program = sync.OnceValue(func() string { return amazonq.Find(environ) })
	return p
}

// setUp reports whether the user has done anything to make use of it.
func (p *provider) setUp() bool {
	return p.configured || p.ownURL || p.keyOrigin() != "" || p.API == apiQ && p.program() != ""
}

func (p *provider) reached() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.connected != nil && p.connected.server != nil && p.connected.server.Reached()
}

func (p *provider) local() bool { return p.API != apiQ && wire.IsLocal(p.url) }

// maker returns the built-in provider whose habits it has: the one whose server it is, or whose name it has.
func (p *provider) maker() (maker preset, ownServer bool) {
	if maker, ownServer = presetAt(p.url.Hostname()); ownServer {
		return maker, true
	}
	if p.API == apiChat && strings.HasSuffix(p.url.Hostname(), "aiplatform.googleapis.com") { // Vertex AI
		return presetNamed(openai.Gemini), false
	}
	return p.preset, false
}

// address holds no secret.
func (p *provider) address() string {
	if p.API == apiQ {
		return p.program()
	}
	if p.url.Host != "" {
		return (&wire.Server{URL: p.url}).Address()
	}
	return ""
}

func (p *provider) fullName(model string) string { return strings.TrimSuffix(p.name+"/"+model, "/") }

func (p *provider) idle() time.Duration {
	switch {
	case p.IdleSeconds > 0:
		return time.Duration(min(p.IdleSeconds, 1<<30)) * time.Second
	case p.API == apiOllama || p.local():
		return localIdle
	}
	return hostedIdle
}

// connect checks the settings. It asks no server. A failure is not kept, so that a login takes effect at once.
func (p *provider) connect(ctx context.Context) (*connection, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.connected != nil {
		return p.connected, nil
	}
	var made connection
	var err error
	if p.API == apiQ {
		made.Dialect, err = p.connectProgram(ctx)
	} else if made.server, err = p.newServer(); err == nil {
		made.Dialect, err = p.dialectOf(made.server)
	}
	if err != nil {
		return nil, err
	}
	p.connected = &made
	return p.connected, nil
}

// forgetKey has the models that are opened from now on look for the key again.
func (p *provider) forgetKey() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.connected = nil
}

func (p *provider) newServer() (*wire.Server, error) {
	header, err := p.headers()
	if err = cmp.Or(p.check(), err); err != nil {
		return nil, err
	}
	maker, _ := p.maker()
	server := &wire.Server{
		URL: new(*p.url), Maker: maker.name, Keys: &keySource{provider: p}, KeyHeader: p.KeyHeader, Header: header, Idle: p.idle(),
	}
	if p.API == apiAnthropic {
		server.URL.Path = strings.TrimSuffix(strings.TrimRight(server.URL.Path, "/"), "/v1") // the dialect adds the version
		// Gateways know the older header for an API key. AWS refuses a request that has both.
		isToken := p.KeyCommand != "" || strings.Contains(p.KeyEnv, "_TOKEN")
		if server.KeyHeader == "" && !isToken && p.url.Hostname() != anthropic.Host {
			server.KeyHeader = "X-Api-Key"
		}
	}
	if strings.EqualFold(server.KeyHeader, "Authorization") {
		server.KeyHeader = ""
	}
	return server, nil
}

// headers repeats no value in its errors.
func (p *provider) headers() (http.Header, error) {
	header := http.Header{}
	add := func(name, value string) {
		if value = strings.TrimSpace(value); value != "" {
			header.Set(name, value)
		}
	}
	if p.name == "openai" {
		add("OpenAI-Organization", p.config.Getenv("OPENAI_ORG_ID"))
		add("OpenAI-Project", p.config.Getenv("OPENAI_PROJECT_ID"))
	}
	if p.trial != nil {
		add(workspaceHeader, p.trial.Workspace)
	} else if p.API == apiAnthropic && p.keyOrigin() == originLogin {
		stored, _ := p.storedKey() // it was read a moment ago
		add(workspaceHeader, stored.Workspace)
	}
	given, unset := p.config.Headers(p.name)
	if unset != "" {
		return nil, fmt.Errorf("headers under [providers.%s] needs the variable %s; set it", p.name, unset)
	}
	for _, h := range append(given, config.Header{Name: cmp.Or(p.KeyHeader, "Authorization")}) {
		if !httpguts.ValidHeaderFieldName(h.Name) || !httpguts.ValidHeaderFieldValue(h.Value) {
			return nil, fmt.Errorf("a header of %s has a space in its name or a line break in its value; "+
				"correct headers or key-header under [providers.%[1]s], or ANTHROPIC_CUSTOM_HEADERS", p.name)
		}
		add(h.Name, h.Value)
	}
	return header, nil
}

func (p *provider) dialectOf(server *wire.Server) (wire.Dialect, error) {
	switch p.API {
	case apiChat:
		return openai.NewChat(server), nil
	case apiResponses:
		return openai.NewResponses(server), nil
	case apiAnthropic:
		return anthropic.New(server), nil
	case apiOllama:
		window, _ := strconv.Atoi(strings.TrimSpace(p.config.Getenv("OLLAMA_CONTEXT_LENGTH"))) // Ollama ignores a bad one too
		return ollama.New(server, window), nil
	}
	return nil, fmt.Errorf("there is no API %q; set api under [providers.%s] to chat, responses, anthropic, ollama or q", p.API, p.name)
}

// check repeats no value in its errors: a key may have been put in the wrong place.
func (p *provider) check() error {
	switch {
	case strings.Contains(p.name, "/"):
		return fmt.Errorf("a provider's name cannot hold a slash; rename [providers.%q]", p.name)
	case p.url.Hostname() == "" || p.url.Scheme != "http" && p.url.Scheme != "https":
		return fmt.Errorf("%s has no valid address; set %s to a URL such as http://localhost:8080/v1", p.name, p.urlFrom)
	case p.ContextTokens < 0 || p.IdleSeconds < 0:
		return fmt.Errorf("context-tokens and idle-seconds under [providers.%s] must be zero or more", p.name)
	case p.trial != nil || p.KeyCommand != "":
	case p.keyInEnv() == "" && strings.Trim(p.KeyEnv, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "":
		return fmt.Errorf("key-env under [providers.%s] names no variable that is set; "+
			"it takes the name of one, such as MY_API_KEY, never the key", p.name)
	case p.needsKey && p.keyOrigin() == "":
		kept, damaged := p.config.StoredKeys()
		if host := kept[p.name].Host; host != "" {
			return needsLogin("%s's key was kept for %s, not for %s; correct %s, run `kamaji login %[1]s`, or set %[5]s",
				p.name, host, p.url.Hostname(), p.urlFrom, p.KeyEnv)
		}
		return cmp.Or(damaged, needsLogin("%s needs a key; run `kamaji login %[1]s`, or set %s", p.name, p.KeyEnv))
	case strings.ContainsFunc(p.keyInEnv(), func(r rune) bool { return r < ' ' || r > '~' }):
		return fmt.Errorf("%s holds a line break or another character that no key has; copy the key again", p.KeyEnv)
	}
	return nil
}

func (p *provider) connectProgram(ctx context.Context) (wire.Dialect, error) {
	if p.program() == "" {
		return nil, fmt.Errorf("%s needs kiro-cli or q on the PATH; install Kiro CLI (https://kiro.dev) and run `kiro-cli login`", p.name)
	}
	key, err := p.findKey(ctx)
	if err != nil {
		return nil, err
	}
	environ := p.config.Secrets().Scrub(p.environ)
	if key != "" {
		environ = append(environ, "KIRO_API_KEY="+key)
	}
	return amazonq.New(p.program(), environ, p.idle()), nil
}

// noListError is from a server that may well serve models, as the clouds do, but lists none.
type noListError struct{ error }

func (e noListError) Unwrap() error { return e.error }

// takesRequests tells a server with no list from a wrong address. Its request is empty, so it costs nothing.
func (p *provider) takesRequests(ctx context.Context, server *wire.Server) bool {
	route := map[string]string{apiChat: "/chat/completions", apiResponses: "/responses", apiAnthropic: "/v1/messages"}[p.API]
	empty, err := wire.BodyOf(struct{}{})
	if route == "" || err != nil {
		return false
	}
	response, err := server.Call(ctx, route, empty)
	if refusal, refused := errors.AsType[*wire.Refusal](err); refused {
		return refusal.Status == http.StatusBadRequest || refusal.Status == http.StatusUnprocessableEntity
	}
	return err == nil && response.Body.Close() == nil
}

// list returns at least one model, or an error.
func (p *provider) list(ctx context.Context) ([]wire.Model, error) {
	connected, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	list, err := connected.List(ctx)
	refusal, refused := errors.AsType[*wire.Refusal](err)
	switch {
	case refused && refusal.Status == http.StatusNotFound && p.takesRequests(ctx, connected.server):
		return nil, noListError{p.explain(err, "")}
	case err != nil:
		return nil, p.explain(err, "")
	case len(list) > 0:
		return list, nil
	case p.API == apiOllama:
		return nil, fmt.Errorf("%s answers at %s but has no model that can chat; run `ollama pull qwen3`", p.name, p.address())
	}
	return nil, noListError{fmt.Errorf("%s lists no models; name one as %s/NAME", p.name, p.name)}
}
