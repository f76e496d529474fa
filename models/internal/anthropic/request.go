package anthropic

import (
	"cmp"
	"encoding/json"

	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/internal/wire"
)

const (
	defaultOutput = 32_000
	largestOutput = 64_000
	leastBudget   = 1024
)

// content is a block of a message, in a request or in a reply.
type content struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`
	// Thinking goes back even if it is empty, because it is signed.
	Thinking  *string `json:"thinking,omitempty"`
	Signature string  `json:"signature,omitempty"`
	Redacted  string  `json:"data,omitempty"`

	ID    string          `json:"id,omitempty"`
	Name  string          `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`

	Source       imageSource     `json:"source,omitzero"`
	CacheControl json.RawMessage `json:"cache_control,omitempty"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
}

type result struct {
	Type    string    `json:"type"`
	Answers string    `json:"tool_use_id"`
	Failed  bool      `json:"is_error,omitempty"`
	Content []content `json:"content"`
}

// Encode gives a message's blocks. [messages.body] gathers them into turns.
func (messages) Encode(message wire.Message) (entry wire.Entry, err error) {
	switch message.Role {
	case models.Assistant:
		entry.Body, err = wire.Elements(assistantBlocks(message)...)
	case models.Tool:
		entry.Body, err = wire.Elements(result{"tool_result", message.Answers.ID, message.Failed, textAndImages(message)})
	default:
		entry.Body, err = wire.Elements(textAndImages(message)...)
	}
	return entry, err
}

func textAndImages(message wire.Message) []content {
	blocks := []content{{Type: "text", Text: message.Text}}
	for _, picture := range message.Pictures {
		blocks = append(blocks, content{Type: "image", Source: imageSource{"base64", picture.MediaType, picture.Base64()}})
	}
	return blocks
}

// assistantBlocks leaves out thinking that led to nothing, which may not end a turn.
func assistantBlocks(message wire.Message) []any {
	var blocks []any
	kept := 0
	for _, piece := range message.Pieces(api) {
		switch {
		case piece.Call != nil:
			blocks = append(blocks, content{Type: "tool_use", ID: piece.Call.ID, Name: piece.Call.Name, Input: piece.Call.Input})
		case piece.Item != nil:
			blocks = append(blocks, piece.Item)
			continue
		default:
			blocks = append(blocks, content{Type: "text", Text: piece.Text})
		}
		kept = len(blocks)
	}
	return blocks[:kept]
}

type head struct {
	Model     string   `json:"model,omitempty"`
	Version   string   `json:"anthropic_version,omitempty"`
	Stream    bool     `json:"stream"`
	MaxTokens int      `json:"max_tokens"`
	Thinking  thinking `json:"thinking,omitzero"`
	Output    struct {
		Effort string `json:"effort"`
	} `json:"output_config,omitzero"`
	CacheControl json.RawMessage `json:"cache_control,omitempty"`
	Tools        []tool          `json:"tools,omitempty"`
	System       []content       `json:"system,omitempty"`
}

type thinking struct {
	Type    string `json:"type"`
	Budget  int    `json:"budget_tokens,omitempty"`
	Display string `json:"display,omitempty"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"input_schema"`
}

func (m messages) head(request wire.Request) head {
	output := cmp.Or(request.Traits.MaxOutput, min(defaultOutput, max(request.Traits.Window/4, leastBudget)))
	h := head{Version: m.vertexVersion, Stream: true, MaxTokens: min(output, largestOutput)}
	if m.vertexVersion == "" {
		h.Model = request.Model
	}
	// The top-level cache marker follows the end of the history without changing any message. The one on
	// the system prompt serves other sessions too.
	if request.Uses(wire.Caching) {
		h.CacheControl = json.RawMessage(`{"type":"ephemeral"}`)
	}
	if request.System != "" {
		h.System = []content{{Type: "text", Text: request.System, CacheControl: h.CacheControl}}
	}
	for _, offered := range request.Tools {
		h.Tools = append(h.Tools, tool{offered.Name, offered.Description, offered.Schema})
	}
	if request.Uses(wire.Effort) {
		h.think(request.Traits, request.Effort)
	}
	return h
}

func (h *head) think(traits wire.Traits, effort string) {
	switch {
	case effort == "none":
		h.Thinking = thinking{Type: "disabled"}
	case traits.Budgeted && effort != "":
		budget := map[string]int{"low": 2048, "medium": 8192, "high": 16_384, "max": 32_000}[effort]
		h.Thinking = thinking{Type: "enabled", Budget: max(min(budget, h.MaxTokens/2), leastBudget)}
	case effort != "" || len(traits.Efforts) > 0:
		h.Thinking, h.Output.Effort = thinking{Type: "adaptive", Display: "summarized"}, effort
	}
}

// body makes one turn of all that lies between two replies, so that every result
// is in the turn that follows its call.
func (m messages) body(request wire.Request) (*wire.Body, error) {
	out, err := wire.Open(m.head(request), "messages", request)
	if err != nil {
		return nil, err
	}
	userTurn, assistantTurn := []byte(`{"role":"user","content":[`), []byte(`{"role":"assistant","content":[`)
	for rest := request.History; len(rest) > 0; out.End() {
		replied, opening := rest[0].Role == models.Assistant, userTurn
		if replied {
			opening = assistantTurn
		}
		for out.Begin(opening); len(rest) > 0 && (rest[0].Role == models.Assistant) == replied; rest = rest[1:] {
			out.Add(rest[0].Body)
		}
	}
	out.End()
	return out, nil
}
