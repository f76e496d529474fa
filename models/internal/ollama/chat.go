package ollama

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"

	"github.com/ollama/ollama/api"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/internal/wire"
)

const longestLine = 32 << 20

// message keeps a call's arguments as they were written; Ollama's type would
// round large numbers.
type message struct {
	Role     string          `json:"role"`
	Content  string          `json:"content"`
	Thinking string          `json:"thinking,omitempty"`
	Images   []api.ImageData `json:"images,omitempty"`
	Calls    []call          `json:"tool_calls,omitempty"`
	Tool     string          `json:"tool_name,omitempty"`
	Answers  string          `json:"tool_call_id,omitempty"`
}

type call struct {
	ID       string `json:"id,omitempty"`
	Function struct {
		Index     int             `json:"index"`
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	} `json:"function"`
}

func (ollama) Encode(m wire.Message) (entry wire.Entry, err error) {
	encoded := message{Role: string(m.Role), Content: m.Text, Thinking: m.Reasoning, Tool: m.Answers.Name, Answers: m.Answers.ID}
	for _, picture := range m.Pictures {
		encoded.Images = append(encoded.Images, picture.Data)
	}
	for i, made := range m.Calls {
		sent := call{ID: made.ID}
		sent.Function.Index, sent.Function.Name, sent.Function.Arguments = i, made.Name, made.Input
		encoded.Calls = append(encoded.Calls, sent)
	}
	entry.Body, err = wire.Elements(encoded)
	return entry, err
}

type head struct {
	Model  string `json:"model"`
	Stream bool   `json:"stream"`
	// With either of these on, a history that does not fit silently loses its start.
	Truncate bool `json:"truncate"`
	Shift    bool `json:"shift"`
	Options  struct {
		Window        int     `json:"num_ctx"`
		Temperature   float64 `json:"temperature,omitempty"`
		RepeatPenalty float64 `json:"repeat_penalty,omitempty"`
		MaxOutput     int     `json:"num_predict,omitempty"`
	} `json:"options"`
	Think *api.ThinkValue `json:"think,omitempty"`
	Tools []wire.Function `json:"tools,omitempty"`
}

func newHead(request wire.Request) head {
	h := head{Model: request.Model, Stream: true, Tools: wire.Functions(request.Tools)}
	h.Options.Window = request.Traits.Window
	if request.Traits.Small && request.Traits.Untuned {
		// An edit copies text exactly, which Ollama's defaults work against. A small model
		// that starts to repeat itself would go on to the end of its window.
		h.Options.Temperature, h.Options.RepeatPenalty, h.Options.MaxOutput = 0.2, 1, 2048
	}
	switch {
	case request.Effort == "":
	case request.Effort == "none" || len(request.Traits.Efforts) == 0:
		h.Think = &api.ThinkValue{Value: request.Effort != "none"}
	default:
		h.Think = &api.ThinkValue{Value: request.Effort}
	}
	return h
}

type frame struct {
	api.Metrics
	Error   json.RawMessage `json:"error"`
	Message message         `json:"message"`
	Done    bool            `json:"done"`
	Reason  string          `json:"done_reason"`
}

func (o ollama) Send(ctx context.Context, request wire.Request, stream func(models.Delta)) (events.ModelReplied, error) {
	system, err := wire.Elements(message{Role: "system", Content: request.System})
	if err != nil {
		return events.ModelReplied{}, err
	}
	body, err := wire.Flat(newHead(request), "messages", system, request)
	if err != nil {
		return events.ModelReplied{}, err
	}
	answer, err := o.server.Call(ctx, "/api/chat", nil, body.Reader())
	if err != nil {
		return events.ModelReplied{}, err
	}
	defer answer.Body.Close()
	draft := wire.Draft{Stream: stream}
	lines := bufio.NewScanner(answer.Body)
	lines.Buffer(nil, longestLine)
	for lines.Scan() {
		if done, err := read(&draft, bytes.TrimSpace(lines.Bytes())); err != nil {
			return events.ModelReplied{}, cmp.Or(lines.Err(), err) // a read error explains a truncated line
		} else if done {
			return draft.Reply(), nil
		}
	}
	return events.ModelReplied{}, cmp.Or(lines.Err(), wire.ErrTruncated)
}

func read(draft *wire.Draft, line []byte) (done bool, err error) {
	var next frame
	switch {
	case len(line) == 0:
		return false, nil
	case line[0] == '<':
		return false, wire.ErrNotAPI
	}
	if err := wire.Decode(line, &next); err != nil {
		return false, err
	}
	if wire.Present(next.Error) {
		return false, wire.ParseRefusal(line)
	}
	draft.AddReasoning(next.Message.Thinking)
	draft.AddText(next.Message.Content)
	for _, made := range next.Message.Calls {
		var arguments wire.Arguments
		_ = arguments.UnmarshalJSON(made.Function.Arguments) // it takes anything
		draft.Call(made.ID, made.Function.Name, string(arguments))
	}
	if next.Reason == "length" {
		draft.Stop = events.StopLength
	}
	draft.Usage = events.Usage{InputTokens: next.PromptEvalCount, OutputTokens: next.EvalCount}
	if cached := next.PromptEvalCachedCount; cached != nil {
		draft.Usage.CacheReadTokens = *cached
	}
	return next.Done, nil
}
