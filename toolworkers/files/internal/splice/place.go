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
	notFound   = "was not found"
	notUnder   = "matches only outside the block of its anchor; correct its lines or its anchor"
	outOfOrder = "matches before the chunk before it; put the chunks in the file's order"
	doubtful   = "could go in more than one place; give it more lines of context"
	unplaced   = "has no context, and its line numbers name no place; give it the lines around it"
	tooSlow    = "takes too long to find; give it context that occurs less often"
)

// The ways in which lines may be alike, strictest first. They index folds.
const (
	exact = iota
	rightTrimmed
	trimmed
	plainText
)

var folds = [...]func(string) string{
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

// match is where some lines start in the text, and the strictest fold that they need.
type match struct{ at, fold int }

// matches returns every match, in the text's order.
func (p *patcher) matches(wanted []string) (found []match) {
	rarest, starts := 0, p.index[folds[plainText](wanted[0])]
	for i, line := range wanted {
		if others := p.index[folds[plainText](line)]; len(others) < len(starts) {
			rarest, starts = i, others
		}
	}
	for _, at := range starts {
		at -= rarest
		if at < 0 || at+len(wanted) > len(p.lines) || p.work > maxLooseWork {
			continue
		}
		fold := exact
		for i := 0; i < len(wanted) && fold < len(folds); p.work++ {
			if folds[fold](wanted[i]) == folds[fold](p.lines[at+i]) {
				i++
			} else {
				fold++
			}
		}
		if fold < len(folds) {
			found = append(found, match{at, fold})
		}
	}
	return found
}

// scope is the part of the text that a chunk's anchors lead to.
type scope struct {
	anchors []int // their lines, outermost first
	end     int
	folds   int  // how loosely the anchors match
	partial bool // the last is only part of its line
}

// anchor returns the line of the innermost anchor, or -1.
func (s scope) anchor() int {
	if len(s.anchors) == 0 {
		return -1
	}
	return s.anchors[len(s.anchors)-1]
}

// scopes returns every reading of some anchors, the likeliest first. An anchor's
// indentation is often left out, so only the chunk's lines can choose among them.
func (p *patcher) scopes(anchors []string) (_ []scope, missing string) {
	scopes := []scope{{end: len(p.lines)}}
	for _, anchor := range anchors {
		var inner []scope
		whole, known := p.matches([]string{anchor}), map[int]bool{}
		for _, outer := range scopes {
			p.work += len(whole)
			if p.work > maxLooseWork {
				break
			}
			found := slices.DeleteFunc(slices.Clone(whole), func(m match) bool { return m.at <= outer.anchor() || m.at >= outer.end })
			partial := len(found) == 0
			if partial {
				found = p.mentions(strings.TrimSpace(anchor), outer)
			}
			for _, m := range found {
				if !known[m.at] {
					known[m.at], inner = true, append(inner, p.enter(outer, m, partial))
				}
			}
		}
		scopes = inner
		if len(scopes) == 0 {
			return nil, anchor
		}
	}
	slices.SortStableFunc(scopes, func(a, b scope) int {
		return cmp.Or(falseFirst(a.anchor() < p.done, b.anchor() < p.done), a.folds-b.folds)
	})
	return scopes, ""
}

func (p *patcher) enter(outer scope, anchor match, partial bool) scope {
	inner := scope{append(slices.Clip(outer.anchors), anchor.at), outer.end, outer.folds + max(anchor.fold, rightTrimmed), partial}
	if declares(p.lines, anchor.at) {
		inner.end = blockEnd(p.lines, anchor.at, outer.end)
	}
	return inner
}

// headingWidth is the least that git leaves of a long line after a hunk's numbers.
const headingWidth = 77

// mentions finds an anchor that is part of a line, such as "def total". A declaration
// outranks the calls that name it.
func (p *patcher) mentions(anchor string, within scope) []match {
	var declarations, others []match
	for at := within.anchor() + 1; at < within.end; at++ {
		line := p.lines[at]
		start := strings.Index(line, anchor)
		switch {
		case start < 0 || !breaksWords(line, start) || len(anchor) < headingWidth && !breaksWords(line, start+len(anchor)):
		case declares(p.lines, at):
			declarations = append(declarations, match{at, len(folds)})
		default:
			others = append(others, match{at, len(folds)})
		}
	}
	if len(within.anchors) > 0 {
		p.work += within.end - within.anchor()
	}
	if len(declarations) > 0 {
		return declarations
	}
	return others
}

func falseFirst(a, b bool) int {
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

// places gives each match its likeliest scope, and drops those that have none.
func (p *patcher) places(found []match, length int, scopes []scope) (places []place) {
	for _, m := range found {
		rank := slices.IndexFunc(scopes, func(s scope) bool { p.work++; return s.anchor() <= m.at && m.at < s.end })
		outside := rank < 0
		if outside {
			rank = slices.IndexFunc(scopes, func(s scope) bool {
				return s.end <= m.at && p.work <= maxLooseWork && !p.enclosed(s.end, m.at, m.at+length)
			})
		}
		if p.work > maxLooseWork {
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
		return cmp.Or(a.fold-b.fold, falseFirst(a.outside, b.outside), a.rank-b.rank, falseFirst(a.at < p.done, b.at < p.done))
	})
	if chunk.AtEnd || chunk.Numbers != nil {
		return p.stated(chunk, len(old), all, split, best)
	}
	switch {
	case slices.ContainsFunc(behind, func(c place) bool { return p.passedOver(c, best, len(old)) }):
		return place{}, outOfOrder
	case len(chunk.Anchors) > 0 && slices.ContainsFunc(ahead, func(c place) bool { return rivals(c, best, old) }):
		return place{}, doubtful
	}
	return best, ""
}

// stated returns the place at a chunk's line number, or at the end of the text. Such
// claims are often wrong, so a place with no equal is taken in spite of them.
func (p *patcher) stated(chunk patchtext.Chunk, length int, all []place, firstAhead int, best place) (place, string) {
	equals := 0
	for i, c := range all {
		equal := c.fold <= max(best.fold, rightTrimmed)
		atEnd := chunk.AtEnd && !slices.ContainsFunc(p.lines[c.at+length:], func(line string) bool { return !isBlank(line) })
		switch named := atEnd || equal && chunk.Numbers != nil && c.at == chunk.Numbers.Start-1; {
		case named && i >= firstAhead:
			return c, ""
		case equal && (i >= firstAhead || !p.changed(c.at, length)):
			equals++
		}
	}
	if equals > 1 {
		return place{}, doubtful
	}
	return best, ""
}

func (p *patcher) changed(at, length int) bool { return slices.Contains(p.removed[at:at+length], true) }

// passedOver reports whether a place before the last chunk is likelier than the best
// one after it: it alone has the right indentation, or it is the first under an anchor
// that the last chunk did not have.
func (p *patcher) passedOver(earlier, best place, length int) bool {
	if p.changed(earlier.at, length) || earlier.fold > max(best.fold, rightTrimmed) {
		return false
	}
	anchor := best.anchor()
	return earlier.fold < trimmed && best.fold >= trimmed || anchor >= 0 && anchor == earlier.anchor() && !slices.Contains(p.lastAnchors, anchor)
}

// rivals reports whether a looser match, nearer to the anchor, may be the one meant.
// A model does not see trailing space, so only its presence in a chunk says anything.
func rivals(nearer, best place, old []string) bool {
	if nearer.at >= best.at || nearer.fold <= best.fold || nearer.rank > best.rank {
		return false
	}
	spaced := func(line string) bool { return line != folds[rightTrimmed](line) }
	return best.outside && !nearer.outside || nearer.fold == rightTrimmed && !slices.ContainsFunc(old, spaced)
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
			return place{}, unplaced
		}
		in = scopes[rank]
	case in.partial && len(scopes) > 1 && scopes[1].anchor() >= p.done:
		return place{}, doubtful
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
