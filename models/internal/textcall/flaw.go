package textcall

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
)

// What the families of models write round a call and round a result.
var (
	callTags = []string{
		openCall, openFunction, "<function_calls>", "<invoke name=", "<tool_use>", "<minimax:tool_call>", "<seed:tool_call>", "*** Begin Patch", "```tool_code",
	}
	// callTokens are no part of prose, wherever in a line they stand.
	callTokens = []string{"[TOOL_CALLS]", "<|python_tag|>", "<|tool_call", "<｜tool▁call", "<｜DSML｜", " to=functions."}
	callEnds   = []string{closeCall, closeFunction, "</function_calls>", "</invoke>"}
	resultTags = []string{openResult, "<tool_response", "<tool_output", "<function_result", "[TOOL_RESULTS]", "<｜tool▁output", "<|tool_response", "```tool_output"}
	resultEnds = []string{closeResult, "</tool_response>"}
)

// flawOf tells why a reply in which no call was found is not an answer either. Code
// blocks and examples that prose goes on from are part of an answer.
func flawOf(reply string, tools []events.ToolSchema) events.Flaw {
	reply = strings.TrimSpace(reply)
	fenced := false
	for line := range strings.Lines(reply) {
		line = strings.TrimSpace(line)
		switch prose := withoutCode(line); {
		case fenced:
		case opens(line, resultTags), slices.ContainsFunc(tools, func(tool events.ToolSchema) bool { return line == smallResult+tool.Name+":" }):
			return events.FlawInventedResult
		case opens(line, callTags), slices.ContainsFunc(callTokens, func(token string) bool { return strings.Contains(prose, token) }):
			return events.FlawTextCall
		}
		if strings.HasPrefix(line, fence) && strings.Count(line, fence) == 1 {
			fenced = !fenced
		}
	}
	switch last := strings.TrimSpace(strings.TrimSuffix(reply, fence)); {
	case endsAny(reply, resultEnds):
		return events.FlawInventedResult
	case endsAny(last, callEnds), endsInJSONCall(last, tools), endsInNamedCall(last, tools):
		return events.FlawTextCall
	case endsAny(reply, []string{":", "："}):
		return events.FlawUnfinished
	}
	return ""
}

// opens reports whether a line begins with a tag, and is not a sentence about it.
func opens(line string, tags []string) bool {
	_, after, _ := strings.Cut(line, ">")
	aboutIt := strings.HasPrefix(after, " ") && strings.HasSuffix(after, ".") && !strings.ContainsAny(after, "<{")
	return startsAny(line, tags...) && !aboutIt
}

func withoutCode(line string) (prose string) {
	for i, part := range strings.Split(line, "`") {
		if i%2 == 0 {
			prose += part
		}
	}
	return prose
}

// maxObjectsTried bounds the search for where a reply's last JSON object begins.
const maxObjectsTried = 64

// endsInJSONCall finds a call's own form, and any object that names a listed tool as its tool.
func endsInJSONCall(text string, tools []events.ToolSchema) bool {
	text = strings.TrimRight(text, "] \r\n")
	for at, tried := len(text), 0; strings.HasSuffix(text, "}") && tried < maxObjectsTried; tried++ {
		if at = strings.LastIndexByte(text[:at], '{'); at < 0 {
			break
		}
		var fields map[string]json.RawMessage
		if json.Unmarshal([]byte(text[at:]), &fields) != nil {
			continue
		}
		_, isCall := read(json.RawMessage(text[at:]), false)
		return isCall || slices.ContainsFunc(tools, func(tool events.ToolSchema) bool {
			quoted := `"` + tool.Name + `"`
			return string(fields["tool"]) == quoted || string(fields["tool_name"]) == quoted || string(fields["name"]) == quoted && fields["input"] != nil
		})
	}
	return false
}

// endsInNamedCall finds a listed tool written as a function with keywords, or as an element.
func endsInNamedCall(text string, tools []events.ToolSchema) bool {
	line := strings.Trim(text[strings.LastIndexByte(text, '\n')+1:], "[] \t")
	return slices.ContainsFunc(tools, func(tool events.ToolSchema) bool {
		arguments, called := strings.CutPrefix(strings.TrimPrefix(line, "functions."), tool.Name+"(")
		keyword, _, _ := strings.Cut(arguments, "=")
		named := strings.HasPrefix(arguments, `{"`) || strings.Contains(string(tool.Schema), `"`+keyword+`":`)
		return called && named && strings.HasSuffix(line, ")") || strings.HasSuffix(line, "</"+tool.Name+">")
	})
}

func endsAny(text string, suffixes []string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}
