// Package patchtext reads the patch format of Codex's apply_patch tool.
package patchtext

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/internal/text"
)

// The limits of one patch.
const (
	MaxSize     = 10 << 20
	MaxSections = 500
)

const (
	begin     = "*** Begin Patch"
	end       = "*** End Patch"
	moveTo    = "*** Move to:"
	endOfFile = "*** End of File"
)

// Kind is what a section does to its file. Its value starts the section.
type Kind string

// The kinds of section.
const (
	Add    Kind = "*** Add File:"
	Delete Kind = "*** Delete File:"
	Update Kind = "*** Update File:"
)

// Section is the part of a patch that is about one file.
type Section struct {
	Kind    Kind
	Path    string
	Content string  // of an added file
	MoveTo  string  // for an update; may be empty
	Chunks  []Chunk // of an update, in the file's order
}

// Chunk changes a run of lines.
type Chunk struct {
	Anchors []string // the @@ lines that locate it, outermost first
	Lines   []Line
	AtEnd   bool     // it ends where the file does
	Numbers *Numbers // nil unless it starts as a unified diff's hunk does
}

// Numbers is the old lines that a unified diff's hunk claims to change. Start counts
// from 1; with a Count of 0 it is the line that the new ones follow.
type Numbers struct{ Start, Count int }

// The signs that start the lines of a chunk.
const (
	Context = ' '
	Removed = '-'
	Added   = '+'
)

// Line is a line of a chunk, with no line end.
type Line struct {
	Sign byte
	Text string
}

// Parse reads a patch, which may be wrapped in a heredoc or a code fence.
func Parse(patch string) ([]Section, error) {
	if len(patch) > MaxSize {
		return nil, fmt.Errorf("the patch has %d bytes, and the limit is %d MB; send it in parts", len(patch), MaxSize>>20)
	}
	patch = strings.TrimPrefix(patch, "\ufeff") // inside a JSON string, it gets past the check of the input
	lines := strings.Split(strings.ReplaceAll(patch, "\r\n", "\n"), "\n")
	first, last, err := findBounds(lines)
	if err != nil {
		return nil, err
	}
	var p parser
	for number := first + 1; number < last; number++ {
		if err := p.parseLine(lines[number]); err != nil {
			return nil, fmt.Errorf("line %d of the patch, %q: %w", number+1, text.Head(lines[number], 80), err)
		}
	}
	return p.finish()
}

func findBounds(lines []string) (first, last int, _ error) {
	first = slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) == begin })
	if first < 0 || slices.ContainsFunc(lines[:first], startsSection) {
		return 0, 0, fmt.Errorf("the patch does not start with %q. Send %q",
			begin, begin+"\n"+string(Update)+" PATH\n@@\n context\n-old\n+new\n"+end)
	}
	for last = len(lines) - 1; last > first && !startsSection(lines[last]); last-- {
		// After an added file, models often start this line with + too.
		if strings.TrimPrefix(strings.TrimSpace(lines[last]), "+") == end {
			return first, last, nil
		}
	}
	return 0, 0, fmt.Errorf("the patch does not end with %q, so it may be cut off; send all of it", end)
}

func header(line string) (Section, bool) {
	for _, kind := range []Kind{Add, Delete, Update} {
		if path, ok := strings.CutPrefix(line, string(kind)); ok {
			return Section{Kind: kind, Path: strings.TrimSpace(path)}, true
		}
	}
	return Section{}, false
}

func startsSection(line string) bool {
	_, ok := header(line)
	return ok
}

type parser struct {
	sections []Section
	content  [][]string // the lines of each section that adds a file
	// blanks counts empty lines, which belong to the file only if more of it follows.
	blanks int
}

func (p *parser) parseLine(line string) error {
	var current *Section
	if len(p.sections) > 0 {
		current = &p.sections[len(p.sections)-1]
	}
	marker := strings.TrimSpace(line)
	if current != nil && current.Kind == Update && strings.HasPrefix(line, " ") {
		marker = line // context, even if it looks like a marker
	}
	section, starts := header(marker)
	switch {
	case marker == "":
		p.blanks++
		return nil
	case marker == begin || marker == end: // two patches in a row
		return nil
	case starts && section.Path == "":
		return errors.New("it names no file")
	case starts:
		p.sections = append(p.sections, section)
		p.content = append(p.content, nil)
		p.blanks = 0
		return nil
	case current == nil || current.Kind == Delete:
		return fmt.Errorf("expected %q, %q or %q, then a path", Add, Update, Delete)
	}
	blanks := p.blanks
	p.blanks = 0
	if current.Kind == Update {
		return current.update(line, blanks)
	}
	content := &p.content[len(p.content)-1]
	if added, ok := strings.CutPrefix(line, "+"); ok {
		*content = append(append(*content, slices.Repeat([]string{"\n"}, blanks)...), added+"\n")
	} else if marker != endOfFile && (marker != "@@" || *content != nil) {
		return errors.New("each line of an added file starts with +")
	}
	return nil
}

// update parses one line of an update section. blanks is how many empty lines came before it.
func (s *Section) update(line string, blanks int) error {
	if target, ok := strings.CutPrefix(line, moveTo); ok {
		s.MoveTo = strings.TrimSpace(target)
		if s.MoveTo == "" {
			return errors.New("it names no file")
		}
		return nil
	}
	anchor, opens := strings.CutPrefix(line, "@@")
	if n := len(s.Chunks); n == 0 || opens && len(s.Chunks[n-1].Lines) > 0 {
		s.Chunks = append(s.Chunks, Chunk{})
	}
	chunk := &s.Chunks[len(s.Chunks)-1]
	switch {
	case opens:
		chunk.open(anchor)
	case strings.TrimRight(line, " \t") == endOfFile:
		chunk.AtEnd = true
	case strings.HasPrefix(line, `\ No newline`):
	case line[0] == Context || line[0] == Removed || line[0] == Added:
		if len(chunk.Lines) > 0 {
			chunk.Lines = append(chunk.Lines, slices.Repeat([]Line{{Sign: Context}}, blanks)...)
		}
		chunk.Lines = append(chunk.Lines, Line{line[0], line[1:]})
	default:
		return errors.New("each line of an update starts with a space (context), - or +")
	}
	return nil
}

var hunkNumbers = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^ ?-(\d+)(?:,(\d+))?(?: +\+\d+(?:,\d+)? *(?:@@|$)| *@@)|^ -\S* \+\S* @@`)
})

// open parses what follows an @@: an anchor, a unified diff's numbers, or both.
func (c *Chunk) open(anchor string) {
	if found := hunkNumbers().FindStringSubmatch(anchor); found != nil {
		anchor = anchor[len(found[0]):]
		// A model may write letters for numbers that it does not know.
		if start, err := strconv.Atoi(found[1]); err == nil {
			count, _ := strconv.Atoi(cmp.Or(found[2], "1")) // an overflow is just another wrong count
			c.Numbers = &Numbers{start, count}
		}
	}
	anchor = strings.TrimSuffix(strings.TrimRight(strings.TrimPrefix(anchor, " "), " \t"), "@@")
	if strings.TrimSpace(anchor) != "" {
		c.Anchors = append(c.Anchors, anchor)
	}
}

func (p *parser) finish() ([]Section, error) {
	switch {
	case len(p.sections) == 0:
		return nil, errors.New("the patch names no file")
	case len(p.sections) > MaxSections:
		return nil, fmt.Errorf("the patch has more than %d files; send it in parts", MaxSections)
	}
	for i := range p.sections {
		s := &p.sections[i]
		s.Content = strings.Join(p.content[i], "")
		s.Chunks = slices.DeleteFunc(s.Chunks, func(c Chunk) bool { return len(c.Lines) == 0 })
		if s.Kind == Update && s.MoveTo == "" && !slices.ContainsFunc(s.Chunks, Chunk.changes) {
			return nil, fmt.Errorf("the update of %s changes nothing; lead old lines with - and new ones with +", s.Path)
		}
	}
	return p.sections, nil
}

func (c Chunk) changes() bool {
	return slices.ContainsFunc(c.Lines, func(line Line) bool { return line.Sign != Context })
}
