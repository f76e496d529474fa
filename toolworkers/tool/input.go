package tool

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/internal/text"
)

// ErrUnknownArgument matches the error for an input that names an argument which the tool does not have.
var ErrUnknownArgument = errors.New("it has no argument")

var errNoObject = errors.New("it is not a JSON object")

// decode returns the input, and the same as a JSON object.
func (d Definition[Input]) decode(s *schema, raw json.RawMessage) (input Input, canonical json.RawMessage, err error) {
	raw, err = d.asObject(raw)
	if err == nil {
		canonical, err = d.validate(s, raw)
	}
	if err == nil {
		err = json.Unmarshal(canonical, &input)
	}
	if err != nil {
		return input, nil, inputError{d.Name, err, s.shown}
	}
	return input, canonical, nil
}

func (d Definition[Input]) asObject(raw json.RawMessage) (json.RawMessage, error) {
	if d.IgnoresInput {
		return json.RawMessage("{}"), nil
	}
	var bare string
	if len(raw) > 0 && json.Unmarshal(raw, &bare) != nil {
		return raw, nil
	}
	bare = strings.TrimPrefix(bare, "\ufeff")
	trimmed := strings.TrimSpace(bare)
	switch {
	case strings.HasPrefix(trimmed, "{") && json.Valid([]byte(trimmed)):
		return json.RawMessage(trimmed), nil
	case strings.HasPrefix(strings.Join(strings.Fields(text.Head(trimmed, 64)), ""), `{"`):
		// Read as text, a mistyped object would become a file's name or a command.
		return nil, fmt.Errorf("it starts as JSON but is not valid: %w", json.Unmarshal([]byte(trimmed), &struct{}{}))
	case d.FromText != nil:
		input, err := d.FromText(bare)
		if err != nil {
			return nil, err
		}
		return json.Marshal(input)
	case trimmed == "":
		return json.RawMessage("{}"), nil
	}
	return nil, errNoObject
}

func (d Definition[Input]) validate(s *schema, raw json.RawMessage) (json.RawMessage, error) {
	var given Arguments
	if json.Unmarshal(raw, &given) != nil || given == nil {
		return nil, errNoObject
	}
	c := normalizer{synonyms: d.Synonyms, values: d.Values, dropsDescription: d.Kind != Command}
	arguments, err := c.rename(c.unwrap(given, s.tree), s.tree)
	if err == nil && d.Adapt != nil {
		err = d.Adapt(arguments)
	}
	if err != nil {
		return nil, err
	}
	value, err := c.object(arguments, s.tree, "")
	if err != nil {
		return nil, err
	}
	resolved, err := s.resolved()
	if err == nil {
		err = resolved.Validate(value)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// Arguments are a call's arguments before they are checked, each as it was written.
type Arguments map[string]json.RawMessage

func (a Arguments) Has(name string) bool { return a[name] != nil && string(a[name]) != "null" }

// Text returns an argument if it is a string, and otherwise "".
func (a Arguments) Text(name string) (text string) {
	_ = json.Unmarshal(a[name], &text)
	return text
}

func (a Arguments) Set(name string, value any) { a[name] = encode(value) }

// SetDefault is Set for an argument that is not given.
func (a Arguments) SetDefault(name string, value any) {
	if !a.Has(name) {
		a.Set(name, value)
	}
}

// Rename gives an argument another name, and reports whether it did. It leaves
// both alone if that name is taken.
func (a Arguments) Rename(from, to string) bool {
	if !a.Has(from) || a.Has(to) {
		return false
	}
	a[to] = a[from]
	delete(a, from)
	return true
}

func (a Arguments) JSON() json.RawMessage { return encode(a) }

// encode is for values that always have a JSON form.
func encode(value any) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}
