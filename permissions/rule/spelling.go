package rule

import (
	"strings"
	"unicode"
)

// WithASCIIVariants adds, for each deny rule with characters that a web page or a word
// processor may have put in, the rule as it would be typed. Both hold, since a file's
// name can have such characters too.
func WithASCIIVariants(entries []Entry) []Entry {
	for _, entry := range entries {
		written := entry.Rule.String()
		if plain := toASCII(written); entry.Action == Deny && plain != written {
			if r, err := Parse(plain); err == nil {
				entries = append(entries, Entry{Deny, r, entry.Source})
			}
		}
	}
	return entries
}

func toASCII(text string) string {
	var out strings.Builder
	for at, c := range text {
		switch {
		case c <= unicode.MaxASCII:
			out.WriteRune(c)
		case unicode.IsSpace(c):
			out.WriteByte(' ')
		case unicode.Is(unicode.Cf, c): // it has no width
		case c == '–' || c == '—':
			out.WriteString(dashesFor(text[:at], text[at+len("–"):]))
		case unicode.Is(unicode.Dash, c):
			out.WriteByte('-')
		default:
			out.WriteRune(c)
		}
	}
	return out.String()
}

// dashesFor tells whether a long dash stands for the -- of a long flag.
func dashesFor(before, after string) string {
	const longestBundle = 2 // as in -rf
	name := len(after) - len(strings.TrimLeftFunc(after, unicode.IsLetter))
	if strings.HasSuffix(strings.TrimSuffix(before, "'"), " ") && name > longestBundle {
		return "--"
	}
	return "-"
}
