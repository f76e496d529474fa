// Package rule reads, matches and stores permission rules such as
// read(private/**) and shell(go test).
package rule

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kamaji/kamaji/workspace/pathglob"
)

// Kind is the effect that a rule names.
type Kind string

const (
	Read  Kind = "read"
	Write Kind = "write"
	Shell Kind = "shell"
	Net   Kind = "net"
	Tool  Kind = "tool"
)

// Rule covers some effects of one kind.
type Rule struct {
	Kind Kind
	// Pattern is what stands between the parentheses, in canonical form.
	Pattern string

	words []string // of a shell rule that is not exact
}

func (r Rule) String() string { return string(r.Kind) + "(" + r.Pattern + ")" }

type Action string

const (
	Allow Action = "allow"
	Deny  Action = "deny"
)

// Entry is a rule in force.
type Entry struct {
	Action Action
	Rule   Rule
	Source string // where it was set, as shown to the user
}

type SyntaxError struct {
	Text    string
	Column  int // in characters, from 1
	Problem string
}

func (e SyntaxError) Error() string {
	return fmt.Sprintf("malformed rule %q, at column %d: %s", e.Text, e.Column, e.Problem)
}

type patternError struct {
	offset  int
	problem string
}

// Parse reads a rule. Its error is a [SyntaxError].
func Parse(text string) (Rule, error) {
	refuse := func(offset int, problem string) (Rule, error) {
		return Rule{}, SyntaxError{Text: text, Column: utf8.RuneCountInString(text[:min(offset, len(text))]) + 1, Problem: problem}
	}
	name, rest, opened := strings.Cut(strings.TrimRightFunc(text, unicode.IsSpace), "(")
	r := Rule{Kind: Kind(strings.ToLower(strings.TrimSpace(name)))}
	inside, closed := strings.CutSuffix(rest, ")")
	start := len(name) + 1 + indent(inside)
	r.Pattern = strings.TrimSpace(inside)
	switch {
	case !slices.Contains([]Kind{Read, Write, Shell, Net, Tool}, r.Kind):
		return refuse(indent(name), "a rule is read(GLOB), write(GLOB), shell(LEADING WORDS), net(HOST) or tool(NAME)")
	case !opened:
		return refuse(len(name), fmt.Sprintf("( is missing; write %s(...)", r.Kind))
	case !closed:
		return refuse(len(name)+1+len(rest), "it must end with )")
	case r.Pattern == "":
		return refuse(start, "it names nothing; to cover everything, write read(**), write(**), shell(*), net(*) or tool(*)")
	case !utf8.ValidString(r.Pattern) || strings.ContainsRune(r.Pattern, 0):
		return refuse(start, "it is not text")
	}
	if found := r.prepare(); found != nil {
		return refuse(start+found.offset, found.problem)
	}
	return r, nil
}

func indent(text string) int { return len(text) - len(strings.TrimLeftFunc(text, unicode.IsSpace)) }

func (r *Rule) prepare() *patternError {
	switch r.Kind {
	case Shell:
		return r.prepareWords()
	case Net:
		return r.prepareHost()
	case Tool:
		if at := strings.IndexFunc(r.Pattern, func(c rune) bool { return !isPlain(c, "_-.*") }); at >= 0 {
			return &patternError{at, "a tool's name has letters, digits, _ and -, and * stands for any run of them; " +
				"write one rule for each tool"}
		}
		r.Pattern = strings.ToLower(r.Pattern)
		return nil
	default:
		return checkGlob(r.Pattern)
	}
}

func isPlain(c rune, marks string) bool {
	return unicode.IsLetter(c) || unicode.IsDigit(c) || strings.ContainsRune(marks, c)
}

func checkGlob(pattern string) *patternError {
	first, _ := utf8.DecodeRuneInString(pattern)
	switch {
	case pattern[0] == '!':
		return &patternError{0, `a rule has no exceptions; write a deny rule, or \! for a name that starts with it`}
	case strings.ContainsRune("\"'`"+curlyQuotes, first):
		return &patternError{0, "a glob takes no quotes, even if it has spaces"}
	case strings.HasPrefix(pattern, "$HOME"), pattern[0] == '~' && pattern != "~" && pattern[1] != '/':
		return &patternError{0, "write ~/ for your home folder, or an absolute path"}
	case strings.Contains(pattern, "), "):
		return &patternError{strings.Index(pattern, "), "), "give each rule by itself"}
	}
	for at := 0; at < len(pattern)-1; at++ {
		if pattern[at] != '\\' {
			continue
		}
		// As an escape it would do nothing, and the rule would match another name.
		if next, _ := utf8.DecodeRuneInString(pattern[at+1:]); isPlain(next, "._") {
			return &patternError{at, `put / between folders; \\ stands for a backslash in a name`}
		}
		at++
	}
	offset := 0
	for name := range strings.SplitSeq(pattern, "/") {
		if err := pathglob.Check(name); err != nil {
			return &patternError{offset + max(strings.IndexAny(name, `[{`), 0), err.Error()}
		}
		offset += len(name) + 1
	}
	return nil
}

// ParseEach returns the rules that are well formed, and an error for the others.
func ParseEach(texts []string) (rules []Rule, err error) {
	for _, text := range texts {
		r, malformed := Parse(text)
		err = errors.Join(err, malformed)
		if malformed == nil {
			rules = append(rules, r)
		}
	}
	return rules, err
}

// ParseAll is ParseEach for rules that have one action and one source.
func ParseAll(action Action, source string, texts []string) ([]Entry, error) {
	rules, err := ParseEach(texts)
	entries := make([]Entry, len(rules))
	for i, r := range rules {
		entries[i] = Entry{action, r, source}
	}
	return entries, err
}

// ForPath returns the rule that covers one path and what is under it.
func ForPath(kind Kind, file string) Rule {
	pattern := pathglob.Quote(file)
	if !path.IsAbs(file) && (indent(pattern) > 0 || checkGlob(pattern) != nil) {
		pattern = "./" + pattern
	}
	if strings.TrimSpace(pattern) != pattern {
		pattern += "/" // or the space would be trimmed, and another file be meant
	}
	return Rule{Kind: kind, Pattern: strings.ReplaceAll(pattern, "), ", `)\, `)}
}

// Glob returns a read or write rule's pattern as [pathglob] takes it.
func (r Rule) Glob(home string) string {
	if rest, found := strings.CutPrefix(r.Pattern, "~"); found && home != "" {
		return pathglob.Quote(home) + rest
	}
	return r.Pattern
}

// CoversTool reports whether a tool rule covers a tool that has these names.
func (r Rule) CoversTool(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		matched, _ := path.Match(r.Pattern, strings.ToLower(name)) // Parse let no malformed pattern through
		return matched
	})
}

// Describe says in plain English what some allow rules cover.
func Describe(texts []string) string {
	phrases := make([]string, len(texts))
	for i, text := range texts {
		phrases[i] = text
		if r, err := Parse(text); err == nil {
			phrases[i] = r.describe()
		}
	}
	if last := len(phrases) - 1; last > 0 {
		return strings.Join(phrases[:last], "; ") + "; and " + phrases[last]
	}
	return strings.Join(phrases, "")
}

func (r Rule) describe() string {
	switch {
	case r.Kind == Shell && strings.HasPrefix(r.Pattern, exactMark):
		return "this exact command line"
	case r.Kind == Shell:
		return "any `" + r.Pattern + "` command, except destructive forms"
	case r.Kind == Write && r.Pattern == "**":
		return "every file change in this workspace, except to protected files"
	case r.Kind == Write:
		return "changing " + r.Pattern
	case r.Kind == Read:
		return "reading " + r.Pattern
	case r.Kind == Net:
		return "any request to " + r.Pattern
	}
	return "every call of " + r.Pattern
}

// WithASCIIVariants adds, for each deny rule with characters that a web page or a word
// processor may have put in, the rule as it would be typed. Both hold, since a file's
// name can have such characters too.
func WithASCIIVariants(entries []Entry) []Entry {
	for _, entry := range entries {
		written := entry.Rule.String()
		if plain := toASCII(written); entry.Action == Deny && plain != written {
			if r, err := Parse(plain); err == nil {
				entries = append(entries, Entry{Deny, r, entry.Source})
			}
		}
	}
	return entries
}

func toASCII(text string) string {
	var out strings.Builder
	for at, c := range text {
		switch {
		case c <= unicode.MaxASCII:
			out.WriteRune(c)
		case unicode.IsSpace(c):
			out.WriteByte(' ')
		case unicode.Is(unicode.Cf, c): // it has no width
		case c == '–' || c == '—':
			out.WriteString(dashesFor(text[:at], text[at+len("–"):]))
		case unicode.Is(unicode.Dash, c):
			out.WriteByte('-')
		default:
			out.WriteRune(c)
		}
	}
	return out.String()
}

// dashesFor tells whether a long dash stands for the -- of a long flag.
func dashesFor(before, after string) string {
	const longestBundle = 2 // as in -rf
	name := len(after) - len(strings.TrimLeftFunc(after, unicode.IsLetter))
	if strings.HasSuffix(strings.TrimSuffix(before, "'"), " ") && name > longestBundle {
		return "--"
	}
	return "-"
}

func (r *Rule) prepareHost() *patternError {
	if at := strings.IndexFunc(r.Pattern, func(c rune) bool { return !isPlain(c, "_-.:*[]%") }); at >= 0 {
		return &patternError{at, "name one host, with no scheme or path, as in net(example.com), net(*.example.com) or net(localhost:8080)"}
	}
	name, port := splitHost(r.Pattern)
	_, notAddress := netip.ParseAddr(name)
	_, err := strconv.ParseUint(port, 10, 16)
	if port != "" && err != nil || name == "" || notAddress != nil && strings.ContainsAny(name, ":[]") {
		return &patternError{max(strings.LastIndex(r.Pattern, ":"), 0), "write HOST, or HOST:PORT with a number for the port"}
	}
	if name != "*" && strings.Contains(strings.TrimPrefix(name, "*."), "*") {
		return &patternError{strings.LastIndex(r.Pattern, "*"), "* may only stand first, as in net(*.example.com)"}
	}
	r.Pattern = strings.ToLower(r.Pattern)
	return nil
}

func splitHost(host string) (name, port string) {
	name, port, err := net.SplitHostPort(host)
	if err != nil {
		name = strings.Trim(host, "[]")
	}
	if address, err := netip.ParseAddr(name); err == nil {
		name = address.Unmap().String()
	}
	return strings.TrimRight(strings.ToLower(name), "."), port
}

// CoversHost reports whether a net rule covers a host, which may have a port.
func (r Rule) CoversHost(host string) bool {
	name, port := splitHost(host)
	ruled, ruledPort := splitHost(r.Pattern)
	if suffix, wild := strings.CutPrefix(ruled, "*"); wild && strings.HasSuffix(name, suffix) {
		name = ruled
	}
	// A host with no port is reached at its scheme's default port.
	return name == ruled && (ruledPort == "" || ruledPort == port || port == "" && (ruledPort == "80" || ruledPort == "443"))
}
