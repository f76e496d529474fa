package anthropic

import (
	"cmp"
	"encoding/json"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/internal/wire"
)

const (
	defaultOutput = 32_000
	largestOutput = 64_000
	leastBudget   = 1024
)

// Encode gives a message's blocks. [body] gathers them into turns.
func (messages) Encode(message wire.Message) (entry wire.Entry, err error) {
	switch message.Role {
	case models.Assistant:
		entry.Body, err = wire.Elements(assistantBlocks(message)...)
	case models.Tool:
		entry.Body, err = wire.Elements(resultBlock(message))
	default:
		blocks := []sdk.ContentBlockParamUnion{sdk.NewTextBlock(message.Text)}
		for _, picture := range message.Pictures {
			blocks = append(blocks, sdk.NewImageBlockBase64(picture.MediaType, picture.Base64()))
		}
		entry.Body, err = wire.Elements(blocks...)
	}
	return entry, err
}

// assistantBlocks leaves out thinking that led to nothing, which may not end a turn.
func assistantBlocks(message wire.Message) []json.Marshaler {
	var blocks []json.Marshaler
	kept := 0
	for _, piece := range message.Pieces(api) {
		switch {
		case piece.Call != nil:
			blocks = append(blocks, sdk.NewToolUseBlock(piece.Call.ID, piece.Call.Input, piece.Call.Name))
		case piece.Item != nil:
			blocks = append(blocks, piece.Item)
			continue
		default:
			blocks = append(blocks, sdk.NewTextBlock(piece.Text))
		}
		kept = len(blocks)
	}
	return blocks[:kept]
}

func resultBlock(message wire.Message) sdk.ToolResultBlockParam {
	block := sdk.ToolResultBlockParam{
		ToolUseID: message.Answers.ID, Content: []sdk.ToolResultBlockParamContentUnion{{OfText: &sdk.TextBlockParam{Text: message.Text}}},
	}
	if message.Failed {
		block.IsError = sdk.Bool(true)
	}
	for _, picture := range message.Pictures {
		image := sdk.NewImageBlockBase64(picture.MediaType, picture.Base64()).OfImage
		block.Content = append(block.Content, sdk.ToolResultBlockParamContentUnion{OfImage: image})
	}
	return block
}

type head struct {
	Model        string                         `json:"model"`
	Stream       bool                           `json:"stream"`
	MaxTokens    int                            `json:"max_tokens"`
	Thinking     *sdk.ThinkingConfigParamUnion  `json:"thinking,omitempty"`
	Output       *sdk.OutputConfigParam         `json:"output_config,omitempty"`
	CacheControl sdk.CacheControlEphemeralParam `json:"cache_control,omitzero"`
	Tools        []sdk.ToolParam                `json:"tools,omitempty"`
	System       []sdk.TextBlockParam           `json:"system,omitempty"`
}

func newHead(request wire.Request) head {
	output := cmp.Or(request.Traits.MaxOutput, min(defaultOutput, max(request.Traits.Window/4, leastBudget)))
	h := head{Model: request.Model, Stream: true, MaxTokens: min(output, largestOutput)}
	// The top-level cache marker follows the end of the history without changing any message. The one on
	// the system prompt serves other sessions too.
	if request.Uses(wire.Caching) {
		h.CacheControl = sdk.NewCacheControlEphemeralParam()
	}
	if request.System != "" {
		h.System = []sdk.TextBlockParam{{Text: request.System, CacheControl: h.CacheControl}}
	}
	for _, tool := range request.Tools {
		h.Tools = append(h.Tools, sdk.ToolParam{
			Name: tool.Name, Description: sdk.String(tool.Description), InputSchema: param.Override[sdk.ToolInputSchemaParam](tool.Schema),
		})
	}
	if request.Uses(wire.Effort) {
		h.think(request.Traits, request.Effort)
	}
	return h
}

func (h *head) think(traits wire.Traits, effort string) {
	switch {
	case effort == "none":
		h.Thinking = &sdk.ThinkingConfigParamUnion{OfDisabled: new(sdk.NewThinkingConfigDisabledParam())}
	case traits.Budgeted && effort != "":
		budget := map[string]int{"low": 2048, "medium": 8192, "high": 16_384, "max": 32_000}[effort]
		h.Thinking = new(sdk.ThinkingConfigParamOfEnabled(int64(max(min(budget, h.MaxTokens/2), leastBudget))))
	case effort != "" || len(traits.Efforts) > 0:
		adaptive := &sdk.ThinkingConfigAdaptiveParam{Display: sdk.ThinkingConfigAdaptiveDisplaySummarized}
		h.Thinking = &sdk.ThinkingConfigParamUnion{OfAdaptive: adaptive}
		if effort != "" {
			h.Output = &sdk.OutputConfigParam{Effort: sdk.OutputConfigEffort(effort)}
		}
	}
}

// body makes one turn of all that lies between two replies, so that every result
// is in the turn that follows its call.
func body(request wire.Request) (*wire.Body, error) {
	out, err := wire.Open(newHead(request), "messages", request)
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
