package tool

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/toolworkers/tool/internal/portable"
)

// FromSchema makes a tool whose input is described by someone else's JSON Schema.
// The tool shows a form of it that every provider takes, and its functions get a
// JSON object. An empty schema takes any object. The fields of the definition that
// shape a schema or convert arguments are not used.
func FromSchema(definition Definition[json.RawMessage], given json.RawMessage) (*Tool, error) {
	shown, exact, err := portable.Rewrite(given)
	if err != nil {
		return nil, fmt.Errorf("the schema of %s %w", definition.Name, err)
	}
	if definition.Subject == nil {
		definition.Subject = func(input json.RawMessage) string { return string(input) }
	}
	if definition.Preview == nil {
		definition.Preview = showInput
	}
	checker := sync.OnceValue(func() *jsonschema.Resolved { return resolve(exact) })
	t := definition.tool(func() *schema { return &schema{encoded: shown} })
	t.bind = func(call *Call, raw json.RawMessage) (*Invocation, error) {
		input, err := definition.asObject(raw)
		if err == nil {
			input, err = checkExternal(checker(), input)
		}
		if err != nil {
			var tree jsonschema.Schema
			_ = json.Unmarshal(shown, &tree) // what cannot be read is left out of the advice
			return nil, inputError{definition.Name, err, &tree}
		}
		return definition.invocation(call, input, input)
	}
	return t, nil
}

// showInput shows the whole input in the approval prompt, since the effects do
// not tell what the call would do.
func showInput(_ context.Context, _ *Call, input json.RawMessage) (Preview, error) {
	var shown bytes.Buffer
	err := json.Indent(&shown, input, "", "  ")
	return Preview{Diff: shown.String() + "\n"}, err
}

// resolve returns nil for a schema that cannot be checked here, such as one with a
// look-ahead in a pattern. The tool is then the only judge of its input.
func resolve(exact json.RawMessage) *jsonschema.Resolved {
	var tree jsonschema.Schema
	if json.Unmarshal(exact, &tree) != nil {
		return nil
	}
	resolved, err := tree.Resolve(nil)
	if err != nil {
		return nil
	}
	return resolved
}

// checkExternal leaves a valid input as it was written, so that no long number
// loses digits.
func checkExternal(checker *jsonschema.Resolved, raw json.RawMessage) (json.RawMessage, error) {
	var arguments map[string]json.RawMessage
	if json.Unmarshal(raw, &arguments) != nil || arguments == nil {
		return nil, errNoObject
	}
	if checker != nil && validateJSON(checker, raw) != nil {
		coerce(arguments, checker.Schema())
		raw, _ = json.Marshal(arguments) // every value is valid JSON
		if err := validateJSON(checker, raw); err != nil {
			return nil, err
		}
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, raw)
	return compact.Bytes(), err
}

func validateJSON(checker *jsonschema.Resolved, raw json.RawMessage) error {
	var value any
	if err := json.Unmarshal(raw, &value); err != nil {
		return err
	}
	return checker.Validate(value)
}

// coerce reads null as an argument that is left out, and converts a value of another
// type where the schema has one type for it.
func coerce(arguments map[string]json.RawMessage, tree *jsonschema.Schema) {
	for name, value := range arguments {
		property := tree.Properties[name]
		switch {
		case property == nil || property.Type == "" || property.Type == "null":
		case string(value) == "null":
			delete(arguments, name)
		default:
			arguments[name] = convertType(value, property.Type)
		}
	}
}
