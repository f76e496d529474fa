// Package anthropic speaks Anthropic's Messages API.
//
// It has its own types for the few forms that it uses, and a test holds them to the SDK's.
// Importing those would link and initialise the types of every service.
package anthropic

import (
	"context"
	"net/url"
	"strings"

	"github.com/kamaji/kamaji/models/internal/wire"
)

// Host is Anthropic's own.
const Host = "api.anthropic.com"

const api = "anthropic"

// The versions of the API. Gateways know only the older one.
const (
	version        = "2026-10-21"
	gatewayVersion = "2023-06-01"
	versionHeader  = "Anthropic-Version"
)

type messages struct {
	server *wire.Server
	// vertexVersion is set for Vertex AI, which takes the version in the body and the model in the path.
	vertexVersion string
}

// New returns the dialect of the Messages API, and adds its version to the server's headers.
func New(server *wire.Server) wire.Dialect {
	isVertex := strings.HasSuffix(server.URL.Path, "/publishers/anthropic")
	switch {
	case server.Header.Get(versionHeader) != "":
	case isVertex || server.URL.Hostname() == Host:
		server.Header.Set(versionHeader, version)
	default:
		server.Header.Set(versionHeader, gatewayVersion)
	}
	m := messages{server: server}
	if isVertex {
		m.vertexVersion = server.Header.Get(versionHeader)
		server.Header.Del(versionHeader)
	}
	return m
}

type support struct {
	Supported bool `json:"supported"`
}

type modelInfo struct {
	ID        string `json:"id"`
	Window    int    `json:"max_input_tokens"`
	MaxOutput int    `json:"max_tokens"`
	Can       *struct {
		Images   support `json:"image_input"`
		Effort   struct{ Low, Medium, High, Max support }
		Thinking struct {
			Types struct{ Adaptive, Enabled, Disabled support }
		}
	} `json:"capabilities"`
}

// List asks for the largest page, which holds many times the models that there are.
func (m messages) List(ctx context.Context) ([]wire.Model, error) {
	if m.vertexVersion != "" {
		return nil, nil
	}
	page, err := wire.CallJSON[struct{ Data []modelInfo }](ctx, m.server, "/v1/models?limit=1000", nil)
	var list []wire.Model
	for _, info := range page.Data {
		list = append(list, wire.Model{Name: info.ID, Traits: info.traits()})
	}
	return list, err
}

func (m messages) Describe(ctx context.Context, model string) (wire.Traits, error) {
	if m.vertexVersion != "" {
		return wire.Traits{}, nil
	}
	info, err := wire.CallJSON[modelInfo](ctx, m.server, "/v1/models/"+url.PathEscape(model), nil)
	return info.traits(), err
}

func (info modelInfo) traits() wire.Traits {
	traits := wire.Traits{Window: info.Window, MaxOutput: info.MaxOutput}
	can := info.Can
	if can == nil {
		return traits
	}
	if !can.Images.Supported {
		traits.Lacks |= wire.Images
	}
	switch {
	case can.Thinking.Types.Adaptive.Supported:
		for _, level := range []struct {
			name string
			support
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
