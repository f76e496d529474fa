package splice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/toolworkers/internal/patchtext"
)

// ChunkMiss means that a chunk has no unambiguous place in the text.
type ChunkMiss struct {
	Edit    // the chunk's lines, before and after
	problem string
}

func (m ChunkMiss) Error() string { return m.problem }

// Patch applies chunks in order, each under its anchors and after the one before.
// Context keeps its bytes, new lines end as their neighbours do, and a text with no
// final newline gets none.
func Patch(text string, chunks []patchtext.Chunk) (string, error) {
	noFinalNewline := text != "" && !strings.HasSuffix(text, "\n")
	if noFinalNewline {
		text += Continue(text, "\n")
	}
	p := patcher{raw: slices.Collect(strings.Lines(text)), index: map[string][]int{}}
	p.removed = make([]bool, len(p.raw))
	for at, line := range p.raw {
		key := normalizers[plainText](line)
		p.lines = append(p.lines, withoutEnd(line))
		p.index[key] = append(p.index[key], at)
	}
	for i, chunk := range chunks {
		if problem, wanted := p.apply(chunk); problem != "" {
			return "", ChunkMiss{wanted, fmt.Sprintf("chunk %d of %d %s", i+1, len(chunks), problem)}
		}
	}
	p.copyTo(len(p.raw))
	if noFinalNewline {
		return withoutEnd(p.out.String()), nil
	}
	return p.out.String(), nil
}

func withoutEnd(line string) string {
	return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
}

type patcher struct {
	raw, lines  []string         // with and without their ends
	index       map[string][]int // line numbers, by the loosest normalized form of each line
	out         strings.Builder
	done        int // how many lines have been copied or removed
	removed     []bool
	lastAnchors []int // the lines that led to the last chunk
	comparisons int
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

func (p *patcher) apply(chunk patchtext.Chunk) (problem string, wanted Edit) {
	old, changed := sides(chunk.Lines)
	wanted = Edit{Old: strings.Join(old, "\n"), New: strings.Join(changed, "\n")}
	var found place
	switch scopes, missing := p.scopes(chunk.Anchors); {
	case missing != "":
		problem = missingAnchor(missing, chunk.Anchors)
		wanted = Edit{Old: missing}
	case len(old) == 0:
		found, problem = p.locateInsertion(chunk, scopes)
	default:
		found, problem = p.locate(chunk, old, scopes)
		last := len(chunk.Lines) - 1
		endsBlank := chunk.Lines[last] == patchtext.Line{Sign: patchtext.Context}
		if problem != "" && problem != ambiguousPlace && len(old) > 1 && endsBlank {
			chunk.Lines, old = chunk.Lines[:last], old[:len(old)-1] // the blank line may mean the final newline
			found, problem = p.locate(chunk, old, scopes)
		}
	}
	switch {
	case p.comparisons > maxComparisons: // the search was cut short, so it may have missed a better place
		return tooSlow, wanted
	case problem != "":
		return problem, wanted
	case !p.write(chunk.Lines, old, found.at):
		return "matches only with other indentation, which its new lines cannot follow", wanted
	}
	p.lastAnchors = found.anchors
	return "", wanted
}

// write makes a chunk's changes at its match. It reports false if the chunk is
// indented differently from the match, and no single rule explains the difference.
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
			p.removed[at] = true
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
