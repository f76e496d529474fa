// Package ollama speaks Ollama's own API, which alone can set a model's window.
//
// It does not use Ollama's client, which encodes the whole history for every request, allocates
// 8 MB for each, and hides Retry-After.
package ollama

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/models/internal/wire"
)

// A local model gets no more than this unless the user says so, because the
// memory for the whole window is taken when it loads.
const defaultWindow = 65_536

type ollama struct {
	server *wire.Server
	window int
}

// New returns Ollama's dialect. window is what OLLAMA_CONTEXT_LENGTH holds, if anything.
func New(server *wire.Server, window int) wire.Dialect {
	return ollama{server: server, window: cmp.Or(max(window, 0), defaultWindow)}
}

// BaseURL reads OLLAMA_HOST as Ollama does: the scheme, the host and the port are
// each optional.
func BaseURL(host string) string {
	host = strings.Trim(host, "\"' \t\r\n")
	scheme, rest, whole := strings.Cut(host, "://")
	switch {
	case host == "ollama.com":
		return "https://ollama.com"
	case !whole:
		scheme, rest = "http", host
	}
	address, path, _ := strings.Cut(rest, "/")
	name, port, err := net.SplitHostPort(address)
	switch {
	case err != nil && whole:
		return host
	case err != nil:
		name, port = strings.Trim(address, "[]"), "11434"
	}
	if name == "" || name == "0.0.0.0" || name == "::" { // where it listens, not where it is reached
		name = "127.0.0.1"
	}
	return strings.TrimSuffix(scheme+"://"+net.JoinHostPort(name, port)+"/"+path, "/")
}

// List puts the models that can call tools first, and otherwise keeps the
// server's order, which is newest first.
func (o ollama) List(ctx context.Context) ([]wire.Model, error) {
	tags, err := wire.CallJSON[struct{ Models []struct{ Name string } }](ctx, o.server, "/api/tags", nil)
	if err != nil {
		return nil, err
	}
	list := make([]wire.Model, len(tags.Models))
	var requests sync.WaitGroup
	for i, tag := range tags.Models {
		requests.Go(func() {
			switch shown, err := o.show(ctx, tag.Name); {
			case err != nil: // one damaged model must not hide the others
				list[i] = wire.Model{Name: tag.Name, Traits: wire.Traits{Lacks: wire.Tools}}
			case can(shown, "completion"):
				list[i] = wire.Model{Name: tag.Name, Traits: o.traits(shown)}
			}
		})
	}
	requests.Wait()
	list = slices.DeleteFunc(list, func(m wire.Model) bool { return m.Name == "" })
	slices.SortStableFunc(list, func(a, b wire.Model) int { return cmp.Compare(a.Lacks&wire.Tools, b.Lacks&wire.Tools) })
	return list, nil
}

func (o ollama) Describe(ctx context.Context, name string) (wire.Traits, error) {
	shown, err := o.show(ctx, name)
	return o.traits(shown), err
}

// description is what /api/show tells of a model.
type description struct {
	Capabilities []string       `json:"capabilities"`
	Parameters   string         `json:"parameters"` // lines of its Modelfile
	RemoteHost   string         `json:"remote_host"`
	ModelInfo    map[string]any `json:"model_info"`
	Details      struct {
		Family        string `json:"family"`
		ContextLength int    `json:"context_length"`
	} `json:"details"`
	Thinking *struct {
		Values []any `json:"values"` // switches and levels
	} `json:"thinking"`
}

func (o ollama) show(ctx context.Context, name string) (description, error) {
	body, err := wire.BodyOf(map[string]string{"model": name})
	if err != nil {
		return description{}, err
	}
	return wire.CallJSON[description](ctx, o.server, "/api/show", body)
}

// can assumes every capability of a server too old to list them.
func can(shown description, capability string) bool {
	return len(shown.Capabilities) == 0 || slices.Contains(shown.Capabilities, capability)
}

func (o ollama) traits(shown description) wire.Traits {
	trained, _ := shown.ModelInfo[fmt.Sprint(shown.ModelInfo["general.architecture"], ".context_length")].(float64)
	traits := wire.Traits{Window: cmp.Or(int(trained), shown.Details.ContextLength)}
	size, _ := shown.ModelInfo["general.parameter_count"].(float64)
	traits.Small = wire.IsSmall(size)
	traits.Untuned = modelfileValue(shown.Parameters, "temperature") == ""
	if shown.RemoteHost == "" && o.server.URL.Hostname() != "ollama.com" {
		own, _ := strconv.Atoi(modelfileValue(shown.Parameters, "num_ctx"))
		wanted := cmp.Or(max(own, 0), o.window)
		traits.Window = min(cmp.Or(traits.Window, wanted), wanted)
		traits.Price = &wire.Price{}
	}
	for capability, feature := range map[string]wire.Features{"tools": wire.Tools, "vision": wire.Images, "thinking": wire.Effort} {
		if !can(shown, capability) {
			traits.Lacks |= feature
		}
	}
	switch {
	case shown.Thinking != nil:
		for _, value := range shown.Thinking.Values {
			if level, named := value.(string); named {
				traits.Efforts = append(traits.Efforts, level)
			}
		}
		if len(traits.Efforts) > 0 && slices.Contains(shown.Thinking.Values, any(false)) {
			traits.Efforts = append(traits.Efforts, "none")
		}
	case shown.Details.Family == "gptoss": // older servers do not list its levels
		traits.Efforts = []string{"low", "medium", "high"}
	}
	return traits
}

func modelfileValue(parameters, name string) string {
	for line := range strings.Lines(parameters) {
		if fields := strings.Fields(line); len(fields) == 2 && fields[0] == name {
			return fields[1]
		}
	}
	return ""
}
