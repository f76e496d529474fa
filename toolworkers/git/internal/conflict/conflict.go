// Package conflict finds and resolves the conflicts that git marks in a file. It
// is pure.
//
// A file can hold lines that only look like markers: a heading's underline, or a
// whole example in a manual. They are distinguished from git's own through the versions that
// were merged, which hold the look-alikes and not the markers.
package conflict

import (
	"fmt"
	"slices"
	"strings"
)

// DefaultSize is the length of a marker, unless a git attribute sets another.
const DefaultSize = 7

// maxMarkers is how many marker-like lines one conflict may span.
const maxMarkers = 24

const byteOrderMark = "\ufeff"

// Versions are the files that were merged. Any may be empty.
type Versions struct {
	Base, Ours, Theirs string
}

// Conflict is one marked place, by the numbers of its marker lines, from 0.
type Conflict struct {
	Open, Close int
	base, split int // base equals split where there is no base section
}

// File is a file with its conflicts found.
type File struct {
	Conflicts []Conflict

	mark     string // the byte-order mark, if one comes before a marker
	lines    []string
	versions Versions
}

type marker struct {
	line int
	kind byte // its character
}

// Parse finds the conflicts whose markers have a size. It fails where it could
// only guess.
func Parse(content string, size int, versions Versions) (File, error) {
	f := File{versions: versions}
	rest, marked := strings.CutPrefix(content, byteOrderMark)
	if marked && kindOf(rest[:strings.IndexByte(rest, '\n')+1], size) == '<' {
		f.mark = byteOrderMark
		content = rest
	}
	f.lines = slices.Collect(strings.Lines(content))
	p := parser{
		lines: f.lines, merged: normalize(content), base: normalize(versions.Base),
		ours: normalize(versions.Ours), theirs: normalize(versions.Theirs),
	}
	p.hasLookAlikes = slices.ContainsFunc([]string{p.base, p.ours, p.theirs}, func(version string) bool {
		return len(markersIn(slices.Collect(strings.Lines(version)), size)) > 0
	})
	markers, next := markersIn(f.lines, size), 0
	for i, m := range markers {
		if m.kind != '<' || m.line < next {
			continue
		}
		candidates := p.conflictAt(markers[i:min(i+maxMarkers, len(markers))])
		switch {
		case len(candidates) == 1:
			f.Conflicts = append(f.Conflicts, candidates[0])
			next = candidates[0].Close + 1
		case len(candidates) > 1 || !p.preexisting(m.line, m.line):
			return File{}, fmt.Errorf("the markers from line %d on are incomplete, or can be read in more than one way", m.line+1)
		}
	}
	return f, nil
}

func markersIn(lines []string, size int) []marker {
	var markers []marker
	for i, line := range lines {
		if kind := kindOf(line, size); kind != 0 {
			markers = append(markers, marker{line: i, kind: kind})
		}
	}
	return markers
}

// kindOf returns a marker's character, or 0 for any other line.
func kindOf(line string, size int) byte {
	line = strings.TrimRight(line, "\r\n")
	if line == "" || strings.IndexByte("<|=>", line[0]) < 0 {
		return 0
	}
	label := strings.TrimLeft(line, line[:1])
	if len(line)-len(label) != size || label != "" && (label[0] != ' ' || line[0] == '=') {
		return 0
	}
	return line[0]
}

// normalize gives text LF line ends and a newline on both sides, so that a substring
// match is a match of whole lines. A checkout's line ends can differ from the repository's.
func normalize(text string) string {
	text = strings.ReplaceAll(strings.TrimPrefix(text, byteOrderMark), "\r\n", "\n")
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return "\n" + text
}

type parser struct {
	lines                      []string
	merged, base, ours, theirs string // normalized
	hasLookAlikes              bool
}

// has reports whether a version has the lines between two others.
func (p parser) has(version string, after, before int) bool {
	return strings.Contains(version, normalize(strings.Join(p.lines[after+1:max(before, after+1)], "")))
}

// preexisting reports whether the lines from first to last were there before the merge.
func (p parser) preexisting(first, last int) bool {
	return p.hasLookAlikes && (p.has(p.ours, first-1, last+1) || p.has(p.theirs, first-1, last+1))
}

// blockPreexisting reports whether a marked block was there before the merge. It was,
// even if the merge changed it inside, when its closing line occurs no more often than before.
func (p parser) blockPreexisting(open, end int) bool {
	closing := normalize(p.lines[end])
	return p.preexisting(open, end) ||
		p.hasLookAlikes && strings.Count(p.merged, closing) <= max(strings.Count(p.ours, closing), strings.Count(p.theirs, closing))
}

// conflictAt returns the ways to read a conflict that the first of some markers opens.
func (p parser) conflictAt(markers []marker) []Conflict {
	if p.hasLookAlikes {
		if candidates := p.candidates(markers); len(candidates) > 0 {
			// The conflict could as well begin at a later marker.
			for i, m := range markers {
				if i > 0 && m.kind == '<' && m.line < candidates[0].Close {
					candidates = append(candidates, slices.DeleteFunc(p.candidates(markers[i:]), func(c Conflict) bool {
						return c.Close != candidates[0].Close
					})...)
				}
			}
			return candidates
		}
	}
	// With no help from the versions, as after an edit by hand, only the plain shape will do.
	var kinds []byte
	for _, m := range markers[:min(len(markers), 4)] {
		kinds = append(kinds, m.kind)
	}
	var c Conflict
	switch {
	case string(kinds) == "<|=>":
		c = Conflict{Open: markers[0].line, base: markers[1].line, split: markers[2].line, Close: markers[3].line}
	case strings.HasPrefix(string(kinds), "<=>"):
		c = Conflict{Open: markers[0].line, base: markers[1].line, split: markers[1].line, Close: markers[2].line}
	default:
		return nil
	}
	if p.blockPreexisting(c.Open, c.Close) {
		return nil
	}
	return []Conflict{c}
}

// candidates returns the ways to read markers as a conflict in which each
// section comes from its version.
func (p parser) candidates(markers []marker) []Conflict {
	var found []Conflict
	open := markers[0].line
	for b, base := range markers {
		if base.kind != '|' && base.kind != '=' || !p.has(p.ours, open, base.line) {
			continue
		}
		for s, split := range markers[b:] {
			if split.kind != '=' || base.kind == '=' && s > 0 || !p.has(p.base, base.line, split.line) {
				continue
			}
			for _, end := range markers[b+s:] {
				if end.kind != '>' || !p.has(p.theirs, split.line, end.line) || p.blockPreexisting(open, end.line) {
					continue
				}
				found = append(found, Conflict{Open: open, base: base.line, split: split.line, Close: end.line})
			}
		}
	}
	// A closing marker that a longer candidate finds in theirs is a look-alike. That
	// proves nothing if the two are the same line.
	last := open
	for _, c := range found {
		last = max(last, c.Close)
	}
	return slices.DeleteFunc(found, func(c Conflict) bool { return p.lines[c.Close] != p.lines[last] })
}

// Strategy is which side of a conflict to keep.
type Strategy string

// The strategies. Both keeps ours and then theirs.
const (
	Both   Strategy = "both"
	Ours   Strategy = "ours"
	Theirs Strategy = "theirs"
)

// Resolve returns the content with some of its conflicts, given in their order,
// resolved. Every byte outside them stays.
func (f File) Resolve(strategy Strategy, conflicts ...Conflict) string {
	var out strings.Builder
	out.WriteString(f.mark)
	next := 0
	for _, c := range conflicts {
		out.WriteString(strings.Join(f.lines[next:c.Open], ""))
		kept := f.keep(strategy, c)
		if f.mark != "" && c.Open == 0 {
			kept = strings.TrimPrefix(kept, f.mark)
		}
		out.WriteString(kept)
		next = c.Close + 1
	}
	out.WriteString(strings.Join(f.lines[next:], ""))
	return out.String()
}

func (f File) keep(strategy Strategy, c Conflict) string {
	ours, theirs := strings.Join(f.lines[c.Open+1:c.base], ""), strings.Join(f.lines[c.split+1:c.Close], "")
	switch strategy {
	case Ours:
		theirs = ""
	case Theirs:
		ours = ""
	}
	last := f.versions.Theirs
	if theirs == "" {
		last = f.versions.Ours
	} else if ours != "" && c.Open == 0 {
		theirs = strings.TrimPrefix(theirs, byteOrderMark) // each side began a file
	}
	kept := ours + theirs
	// Git ends a side's last line so that a marker can follow it.
	if c.Close == len(f.lines)-1 && last != "" && !strings.HasSuffix(last, "\n") {
		kept = strings.TrimSuffix(strings.TrimSuffix(kept, "\n"), "\r")
	}
	return kept
}
