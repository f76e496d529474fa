package providers

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models/internal/anthropic"
	"github.com/kamaji/kamaji/models/internal/catalog"
	"github.com/kamaji/kamaji/models/internal/openai"
	"github.com/kamaji/kamaji/models/internal/wire"
)

// Default context windows. If one is too large, the overflow causes a compaction.
const (
	hostedWindow = 128_000
	localWindow  = 32_768
)

// PricesDate is the day on which the built-in prices were current.
const PricesDate = catalog.Date

// describe asks the server only what neither the catalog nor the config tells.
// Only Ollama has to answer: the others may well serve a model and no list.
func (s *Set) describe(ctx context.Context, p *provider, name string) (wire.Traits, error) {
	traits, known := p.catalogued(name)
	hasWindow := cmp.Or(s.config.ContextTokens, p.ContextTokens) > 0
	if !known && (!hasWindow || p.API != apiChat && p.API != apiResponses || p.host() == openai.RouterHost) {
		var err error
		if traits, err = s.queryTraits(ctx, p, name); err != nil && p.API == apiOllama {
			return traits, err
		}
	}
	traits, err := s.configure(p, name, traits)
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
func (s *Set) queryTraits(ctx context.Context, p *provider, name string) (wire.Traits, error) {
	key := p.address() + " " + name
	hosted := p.server != nil && !p.local() && p.API != apiOllama
	earlier, fresh := s.cache.get(key, hosted)
	if fresh {
		return *earlier, nil
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	dialect, _ := p.dialect() // it was checked when the model was opened
	traits, err := dialect.Describe(ctx, name)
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

func (p *provider) host() string {
	if p.server == nil {
		return ""
	}
	return p.server.URL.Hostname()
}

// catalogued gives a list price only for the maker's own server: a gateway has its own.
func (p *provider) catalogued(name string) (traits wire.Traits, known bool) {
	maker := ""
	switch p.API {
	case apiAnthropic:
		traits, known = catalog.Anthropic(name)
		maker = anthropic.Host
	case apiChat, apiResponses:
		traits, known = catalog.OpenAI(name)
		maker = openai.Host
	}
	if p.host() != maker {
		traits.Price = nil
	}
	return traits, known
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
