package wire

import (
	"io"
	"net"
	"net/http"
	"slices"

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
	b.parts, b.filled = append(b.parts, elements), true
}

// Begin adds the start of an object, which leaves its last field open as a list.
func (b *Body) Begin(opening []byte) {
	b.Add(opening)
	b.filled = false
}

// End closes the open list and the object that holds it.
func (b *Body) End() { b.parts, b.filled = append(b.parts, closing), true }

// Flat returns a body whose history is one list, which begins with first.
func Flat(head any, key string, first []byte, request Request) (*Body, error) {
	body, err := Open(head, key, request)
	if err != nil {
		return nil, err
	}
	body.Add(first)
	var sequels [][]byte
	addSequels := func() {
		for _, sequel := range sequels {
			body.Add(sequel)
		}
		sequels = sequels[:0]
	}
	for _, entry := range request.History {
		if entry.Role != models.Tool {
			addSequels()
		}
		body.Add(entry.Body)
		sequels = append(sequels, entry.Sequel)
	}
	addSequels()
	body.End()
	return body, nil
}

// Reader reads the body from its start.
func (b *Body) Reader() io.ReadCloser { return &bodyReader{Buffers: slices.Clone(b.parts), whole: b} }

type bodyReader struct {
	net.Buffers
	whole *Body
}

func (*bodyReader) Close() error { return nil }

// measure tells HTTP what it cannot see in a [Body.Reader]: its length, without which
// some servers refuse it, and how to send it again if a kept connection has closed.
func measure(request *http.Request) {
	reader, ok := request.Body.(*bodyReader)
	if !ok {
		return
	}
	for _, part := range reader.Buffers {
		request.ContentLength += int64(len(part))
	}
	request.GetBody = func() (io.ReadCloser, error) { return reader.whole.Reader(), nil }
}
