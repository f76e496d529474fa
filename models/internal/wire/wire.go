// Package wire is what the providers' dialects share: the form of a request, the
// HTTP transport, and the reading of failures.
package wire

import (
	"context"
	"encoding/base64"
	"slices"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
)

// Dialect speaks one API to one server. It keeps no state.
type Dialect interface {
	// List returns the models that can chat, the likeliest choice first.
	List(ctx context.Context) ([]Model, error)
	// Describe returns what the server says of one model.
	Describe(ctx context.Context, model string) (Traits, error)
	// Encode is called once for each message, however many requests carry it.
	Encode(Message) (Entry, error)
	// Send returns a whole reply or an error, and never a part of a reply.
	Send(ctx context.Context, request Request, stream func(models.Delta)) (events.ModelReplied, error)
}

// Model is an entry in a server's list.
type Model struct {
	Name string
	Traits
}

// Traits are what is known of a model. The zero value of each means unknown.
type Traits struct {
	Window    int      `json:"window,omitempty"`
	MaxOutput int      `json:"max_output,omitempty"`
	Lacks     Features `json:"lacks,omitempty"`
	Efforts   []string `json:"efforts,omitempty"`  // those it takes
	Budgeted  bool     `json:"budgeted,omitempty"` // it takes a number of tokens to think for, not an effort
	Price     *Price   `json:"price,omitempty"`
	Small     bool     `json:"small,omitempty"` // see [models.Info]
	// Untuned is set if the model has no temperature setting, so the server would use a high default.
	Untuned bool `json:"untuned,omitempty"`
}

// IsSmall reports whether a model of so many parameters counts as small.
func IsSmall(parameters float64) bool { return parameters > 0 && parameters < 3.5e9 }

// Features is a set of things that a request can do without.
type Features uint

// The features. They are stored as numbers, so new ones go at the end.
const (
	Tools Features = 1 << iota
	Images
	Effort
	PastReasoning
	Summaries
	Caching
	StreamedUsage
	AnyRoleOrder   // a user's message may follow a tool's result, or another of the user's
	AnyCallID      // a call's id need not be nine letters or digits
	BareCalls      // an assistant's message need not carry reasoning
	ToolsOnChat    // Chat Completions takes tools for this model
	OwnOutputLimit // without a limit on the output, the server chooses a good one
	OpenObjects    // a schema may have an object with no properties
)

// Has reports whether the set holds a feature.
func (f Features) Has(feature Features) bool { return f&feature != 0 }

// Nearest returns the effort that the model takes which is closest to the one wanted.
func (t Traits) Nearest(wanted string) string {
	if t.Lacks.Has(Effort) || wanted == "" {
		return ""
	}
	if len(t.Efforts) == 0 {
		return wanted
	}
	scale := []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
	distance := func(effort string) int {
		steps := slices.Index(scale, effort) - slices.Index(scale, wanted)
		return max(steps, -steps)
	}
	return slices.MinFunc(t.Efforts, func(a, b string) int { return distance(a) - distance(b) })
}

// Message is a message that is fit to send: it is not empty, and its images are loaded.
type Message struct {
	models.Message
	Pictures []Picture
	Lacks    Features // what the server cannot do
}

// Picture is an image's content.
type Picture struct {
	MediaType string
	Data      []byte
}

// Base64 returns the content as the APIs take it.
func (p Picture) Base64() string { return base64.StdEncoding.EncodeToString(p.Data) }

// URL returns the picture as a data URL.
func (p Picture) URL() string { return "data:" + p.MediaType + ";base64," + p.Base64() }

// Entry is an encoded message.
type Entry struct {
	Role models.Role
	// Body is one or more elements of the API's list, with commas between them.
	Body []byte
	// Deferred holds elements that must wait until every call has its result.
	Deferred []byte
}

// Request is one request, with its history already encoded.
type Request struct {
	Model   string
	Traits  Traits
	Session string
	System  string
	Tools   []events.ToolSchema
	History []Entry
	Effort  string // one that the model takes, or none for its default
}

// Uses reports whether the request may make use of a feature.
func (r Request) Uses(feature Features) bool { return !r.Traits.Lacks.Has(feature) }

// Price is in US dollars per million tokens.
type Price struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cache_read"`
	CacheWrite float64 `json:"cache_write"`
	// Long is the price of a whole request whose input is more than LongAbove tokens.
	Long      *Price `json:"long,omitempty"`
	LongAbove int    `json:"long_above,omitempty"`
}

// Cost is what one request costs, in US dollars.
func (p *Price) Cost(usage events.Usage) float64 {
	if p.Long != nil && usage.InputTokens > p.LongAbove {
		p = p.Long
	}
	fresh := max(usage.InputTokens-usage.CacheReadTokens-usage.CacheWriteTokens, 0)
	return (float64(fresh)*p.Input + float64(usage.OutputTokens)*p.Output +
		float64(usage.CacheReadTokens)*p.CacheRead + float64(usage.CacheWriteTokens)*p.CacheWrite) / 1e6
}
