package tool

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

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

type schema struct {
	tree     *jsonschema.Schema // with the unlisted arguments
	shown    *jsonschema.Schema
	encoded  json.RawMessage // of shown
	resolved func() (*jsonschema.Resolved, error)
}

// schemaFor panics on a type that has no schema, which is a mistake in a
// declaration and not in an input.
func schemaFor[Input any](refine func(*jsonschema.Schema), unlisted []string) *schema {
	tree, err := jsonschema.For[Input](nil)
	if err != nil {
		panic(err)
	}
	simplify(tree)
	if refine != nil {
		refine(tree)
	}
	shown := *tree
	shown.Properties = maps.Clone(tree.Properties)
	for _, name := range unlisted {
		delete(shown.Properties, name)
	}
	encoded, err := json.Marshal(&shown)
	if err != nil {
		panic(err)
	}
	resolved := sync.OnceValues(func() (*jsonschema.Resolved, error) { return tree.Resolve(nil) })
	return &schema{tree: tree, shown: &shown, encoded: encoded, resolved: resolved}
}

// simplify leaves one type to each value, which is all that some providers
// take, and drops what decode enforces itself, which every request would pay for.
func simplify(tree *jsonschema.Schema) {
	if tree == nil {
		return
	}
	if len(tree.Types) == 2 && tree.Types[0] == "null" {
		tree.Type, tree.Types = tree.Types[1], nil
	}
	if tree.Type == "object" && tree.AdditionalProperties != nil && tree.AdditionalProperties.Not != nil {
		tree.AdditionalProperties = nil
		if tree.Properties == nil {
			tree.Properties = map[string]*jsonschema.Schema{}
		}
	}
	simplify(tree.Items)
	for _, property := range tree.Properties {
		simplify(property)
	}
}

// maxAdvice bounds each half of an inputError: the cause, and what to send.
const maxAdvice = 400

// inputError says in one line why an input is invalid, and what to send instead.
type inputError struct {
	tool  string
	cause error
	tree  *jsonschema.Schema
}

func (e inputError) Unwrap() error { return e.cause }

func (e inputError) Error() string {
	advice := "Send " + example(e.tree)
	required := func(name string) bool { return slices.Contains(e.tree.Required, name) }
	if optional := slices.DeleteFunc(slices.Sorted(maps.Keys(e.tree.Properties)), required); len(optional) > 0 {
		advice += "; optional: " + strings.Join(optional, ", ")
	}
	cause := text.OneLine(validatorNoise.Replace(e.cause.Error()), maxAdvice)
	return fmt.Sprintf("invalid input for %s: %s. %s", e.tool, cause, text.OneLine(advice, maxAdvice))
}

var validatorNoise = strings.NewReplacer(
	"validating root: ", "", "validating /properties/", "", "validating ", "", "/1 is ", " is ", ".000000", "")

// example is the outline of a value, with only what is required.
func example(tree *jsonschema.Schema) string {
	switch {
	case tree == nil:
		return "..."
	case len(tree.Enum) > 0:
		choices := make([]string, len(tree.Enum))
		for i, choice := range tree.Enum {
			choices[i] = string(encode(choice))
		}
		return strings.Join(choices, " or ")
	}
	switch tree.Type {
	case "string":
		return `"..."`
	case "boolean":
		return "true or false"
	case "integer", "number":
		return "NUMBER"
	case "array":
		return "[" + example(tree.Items) + "]"
	case "object":
		members := make([]string, len(tree.Required))
		for i, name := range tree.Required {
			members[i] = fmt.Sprintf("%q: %s", name, example(tree.Properties[name]))
		}
		return "{" + strings.Join(members, ", ") + "}"
	}
	return "..."
}
