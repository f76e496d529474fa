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

// isCode reports whether a trimmed line says something, and is no comment.
func isCode(line string) bool {
	isComment := slices.ContainsFunc([]string{"//", "# ", "/*", "<!--", "-- ", ";", "% "}, func(mark string) bool { return strings.HasPrefix(line, mark) })
	return hasWords(line) && !isComment && !isPlaceholder(line)
}

// The parts of a placeholder's wording.
const (
	things = `(code|file|functions?|funcs?|methods?|class(es)?|implementations?|logic|imports?|tests?|test cases|cases|contents?|components?|module|script|body|lines|` +
		`config|configuration|settings|options|styles?|css|html|markup|jsx|template|routes|handlers|endpoints|helpers|fields|properties|props|definitions|declarations|` +
		`rules|entries|items|keys|steps|jobs|targets|sections?|document|text|page|queries|tables|dependencies|struct|program|stuff)`
	some     = `(\w+ ){0,3}`
	lead     = `((todo|note|keep|leave|insert|add|all|the|your|and) ){0,4}`
	earlier  = `(remaining|existing|previous|original|other|old|unchanged|same)`
	restOf   = `(rest|remainder) of ` + some + things
	anything = `(rest|remainder|others|everything( else)?|(rest|remainder) of \w+( \w+){0,3}|` + some + things + `)`
	verb     = `((is|are|remains?|stays?|left|kept|should|will|be|exactly) ){0,3}`
	same     = `(unchanged|(the )?same( as (before|above|(the )?original))?|as (is|before|above|it was|they were|in the original)|untouched|unmodified|not (changed|modified)|omitted|not shown)`
	place    = `( (here|above|below|for brevity|from (here|before)( on)?))*`
)

type patterns struct{ comment, stub, plain, terse, hinted *regexp.Regexp }

var compiled = sync.OnceValue(func() patterns {
	return patterns{
		// Some marks open a comment only at the start of a line.
		comment: regexp.MustCompile(`(?:^(?:[*;%!'"]+\s|;+|%+|"""|'''|::|(?i:rem)\s)|(?:^|[\s{(,;>])(?://+|#+|/\*+|<!--|<%#|--|\(\*|\{-|\{#))(.*)`),
		// What may precede a comment that is all there is of a body.
		stub: regexp.MustCompile(`(^|[{(\[:>]|\bpass|\.\.\.)\s*$`),
		// These say too little to count beside real code.
		terse: regexp.MustCompile(`^(unchanged|same as (before|the original)|no (other )?changes( needed)?|snip)` + place + `$`),
		plain: regexp.MustCompile(`^(` + strings.Join([]string{
			lead + anything + `( (above|below|here|(of|in|from|for|after|before|above|below|and) \w+( \w+)?))? ` + verb + same + place,
			lead + `(` + restOf + `|` + earlier + ` (\w+ )?(code|implementation))( (go(es)? here|follows|continues|remains))?` + place,
			lead + earlier + ` ` + some + things + ` (go(es)? here|here|remains?)`,
			`(keep|leave) ` + lead + `(the rest|` + earlier + ` ` + some + things + `)`,
			`unchanged ` + things + place,
			`\w+ (through|to|and) \w+ ` + verb + `(unchanged|omitted)`,
			`(\w+ ){1,3}(remains?|stays?) (unchanged|the same as before)`,
			`(\w+ ){0,6}(omitted|truncated|removed|elided|skipped) for brevity`,
			`.{0,12}(其余|其他|其它|原有).{0,12}(不变|省略).{0,4}`, `.{0,12}(以下|残り).{0,12}(省略|同じ|変更なし).{0,4}`,
		}, "|") + `)$`),
		// Beside an ellipsis, one word is enough.
		hinted: regexp.MustCompile(`\b(rest|remainder|` + earlier + `|omitted|truncated|snip|as before|more ` + some + things + `|and so on|etc)\b`),
	}
})

// isPlaceholder reports whether a trimmed line is a placeholder, or ends in one.
func isPlaceholder(line string) bool {
	if len(line) > maxLength {
		return false
	}
	line = strings.ReplaceAll(line, "…", "...")
	if match := compiled().comment.FindStringSubmatchIndex(line); match != nil {
		code := line[:match[0]]
		if strings.ContainsAny(line[match[0]:][:1], "{(>") && match[0] > 0 {
			code = line[:match[0]+1]
		}
		return standsForMore(line[match[2]:], compiled().stub.MatchString(code))
	}
	// With no comment mark: "... rest unchanged" or "[rest unchanged]". A bare "..." is
	// Python, "... x" a doctest, and "...rest" JavaScript.
	inner := strings.Trim(line, "[]()<>_* ")
	marked := inner != line && !strings.HasPrefix(line, inner) || strings.HasPrefix(inner, "...")
	prose := strings.Contains(wordsOf(inner), " ") && strings.Contains(inner, " ") && !strings.ContainsAny(inner, `=:"'{(,`)
	return marked && prose && standsForMore(inner, false)
}

func wordsOf(comment string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(comment), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' }), " ")
}

// standsForMore judges a comment's text. alone is set if no real code shares its line.
func standsForMore(comment string, alone bool) bool {
	words, bare := wordsOf(comment), strings.Trim(strings.TrimSuffix(comment, `"""`), " \t*/#%-=<>(){}[];,")
	opens, closes := strings.HasPrefix(bare, "..."), strings.HasSuffix(bare, "...")
	switch {
	case compiled().plain.MatchString(words):
		return true
	case alone && (opens && closes || compiled().terse.MatchString(words)):
		return true
	}
	return (opens || closes && strings.Count(words, " ") < 4) && compiled().hinted.MatchString(words)
}
