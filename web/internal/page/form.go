package page

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/client"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/toolworkers/tooldoc"
)

// control is how an argument is typed in.
type control string

const (
	asText   control = "text"
	asLines  control = "lines" // a list of strings
	asNumber control = "number"
	asChoice control = "choice"
	asJSON   control = "json"
)

// wholeInput names the one field of a tool whose schema lists no properties that
// a form could ask for.
const wholeInput = "input"

type field struct {
	Name, Label, Notes string
	Control            control
	Required           bool
	Choices            []choice
	Inner              []tooldoc.Argument // of what is typed as JSON
}

type choice struct{ Label, JSON string }

type form struct {
	client.ToolInfo
	Fields []field
}

func formOf(tool client.ToolInfo) form {
	f := form{ToolInfo: tool}
	var schema jsonschema.Schema
	err := json.Unmarshal(tool.Schema, &schema)
	if err != nil || len(schema.Properties) == 0 && client.IsExternal(tool.Name) {
		f.Fields = []field{{Name: wholeInput, Label: "input", Notes: "a JSON object, if the tool takes any", Control: asJSON}}
		return f
	}
	arguments, _ := tooldoc.Arguments(tool.Schema) // it has just been read
	for _, name := range slices.Concat(schema.Required, slices.Sorted(maps.Keys(schema.Properties))) {
		if slices.ContainsFunc(f.Fields, func(earlier field) bool { return earlier.Label == name }) {
			continue
		}
		property := cmp.Or(schema.Properties[name], &jsonschema.Schema{})
		added := field{
			Name: wholeInput + "." + name, Label: name, Notes: property.Description, Required: slices.Contains(schema.Required, name),
		}
		added.Control, added.Choices = controlFor(property)
		for _, argument := range arguments {
			if strings.HasPrefix(argument.Name, name+".") || strings.HasPrefix(argument.Name, name+"[].") {
				added.Inner = append(added.Inner, argument)
			}
		}
		f.Fields = append(f.Fields, added)
	}
	return f
}

func controlFor(property *jsonschema.Schema) (control, []choice) {
	var choices []choice
	for _, value := range property.Enum {
		encoded, _ := json.Marshal(value) // it was decoded from JSON
		choices = append(choices, choice{fmt.Sprint(value), string(encoded)})
	}
	switch kind := typeOf(property); {
	case choices != nil:
		return asChoice, choices
	case kind == "boolean":
		return asChoice, []choice{{"yes", "true"}, {"no", "false"}}
	case kind == "string":
		return asText, nil
	case kind == "integer" || kind == "number":
		return asNumber, nil
	case kind == "array" && property.Items != nil && typeOf(property.Items) == "string":
		return asLines, nil
	}
	return asJSON, nil
}

// typeOf is empty if a value may be of several types, null aside.
func typeOf(property *jsonschema.Schema) string {
	if types := slices.DeleteFunc(slices.Clone(property.Types), func(t string) bool { return t == "null" }); len(types) == 1 {
		return types[0]
	}
	return property.Type
}

// Input makes a call's input from what was typed into a tool's form. An empty field
// is left out, unless it is required text. The tool checks the rest.
func Input(tool client.ToolInfo, typed url.Values) (json.RawMessage, error) {
	input := map[string]json.RawMessage{}
	for _, f := range formOf(tool).Fields {
		value, err := f.read(typed.Get(f.Name))
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", f.Label, err)
		case value == nil:
		case f.Name == wholeInput:
			return value, nil
		default:
			input[f.Label] = value
		}
	}
	return json.Marshal(input)
}

func (f field) read(typed string) (json.RawMessage, error) {
	switch {
	case f.Control == asText && (typed != "" || f.Required):
		return json.Marshal(typed)
	case strings.TrimSpace(typed) == "":
		return nil, nil
	case f.Control == asLines:
		return json.Marshal(strings.FieldsFunc(typed, func(r rune) bool { return r == '\n' || r == '\r' }))
	}
	var value json.RawMessage
	if err := json.Unmarshal([]byte(typed), &value); err != nil && f.Control == asNumber {
		return nil, fmt.Errorf("%q is not a number; write one such as 12 or 0.5", typed)
	} else if err != nil {
		return nil, fmt.Errorf("it is not JSON (%w); fix it and run it again", err)
	}
	return value, nil
}

type family struct {
	Name  string
	Tools []listedTool
}

type listedTool struct{ Name, Summary, Link string }

// familiesOf groups tools, which come a family at a time.
func familiesOf(tools []client.ToolInfo) (families []family) {
	for i, tool := range tools {
		if i == 0 || tools[i-1].Family != tool.Family {
			families = append(families, family{Name: tool.Family})
		}
		last := &families[len(families)-1]
		last.Tools = append(last.Tools, listedTool{tool.Name, tooldoc.Summary(tool), Place{View: Tools, Tool: tool.Name}.Link()})
	}
	return families
}
