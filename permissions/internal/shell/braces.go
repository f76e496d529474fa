package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/kamaji/kamaji/internal/shellsyntax"
)

// maxSequence bounds the words of {1..n} that are followed one by one.
const maxSequence = 1000

// mayHaveBraces errs towards yes, so that nothing depends on how unusual braces are parsed.
func mayHaveBraces(w *syntax.Word) bool {
	bare := shellsyntax.Unquoted(w.Parts)
	open, end := strings.Index(bare, "{"), strings.LastIndex(bare, "}")
	return open >= 0 && end > open && (strings.Contains(bare[open:end], ",") || strings.Contains(bare[open:end], ".."))
}

// braces returns the words that a{b,c} or {1..3} becomes.
func (a *analysis) braces(w *syntax.Word, here dirState) (words []word) {
	split := &syntax.Word{Parts: slices.Clone(w.Parts)}
	syntax.SplitBraces(split)
	variants, sure := a.alternatives(split.Parts)
	odd := func(parts []syntax.WordPart) bool { return strings.ContainsAny(shellsyntax.Unquoted(parts), `{}\$`) }
	if !sure || !keepsItsVariables(w.Parts) || slices.ContainsFunc(variants, odd) {
		a.expand(w.Parts, here) // for the commands in it
		return []word{{kind: unknownWords}}
	}
	for _, parts := range variants {
		words = append(words, a.expand(joinLiterals(parts), here)...)
	}
	return words
}

// keepsItsVariables reports whether a word names the same variables once its braces
// are expanded, which bash does first: {$a,b}c names the variable ac.
func keepsItsVariables(parts []syntax.WordPart) bool {
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit, *syntax.SglQuoted:
		case *syntax.DblQuoted:
			if !keepsItsVariables(slices.Concat(part.Parts, []syntax.WordPart{&syntax.Lit{Value: "/"}})) {
				return false
			}
		case *syntax.ParamExp:
			if part.Short && !strings.HasPrefix(shellsyntax.Unquoted(parts[i+1:min(i+2, len(parts))]), "/") {
				return false
			}
		default:
			return false
		}
	}
	return true
}

// joinLiterals rejoins plain text that braces had split, which tilde expansion needs.
func joinLiterals(parts []syntax.WordPart) (joined []syntax.WordPart) {
	for _, part := range parts {
		if lit, ok := part.(*syntax.Lit); ok && len(joined) > 0 {
			if last, ok := joined[len(joined)-1].(*syntax.Lit); ok {
				joined[len(joined)-1] = &syntax.Lit{Value: last.Value + lit.Value}
				continue
			}
		}
		joined = append(joined, part)
	}
	return joined
}

// elements returns a brace's alternatives. Of sequences it takes only those of plain
// numbers: versions of bash differ on steps and leading zeros.
func elements(brace *syntax.BraceExp) (all []*syntax.Word, sure bool) {
	if !brace.Sequence {
		return brace.Elems, true
	}
	var ends []int
	for _, end := range brace.Elems {
		number, err := strconv.Atoi(end.Lit())
		if err != nil || number < 0 || strconv.Itoa(number) != end.Lit() {
			return nil, false
		}
		ends = append(ends, number)
	}
	if len(ends) != 2 || ends[1] < ends[0] || ends[1]-ends[0] >= maxSequence {
		return nil, false
	}
	for offset := range ends[1] - ends[0] + 1 {
		all = append(all, &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: strconv.Itoa(ends[0] + offset)}}})
	}
	return all, true
}

func (a *analysis) alternatives(parts []syntax.WordPart) (variants [][]syntax.WordPart, sure bool) {
	for i, part := range parts {
		brace, ok := part.(*syntax.BraceExp)
		if !ok {
			continue
		}
		all, sure := elements(brace)
		for _, element := range all {
			if !a.countStep() {
				return nil, false
			}
			more, sure := a.alternatives(slices.Concat(parts[:i], element.Parts, parts[i+1:]))
			if !sure {
				return nil, false
			}
			variants = append(variants, more...)
		}
		return variants, sure
	}
	return [][]syntax.WordPart{parts}, true
}
