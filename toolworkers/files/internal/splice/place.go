package splice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/kamaji/kamaji/toolworkers/internal/patchtext"
)

// Why a chunk has no place.
const (
	notFound       = "was not found"
	notUnder       = "matches only outside the block of its anchor; correct its lines or its anchor"
	outOfOrder     = "matches before the chunk before it; put the chunks in the file's order"
	ambiguousPlace = "could go in more than one place; give it more lines of context"
	noPlace        = "has no context, and its line numbers name no place; give it the lines around it"
	tooSlow        = "takes too long to find; give it context that occurs less often"
)

// The levels of looseness with which lines are compared, strictest first. They index normalizers.
const (
	exact = iota
	rightTrimmed
	trimmed
	plainText
)

var normalizers = [...]func(string) string{
	exact:        func(line string) string { return line },
	rightTrimmed: func(line string) string { return strings.TrimRightFunc(line, unicode.IsSpace) },
	trimmed:      strings.TrimSpace,
	plainText:    func(line string) string { return strings.Map(plainPunctuation, strings.TrimSpace(line)) },
}

func plainPunctuation(r rune) rune {
	switch {
	case unicode.Is(unicode.Pd, r) || r == '\u2212':
		return '-'
	case '\u2018' <= r && r <= '\u201b':
		return '\''
	case '\u201c' <= r && r <= '\u201f':
		return '"'
	case unicode.Is(unicode.Zs, r):
		return ' '
	}
	return r
}

// match is where some lines start in the text, and the least looseness with which they match.
type match struct{ at, looseness int }

// matches returns every match, in the text's order.
func (p *patcher) matches(wanted []string) (found []match) {
	rarest, starts := 0, p.index[normalizers[plainText](wanted[0])]
	for i, line := range wanted {
		if others := p.index[normalizers[plainText](line)]; len(others) < len(starts) {
			rarest, starts = i, others
		}
	}
	for _, at := range starts {
		at -= rarest
		if at < 0 || at+len(wanted) > len(p.lines) || p.comparisons > maxComparisons {
			continue
		}
		looseness := exact
		for i := 0; i < len(wanted) && looseness < len(normalizers); p.comparisons++ {
			if normalizers[looseness](wanted[i]) == normalizers[looseness](p.lines[at+i]) {
				i++
			} else {
				looseness++
			}
		}
		if looseness < len(normalizers) {
			found = append(found, match{at, looseness})
		}
	}
	return found
}

// scope is the part of the text that a chunk's anchors lead to.
type scope struct {
	anchors  []int // their lines, outermost first
	end      int
	distance int  // the sum of the anchors' looseness
	partial  bool // the last is only part of its line
}

// anchor returns the line of the innermost anchor, or -1.
func (s scope) anchor() int {
	if len(s.anchors) == 0 {
		return -1
	}
	return s.anchors[len(s.anchors)-1]
}

// scopes returns every scope that some anchors could mean, the most likely first. An anchor's
// indentation is often left out, so only the chunk's lines can choose among them.
func (p *patcher) scopes(anchors []string) (_ []scope, missing string) {
	scopes := []scope{{end: len(p.lines)}}
	for _, anchor := range anchors {
		var inner []scope
		whole, known := p.matches([]string{anchor}), map[int]bool{}
		for _, outer := range scopes {
			p.comparisons += len(whole)
			if p.comparisons > maxComparisons {
				break
			}
			found := slices.DeleteFunc(slices.Clone(whole), func(m match) bool { return m.at <= outer.anchor() || m.at >= outer.end })
			partial := len(found) == 0
			if partial {
				found = p.partialMatches(strings.TrimSpace(anchor), outer)
			}
			for _, m := range found {
				if !known[m.at] {
					known[m.at] = true
					inner = append(inner, p.innerScope(outer, m, partial))
				}
			}
		}
		scopes = inner
		if len(scopes) == 0 {
			return nil, anchor
		}
	}
	slices.SortStableFunc(scopes, func(a, b scope) int {
		return cmp.Or(compareBool(a.anchor() < p.done, b.anchor() < p.done), a.distance-b.distance)
	})
	return scopes, ""
}

func (p *patcher) innerScope(outer scope, anchor match, partial bool) scope {
	inner := scope{append(slices.Clip(outer.anchors), anchor.at), outer.end, outer.distance + max(anchor.looseness, rightTrimmed), partial}
	if declares(p.lines, anchor.at) {
		inner.end = blockEnd(p.lines, anchor.at, outer.end)
	}
	return inner
}

// headingWidth is the shortest length to which git cuts the function heading of a hunk.
const headingWidth = 77

// partialMatches finds an anchor that is part of a line, such as "def total". A declaration
// is preferred to the calls that name it.
func (p *patcher) partialMatches(anchor string, within scope) []match {
	var declarations, others []match
	for at := within.anchor() + 1; at < within.end; at++ {
		line := p.lines[at]
		start := strings.Index(line, anchor)
		switch {
		case start < 0 || !atWordBoundary(line, start) || len(anchor) < headingWidth && !atWordBoundary(line, start+len(anchor)):
		case declares(p.lines, at):
			declarations = append(declarations, match{at, len(normalizers)})
		default:
			others = append(others, match{at, len(normalizers)})
		}
	}
	if len(within.anchors) > 0 {
		p.comparisons += within.end - within.anchor()
	}
	if len(declarations) > 0 {
		return declarations
	}
	return others
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// place is a match under a chunk's anchors.
type place struct {
	match
	scope
	rank    int  // of its scope
	outside bool // it is past the anchor's block, and in no other's
}

// places gives each match its most likely scope, and drops those that have none.
func (p *patcher) places(found []match, length int, scopes []scope) (places []place) {
	for _, m := range found {
		rank := slices.IndexFunc(scopes, func(s scope) bool {
			p.comparisons++
			return s.anchor() <= m.at && m.at < s.end
		})
		outside := rank < 0
		if outside {
			rank = slices.IndexFunc(scopes, func(s scope) bool {
				return s.end <= m.at && p.comparisons <= maxComparisons && !p.enclosed(s.end, m.at, m.at+length)
			})
		}
		if p.comparisons > maxComparisons {
			return nil
		}
		if rank >= 0 {
			places = append(places, place{m, scopes[rank], rank, outside})
		}
	}
	return places
}

// locate returns the place of a chunk that expects the lines old, or why it has none.
func (p *patcher) locate(chunk patchtext.Chunk, old []string, scopes []scope) (place, string) {
	found := p.matches(old)
	all := p.places(found, len(old), scopes)
	// Its leading context may be the trailing context of the chunk before.
	shared := slices.IndexFunc(chunk.Lines, func(line patchtext.Line) bool { return line.Sign != patchtext.Context })
	if shared < 0 {
		shared = len(old)
	}
	split, _ := slices.BinarySearchFunc(all, p.done-shared, func(c place, at int) int { return c.at - at })
	behind, ahead := all[:split], all[split:]
	switch {
	case len(found) == 0:
		return place{}, notFound
	case len(all) == 0:
		return place{}, notUnder
	case len(ahead) == 0:
		return place{}, outOfOrder
	}
	best := slices.MinFunc(ahead, func(a, b place) int {
		return cmp.Or(a.looseness-b.looseness, compareBool(a.outside, b.outside), a.rank-b.rank, compareBool(a.at < p.done, b.at < p.done))
	})
	if chunk.AtEnd || chunk.Numbers != nil {
		return p.atStatedPosition(chunk, len(old), all, split, best)
	}
	switch {
	case slices.ContainsFunc(behind, func(c place) bool { return p.earlierIsBetter(c, best, len(old)) }):
		return place{}, outOfOrder
	case len(chunk.Anchors) > 0 && slices.ContainsFunc(ahead, func(c place) bool { return competes(c, best, old) }):
		return place{}, ambiguousPlace
	}
	return best, ""
}

// atStatedPosition returns the place at a chunk's line number, or at the end of the text. Such
// positions are often wrong, so a unique match elsewhere is accepted.
func (p *patcher) atStatedPosition(chunk patchtext.Chunk, length int, all []place, firstAhead int, best place) (place, string) {
	equals := 0
	for i, c := range all {
		equal := c.looseness <= max(best.looseness, rightTrimmed)
		atEnd := chunk.AtEnd && !slices.ContainsFunc(p.lines[c.at+length:], func(line string) bool { return !isBlank(line) })
		switch named := atEnd || equal && chunk.Numbers != nil && c.at == chunk.Numbers.Start-1; {
		case named && i >= firstAhead:
			return c, ""
		case equal && (i >= firstAhead || !p.changed(c.at, length)):
			equals++
		}
	}
	if equals > 1 {
		return place{}, ambiguousPlace
	}
	return best, ""
}

func (p *patcher) changed(at, length int) bool { return slices.Contains(p.removed[at:at+length], true) }

// earlierIsBetter reports whether a place before the last chunk is more likely than the best
// one after it: it alone has the right indentation, or it is the first under an anchor
// that the last chunk did not have.
func (p *patcher) earlierIsBetter(earlier, best place, length int) bool {
	if p.changed(earlier.at, length) || earlier.looseness > max(best.looseness, rightTrimmed) {
		return false
	}
	anchor := best.anchor()
	return earlier.looseness < trimmed && best.looseness >= trimmed ||
		anchor >= 0 && anchor == earlier.anchor() && !slices.Contains(p.lastAnchors, anchor)
}

// competes reports whether a looser match, nearer to the anchor, may be the one meant.
// A model does not see trailing space, so only its presence in a chunk says anything.
func competes(nearer, best place, old []string) bool {
	if nearer.at >= best.at || nearer.looseness <= best.looseness || nearer.rank > best.rank {
		return false
	}
	spaced := func(line string) bool { return line != normalizers[rightTrimmed](line) }
	return best.outside && !nearer.outside || nearer.looseness == rightTrimmed && !slices.ContainsFunc(old, spaced)
}

// locateInsertion returns the place of a chunk that only adds lines.
func (p *patcher) locateInsertion(chunk patchtext.Chunk, scopes []scope) (place, string) {
	in, at := scopes[0], len(p.lines)
	switch numbers := chunk.Numbers; {
	case chunk.AtEnd || len(p.lines) == 0:
	case numbers != nil:
		at = numbers.Start
		rank := slices.IndexFunc(scopes, func(s scope) bool { return s.anchor() < at && at <= s.end })
		if numbers.Count > 0 || rank < 0 {
			return place{}, noPlace
		}
		in = scopes[rank]
	case in.partial && len(scopes) > 1 && scopes[1].anchor() >= p.done:
		return place{}, ambiguousPlace
	case in.anchor() >= 0:
		// The anchor may be the last line of the chunk before.
		if rank := slices.IndexFunc(scopes, func(s scope) bool { return s.anchor() >= p.done-1 }); rank >= 0 {
			in = scopes[rank]
		}
		at = in.anchor() + 1
	}
	if at < p.done {
		return place{}, outOfOrder
	}
	return place{match: match{at: at}, scope: in}, ""
}

func missingAnchor(anchor string, anchors []string) string {
	if anchor != anchors[0] {
		return fmt.Sprintf("has the anchor %.80q, which was not found under %.80q", anchor, anchors[0])
	}
	return fmt.Sprintf("has the anchor %.80q, which was not found", anchor)
}

// controlWords open a block that is part of a declaration, and not one itself.
var controlWords = strings.Fields("if else elif elsif unless for foreach while until do loop switch select match case when default " +
	"try catch except rescue finally ensure with return go defer where begin")

func depthOf(line string) int { return indentation{tab: 4}.columns(indentOf(line)) }

func inName(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' }

// declares reports whether a line starts something such as a function, a class or a
// key's table. It uses only indentation, so it works in any language.
func declares(lines []string, at int) bool {
	line := strings.TrimSpace(lines[at])
	if line == "" || strings.ContainsAny(line[:1], ")]}{/*#;") {
		return false
	}
	if word := line[:len(line)-len(strings.TrimLeftFunc(line, inName))]; slices.Contains(controlWords, word) {
		return false
	}
	for _, next := range lines[at+1:] {
		if !isBlank(next) {
			return depthOf(next) > depthOf(lines[at]) || strings.TrimSpace(next) == "{"
		}
	}
	return false
}

// blockEnd returns where the declaration after the one at head starts, or limit. Other
// lines do not end a block, since strings and labels are often outdented inside one.
func blockEnd(lines []string, head, limit int) int {
	depth, keyed := depthOf(lines[head]), strings.HasSuffix(strings.TrimSpace(lines[head]), ":")
	for at := head + 1; at < limit; at++ {
		if depthOf(lines[at]) > depth {
			continue
		}
		label := !keyed && strings.TrimLeftFunc(strings.TrimSpace(lines[at]), inName) == ":"
		if !label && declares(lines, at) {
			return at
		}
	}
	return limit
}

// enclosed reports whether all the lines from start to end belong to a declaration that
// begins between from and start.
func (p *patcher) enclosed(from, start, end int) bool {
	depth := -1
	for _, line := range p.lines[start:end] {
		if strings.ContainsFunc(line, inName) && (depth < 0 || depthOf(line) < depth) {
			depth = depthOf(line)
		}
	}
	for at := start - 1; at >= from && depth != 0; at-- {
		p.comparisons++
		if (depth < 0 || depthOf(p.lines[at]) < depth) && declares(p.lines, at) {
			return true
		}
	}
	return false
}
