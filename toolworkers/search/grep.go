package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

const (
	grepLimit, grepSize     = 100, 1 << 20
	queryLimit, querySize   = 50, maxLine
	maxGrepLimit, maxOffset = 1000, 100_000
	maxContext              = 50
)

func (f finder) grep() *tool.Tool {
	return tool.Define(tool.Definition[grepInput]{
		Name: "grep", Family: family, Kind: tool.Read,
		Description: "Search the lines of files for a regex; (?i) ignores case.",
		Refine:      refineGrep, Unlisted: strings.Fields(grepUnlisted), Synonyms: grepSynonyms(), Adapt: joinIncludes,
		Values:   map[string]string{"files": string(showFiles), "lines": string(showLines)},
		FromText: func(text string) (grepInput, error) { return grepInput{Pattern: patternFromText(text)}, nil },
		Subject:  func(in grepInput) string { return subject(in.Pattern, in.Path) },
		Effects:  func(call *tool.Call, in grepInput) (events.Effects, error) { return paths.Reading(call, in.Path) },
		Run:      f.runGrep,
	})
}

func (f finder) runGrep(ctx context.Context, call *tool.Call, in grepInput) (tool.Result, error) {
	s, err := f.grepScan(call, in)
	if err != nil {
		return tool.Result{}, err
	}
	files, err := s.files(ctx)
	if err != nil {
		return tool.Result{}, err
	}
	var output string
	total := len(files)
	if in.mode() == showLines {
		var hits []hit
		hits, total = s.hits(ctx, files)
		output = formatGrep(hits, total)
	} else {
		output = formatFiles(files[min(in.Offset, total):min(in.Offset+in.limit(), total)], total, in.mode())
	}
	truncated := total > in.Offset+in.limit()
	if truncated {
		output += fmt.Sprintf("\n\n(Results are truncated to %d matches. Consider using a more specific path or pattern.)", in.limit())
	}
	output += in.doubt(s, total) + s.widening(total) + s.skipped("1 MB")
	return tool.Result{Output: output, Metadata: searchMetadata{s.start, total, truncated}}, ctx.Err()
}

// doubt names a likely slip in a search that found nothing, which would otherwise
// pass for proof that the text is not there.
func (in grepInput) doubt(s *scan, total int) string {
	switch {
	case total > 0:
	case s.filtered.Load() && !s.searched.Load() && in.Include == "":
		return "\n\n(No file is left by type and exclude, so nothing was searched. Give include a glob, such as *.go)"
	case s.filtered.Load() && !s.searched.Load():
		return fmt.Sprintf("\n\n(No file matches include %q, so nothing was searched. It is a glob, such as *.go or src/**)", in.Include)
	case !in.Literal && (strings.Contains(in.Pattern, `\|`) || strings.Contains(in.Pattern, `\<`)):
		return "\n\n" + `(The syntax is RE2, where \| and \< stand for themselves. Write a|b for either, and \b for the edge of a word)`
	case !in.Literal && !in.Multiline && strings.Contains(in.Pattern, `\n`):
		return "\n\n(Lines are searched one by one; set multiline to match across them)"
	}
	return ""
}

func checkPattern(pattern string) error {
	switch {
	case pattern == "":
		return errors.New("the pattern is empty; give the text to search for")
	case strings.Contains(pattern, "\n"):
		return errors.New("the pattern runs over several lines, but lines are searched one by one; search for one of them, or use grep with multiline")
	}
	return nil
}

func (f finder) grepScan(call *tool.Call, in grepInput) (*scan, error) {
	if err := checkPattern(in.Pattern); err != nil && (in.Pattern == "" || !in.Multiline) {
		return nil, err
	}
	m, err := newMatcher(in.expression())
	if err != nil {
		return nil, fmt.Errorf("%w. The syntax is RE2, with no look-around or back-references; set literal_text to search for the text as it is", err)
	}
	s := &scan{
		scope: f.in(call, &scope{tracked: true, ignored: in.All}), matcher: m, multiline: in.Multiline,
		maxSize: grepSize, order: newestFirst, offset: in.Offset, limit: in.limit(),
		before: min(*cmp.Or(in.Before, &in.Context), maxContext), after: min(*cmp.Or(in.After, &in.Context), maxContext),
	}
	if s.encoding, err = textfile.Named(in.Encoding); err != nil {
		return nil, err
	}
	if err := s.narrow(in); err != nil {
		return nil, err
	}
	if in.All {
		s.hidden = everyName
	}
	return s, nil
}

// narrow applies the arguments that choose files.
func (s *scan) narrow(in grepInput) error {
	if in.Include != "" {
		include, negated := strings.CutPrefix(in.Include, "!")
		globs, err := newGlobs(alternatives(include)...)
		if err != nil {
			return err
		}
		s.includes = append(s.includes, func(entry workspace.Entry) bool { return globs.filter(entry) != negated })
		if !negated {
			s.hidden = globs.spellsOut
		}
	}
	if in.Type != "" {
		globs, err := newGlobs("*.{" + suffixesOf(in.Type) + "}")
		if err != nil {
			return err
		}
		s.includes = append(s.includes, globs.filter)
	}
	unwanted, err := newGlobs(in.Exclude...)
	if len(unwanted) > 0 {
		s.skip = unwanted.filter
	}
	return err
}

// formatFiles shows some of the total files that match.
func formatFiles(files []found, total int, mode outputMode) string {
	if total == 0 {
		return "No matches found"
	}
	lines := []string{fmt.Sprintf("Files with matches: %d", total)}
	for _, file := range files {
		line := paths.Show(file.path)
		if mode == showCounts {
			line += fmt.Sprint(":", file.matches)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func formatGrep(hits []hit, total int) string {
	var out strings.Builder
	switch total {
	case 0:
		return "No matches found"
	case 1:
		out.WriteString("Found 1 match")
	default:
		fmt.Fprintf(&out, "Found %d matches", total)
	}
	for i, h := range hits {
		if i == 0 || h.path != hits[i-1].path {
			fmt.Fprintf(&out, "\n\n%s:", paths.Show(h.path))
		}
		if h.column == 0 {
			fmt.Fprintf(&out, "\n  Line %d- %s", h.line, h.text)
		} else {
			fmt.Fprintf(&out, "\n  Line %d, Char %d: %s", h.line, h.column, h.text)
		}
	}
	return out.String()
}

type queryInput struct {
	Query       string `json:"query" jsonschema:"plain text or a regex"`
	Path        string `json:"path,omitempty" jsonschema:"default ."`
	NodeModules bool   `json:"includeNodeModules,omitempty" jsonschema:"search node_modules and other ignored files too"`
}

func (f finder) searchFiles() *tool.Tool {
	return tool.Define(tool.Definition[queryInput]{
		Name: "search_files", Family: family, Kind: tool.Read,
		Description: "Search files for a string or pattern. Gives up to 50 matches as path:line:text.",
		Synonyms:    paths.Synonyms("path", "query pattern regex", "includeNodeModules include_node_modules"),
		FromText:    func(text string) (queryInput, error) { return queryInput{Query: patternFromText(text)}, nil },
		Subject:     func(in queryInput) string { return subject(in.Query, in.Path) },
		Effects:     func(call *tool.Call, in queryInput) (events.Effects, error) { return paths.Reading(call, in.Path) },
		Run:         f.query,
	})
}

func (f finder) query(ctx context.Context, call *tool.Call, in queryInput) (tool.Result, error) {
	if err := checkPattern(in.Query); err != nil {
		return tool.Result{}, err
	}
	// The query may be meant either way, so a line matches if it does either way.
	readings := []string{regexp.QuoteMeta(in.Query)}
	if _, err := regexp.Compile(in.Query); err == nil {
		readings = slices.Compact(append(readings, in.Query))
	}
	m, err := newMatcher(strings.Join(readings, "|"))
	if err != nil {
		return tool.Result{}, err
	}
	skip := func(entry workspace.Entry) bool { return entry.Name == "node_modules" && !in.NodeModules }
	s := &scan{scope: f.in(call, &scope{tracked: true, ignored: in.NodeModules, skip: skip}), matcher: m, maxSize: querySize, order: byPath, limit: queryLimit}
	files, err := s.files(ctx)
	if err != nil {
		return tool.Result{}, err
	}
	hits, total := s.hits(ctx, files)
	var lines []string
	for _, h := range hits {
		lines = append(lines, fmt.Sprintf("%s:%d:%s", paths.Show(h.path), h.line, h.text))
	}
	if total > queryLimit {
		lines = append(lines, fmt.Sprintf("... (and %d more matches)", total-queryLimit))
	}
	output := cmp.Or(strings.Join(lines, "\n"), "No matches found.") + s.skipped("32 MB")
	return tool.Result{Output: output, Metadata: searchMetadata{s.start, total, total > queryLimit}}, ctx.Err()
}
