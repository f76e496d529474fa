package textcall

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
)

// Qwen3-Coder and similar models write a call as <function=NAME>, a <parameter=KEY> element
// for each argument, and </function>. It only looks like XML: nothing is escaped.
const (
	openFunction   = "<function="
	closeFunction  = "</function>"
	openParameter  = "<parameter="
	closeParameter = "</parameter>"
)

// takeFunction reads one such call from the start of text. One that is not closed
// is malformed.
func takeFunction(text string, tools []events.ToolSchema) (calls []events.Call, rest string) {
	name, rest, _ := strings.Cut(strings.TrimPrefix(text, openFunction), ">")
	rest = strings.TrimSpace(rest)
	if !isName(name) || rest != "" && !startsAny(rest, "<", "{") {
		return nil, "" // prose about the tag
	}
	arguments := map[string]json.RawMessage{}
	for {
		if after, closed := strings.CutPrefix(rest, closeFunction); closed {
			encoded, _ := json.Marshal(arguments) // each is valid
			return []events.Call{models.NewCall("", name, string(encoded))}, after
		}
		key, value, after, ok := takeParameter(rest)
		if !ok {
			return []events.Call{{Name: name, Input: json.RawMessage("{}"), Malformed: strings.ToValidUTF8(text, "\uFFFD")}}, ""
		}
		arguments[key] = json.RawMessage(value)
		if !json.Valid(arguments[key]) || isText(tools, name, key) {
			arguments[key], _ = json.Marshal(value) // a string always encodes
		}
		rest = after
	}
}

// takeParameter ends a value only at a closing tag that another element follows,
// so that a file's content may hold one.
func takeParameter(text string) (key, value, rest string, ok bool) {
	body, opened := strings.CutPrefix(text, openParameter)
	key, body, _ = strings.Cut(body, ">")
	if !opened || !isName(key) {
		return "", "", "", false
	}
	for end := 0; ; end += len(closeParameter) {
		found := strings.Index(body[end:], closeParameter)
		if found < 0 {
			return "", "", "", false
		}
		end += found
		rest = strings.TrimSpace(body[end+len(closeParameter):])
		if startsAny(rest, openParameter, closeFunction) {
			return key, strings.TrimSuffix(strings.TrimPrefix(body[:end], "\n"), "\n"), rest, true
		}
	}
}

// isText reports whether a tool's schema takes a string for an argument, which
// then stays one even if it reads as JSON.
func isText(tools []events.ToolSchema, name, key string) bool {
	var schema struct {
		Properties map[string]struct{ Type json.RawMessage }
	}
	if at := slices.IndexFunc(tools, func(tool events.ToolSchema) bool { return tool.Name == name }); at >= 0 {
		_ = json.Unmarshal(tools[at].Schema, &schema) // what it cannot read has no type
	}
	return strings.Contains(string(schema.Properties[key].Type), `"string"`)
}
