package providers

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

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
	configured bool   // the config has a table for it
	urlFrom    string // where its address is set
	ownURL     bool   // the user set that
	needsKey   bool
	header     http.Header

	config  *config.Config
	environ []string
	program func() string
	dialect func() (wire.Dialect, error)
	server  *wire.Server // set by dialect, and nil for a program
}

// preset is what is known of a built-in provider.
type preset struct {
	config.Provider
	urlEnv string
}

func presetOf(name string, getenv func(string) string) preset {
	fill := func(api, url, urlEnv, keyEnv, model string) preset {
		return preset{config.Provider{API: api, BaseURL: url, KeyEnv: keyEnv, Model: model}, urlEnv}
	}
	switch name {
	case "anthropic":
		keyEnv := "ANTHROPIC_API_KEY"
		if getenv(keyEnv) == "" && getenv("ANTHROPIC_AUTH_TOKEN") != "" {
			keyEnv = "ANTHROPIC_AUTH_TOKEN"
		}
		return fill(apiAnthropic, "https://"+anthropic.Host, "ANTHROPIC_BASE_URL", keyEnv, "claude-sonnet-5-5")
	case "openai":
		return fill(apiResponses, "https://"+openai.Host+"/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY", "gpt-6.2-sol")
	case "openrouter":
		return fill(apiChat, "https://"+openai.RouterHost+"/api/v1", "", "OPENROUTER_API_KEY", "anthropic/claude-sonnet-5.5")
	case "gemini":
		return fill(apiChat, "https://"+openai.GeminiHost+"/v1beta/openai", "", "GEMINI_API_KEY", "gemini-3.8-flash")
	case "ollama":
		return fill(apiOllama, ollama.BaseURL(""), "OLLAMA_HOST", "OLLAMA_API_KEY", "")
	case "q":
		return fill(apiQ, "", "", "KIRO_API_KEY", "")
	}
	return preset{Provider: config.Provider{API: apiChat}}
}

// newProvider takes each setting from the environment, else the config, else the preset.
func newProvider(name string, own config.Provider, configured bool, c *config.Config, environ []string) *provider {
	p := &provider{Provider: own, name: name, configured: configured, config: c, environ: environ, header: http.Header{}}
	base := presetOf(name, c.Getenv)
	p.urlFrom = "base-url under [providers." + name + "]"
	if set := strings.TrimSpace(c.Getenv(base.urlEnv)); base.urlEnv != "" && (set != "" || p.BaseURL == "") {
		p.BaseURL, p.urlFrom = set, base.urlEnv
	}
	p.BaseURL = strings.TrimSpace(p.BaseURL)
	p.ownURL = p.BaseURL != ""
	if p.ownURL && strings.TrimRight(p.BaseURL, "/") != base.BaseURL {
		base.Model = "" // another server has other models
		if base.API == apiResponses {
			base.API = apiChat
		}
	}
	if name == "openai" {
		p.API = cmp.Or(c.OpenAIAPI, p.API)
		for header, variable := range map[string]string{"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"} {
			if value := strings.TrimSpace(c.Getenv(variable)); value != "" {
				p.header.Set(header, value)
			}
		}
	}
	if name == "anthropic" {
		for line := range strings.Lines(c.Getenv("ANTHROPIC_CUSTOM_HEADERS")) {
			if header, value, ok := strings.Cut(line, ":"); ok {
				p.header.Set(strings.TrimSpace(header), strings.TrimSpace(value))
			}
		}
	}
	p.API = strings.ToLower(cmp.Or(strings.TrimSpace(p.API), base.API))
	p.BaseURL = cmp.Or(p.BaseURL, base.BaseURL)
	p.needsKey = p.API != apiQ && (own.KeyEnv != "" || base.Model != "")
	p.KeyEnv = cmp.Or(p.KeyEnv, base.KeyEnv)
	p.Model = cmp.Or(strings.TrimSpace(p.Model), base.Model)
	if p.API == apiOllama {
		p.BaseURL = ollama.BaseURL(p.BaseURL)
	}
	p.program = sync.OnceValue(func() string { return amazonq.Find(environ) })
	p.dialect = sync.OnceValues(p.connect)
	return p
}

func (p *provider) key() string {
	if p.KeyEnv == "" {
		return ""
	}
	return strings.TrimSpace(p.config.Getenv(p.KeyEnv))
}

// setUp reports whether the user has done anything to make use of it.
func (p *provider) setUp() bool {
	return p.configured || p.ownURL || p.key() != "" || p.API == apiQ && p.program() != ""
}

func (p *provider) reached() bool { return p.server != nil && p.server.Reached() }

func (p *provider) local() bool { return p.server != nil && p.server.Local() }

// address holds no secret.
func (p *provider) address() string {
	if p.API == apiQ {
		return p.program()
	}
	if parsed, err := url.Parse(p.BaseURL); err == nil && parsed.Host != "" {
		return (&wire.Server{URL: parsed}).Address()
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

// connect checks the settings. It asks no server.
func (p *provider) connect() (wire.Dialect, error) {
	if p.API == apiQ {
		return p.connectProgram()
	}
	if err := p.check(); err != nil {
		return nil, err
	}
	address, _ := url.Parse(p.BaseURL) // checked
	if p.API == apiAnthropic {         // its SDK adds the version, which people also write
		address.Path = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), "/v1")
	}
	p.server = &wire.Server{URL: address, Key: p.key()}
	p.server.Idle = p.idle()
	switch p.API {
	case apiChat:
		return openai.NewChat(p.server, p.header), nil
	case apiResponses:
		return openai.NewResponses(p.server, p.header), nil
	case apiAnthropic:
		return anthropic.New(p.server, p.header, strings.HasSuffix(p.KeyEnv, "_TOKEN")), nil
	case apiOllama:
		window, _ := strconv.Atoi(strings.TrimSpace(p.config.Getenv("OLLAMA_CONTEXT_LENGTH"))) // Ollama ignores a bad one too
		return ollama.New(p.server, window), nil
	}
	return nil, fmt.Errorf("there is no API %q; set api under [providers.%s] to chat, responses, anthropic, ollama or q", p.API, p.name)
}

// check repeats no value in its errors: a key may have been put in the wrong place.
func (p *provider) check() error {
	address, err := url.Parse(p.BaseURL)
	switch {
	case strings.Contains(p.name, "/"):
		return fmt.Errorf("a provider's name cannot hold a slash; rename [providers.%q]", p.name)
	case err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https":
		return fmt.Errorf("%s has no valid address; set %s to a URL such as http://localhost:8080/v1", p.name, p.urlFrom)
	case p.ContextTokens < 0 || p.IdleSeconds < 0:
		return fmt.Errorf("context-tokens and idle-seconds under [providers.%s] must be zero or more", p.name)
	case p.key() == "" && strings.Trim(p.KeyEnv, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "":
		return fmt.Errorf("key-env under [providers.%s] names no variable that is set; "+
			"it takes the name of one, such as MY_API_KEY, never the key", p.name)
	case p.needsKey && p.key() == "":
		return fmt.Errorf("%s needs a key; set %s", p.name, p.KeyEnv)
	case strings.ContainsFunc(p.key(), func(r rune) bool { return r < ' ' || r > '~' }):
		return fmt.Errorf("%s holds a line break or another character that no key has; copy the key again", p.KeyEnv)
	}
	return nil
}

func (p *provider) connectProgram() (wire.Dialect, error) {
	if p.program() == "" {
		return nil, fmt.Errorf("%s needs kiro-cli or q on the PATH; install Kiro CLI (https://kiro.dev) and run `kiro-cli login`", p.name)
	}
	environ := p.config.Secrets().Scrub(p.environ)
	if p.key() != "" {
		environ = append(environ, "KIRO_API_KEY="+p.key())
	}
	return amazonq.Q{Program: p.program(), Environ: environ, Idle: p.idle()}, nil
}

// list returns at least one model, or an error.
func (p *provider) list(ctx context.Context) ([]wire.Model, error) {
	dialect, err := p.dialect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	list, err := dialect.List(ctx)
	switch {
	case err != nil:
		return nil, p.explain(err, "")
	case len(list) > 0:
		return list, nil
	case p.API == apiOllama:
		return nil, fmt.Errorf("%s answers at %s but has no model that can chat; run `ollama pull qwen3`", p.name, p.address())
	}
	return nil, fmt.Errorf("%s lists no models; name one as %s/NAME", p.name, p.name)
}
