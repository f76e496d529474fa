package anthropic

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/internal/wire"
)

func (m messages) Send(ctx context.Context, request wire.Request, stream func(models.Delta)) (events.ModelReplied, error) {
	content, err := body(request)
	if err != nil {
		return events.ModelReplied{}, err
	}
	var response *http.Response
	if err := m.client.Post(ctx, "v1/messages", content.Reader(), &response); err != nil {
		return events.ModelReplied{}, err
	}
	defer response.Body.Close()
	if err := wire.ExpectEvents(response); err != nil {
		return events.ModelReplied{}, err
	}
	r := reader{Draft: wire.Draft{Stream: stream}, byIndex: map[int64]*block{}}
	decoder := ssestream.NewDecoder(response)
	for decoder.Next() {
		if end, err := r.read(decoder.Event().Data); err != nil {
			return events.ModelReplied{}, err
		} else if end {
			return r.reply()
		}
	}
	return events.ModelReplied{}, cmp.Or(decoder.Err(), wire.ErrTruncated)
}

// block is a content block that is being written.
type block struct {
	kind      string
	length    int // of its text
	call      *wire.DraftCall
	input     string // that a call came with, which pieces replace
	thinking  []byte
	signature string
	redacted  string
}

type reader struct {
	wire.Draft
	blocks   []*block
	byIndex  map[int64]*block
	uncached int // input tokens that no cache had a part in
}

func (r *reader) read(data []byte) (end bool, err error) {
	if len(data) <= 1 {
		return false, nil
	}
	var event sdk.MessageStreamEventUnion
	if err := wire.Decode(data, &event); err != nil {
		return false, err
	}
	switch event.Type {
	case "error":
		return false, wire.ParseRefusal(data)
	case "message_start":
		u := event.Message.Usage
		r.count(u.InputTokens, u.CacheReadInputTokens, u.CacheCreationInputTokens, u.OutputTokens)
	case "content_block_start":
		r.start(event.Index, event.ContentBlock)
	case "content_block_delta":
		if open := r.byIndex[event.Index]; open != nil {
			r.extend(open, event.Delta)
		}
	case "message_delta":
		u := event.Usage
		r.count(u.InputTokens, u.CacheReadInputTokens, u.CacheCreationInputTokens, u.OutputTokens)
		r.Usage.ReasoningTokens = int(u.OutputTokensDetails.ThinkingTokens)
		switch event.Delta.StopReason {
		case sdk.StopReasonMaxTokens, sdk.StopReasonModelContextWindowExceeded, sdk.StopReasonPauseTurn:
			r.Stop = events.StopLength
		case sdk.StopReasonRefusal:
			r.Stop = events.StopRefusal
		}
	}
	return event.Type == "message_stop", nil
}

// count takes running totals, of which a later event may leave some out.
func (r *reader) count(uncached, read, written, output int64) {
	u := &r.Usage
	r.uncached = cmp.Or(int(uncached), r.uncached)
	u.CacheReadTokens = cmp.Or(int(read), u.CacheReadTokens)
	u.CacheWriteTokens = cmp.Or(int(written), u.CacheWriteTokens)
	u.InputTokens = r.uncached + u.CacheReadTokens + u.CacheWriteTokens
	u.OutputTokens = cmp.Or(int(output), u.OutputTokens)
}

func (r *reader) start(index int64, content sdk.ContentBlockStartEventContentBlockUnion) {
	opened := &block{kind: content.Type, redacted: content.Data}
	r.blocks = append(r.blocks, opened)
	r.byIndex[index] = opened
	switch content.Type {
	case "tool_use":
		if input := content.JSON.Input.Raw(); input != "{}" {
			opened.input = input
		}
		opened.call = r.Call(content.ID, content.Name, "")
	case "thinking":
		r.StartThought()
	}
	r.extend(opened, sdk.MessageStreamEventUnionDelta{Text: content.Text, Thinking: content.Thinking, Signature: content.Signature})
}

func (r *reader) extend(open *block, delta sdk.MessageStreamEventUnionDelta) {
	switch open.kind {
	case "text":
		r.AddText(delta.Text)
		open.length += len(delta.Text)
	case "thinking":
		r.AddReasoning(delta.Thinking)
		open.thinking = append(open.thinking, delta.Thinking...)
		open.signature += delta.Signature
	case "tool_use":
		open.call.Arguments = append(open.call.Arguments, delta.PartialJSON...)
	}
}

func (r *reader) reply() (events.ModelReplied, error) {
	var parts []wire.Part
	for _, b := range r.blocks {
		var thought json.Marshaler
		switch {
		case b.call != nil:
			if len(b.call.Arguments) == 0 {
				b.call.Arguments = []byte(b.input)
			}
			parts = append(parts, wire.Part{Call: true})
		case b.length > 0:
			parts = append(parts, wire.Part{Text: b.length})
		case b.signature != "": // thinking that was cut off has none, and would be refused
			thought = sdk.NewThinkingBlock(b.signature, string(b.thinking))
		case b.kind == "redacted_thinking":
			thought = sdk.NewRedactedThinkingBlock(b.redacted)
		}
		if thought != nil {
			item, err := wire.Elements(thought)
			if err != nil {
				return events.ModelReplied{}, err
			}
			parts = append(parts, wire.Part{Item: item})
		}
	}
	reply := r.Reply()
	var err error
	reply.Opaque, err = wire.EncodeLayout(api, parts)
	return reply, err
}
