package shell

import (
	"path"
	"strings"
)

// Globs are matched generously, for what a bracket or a ? matches depends on the
// locale. To judge a file that bash would skip is safe; the reverse is not.

// The markers of unquoted wildcards. A script that contains these bytes itself is uncertain.
const (
	anyRun      = "\x01"
	openBracket = "\x02"
)

var wildcardMarker = strings.NewReplacer("*", anyRun, "?", anyRun, "[", openBracket)

// widenBrackets leaves anyRun as the only wildcard of one name.
func widenBrackets(name string) string {
	if open, end := strings.Index(name, openBracket), strings.LastIndex(name, "]"); open >= 0 && end > open {
		name = name[:open] + anyRun + name[end+1:]
	}
	return strings.ReplaceAll(name, openBracket, "[")
}

// widenPattern prepares a pattern that a program matches names with, such as find's.
func widenPattern(pattern string) string {
	if strings.ContainsAny(pattern, `\`) {
		return anyRun
	}
	return widenBrackets(wildcardMarker.Replace(pattern))
}

func mayMatch(pattern, name string) bool {
	pieces := strings.Split(pattern, anyRun)
	rest, matched := strings.CutPrefix(name, pieces[0])
	if len(pieces) == 1 {
		return matched && rest == ""
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		if matched {
			_, rest, matched = strings.Cut(rest, piece)
		}
	}
	return matched && strings.HasSuffix(rest, pieces[len(pieces)-1])
}

// glob returns the words that a pattern may become.
func (a *analysis) glob(f field, here dirState) []word {
	c := &call{analysis: a, dirState: here}
	spellings := []string{""}
	wild := false
	for name := range strings.SplitAfterSeq(f.pattern, "/") {
		name = widenBrackets(name)
		wild = wild || strings.Contains(name, anyRun)
		var next []string
		for _, folder := range spellings {
			next = append(next, c.matches(folder, name)...)
		}
		spellings = next
	}
	var words []word
	for _, spelling := range spellings {
		if !wild {
			break
		}
		file, ok := c.locate(word{text: spelling})
		if ok && (a.disk.Exists(file) || strings.Contains(path.Base(f.pattern), anyRun)) {
			words = append(words, word{text: spelling, kind: globbed})
		}
		if strings.HasPrefix(spelling, "-") {
			c.refuse("may make a flag of a file's name")
		}
	}
	switch {
	case c.why != "":
		return []word{{kind: unknownWords}}
	case len(words) == 0:
		return []word{{text: f.text}}
	}
	return words
}

// matches extends a spelled folder by one name of a pattern, which may end in a slash.
func (c *call) matches(spelled, name string) []string {
	if !strings.Contains(name, anyRun) {
		return []string{spelled + name}
	}
	folder, ok := c.locate(word{text: spelled + "."})
	if !ok {
		return nil
	}
	c.Reads = append(c.Reads, Read{Path: folder})
	entries, err := c.disk.List(folder)
	if err != nil {
		c.refuse("cannot be expanded")
	}
	pattern, onlyFolders := strings.CutSuffix(name, "/")
	var found []string
	for _, entry := range entries {
		hidden := entry.Name()[0] == '.' && pattern[0] != '.'
		if !hidden && mayMatch(pattern, entry.Name()) && (!onlyFolders || !entry.Type().IsRegular()) {
			found = append(found, spelled+entry.Name()+name[len(pattern):])
		}
	}
	if pattern[0] == '.' && mayMatch(pattern, "..") { // as it does before bash 5.2
		found = append(found, spelled+".."+name[len(pattern):])
	}
	return found
}
