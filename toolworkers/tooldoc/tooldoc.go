// Package tooldoc describes tools to people, from their schemas.
package tooldoc

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/internal/protocol"
)

// Summary returns the first sentence of a tool's description, with no full stop.
func Summary(t protocol.ToolInfo) string {
	summary := ""
	for part := range strings.SplitAfterSeq(t.Description, ". ") {
		summary += part
		if !strings.HasSuffix(part, "e.g. ") {
			break
		}
	}
	return strings.TrimRight(summary, ". ")
}

// Argument is one property of a tool's input.
type Argument struct {
	Name  string // such as edits[].old_string, for one inside another
	Type  string
	Notes string
}

// Arguments lists a schema's properties: the required ones, then the others by name.
func Arguments(schema json.RawMessage) ([]Argument, error) {
	var tree jsonschema.Schema
	if err := json.Unmarshal(schema, &tree); err != nil {
		return nil, fmt.Errorf("read a tool's schema: %w", err)
	}
	return argumentsOf(&tree, ""), nil
}

func argumentsOf(object *jsonschema.Schema, prefix string) []Argument {
	required := func(name string) bool { return slices.Contains(object.Required, name) }
	optional := slices.DeleteFunc(slices.Sorted(maps.Keys(object.Properties)), required)
	var arguments []Argument
	for _, name := range slices.Concat(object.Required, optional) {
		property := cmp.Or(object.Properties[name], &jsonschema.Schema{})
		arguments = append(arguments, Argument{Name: prefix + name, Type: typeOf(property), Notes: notesOn(property, required(name))})
		arguments = append(arguments, argumentsOf(property, prefix+name+".")...)
		if property.Items != nil {
			arguments = append(arguments, argumentsOf(property.Items, prefix+name+"[].")...)
		}
	}
	return arguments
}

func typeOf(property *jsonschema.Schema) string {
	if property.Items != nil {
		return "list of " + typeOf(property.Items) + "s"
	}
	return cmp.Or(property.Type, strings.Join(property.Types, " or "), "value")
}

func notesOn(property *jsonschema.Schema, required bool) string {
	var notes, choices []string
	if required {
		notes = append(notes, "required")
	}
	for _, choice := range property.Enum {
		choices = append(choices, fmt.Sprint(choice))
	}
	if len(choices) > 0 {
		notes = append(notes, "one of "+strings.Join(choices, ", "))
	}
	if property.Description != "" {
		notes = append(notes, property.Description)
	}
	if property.Maximum != nil {
		notes = append(notes, fmt.Sprint("at most ", *property.Maximum))
	}
	return strings.Join(notes, "; ")
}

// Reference returns a Markdown section for each family of tools, which must come
// a family at a time.
func Reference(tools []protocol.ToolInfo) (string, error) {
	literal := strings.NewReplacer(`\`, `\\`, "|", `\|`, "*", `\*`, "<", `\<`, "[", `\[`, "\n", " ").Replace
	var out strings.Builder
	for i, t := range tools {
		if i == 0 || tools[i-1].Family != t.Family {
			fmt.Fprintf(&out, "\n## Family `%s`\n", t.Family)
		}
		fmt.Fprintf(&out, "\n### `%s`\n\n%s", t.Name, literal(t.Description))
		if len(t.Aliases) > 0 {
			fmt.Fprintf(&out, " Also called `%s`.", strings.Join(t.Aliases, "`, `"))
		}
		out.WriteString("\n")
		arguments, err := Arguments(t.Schema)
		if err != nil {
			return "", err
		}
		if len(arguments) > 0 {
			out.WriteString("\n| Argument | Type | Notes |\n|---|---|---|\n")
		}
		for _, argument := range arguments {
			fmt.Fprintf(&out, "| `%s` | %s | %s |\n", argument.Name, argument.Type, literal(argument.Notes))
		}
	}
	return out.String(), nil
}
