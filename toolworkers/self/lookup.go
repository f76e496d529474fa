package self

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/toolworkers/tooldoc"
)

// The pair through which an agent reaches the tools that it is not shown. The
// list in a request then never changes, however many tools there are.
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
		Description: "Find more tools: git, pull requests, web, containers, background jobs, past sessions, asking the user, MCP servers, and others.",
		Synonyms:    map[string]string{"name": "query"},
		FromText:    func(text string) (searchInput, error) { return searchInput{Query: text}, nil },
		Subject:     func(in searchInput) string { return in.Query },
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
	words, scores, best := wordsOf(query), map[string]int{}, 0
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
		if slices.ContainsFunc(names, func(name string) bool { return goesBy(t, name) }) {
			found = append(found, t)
		}
	}
	return found, len(found) > 0 && len(found) == len(names)
}

func goesBy(t protocol.ToolInfo, name string) bool {
	return strings.EqualFold(t.Name, name) || slices.Contains(t.Aliases, strings.ToLower(name))
}

func relevance(t protocol.ToolInfo, query []string) int {
	score := 0
	for weight, field := range map[int]string{3: t.Name + " " + strings.Join(t.Aliases, " "), 2: t.Family + " " + tooldoc.Summary(t), 1: t.Description} {
		words := wordsOf(field)
		for _, word := range query {
			if slices.Contains(words, word) {
				score += weight
			}
		}
	}
	return score
}

// wordsOf returns the words that tell tools apart, with their endings cut so that
// "changes", "changed" and "changing" are one.
func wordsOf(text string) []string {
	const common = " a an and any are as at be by can do for from how i in is it its me my of on one or that the this to tool tools use what with "
	var words []string
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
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
