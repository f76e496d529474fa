package providers

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models/internal/wire"
)

// Gemini refuses a schema that has an object with no properties. A tool with no arguments is therefore
// sent without a schema, and a free-form argument is asked for as JSON in a string, and decoded again.

const maxSchemaDepth = 32 // references can form a cycle

func isOpenObject(schema *jsonschema.Schema) bool {
	return (schema.Type == "object" || slices.Contains(schema.Types, "object")) && len(schema.Properties) == 0
}

func alternatives(schema *jsonschema.Schema) []*jsonschema.Schema {
	return slices.Concat(schema.AnyOf, schema.OneOf, schema.AllOf)
}

// withoutOpenObjects leaves every other schema as it is.
func withoutOpenObjects(tools []events.ToolSchema) []events.ToolSchema {
	tools = slices.Clone(tools)
	for i, tool := range tools {
		var schema jsonschema.Schema
		switch {
		case json.Unmarshal(tool.Schema, &schema) != nil:
		case isOpenObject(&schema):
			tools[i].Schema = nil
		case closeObjects(&schema):
			if closed, err := json.Marshal(&schema); err == nil {
				tools[i].Schema = closed
			}
		}
	}
	return tools
}

func closeObjects(schema *jsonschema.Schema) (changed bool) {
	if schema == nil {
		return false
	}
	if isOpenObject(schema) {
		*schema = jsonschema.Schema{Type: "string", Description: strings.TrimSpace(schema.Description + " (a JSON object, in a string)")}
		return true
	}
	inner := slices.Concat(alternatives(schema), schema.PrefixItems, []*jsonschema.Schema{schema.Items, schema.AdditionalProperties})
	for _, named := range []map[string]*jsonschema.Schema{schema.Properties, schema.Defs, schema.Definitions} {
		inner = slices.AppendSeq(inner, maps.Values(named))
	}
	for _, part := range inner {
		changed = closeObjects(part) || changed
	}
	return changed
}

// restoreOpenObjects gives calls the arguments that their tools' own schemas ask for.
func restoreOpenObjects(calls []events.Call, tools []events.ToolSchema) {
	for i, call := range calls {
		var root jsonschema.Schema
		at := slices.IndexFunc(tools, func(tool events.ToolSchema) bool { return tool.Name == call.Name })
		if at >= 0 && json.Unmarshal(tools[at].Schema, &root) == nil {
			calls[i].Input = restore(call.Input, &root, &root, 0)
		}
	}
}

func restore(value json.RawMessage, schema, root *jsonschema.Schema, depth int) json.RawMessage {
	if schema == nil || depth > maxSchemaDepth {
		return value
	}
	inner := func(value json.RawMessage, schema *jsonschema.Schema) json.RawMessage {
		return restore(value, schema, root, depth+1)
	}
	others := alternatives(schema)
	if schema.Ref != "" {
		others = append(others, cmp.Or(root.Defs[path.Base(schema.Ref)], root.Definitions[path.Base(schema.Ref)]))
	}
	for _, other := range others {
		value = inner(value, other)
	}
	var written string
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	changed := false
	replace := func(part json.RawMessage, schema *jsonschema.Schema) json.RawMessage {
		restored := inner(part, schema)
		changed = changed || !bytes.Equal(restored, part)
		return restored
	}
	var whole any
	switch {
	case isOpenObject(schema):
		if json.Unmarshal(value, &written) == nil && json.Unmarshal([]byte(written), &fields) == nil && fields != nil {
			whole, changed = json.RawMessage(written), true
		}
	case json.Unmarshal(value, &fields) == nil:
		for name, field := range fields {
			fields[name] = replace(field, cmp.Or(schema.Properties[name], schema.AdditionalProperties))
		}
		whole = fields
	case json.Unmarshal(value, &items) == nil:
		for i, item := range items {
			items[i] = replace(item, schema.Items)
		}
		whole = items
	}
	if encoded, err := wire.Elements(whole); changed && err == nil {
		return encoded
	}
	return value
}
