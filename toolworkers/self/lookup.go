package self

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/internal/refine"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/toolworkers/tooldoc"
)

// An agent reaches the tools that it is not shown through these two, so the tool list
// in a request stays the same however many tools there are.
const (
	SearchName = "tool_search"
	CallName   = "tool_run"
)

const maxFound = 6

type searchInput struct {
	Query string `json:"query,omitempty" jsonschema:"words or a name; empty lists every name"`
}

func search() *tool.Tool {
	return tool.Define(tool.Definition[searchInput]{
		Name: SearchName, Family: family, Kind: tool.Self,
		Description: "Find more tools: git, pull requests, web, containers, background jobs, past sessions, " +
			"asking the user, MCP servers, and others.",
		Synonyms: map[string]string{"name": "query"},
		FromText: func(text string) (searchInput, error) { return searchInput{Query: text}, nil },
		Subject:  func(in searchInput) string { return in.Query },
		Run: func(ctx context.Context, call *tool.Call, in searchInput) (tool.Result, error) {
			tools, err := call.Host.Tools(ctx)
			var problems []string
			if _, all := named(tools, in.Query); err == nil && !all {
				problems = call.Host.Discover(ctx)
				tools, err = call.Host.Tools(ctx)
			}
			return tool.Result{Output: strings.Join(append(problems, describeMatches(tools, in.Query)), "\n")}, err
		},
	})
}

func describeMatches(tools []protocol.ToolInfo, query string) string {
	tools = slices.DeleteFunc(slices.Clone(tools), func(t protocol.ToolInfo) bool { return t.Name == SearchName || t.Name == CallName })
	found := matches(tools, query)
	if len(found) == 0 {
		return "Tools by family; search for a name to get its schema:\n" + namesByFamily(tools)
	}
	var out strings.Builder
	for _, t := range found[:min(len(found), maxFound)] {
		fmt.Fprintf(&out, "%s: %s\n  input: %s\n", t.Name, t.Description, []byte(t.Schema))
	}
	if len(found) > maxFound {
		out.WriteString("More matches:\n" + namesByFamily(found[maxFound:]))
	}
	return out.String() + "Run one with " + CallName + "."
}

// matches returns the tools that a query names or, failing that, those that are
// about its words, the best first.
func matches(tools []protocol.ToolInfo, query string) []protocol.ToolInfo {
	if found, all := named(tools, query); all {
		return found
	}
	words, scores, best := stems(query), map[string]int{}, 0
	for _, t := range tools {
		scores[t.Name] = relevance(t, words)
		best = max(best, scores[t.Name])
	}
	// A schema costs the reader tokens, so a far weaker match is not worth one.
	found := slices.DeleteFunc(slices.Clone(tools), func(t protocol.ToolInfo) bool { return 3*scores[t.Name] <= best })
	slices.SortStableFunc(found, func(a, b protocol.ToolInfo) int { return cmp.Compare(scores[b.Name], scores[a.Name]) })
	return found
}

// named returns the tools that a query names, and whether it is nothing but names.
func named(tools []protocol.ToolInfo, query string) (found []protocol.ToolInfo, all bool) {
	names := strings.FieldsFunc(query, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for _, t := range tools {
		if slices.ContainsFunc(names, func(name string) bool { return hasName(t, name) }) {
			found = append(found, t)
		}
	}
	return found, len(found) > 0 && len(found) == len(names)
}

func hasName(t protocol.ToolInfo, name string) bool {
	return strings.EqualFold(t.Name, name) || slices.Contains(t.Aliases, strings.ToLower(name))
}

func relevance(t protocol.ToolInfo, query []string) int {
	score := 0
	for weight, field := range map[int]string{
		3: t.Name + " " + strings.Join(t.Aliases, " "), 2: t.Family + " " + tooldoc.Summary(t), 1: t.Description,
	} {
		words := stems(field)
		for _, word := range query {
			if slices.Contains(words, word) {
				score += weight
			}
		}
	}
	return score
}

// stems returns a text's words without stop words, and with their endings cut so that
// "changes", "changed" and "changing" are one.
func stems(text string) []string {
	const common = " a an and any are as at be by can do for from how " +
		"i in is it its me my of on one or that the this to tool tools use what with "
	var words []string
	separates := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), separates) {
		if strings.Contains(common, " "+word+" ") {
			continue
		}
		for _, ending := range []string{"s", "ing", "ed", "e"} {
			if stem := strings.TrimSuffix(word, ending); len(stem) > 1 {
				word = stem
			}
		}
		if n := len(word); n > 3 && word[n-1] == word[n-2] { // as in "stopped"
			word = word[:n-1]
		}
		words = append(words, word)
	}
	return words
}

func namesByFamily(tools []protocol.ToolInfo) string {
	var families []string
	names := map[string][]string{}
	for _, t := range tools {
		if names[t.Family] == nil {
			families = append(families, t.Family)
		}
		names[t.Family] = append(names[t.Family], t.Name)
	}
	var out strings.Builder
	for _, family := range families {
		fmt.Fprintf(&out, "%s: %s\n", family, strings.Join(names[family], ", "))
	}
	return out.String()
}

type callInput struct {
	Name  string         `json:"name"`
	Input map[string]any `json:"input,omitempty"` // the named tool's schema gives its shape
}

// call has no function of its own: the registry binds the inner call in its place.
func call() *tool.Tool {
	return tool.Define(tool.Definition[callInput]{
		Name: CallName, Family: family, Kind: tool.Self,
		Description: "Run a tool that " + SearchName + " found or that a result named.",
		Synonyms:    map[string]string{"arguments": "input", "args": "input", "parameters": "input", "tool": "name"},
	})
}

// OutputName is the tool that pages through a clipped or dropped result.
const OutputName = protocol.ToolOutput

// footerSize is room for the line that gives the next offset.
const footerSize = 200

type outputInput struct {
	ID     string `json:"id" jsonschema:"from the clipped or dropped result"`
	Offset int    `json:"offset,omitempty" jsonschema:"first byte, from 0"`
	Find   string `json:"find,omitempty" jsonschema:"start at the line where this text next occurs"`
}

func output() *tool.Tool {
	return tool.Define(tool.Definition[outputInput]{
		Name: OutputName, Family: family, Kind: tool.Self,
		Description: "Page through the whole output of an earlier call whose result was clipped or dropped.",
		Refine:      refine.Min(0, "offset"),
		FromText:    func(text string) (outputInput, error) { return outputInput{ID: strings.TrimSpace(text)}, nil },
		Subject:     func(in outputInput) string { return in.ID },
		Run: func(ctx context.Context, call *tool.Call, in outputInput) (tool.Result, error) {
			whole, err := call.Host.FullOutput(ctx, in.ID)
			if err != nil {
				return tool.Result{}, err
			}
			if in.Offset > 0 { // the images come with the first page
				whole.Images = nil
			}
			whole.Output, err = page(whole.Output, in, max(call.OutputLimit-footerSize, utf8.UTFMax))
			return whole, err
		},
	})
}

func page(whole string, in outputInput, limit int) (string, error) {
	if in.Offset >= max(len(whole), 1) {
		return "", fmt.Errorf("offset %d is past the end: the output has %d bytes", in.Offset, len(whole))
	}
	start := len(text.Head(whole, in.Offset))
	if in.Find != "" {
		at := strings.Index(whole[start:], in.Find)
		if at < 0 {
			return "", fmt.Errorf("%q does not occur after byte %d", in.Find, start)
		}
		lineStart := strings.LastIndexByte(whole[start:start+at], '\n') + 1
		start = len(text.Head(whole, start+max(lineStart, at-limit/2)))
	}
	shown := text.Head(whole[start:], limit)
	if start+len(shown) == len(whole) {
		return fmt.Sprintf("%s\n[Bytes %d to the end, of %d.]", shown, start, len(whole)), nil
	}
	if end := strings.LastIndexByte(shown, '\n'); end > limit/2 {
		shown = shown[:end+1]
	}
	return fmt.Sprintf("%s\n[From byte %d of %d. Go on with offset %d.]", shown, start, len(whole), start+len(shown)), nil
}
