package tool

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/internal/text"
)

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
