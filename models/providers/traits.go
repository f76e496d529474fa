package providers

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models/internal/catalog"
	"github.com/kamaji/kamaji/models/internal/openai"
	"github.com/kamaji/kamaji/models/internal/wire"
)

// Default context windows. If one is too large, the overflow causes a compaction.
const (
	hostedWindow = 128_000
	localWindow  = 32_768
	geminiWindow = 1_048_576
)

// PricesDate is the day on which the built-in prices were current.
func PricesDate() string { return catalog.Date() }

// describe asks the server only what neither the catalog nor the config tells.
// Only Ollama has to answer: the others may well serve a model and no list.
func (s *Set) describe(ctx context.Context, p *provider, connected *connection, name string) (wire.Traits, error) {
	traits, known := p.catalogued(name)
	hasWindow := cmp.Or(s.config.ContextTokens, p.ContextTokens) > 0
	maker, _ := p.maker()
	if !known && (!hasWindow || p.API != apiChat && p.API != apiResponses || maker.name == openai.Router) {
		var err error
		if traits, err = s.queryTraits(ctx, p, connected, name); err != nil && p.API == apiOllama {
			return traits, err
		}
	}
	traits, err := s.configure(p, name, p.complete(name, traits))
	if traits.Window == 0 {
		traits.Window = hostedWindow
		if p.local() {
			traits.Window = localWindow
		}
	}
	return traits, err
}

// queryTraits caches a hosted server's answer for a day. A local server is quick to ask and its models
// change, so its last answer is used only while it is down.
func (s *Set) queryTraits(ctx context.Context, p *provider, connected *connection, name string) (wire.Traits, error) {
	key := p.address() + " " + name
	hosted := p.API != apiQ && !p.local() && p.API != apiOllama
	earlier, fresh := s.cache.get(key, hosted)
	if fresh {
		return *earlier, nil
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	traits, err := connected.Describe(ctx, name)
	if err == nil {
		s.cache.put(key, traits, hosted)
		return traits, nil
	}
	failure := p.explain(err, name)
	if earlier != nil && failure.Kind == events.FailurePassing {
		return *earlier, nil
	}
	return wire.Traits{}, failure
}

// catalogued gives a list price only for the maker's own server: a gateway has its own.
func (p *provider) catalogued(name string) (traits wire.Traits, known bool) {
	if p.API == apiOllama || p.API == apiQ {
		return traits, false
	}
	maker, ownServer := p.maker()
	if maker.name == openai.Gemini {
		name = strings.TrimPrefix(name, "models/")
	}
	// The providers with a variable for their address are often pointed at a local model, which needs no search.
	if ownServer || maker.name != "" && maker.urlEnv == "" {
		traits, known = catalog.Find(maker.name, name)
	} else if by, own := catalog.Maker(name); by != "" && (by == "anthropic") == (p.API == apiAnthropic) {
		if own == name || p.API == apiAnthropic { // a router that adds a prefix also lists its prices
			traits, known = catalog.Find(by, own)
		}
	}
	if !ownServer {
		traits.Price = nil
	}
	return traits, known
}

// complete adds what follows from the provider and from the model's name.
func (p *provider) complete(name string, traits wire.Traits) wire.Traits {
	if p.API != apiChat && p.API != apiResponses {
		return traits
	}
	if maker, _ := p.maker(); p.API == apiChat {
		traits.Lacks |= maker.lacks
	}
	by, own := catalog.Maker(name)
	if by != "" && traits.Window == 0 {
		known, _ := catalog.Find(by, own)
		traits.Window = known.Window
	}
	if by == openai.Gemini {
		traits.Window = cmp.Or(traits.Window, geminiWindow)
		traits.Lacks |= wire.OpenObjects
	}
	return traits
}

// configure overrides traits with the user's settings.
func (s *Set) configure(p *provider, name string, traits wire.Traits) (wire.Traits, error) {
	traits.Window = cmp.Or(s.config.ContextTokens, p.ContextTokens, traits.Window)
	if p.TextCalls {
		traits.Lacks |= wire.Tools
	}
	if p.Small != nil {
		traits.Small = *p.Small
	}
	if p.Images != nil && p.API != apiQ {
		traits.Lacks |= wire.Images
		if *p.Images {
			traits.Lacks &^= wire.Images
		}
	}
	if key := s.ownPrice(p.fullName(name)); key != "" {
		own := s.config.Prices[key]
		price := &wire.Price{
			Input: own.Input, Output: own.Output,
			CacheRead: *cmp.Or(own.CacheRead, &own.Input), CacheWrite: *cmp.Or(own.CacheWrite, &own.Input),
		}
		for _, rate := range []float64{price.Input, price.Output, price.CacheRead, price.CacheWrite} {
			if rate < 0 || math.IsNaN(rate) || math.IsInf(rate, 0) {
				return traits, fmt.Errorf("the prices under [prices.%q] must be zero or more, in US dollars per million tokens", key)
			}
		}
		traits.Price = price
	}
	return traits, nil
}

// ownPrice returns a model's key among the config's prices, if it has one.
func (s *Set) ownPrice(fullName string) string {
	for key := range s.config.Prices {
		if strings.EqualFold(key, fullName) {
			return key
		}
	}
	return ""
}
