// Package openai speaks OpenAI's two APIs, to OpenAI and to the servers that copy them.
//
// It has its own types for the few forms that it sends, and a test holds them to
// the SDK's. Importing those would link and initialise the types of every service.
package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/models/internal/wire"
)

// Host is OpenAI's own.
const Host = "api.openai.com"

// The makers whose servers need special handling.
const (
	Router = "openrouter"
	Gemini = "gemini"
)

// client is what the two APIs share.
type client struct {
	server *wire.Server
	host   string
}

func newClient(server *wire.Server) client {
	return client{server: server, host: server.URL.Hostname()}
}

// listed holds what compatible servers add to OpenAI's bare entry.
type listed struct {
	ID            string `json:"id"`
	Created       int64  `json:"created"`
	ContextLength int    `json:"context_length"` // OpenRouter
	ContextWindow int    `json:"context_window"`
	MaxModelLen   int    `json:"max_model_len"`      // vLLM
	MaxContext    int    `json:"max_context_length"` // Mistral
	Meta          struct {
		Context    int     `json:"n_ctx"`
		Parameters float64 `json:"n_params"`
	} `json:"meta"` // llama.cpp
	Architecture struct {
		Inputs []string `json:"input_modalities"`
	} `json:"architecture"`
	Parameters []string `json:"supported_parameters"`
	Pricing    struct {
		Input      json.Number `json:"prompt"`
		Output     json.Number `json:"completion"`
		CacheRead  json.Number `json:"input_cache_read"`
		CacheWrite json.Number `json:"input_cache_write"`
	} `json:"pricing"`
}

func (l listed) traits() wire.Traits {
	traits := wire.Traits{Window: max(cmp.Or(l.MaxModelLen, l.Meta.Context, l.ContextLength, l.ContextWindow, l.MaxContext), 0)}
	traits.Small = wire.IsSmall(l.Meta.Parameters)
	if inputs := l.Architecture.Inputs; len(inputs) > 0 && !slices.Contains(inputs, "image") {
		traits.Lacks |= wire.Images
	}
	if len(l.Parameters) > 0 && !slices.Contains(l.Parameters, "tools") {
		traits.Lacks |= wire.Tools
	}
	known := true
	perMillion := func(perToken json.Number) float64 {
		price, err := perToken.Float64()
		known = known && err == nil && price >= 0 // a router's own choice is priced at -1
		return price * 1e6
	}
	p := l.Pricing
	price := wire.Price{
		Input: perMillion(p.Input), Output: perMillion(p.Output),
		CacheRead: perMillion(cmp.Or(p.CacheRead, p.Input)), CacheWrite: perMillion(cmp.Or(p.CacheWrite, p.Input)),
	}
	if known {
		traits.Price = &price
	}
	return traits
}

type listPage struct{ Data []listed }

// UnmarshalJSON also takes the bare list that Together sends.
func (p *listPage) UnmarshalJSON(content []byte) error {
	if content[0] == '[' {
		return wire.Decode(content, &p.Data)
	}
	return wire.Decode(content, (*struct{ Data []listed })(p))
}

func (c client) List(ctx context.Context) ([]wire.Model, error) {
	page, err := wire.CallJSON[listPage](ctx, c.server, "/models", nil)
	if err != nil {
		return nil, err
	}
	if c.host == Host {
		slices.SortStableFunc(page.Data, func(a, b listed) int { return cmp.Compare(b.Created, a.Created) })
	}
	var list []wire.Model
	for _, entry := range page.Data {
		if c.server.Maker == Gemini || strings.HasPrefix(entry.ID, "models/gemini-") { // requests and users name it without this
			entry.ID = strings.TrimPrefix(entry.ID, "models/")
		}
		if chats(entry.ID) {
			list = append(list, wire.Model{Name: entry.ID, Traits: entry.traits()})
		}
	}
	return list, nil
}

// chats goes by the name, because the list does not say what a model is for.
func chats(name string) bool {
	others := strings.Fields("embed whisper tts dall-e gpt-image imagen veo- moderation transcribe realtime sora rerank")
	return name != "" && !slices.ContainsFunc(others, func(word string) bool { return strings.Contains(name, word) })
}

func (c client) Describe(ctx context.Context, model string) (wire.Traits, error) {
	if c.host == Host {
		return wire.Traits{}, nil // its list gives only names
	}
	list, err := c.List(ctx)
	for _, entry := range list {
		if entry.Name == model {
			return entry.Traits, nil
		}
	}
	if len(list) == 1 {
		return list[0].Traits, nil // llama.cpp serves its one model under any name
	}
	return wire.Traits{}, err
}
