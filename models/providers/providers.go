// Package providers opens a model by its name, and lists those that are available.
package providers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/models"
)

// Set is the providers of one process: the built-in ones, and those of its config.
type Set struct {
	config  *config.Config
	environ []string
	// all is in the order of preference.
	all   []*provider
	cache traitsCache
	// dropped holds a [unsupported] for each [conversation] that has any.
	dropped sync.Map
}

// New contacts no server. A provider that is a program runs with environ, less the other providers'
// keys.
func New(c *config.Config, environ []string) *Set {
	s := &Set{config: c, environ: environ, cache: traitsCache{path: filepath.Join(c.StateDir, "models.json")}}
	settings, names := map[string]config.Provider{}, []string{}
	for _, name := range slices.Sorted(maps.Keys(c.Providers)) {
		settings[strings.ToLower(name)] = c.Providers[name]
		names = append(names, strings.ToLower(name))
	}
	for _, builtIn := range presets {
		names = append(names, builtIn.name)
	}
	for _, name := range names {
		if s.find(name) == nil {
			own, configured := settings[name]
			s.all = append(s.all, newProvider(name, own, configured, c, environ))
		}
	}
	return s
}

func (s *Set) find(name string) *provider {
	if at := slices.IndexFunc(s.all, func(p *provider) bool { return strings.EqualFold(p.name, name) }); at >= 0 {
		return s.all[at]
	}
	return nil
}

// Open is a [models.Opener]. Its errors are of the type [bus.InvalidError].
func (s *Set) Open(ctx context.Context, name string) (models.Model, error) {
	model, err := s.open(ctx, strings.TrimSpace(name))
	if err != nil {
		return nil, bus.InvalidError{Err: err}
	}
	return model, nil
}

func (s *Set) open(ctx context.Context, name string) (*model, error) {
	if name == "" {
		return s.choose(ctx)
	}
	providerName, modelName, _ := strings.Cut(name, "/")
	if p := s.find(providerName); p != nil {
		return s.openOn(ctx, p, modelName)
	}
	return nil, s.noSuchProvider(name)
}

// CheckFallback refuses a fallback of an unknown provider, which would otherwise show only when it is needed. It contacts
// no server.
func (s *Set) CheckFallback() error {
	for _, name := range s.config.Fallback {
		if providerName, _, _ := strings.Cut(name, "/"); s.find(providerName) == nil {
			source := strings.Join(s.config.Sources["fallback"], ", ")
			return bus.Invalid("cannot use the fallback from %s: %w", source, s.noSuchProvider(name))
		}
	}
	return nil
}

func (s *Set) noSuchProvider(name string) error {
	providerName, _, _ := strings.Cut(name, "/")
	return fmt.Errorf("there is no provider %q. Name a model as PROVIDER/NAME, such as %s; %s",
		providerName, guess(name), s.knownProviders())
}

func (s *Set) knownProviders() string {
	var known []string
	for _, p := range s.all {
		known = append(known, p.name)
	}
	return fmt.Sprintf("the providers are %s, and [providers.NAME] in %s adds one", strings.Join(known, ", "), s.config.UserFile())
}

// guess returns the full name that may have been meant.
func guess(name string) string {
	switch {
	case strings.Contains(name, "/"):
		return "ollama/qwen3"
	case strings.HasPrefix(name, "claude"):
		return "anthropic/" + name
	case strings.HasPrefix(name, "gpt") && !strings.HasPrefix(name, "gpt-oss"):
		return "openai/" + name
	case strings.HasPrefix(name, "gemini"):
		return "gemini/" + name
	}
	return "ollama/" + name
}

// choose uses the model that the user last chose, else the first provider that works. It tries a local
// Ollama even if that is not configured, but not a program called q, which is often something else.
func (s *Set) choose(ctx context.Context) (*model, error) {
	if name := s.remembered(); name != "" {
		model, err := s.open(ctx, name)
		if err != nil { // its user may not want the work to go elsewhere
			return nil, fmt.Errorf("%w. That is the model you last chose; name another with --model or /model, or delete %s",
				err, s.rememberedFile())
		}
		return model, nil
	}
	advice := "no model is set up. Run `kamaji login`, set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, " +
		"or start Ollama (https://ollama.com) and run `ollama pull qwen3`. `kamaji demo` shows Kamaji at work with no model."
	var meant error // of a server that the user named, which may be there to keep the work from going elsewhere
	for _, p := range s.all {
		if p.API == apiQ && !p.configured && filepath.Base(p.address()) != "kiro-cli" || !p.setUp() && p.API != apiOllama {
			continue
		}
		if meant != nil && p.setUp() && !p.local() {
			return nil, fmt.Errorf("%w; or name another model with --model", meant)
		}
		model, err := s.openOn(ctx, p, "")
		switch {
		case err == nil:
			return model, nil
		case ctx.Err() != nil:
			return nil, ctx.Err() // the next provider is not the first that works
		case p.configured && p.local():
			return nil, fmt.Errorf("%w; or name another model with --model", err)
		case p.ownURL && (p.configured || p.API != apiOllama): // OLLAMA_HOST is often set for Ollama's own sake
			meant = cmp.Or(meant, err)
		}
		if p.setUp() || p.reached() {
			advice += "\n" + err.Error()
		}
	}
	return nil, needsLogin("%s", advice)
}

// openOn takes the provider's own choice if the name is empty.
func (s *Set) openOn(ctx context.Context, p *provider, name string) (*model, error) {
	connected, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	name = cmp.Or(name, p.Model)
	if name == "" {
		list, err := p.list(ctx)
		if err != nil {
			return nil, err
		}
		name = list[0].Name
	}
	traits, err := s.describe(ctx, p, connected, name)
	if err != nil {
		return nil, err
	}
	return &model{set: s, provider: p, connection: connected, name: name, traits: traits}, nil
}

// Serve answers [protocol.ListProviders] until ctx ends.
func (s *Set) Serve(ctx context.Context, b *bus.Bus) error {
	return protocol.ListProviders.Serve(ctx, b, func(ctx context.Context, _ struct{}) ([]protocol.Provider, error) {
		return s.List(ctx), nil
	})
}

// List asks all the providers for their models at once. One that lacks its key is not asked.
func (s *Set) List(ctx context.Context) []protocol.Provider {
	list := make([]protocol.Provider, len(s.all))
	var requests sync.WaitGroup
	for i, p := range s.all {
		requests.Go(func() { list[i] = s.listOne(ctx, p) })
	}
	requests.Wait()
	return list
}

func (s *Set) listOne(ctx context.Context, p *provider) protocol.Provider {
	list, err := p.list(ctx)
	entry := protocol.Provider{Name: p.name, API: p.API, Address: p.address(), SetUp: p.setUp() || p.reached()}
	if err != nil {
		entry.Problem, entry.NoList = err.Error(), errors.As(err, &noListError{})
		entry.NeedsLogin = p.needsKey && p.keyOrigin() == ""
	}
	for _, found := range list {
		if known, ok := p.catalogued(found.Name); ok {
			found.Traits = known
		}
		found.Traits = p.complete(found.Name, found.Traits)
		traits, err := s.configure(p, found.Name, found.Traits)
		if err != nil {
			entry.Problem = err.Error()
		}
		listed := protocol.ListedModel{Name: text.Clean(p.fullName(found.Name)), Window: traits.Window}
		if traits.Price != nil {
			listed.InputPrice, listed.OutputPrice = &traits.Price.Input, &traits.Price.Output
		}
		entry.Models = append(entry.Models, listed)
	}
	return entry
}
