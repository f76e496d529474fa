package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
)

// Body is a request's JSON, in parts. It shares the history's encoded messages
// with every other request, so a step does not copy the conversation.
type Body struct {
	parts  [][]byte
	filled bool // the innermost open list has an element
}

var comma, closing = []byte(","), []byte("]}")

// Open starts a body: the fields of head, then a list under key. The list comes
// last, so that each body extends the one before.
func Open(head any, key string, request Request) (*Body, error) {
	fields, err := Elements(head)
	if err != nil {
		return nil, err
	}
	parts := make([][]byte, 0, 2*len(request.History)+4)
	return &Body{parts: append(parts, fields[:len(fields)-1], []byte(`,"`+key+`":[`))}, nil
}

// Add adds elements to the open list.
func (b *Body) Add(elements []byte) {
	if len(elements) == 0 {
		return
	}
	if b.filled {
		b.parts = append(b.parts, comma)
	}
	b.parts = append(b.parts, elements)
	b.filled = true
}

// Begin adds the start of an object, which leaves its last field open as a list.
func (b *Body) Begin(opening []byte) {
	b.Add(opening)
	b.filled = false
}

// End closes the open list and the object that holds it.
func (b *Body) End() {
	b.parts = append(b.parts, closing)
	b.filled = true
}

// Flat returns a body whose history is one list, which begins with first.
func Flat(head any, key string, first []byte, request Request) (*Body, error) {
	body, err := Open(head, key, request)
	if err != nil {
		return nil, err
	}
	body.Add(first)
	var previous models.Role
	add := func(role models.Role, elements []byte) {
		if len(elements) == 0 {
			return
		}
		switch {
		case request.Uses(AnyRoleOrder):
		case role == models.User && (previous == models.User || previous == models.Tool):
			body.Add([]byte(`{"role":"assistant","content":"(no reply)"}`))
		case role == models.Assistant && (previous == models.Assistant || previous == ""):
			body.Add([]byte(`{"role":"user","content":"(go on)"}`))
		}
		body.Add(elements)
		previous = role
	}
	var deferred [][]byte
	addDeferred := func() {
		for _, elements := range deferred {
			add(models.User, elements)
		}
		deferred = deferred[:0]
	}
	for _, entry := range request.History {
		if entry.Role != models.Tool {
			addDeferred()
		}
		add(entry.Role, entry.Body)
		deferred = append(deferred, entry.Deferred)
	}
	addDeferred()
	body.End()
	return body, nil
}

// BodyOf returns a body that is one value.
func BodyOf(value any) (*Body, error) {
	encoded, err := Elements(value)
	return &Body{parts: [][]byte{encoded}}, err
}

type bodyReader struct{ net.Buffers }

func (*bodyReader) Close() error { return nil }

// attach makes a request a POST of the body. Some servers require its length, and GetBody lets net/http
// resend it if an idle connection has closed.
func (b *Body) attach(request *http.Request) {
	request.Method = http.MethodPost
	request.Header.Set("Content-Type", "application/json")
	for _, part := range b.parts {
		request.ContentLength += int64(len(part))
	}
	request.GetBody = func() (io.ReadCloser, error) { return &bodyReader{slices.Clone(b.parts)}, nil }
	request.Body, _ = request.GetBody()
}

// Elements encodes values as the elements of a list, without its brackets.
func Elements[T any](values ...T) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	for i, value := range values {
		if i > 0 {
			out.WriteByte(',')
		}
		if err := encoder.Encode(value); err != nil {
			return nil, err
		}
		out.Truncate(out.Len() - 1)
	}
	return out.Bytes(), nil
}

// replyFields hold what a model wrote, or contain fields that do.
const replyFields = " choices message delta content text refusal tool_calls function function_call name arguments " +
	"content_block partial_json response output "

// Decode reads a part of a reply. It skips a field of an unexpected type, as servers differ in their
// bookkeeping, unless that would silently drop something that the model wrote.
func Decode[T any](content []byte, into *T) error {
	for err := json.Unmarshal(content, into); err != nil; err = json.Unmarshal(content, new(T)) {
		field := ""
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			field = mismatch.Field[strings.LastIndexByte(mismatch.Field, '.')+1:]
		}
		if field == "" || strings.Contains(replyFields, " "+field+" ") {
			return fmt.Errorf("%w: %w", ErrGarbled, err)
		}
		// Only the first mismatch is reported, so look again without this field.
		rest := bytes.ReplaceAll(content, []byte(`"`+strings.ToLower(field)+`"`), []byte(`""`))
		if len(rest) == len(content) {
			break
		}
		content = rest
	}
	return nil
}

// Arguments are a call's arguments, or a piece of them, whether the server sent
// them as JSON or in a string.
type Arguments string

// UnmarshalJSON implements [json.Unmarshaler].
func (a *Arguments) UnmarshalJSON(content []byte) error {
	if json.Unmarshal(content, (*string)(a)) != nil {
		*a = Arguments(content)
	}
	return nil
}

// Function is a tool in the form that Chat Completions and Ollama share.
type Function struct {
	Type     string `json:"type"`
	Function struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Parameters  json.RawMessage `json:"parameters,omitempty"`
	} `json:"function"`
}

// Functions converts tools. Their schemas go as they are: the SDKs' own types
// would reorder their keys or drop some.
func Functions(tools []events.ToolSchema) []Function {
	functions := make([]Function, len(tools))
	for i, tool := range tools {
		f := &functions[i]
		f.Type = "function"
		f.Function.Name, f.Function.Description, f.Function.Parameters = tool.Name, tool.Description, tool.Schema
	}
	return functions
}
