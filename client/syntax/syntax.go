// Package syntax splits code into the spans that a front end colours.
package syntax

import (
	"archive/zip"
	_ "embed"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/alecthomas/chroma/v2"

	"github.com/kamaji/kamaji/internal/text"
)

// Kind is what a span of code is.
type Kind byte

// The kinds of span. The last three are the lines of a diff, and a shell's prompt.
const (
	Plain Kind = iota
	Keyword
	String
	Number
	Comment
	Name
	Inserted
	Deleted
	Heading
)

// Span is a piece of code of one kind.
type Span struct {
	Text string
	Kind Kind
}

// lexerArchive stands in for chroma's lexers package, which would add 18 ms to the start of every command.
//
//go:generate go run ./genlexers
//go:embed lexers.zip
var lexerArchive string

// lexers reads only each lexer's names. Chroma compiles its rules when it is first used.
var lexers = sync.OnceValue(func() *chroma.LexerRegistry {
	archive, err := zip.NewReader(strings.NewReader(lexerArchive), int64(len(lexerArchive)))
	if err != nil {
		panic(err)
	}
	registry := chroma.NewLexerRegistry()
	for _, file := range archive.File {
		if path.Ext(file.Name) == ".xml" {
			registry.Register(chroma.MustNewXMLLexer(archive, file.Name))
		}
	}
	return registry
})

const (
	minChunk, maxChunk = 1 << 10, 4 << 10 // bytes
	maxCachedBytes     = 256 << 10
)

// highlighter lexes code in chunks and caches them, so that a frame of a streamed reply lexes only its last chunk.
// Lexers use backtracking regular expressions, so it also limits its time: code stays plain while debt exceeds budget.
type highlighter struct {
	budget time.Duration

	mu          sync.Mutex
	cache       map[chunk][]Span
	cachedBytes int
	debt        time.Duration // grows while lexing, and shrinks at the same rate otherwise
	lastLexed   time.Time
}

type chunk struct {
	lexer chroma.Lexer
	code  string
}

var shared = highlighter{budget: 200 * time.Millisecond}

// Language names the language of a file for [Highlight], or is empty.
func Language(file string) string {
	name := strings.ToLower(path.Base(file))
	name = name[strings.LastIndexByte(name, '.')+1:] // the extension, or all of a name such as Makefile
	if lexers().Get(name) == nil {
		return ""
	}
	return name
}

// Highlight splits code, and changes its text only as [text.Clean] does. An unknown language stays plain.
func Highlight(code, language string) []Span { return shared.highlight(code, language) }

func (h *highlighter) highlight(code, language string) (spans []Span) {
	lexer, code := lexers().Get(language), text.Clean(code)
	if lexer == nil {
		return []Span{{code, Plain}}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for rest := code; rest != ""; {
		end := chunkEnd(rest)
		spans = append(spans, h.cached(chunk{lexer, rest[:end]})...)
		rest = rest[end:]
	}
	return spans
}

// chunkEnd prefers an unindented line after a blank one, which is seldom inside a string or a comment.
func chunkEnd(code string) int {
	head := text.Head(code, maxChunk)
	for at := minChunk; at < len(head); at++ {
		if head[at-2:at] == "\n\n" && head[at] > ' ' {
			return at
		}
	}
	if at := strings.LastIndexByte(head, '\n'); at >= 0 && len(head) < len(code) {
		return at + 1
	}
	return len(head)
}

func (h *highlighter) cached(c chunk) []Span {
	if spans, ok := h.cache[c]; ok {
		return spans
	}
	debt := max(h.debt-time.Since(h.lastLexed), 0)
	if debt > h.budget {
		return []Span{{c.code, Plain}}
	}
	// Some rules match only whole lines. This call compiles the lexer, which is not counted as debt.
	next, err := c.lexer.Tokenise(nil, c.code+"\n")
	if err != nil {
		return []Span{{c.code, Plain}}
	}
	began := time.Now()
	spans := colour(c.code, next, began.Add(h.budget))
	h.debt = min(debt+time.Since(began), 10*h.budget) // the process may have been suspended meanwhile
	h.lastLexed = time.Now()

	h.cachedBytes += len(c.code)
	if h.cache == nil || h.cachedBytes > maxCachedBytes {
		h.cache, h.cachedBytes = map[chunk][]Span{}, len(c.code)
	}
	c.code = strings.Clone(c.code) // or the key would keep the whole reply in memory
	h.cache[c] = spans
	return spans
}

// colour leaves the rest of the code plain once the lexer runs out of time, panics or skips text.
// A person may be approving this code, so all of it must be shown.
func colour(code string, next chroma.Iterator, deadline time.Time) (spans []Span) {
	defer func() {
		_ = recover()
		if code != "" {
			spans = append(spans, Span{strings.Clone(code), Plain})
		}
	}()
	for code != "" && time.Now().Before(deadline) {
		token := next()
		value := token.Value[:min(len(token.Value), len(code))]
		if token == chroma.EOF || !strings.HasPrefix(code, value) {
			break
		}
		if value != "" {
			spans = append(spans, Span{value, kindOf(token.Type)})
		}
		code = code[len(value):]
	}
	return spans
}

func kindOf(t chroma.TokenType) Kind {
	switch {
	case t.InCategory(chroma.Keyword), t == chroma.CommentPreproc:
		return Keyword
	case t.InSubCategory(chroma.String), t == chroma.CommentPreprocFile:
		return String
	case t.InSubCategory(chroma.Number):
		return Number
	case t.InCategory(chroma.Comment):
		return Comment
	case t == chroma.NameFunction, t == chroma.NameBuiltin, t == chroma.NameTag, t == chroma.NameAttribute:
		return Name
	case t == chroma.GenericInserted:
		return Inserted
	case t == chroma.GenericDeleted:
		return Deleted
	case t == chroma.GenericSubheading, t == chroma.GenericPrompt:
		return Heading
	}
	return Plain
}
