package splice

import (
	"slices"
	"strings"
	"unicode"
)

// controlWords open a block that is part of a declaration, and not one itself.
var controlWords = strings.Fields("if else elif elsif unless for foreach while until do loop switch select match case when default " +
	"try catch except rescue finally ensure with return go defer where begin")

func depthOf(line string) int { return indentation{tab: 4}.columns(indentOf(line)) }

func inName(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' }

// declares reports whether a line heads something such as a function, a class or a
// key's table. It goes by indentation, so as to work in any language.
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
		p.work++
		if (depth < 0 || depthOf(p.lines[at]) < depth) && declares(p.lines, at) {
			return true
		}
	}
	return false
}
