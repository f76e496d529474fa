package seatbelt

import (
	"regexp"
	"strings"
)

// expression turns an absolute glob into a regular expression for all that it
// covers, in either letter case as the usual file system has it.
func expression(pattern string) string {
	var out strings.Builder
	out.WriteString("^")
	for name := range strings.SplitSeq(strings.Trim(pattern, "/"), "/") {
		switch name {
		case "":
		case "**":
			out.WriteString("(/[^/]+)*")
		default:
			out.WriteString("/" + nameExpression(name))
		}
	}
	return out.String() + "(/.*)?$"
}

func nameExpression(name string) string {
	var out strings.Builder
	depth := 0
	for i := 0; i < len(name); i++ {
		switch c := name[i]; {
		case c == '*':
			out.WriteString("[^/]*")
		case c == '?':
			out.WriteString("[^/]")
		case c == '{':
			depth++
			out.WriteByte('(')
		case c == ',' && depth > 0:
			out.WriteByte('|')
		case c == '}' && depth > 0:
			depth--
			out.WriteByte(')')
		case c == '[' && strings.Contains(name[i:], "]"):
			members, _, _ := strings.Cut(name[i+1:], "]")
			i += len(members) + 1
			out.WriteString(class(members))
		case c == '\\' && i+1 < len(name):
			i++
			out.WriteString(literal(name[i : i+1]))
		default:
			out.WriteString(literal(name[i : i+1]))
		}
	}
	return out.String()
}

func class(members string) string {
	opening := "["
	if strings.HasPrefix(members, "!") || strings.HasPrefix(members, "^") {
		opening, members = "[^/", members[1:]
	}
	return opening + strings.ToLower(members) + strings.ToUpper(members) + "]"
}

// literal takes one byte.
func literal(char string) string {
	if lower := char[0] | 0x20; lower >= 'a' && lower <= 'z' {
		return "[" + strings.ToLower(char) + strings.ToUpper(char) + "]"
	}
	return regexp.QuoteMeta(char)
}
