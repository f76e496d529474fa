package lsp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/charmbracelet/x/powernap/pkg/lsp/protocol"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/refine"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const (
	lookUpTimeout    = time.Minute
	maxLocations     = 100
	referencesMethod = "textDocument/references"
)

type symbolInput struct {
	Path   string `json:"path" jsonschema:"a file in which the symbol occurs"`
	Line   int    `json:"line,omitempty" jsonschema:"where it occurs, from 1; by default its first occurrence"`
	Symbol string `json:"symbol" jsonschema:"its name, as written there"`
}

// Tools returns the tools that ask a language server about a symbol.
func (s *Servers) Tools() []*tool.Tool {
	define := func(name, method, description string, aliases ...string) *tool.Tool {
		return tool.Define(tool.Definition[symbolInput]{
			Name: name, Aliases: aliases, Description: description, Family: "lsp", Kind: tool.Read,
			Refine:   refine.Min(0, "line"),
			Synonyms: paths.Synonyms("path", "symbol name identifier symbol_name", "line line_number"),
			Subject:  func(in symbolInput) string { return in.Symbol + " in " + in.Path },
			Effects: func(call *tool.Call, in symbolInput) (events.Effects, error) {
				effects, err := paths.Reading(call, in.Path)
				effects.Reads = append(effects.Reads, ".")
				return effects, err
			},
			Run: func(ctx context.Context, call *tool.Call, in symbolInput) (tool.Result, error) {
				output, err := s.lookUp(ctx, call, method, in)
				return tool.Result{Output: output}, err
			},
		})
	}
	return []*tool.Tool{
		define("find_definition", "textDocument/definition",
			"Go to the definition of a function, type, variable or other symbol, using a language server.", "definition"),
		define("find_references", referencesMethod,
			"List the references to a symbol, such as a function's callers or a type's usages, using a language server.", "references"),
	}
}

func (s *Servers) lookUp(ctx context.Context, call *tool.Call, method string, in symbolInput) (string, error) {
	path := call.Approved.Reads[0]
	content, err := readText(call.Workspace, path)
	if err != nil {
		return "", paths.Suggest(ctx, call, path, err)
	}
	at, err := findSymbol(splitLines(content), in)
	if err != nil {
		return "", err
	}
	found, err := s.locations(ctx, call, method, path, at)
	if err != nil {
		return "", fmt.Errorf("%w; grep finds a name as text", err)
	}
	return listLocations(ctx, call, found, fmt.Sprintf("%s at %s:%d", in.Symbol, paths.Show(path), at.Line+1)), nil
}

func (s *Servers) locations(ctx context.Context, call *tool.Call, method, path string, at protocol.Position) ([]problem, error) {
	q, err := s.queueFor(ctx, call, path)
	if err != nil {
		return nil, err
	}
	if !filepath.IsLocal(path) || q.hides(path) {
		return nil, errors.New("a language server sees only the workspace's files, and no protected one")
	}
	var found []problem
	var refusal error
	queued, _, err := q.add(&job{lookUp: func(ctx context.Context) error {
		return q.do(ctx, func(changes map[string]protocol.FileChangeType) (err error) {
			found, err = q.locate(ctx, changes, method, path, at)
			if refused := refusalOf(err); refused != nil { // the server is well, and has no answer
				refusal = fmt.Errorf("%s says: %s", q.language.Name, text.OneLine(q.clean(refused.Message), maxMessage))
				return nil
			}
			return err
		})
	}})
	if err != nil {
		return nil, err
	}
	select {
	case <-queued.done:
		return found, cmp.Or(queued.err, refusal)
	case <-time.After(lookUpTimeout):
		return nil, fmt.Errorf("%s is still busy after a minute, so try it later", q.language.Name)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// locate returns places in the form of errors with no message.
func (s *server) locate(
	ctx context.Context, changes map[string]protocol.FileChangeType, method, path string, at protocol.Position,
) (found []problem, _ error) {
	if err := s.refresh(ctx, changes, []string{path}, nil); err != nil {
		return nil, err
	}
	if err := s.conn.settle(ctx); err != nil { // while it loads, a server answers from what it has so far
		return nil, err
	}
	position := protocol.TextDocumentPositionParams{TextDocument: s.conn.identify(path), Position: at}
	var params any = position
	if method == referencesMethod {
		all := protocol.ReferenceContext{IncludeDeclaration: true}
		params = protocol.ReferenceParams{TextDocumentPositionParams: position, Context: all}
	}
	var result json.RawMessage
	if err := s.conn.ask(ctx, method, params, &result); err != nil {
		return nil, err
	}
	if len(result) > 0 && result[0] == '{' {
		result = slices.Concat([]byte("["), result, []byte("]"))
	}
	var locations []protocol.Location
	_ = json.Unmarshal(result, &locations) // one that is not a file's ends the list
	for _, location := range locations {
		if path := s.pathOf(location.URI); path != "" && !s.hides(path) {
			found = append(found, located(path, location.Range.Start, nil))
		}
	}
	slices.SortFunc(found, byPosition)
	return slices.CompactFunc(found, func(a, b problem) bool { return a.path == b.path && a.line == b.line }), nil
}

// listLocations prints places as grep does. A file outside the workspace is quoted only if the agent may read it.
func listLocations(ctx context.Context, call *tool.Call, found []problem, subject string) string {
	if len(found) == 0 {
		return "The language server finds nothing for " + subject
	}
	var out []string
	files := map[string][]string{}
	for _, place := range found[:min(len(found), maxLocations)] {
		lines, known := files[place.path]
		if !known && paths.MayRead(ctx, call, place.path) {
			content, _ := readText(call.Workspace, place.path) // the place alone is still of use
			lines = splitLines(content)
		}
		files[place.path] = lines
		entry := fmt.Sprintf("%s:%d", paths.Show(place.path), place.line+1)
		if place.line < len(lines) {
			entry += ": " + text.OneLine(call.Secrets.Mask(lines[place.line]), maxMessage)
		}
		out = append(out, entry)
	}
	if more := len(found) - maxLocations; more > 0 {
		out = append(out, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(out, "\n")
}

// findSymbol returns the position of a symbol's last part, as in store.Open, on the nearest line that has it. Models often miscount lines.
func findSymbol(lines []string, in symbolInput) (protocol.Position, error) {
	whole := strings.TrimSuffix(strings.TrimSpace(in.Symbol), "()")
	parts := strings.FieldsFunc(whole, func(r rune) bool { return strings.ContainsRune(".:> ", r) })
	if len(parts) == 0 {
		return protocol.Position{}, errors.New("the symbol is empty; give a name, such as that of a function")
	}
	name := parts[len(parts)-1]
	hasName := func(line string) bool { return indexOfWord(line, name) >= 0 }
	at := nearest(lines, in.Line-1, func(line string) bool { return hasName(line) && !isComment(line) })
	if at < 0 {
		at = nearest(lines, in.Line-1, hasName)
	}
	if at < 0 {
		return protocol.Position{}, fmt.Errorf("%q does not occur in %s; grep finds a file that has it",
			text.OneLine(name, maxMessage), paths.Show(in.Path))
	}
	start := indexOfWord(lines[at], name)
	if qualified := indexOfWord(lines[at], whole); qualified >= 0 {
		start = qualified + strings.LastIndex(whole, name)
	}
	return protocol.Position{Line: uint32(at), Character: uint32(len(utf16.Encode([]rune(lines[at][:start]))))}, nil
}

func isComment(line string) bool {
	first, _, _ := strings.Cut(strings.TrimSpace(line), " ")
	return strings.HasPrefix(first, "//") || strings.HasPrefix(first, "/*") || first == "#" || first == "*"
}

func splitLines(content string) []string { return strings.Split(content, "\n") }

// nearest returns the index of the matching line that is closest to another, or -1.
func nearest(lines []string, to int, matches func(string) bool) int {
	to = min(max(to, 0), len(lines)-1)
	for distance := range lines {
		for _, at := range []int{to + distance, to - distance} {
			if at >= 0 && at < len(lines) && matches(lines[at]) {
				return at
			}
		}
	}
	return -1
}

// indexOfWord finds a word where it is not part of a longer name.
func indexOfWord(line, word string) int {
	inName := func(r rune) bool { return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	for from := 0; word != ""; {
		at := strings.Index(line[from:], word)
		if at < 0 {
			break
		}
		at += from
		before, _ := utf8.DecodeLastRuneInString(line[:at])
		after, _ := utf8.DecodeRuneInString(line[at+len(word):])
		if !inName(before) && !inName(after) {
			return at
		}
		from = at + 1
	}
	return -1
}
