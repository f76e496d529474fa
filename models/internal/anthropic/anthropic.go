// Package anthropic speaks Anthropic's Messages API.
package anthropic

import (
	"context"
	"net/http"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/kamaji/kamaji/models/internal/wire"
)

// Host is Anthropic's own.
const Host = "api.anthropic.com"

const api = "anthropic"

type messages struct {
	client *sdk.Client
	models sdk.ModelService
}

// New returns the dialect of the Messages API. isToken is for a key that is a token, not an API key.
func New(server *wire.Server, header http.Header, isToken bool) wire.Dialect {
	// The options are all given here: [sdk.NewClient] would look for other credentials.
	options := []option.RequestOption{
		option.WithBaseURL(server.Address()), option.WithHTTPClient(server), option.WithMaxRetries(0),
		option.WithStreamIdleTimeout(0), option.WithoutOpenTelemetry(),
	}
	gateway := server.URL.Hostname() != Host // gateways know the older version, and its header for the key
	if gateway {
		options = append(options, option.WithHeader("anthropic-version", "2023-06-01"))
	}
	switch { // AWS refuses a request that has both headers
	case server.Key == "":
	case gateway && !isToken:
		options = append(options, option.WithHeader("x-api-key", server.Key))
	default:
		options = append(options, option.WithAuthToken(server.Key))
	}
	for name := range header {
		options = append(options, option.WithHeader(name, header.Get(name)))
	}
	return messages{client: &sdk.Client{Options: options}, models: sdk.NewModelService(options...)}
}

func (m messages) List(ctx context.Context) ([]wire.Model, error) {
	var list []wire.Model
	pages := m.models.ListAutoPaging(ctx, sdk.ModelListParams{Limit: sdk.Int(1000)})
	for pages.Next() {
		list = append(list, wire.Model{Name: pages.Current().ID, Traits: traitsOf(pages.Current())})
	}
	return list, pages.Err()
}

func (m messages) Describe(ctx context.Context, model string) (wire.Traits, error) {
	info, err := m.models.Get(ctx, model, sdk.ModelGetParams{})
	if err != nil {
		return wire.Traits{}, err
	}
	return traitsOf(*info), nil
}

func traitsOf(info sdk.ModelInfo) wire.Traits {
	traits := wire.Traits{Window: int(info.MaxInputTokens), MaxOutput: int(info.MaxTokens)}
	if !info.JSON.Capabilities.Valid() {
		return traits
	}
	can := info.Capabilities
	if !can.ImageInput.Supported {
		traits.Lacks |= wire.Images
	}
	switch {
	case can.Thinking.Types.Adaptive.Supported:
		for _, level := range []struct {
			name string
			sdk.CapabilitySupport
		}{
			{"none", can.Thinking.Types.Disabled}, {"low", can.Effort.Low}, {"medium", can.Effort.Medium},
			{"high", can.Effort.High}, {"max", can.Effort.Max},
		} {
			if level.Supported {
				traits.Efforts = append(traits.Efforts, level.name)
			}
		}
	case can.Thinking.Types.Enabled.Supported:
		traits.Budgeted = true
	default:
		traits.Lacks |= wire.Effort
	}
	return traits
}
