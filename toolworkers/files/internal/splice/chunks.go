package splice

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/kamaji/kamaji/toolworkers/internal/patchtext"
)

// ChunkMiss means that a chunk's lines, or its anchor, are not in the text.
type ChunkMiss struct {
	Edit    // the chunk's lines, before and after
	problem string
}

func (m ChunkMiss) Error() string { return m.problem }

// Patch applies chunks in order, each at its first match after the one before. Context
// keeps its bytes, new lines end as their neighbours do, and a text with no final
// newline gets none.
func Patch(text string, chunks []patchtext.Chunk) (string, error) {
	unended := text != "" && !strings.HasSuffix(text, "\n")
	if unended {
		text += Continue(text, "\n")
	}
	p := patcher{raw: slices.Collect(strings.Lines(text))}
	for _, line := range p.raw {
		p.lines = append(p.lines, withoutEnd(line))
	}
	for i, chunk := range chunks {
		if problem, sought := p.apply(chunk); problem != "" {
			return "", ChunkMiss{sought, fmt.Sprintf("chunk %d of %d %s", i+1, len(chunks), problem)}
		}
	}
	if p.copyTo(len(p.raw)); unended {
		return withoutEnd(p.out.String()), nil
	}
	return p.out.String(), nil
}

func withoutEnd(line string) string {
	return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
}

type patcher struct {
	raw, lines []string // with and without their ends
	out        strings.Builder
	done       int // how many lines are dealt with
	folded     [len(folds)][]string
	work       int
}

func (p *patcher) copyTo(line int) {
	for ; p.done < line; p.done++ {
		p.out.WriteString(p.raw[p.done])
	}
}

// sides returns the lines that a chunk expects, and those that it leaves.
func sides(chunk []patchtext.Line) (old, changed []string) {
	for _, line := range chunk {
		if line.Sign != patchtext.Added {
			old = append(old, line.Text)
		}
		if line.Sign != patchtext.Removed {
			changed = append(changed, line.Text)
		}
	}
	return old, changed
}

func (p *patcher) apply(chunk patchtext.Chunk) (problem string, sought Edit) {
	from, anchored := p.done, -1
	for _, anchor := range chunk.Anchors {
		if anchored = p.findAnchor(anchor, max(from, anchored+1)); anchored < 0 {
			// Two chunks in one function both name it.
			if anchored = p.findAnchor(anchor, 0); anchored < 0 {
				return fmt.Sprintf("has the anchor %.80q, which was not found", anchor), Edit{Old: anchor}
			}
		}
		from = max(from, anchored)
	}
	old, changed := sides(chunk.Lines)
	sought = Edit{Old: strings.Join(old, "\n"), New: strings.Join(changed, "\n")}
	at := p.locate(chunk, old, from, anchored)
	if last := len(chunk.Lines) - 1; at < 0 && len(old) > 1 && chunk.Lines[last] == (patchtext.Line{Sign: patchtext.Context}) {
		chunk.Lines, old = chunk.Lines[:last], old[:len(old)-1] // it stands for the final newline
		at = p.locate(chunk, old, from, anchored)
	}
	switch {
	case at < 0 && p.work > maxLooseWork:
		return "takes too long to find; give it context that occurs less often", sought
	case at < 0 && p.find(old, 0) >= 0:
		return "matches only before its anchor or the chunk before it; put the chunks in the file's order", sought
	case at < 0:
		return "was not found", sought
	case !p.write(chunk.Lines, old, at):
		return "matches only with other indentation, which its new lines cannot follow", sought
	}
	return "", sought
}

// locate returns the line where a chunk starts, or -1.
func (p *patcher) locate(chunk patchtext.Chunk, old []string, from, anchored int) int {
	switch {
	case len(old) == 0 && anchored >= p.done-1 && anchored >= 0 && !chunk.AtEnd:
		return anchored + 1
	case len(old) == 0 && (anchored < 0 || chunk.AtEnd):
		return len(p.lines)
	case len(old) == 0:
		return -1
	}
	if tail := len(p.lines) - len(old); chunk.AtEnd && tail >= from && p.find(old, tail) >= 0 {
		return tail
	}
	if at := p.find(old, from); at >= 0 {
		return at
	}
	// Its leading context may be the trailing context of the chunk before.
	shared := slices.IndexFunc(chunk.Lines, func(line patchtext.Line) bool { return line.Sign != patchtext.Context })
	if shared < 0 {
		shared = len(old)
	}
	return p.find(old, max(p.done-shared, anchored, 0))
}

// folds are the ways in which lines may be alike, strictest first.
var folds = [...]func(string) string{
	func(line string) string { return line },
	func(line string) string { return strings.TrimRightFunc(line, unicode.IsSpace) },
	strings.TrimSpace,
	func(line string) string { return strings.Map(plainPunctuation, strings.TrimSpace(line)) },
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

func foldAll(lines []string, fold func(string) string) []string {
	folded := make([]string, len(lines))
	for i, line := range lines {
		folded[i] = fold(line)
	}
	return folded
}

// find returns the first match of the strictest kind that has one, or -1.
func (p *patcher) find(wanted []string, from int) int {
	for level, fold := range folds {
		if p.folded[level] == nil {
			p.folded[level] = foldAll(p.lines, fold)
		}
		lines, sought := p.folded[level], foldAll(wanted, fold)
		for at := from; at+len(sought) <= len(lines) && p.work <= maxLooseWork; at++ {
			agreed := 0
			for agreed < len(sought) && lines[at+agreed] == sought[agreed] {
				agreed++
			}
			if p.work += agreed; agreed == len(sought) {
				return at
			}
		}
	}
	return -1
}

// findAnchor also takes part of a line, such as "def total" for its whole signature.
func (p *patcher) findAnchor(anchor string, from int) int {
	if at := p.find([]string{anchor}, from); at >= 0 {
		return at
	}
	anchor = strings.TrimSpace(anchor)
	for at := from; at < len(p.lines); at++ {
		if start := strings.Index(p.lines[at], anchor); start >= 0 && breaksWords(p.lines[at], start) && breaksWords(p.lines[at], start+len(anchor)) {
			return at
		}
	}
	return -1
}

// write makes a chunk's changes at its match. It reports false if the chunk is
// indented otherwise than the match, and no one rule explains how.
func (p *patcher) write(chunk []patchtext.Line, old []string, at int) bool {
	var added []newLine
	for _, line := range chunk {
		if line.Sign == patchtext.Added {
			added = append(added, newLine{text: line.Text})
		}
	}
	found := p.lines[at : at+len(old)]
	sameIndent := func(given, actual string) bool { return isBlank(given) || indentOf(given) == indentOf(actual) }
	if len(added) > 0 && !slices.EqualFunc(old, found, sameIndent) && !reindentLines(added, old, found, p.lines) {
		return false
	}
	for _, line := range chunk {
		switch line.Sign {
		case patchtext.Context:
			at++
		case patchtext.Removed:
			p.copyTo(at)
			at++
			p.done = at
		default:
			p.copyTo(at)
			p.out.WriteString(added[0].text + p.endBefore(at))
			added = added[1:]
		}
	}
	p.copyTo(at)
	return true
}

// reindentLines is reindent for a match of whole lines, whose first line tells its
// indent even if it has none.
func reindentLines(added []newLine, wanted, found, file []string) bool {
	return reindent(added, slices.Concat([]string{""}, wanted), slices.Concat([]string{""}, found), file, false)
}

// endBefore returns the line end for a new line that comes before an old one.
func (p *patcher) endBefore(line int) string {
	if len(p.raw) > 0 && strings.HasSuffix(p.raw[max(line-1, 0)], "\r\n") {
		return "\r\n"
	}
	return "\n"
}
