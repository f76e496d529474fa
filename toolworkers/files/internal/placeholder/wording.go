package placeholder

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// maxLength is more than any placeholder has, with the code that may precede it.
const maxLength = 200

func hasWords(line string) bool {
	return strings.ContainsFunc(line, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
}

// wording is how clearly a line says that it stands for other lines.
type wording int

const (
	none     wording = iota // code, or a comment that says that code was removed
	ordinary                // any other comment on a line of its own
	hint                    // one with a word such as "same" or "remaining"
	claim                   // "other settings are unchanged", which may be about what the code does
	elision                 // "... existing code ..."
)

const commentMarks = "/#*<!->{};%() \t"

// isComment reports whether a trimmed line starts with a mark that seldom starts code.
func isComment(line string) bool {
	marks := []string{"//", "# ", "/*", "{/*", "(* ", "<!--", "-- ", "; ", ";;", "% "}
	return slices.ContainsFunc(marks, func(mark string) bool { return strings.HasPrefix(line, mark) })
}

// isCode reports whether a trimmed line has more than a comment, or a stub around one.
func isCode(line string) bool {
	if !hasWords(line) || isComment(line) {
		return false
	}
	comment, alone, found := commentOf(line)
	return !found || !alone || classifyComment(comment, alone) == none
}

// The parts of a placeholder's wording.
const (
	codeNouns = `(code|file|functions?|funcs?|methods?|class(es)?|implementations?|logic|imports?|tests?|test cases|cases|` +
		`contents?|components?|module|script|body|lines|config|configuration|settings|options|styles?|css|html|markup|` +
		`jsx|template|routes|handlers|endpoints|helpers|fields|properties|props|definitions|declarations|rules|entries|` +
		`items|keys|steps|jobs|targets|sections?|document|text|page|queries|tables|dependencies|struct|program|stuff)`
	some     = `(\w+ ){0,3}`
	lead     = `((todo|note|keep|leave|insert|add|all|the|your|and) ){0,4}`
	earlier  = `(remaining|existing|previous|original|other|old|unchanged|same)`
	restOf   = `(rest|remainder) of ` + some + codeNouns
	anything = `(rest|remainder|others|everything( else)?|(rest|remainder) of \w+( \w+){0,3}|` + some + codeNouns + `)`
	verb     = `((is|are|remains?|stays?|left|kept|should|will|be|exactly) ){0,3}`
	same     = `(unchanged|(the )?same( as (before|above|(the )?original))?|as (is|before|above|it was|they were|in the original)|` +
		`untouched|unmodified|not (changed|modified)|omitted|not shown)`
	place = `( (here|above|below|for brevity|from (here|before)( on)?))*`
)

type patterns struct{ comment, stub, elision, claim, label, short, hinted, hint, removal *regexp.Regexp }

var compiled = sync.OnceValue(func() patterns {
	return patterns{
		// Some marks open a comment only at the start of a line.
		comment: regexp.MustCompile(`(?:^(?:[*;%!'"]+\s|;+|%+|"""|'''|::|(?i:rem)\s)|` +
			`(?:^|[\s{(,;>])(?://+|#+|/\*+|<!--|<%#|--|\(\*|\{-|\{#))(.*)`),
		// What may precede a comment that is all there is of a body.
		stub: regexp.MustCompile(`(^|[{(\[:>]|\bpass|\.\.\.)\s*$`),
		// These count only on a line with no real code.
		short: regexp.MustCompile(`^(unchanged|same as (before|the original)|no (other )?changes( needed)?|snip)` + place + `$`),
		elision: regexp.MustCompile(`^(` + strings.Join([]string{
			lead + `(` + restOf + `|` + earlier + ` (\w+ )?(code|implementation))( (go(es)? here|follows|continues|remains))?` + place,
			lead + `(rest|remainder|everything else|` + restOf + `|` + earlier + ` code) ` + verb + same + place,
			`(\w+ ){0,6}(omitted|truncated|removed|elided|skipped) for brevity`,
			`.{0,12}(其余|其他|其它|原有).{0,12}(不变|省略).{0,4}`,
			`.{0,12}(以下|残り).{0,12}(省略|同じ|変更なし).{0,4}`,
		}, "|") + `)$`),
		claim: regexp.MustCompile(`^(` + strings.Join([]string{
			lead + anything + `( (above|below|here|(of|in|from|for|after|before|above|below|and) \w+( \w+)?))? ` + verb + same + place,
			lead + earlier + ` ` + some + codeNouns + ` (go(es)? here|here|remains?)`,
			`(keep|leave) ` + lead + `(the rest|` + earlier + ` ` + some + codeNouns + `)`,
			`unchanged ` + codeNouns + place,
			`\w+ (through|to|and) \w+ ` + verb + `(unchanged|omitted)`,
			`(\w+ ){1,3}(remains?|stays?) (unchanged|the same as before)`,
		}, "|") + `)$`),
		// As a heading or in a list, this is prose.
		label: regexp.MustCompile(`^existing ` + codeNouns + place + `$`),
		// Beside an ellipsis, one word is enough.
		hinted: regexp.MustCompile(`\b(rest|remainder|` + earlier +
			`|omitted|truncated|snip|as before|more ` + some + codeNouns + `|and so on|etc)\b`),
		hint: regexp.MustCompile(`\b(rest|remainder|` + earlier + `|others|identical|untouched|unmodified|intact|omitted|` +
			`truncated|elided|snip|as (before|above|is|it was|they were)|(no|not|nothing) (\w+ )?(chang|modif)\w+|` +
			`and so on|etc|\w*\d+ ((to|through) )?\w*\d+)\b|\bhere$`),
		removal: regexp.MustCompile(`\b((re)?moved|deleted|dropped|replaced|deprecated|obsolete|no longer|now|intentionally)\b`),
	}
})

func wordingOf(line string) wording {
	if line == "..." || line == "…" {
		return ordinary // it may be Python
	}
	comment, alone, found := commentOf(line)
	if !found {
		return none
	}
	words := wordsOf(comment)
	switch phrased := classifyComment(comment, alone); {
	case phrased != none || !isComment(line) || compiled().removal.MatchString(words):
		return phrased
	case compiled().label.MatchString(words):
		return claim
	case strings.Contains(comment, "...") || compiled().hint.MatchString(words):
		return hint
	case words == "":
		return none
	}
	return ordinary
}

// commentOf returns the comment that a trimmed line is, or ends in. alone is set if no
// real code shares the line.
func commentOf(line string) (comment string, alone, found bool) {
	if len(line) > maxLength {
		return "", false, false
	}
	line = strings.ReplaceAll(line, "…", "...")
	// The pattern is slow, and most lines have no mark.
	if strings.ContainsAny(line, `*;%!'":/#-`) || strings.EqualFold(line[:min(len(line), 3)], "rem") {
		if match := compiled().comment.FindStringSubmatchIndex(line); match != nil {
			code := line[:match[0]]
			if strings.ContainsAny(line[match[0]:][:1], "{(>") && match[0] > 0 {
				code = line[:match[0]+1]
			}
			return line[match[2]:], compiled().stub.MatchString(code), true
		}
	}
	// With no comment mark: "... rest unchanged" or "[rest unchanged]". A bare "..." is
	// Python, "... x" a doctest, and "...rest" JavaScript.
	inner := strings.Trim(line, "[]()<>_* ")
	marked := inner != line && !strings.HasPrefix(line, inner) || strings.HasPrefix(inner, "...")
	prose := marked && strings.Contains(wordsOf(inner), " ") && strings.Contains(inner, " ") && !strings.ContainsAny(inner, `=:"'{(,`)
	return inner, true, prose && classifyComment(inner, false) != none
}

func wordsOf(comment string) string {
	separates := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' }
	return strings.Join(strings.FieldsFunc(strings.ToLower(comment), separates), " ")
}

// classifyComment tells whether a comment is an elision or a claim.
func classifyComment(comment string, alone bool) wording {
	words, bare := wordsOf(comment), strings.Trim(strings.TrimSuffix(comment, `"""`), " \t*/#%-=<>(){}[];,")
	opens, closes := strings.HasPrefix(bare, "..."), strings.HasSuffix(bare, "...")
	switch {
	case alone && opens && closes, compiled().elision.MatchString(words):
		return elision
	case (opens || closes && strings.Count(words, " ") < 4) && compiled().hinted.MatchString(words):
		return elision
	case compiled().claim.MatchString(words), alone && compiled().short.MatchString(words):
		return claim
	}
	return none
}
