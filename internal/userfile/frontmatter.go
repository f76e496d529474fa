package userfile

import (
	"fmt"
	"strings"
	"unicode"
)

// SplitFrontMatter separates a Markdown file's body from its optional YAML front matter, between two
// lines of ---. Comments may precede it, and a code fence may enclose it or the whole file. In head,
// lines keep their numbers and keys are in lower case.
func SplitFrontMatter(content string) (head, body string, err error) {
	rest := skipComments(content)
	fence, rest := cutFence(rest)
	rest = skipComments(rest)
	first, rest, _ := strings.Cut(rest, "\n")
	if strings.TrimSpace(first) != "---" {
		return "", content, nil
	}
	opening := strings.Count(strings.TrimSuffix(content[:len(content)-len(rest)], "\n"), "\n") + 1
	var out strings.Builder
	out.WriteString(strings.Repeat("\n", opening))
	for line := range strings.Lines(rest) {
		rest = rest[len(line):]
		if strings.TrimRightFunc(line, unicode.IsSpace) == "---" {
			return out.String(), withoutClosing(fence, rest), nil
		}
		out.WriteString(lowerKey(line))
	}
	return "", "", fmt.Errorf("line %d: its front matter has no closing line of ---", opening)
}

// skipComments drops leading blank lines and HTML comments.
func skipComments(text string) string {
	for {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
		_, after, closed := strings.Cut(text, "-->")
		if !closed || !strings.HasPrefix(text, "<!--") {
			return text
		}
		text = after
	}
}

// cutFence drops a first line that opens a code fence, and returns its marks.
func cutFence(text string) (fence, rest string) {
	fence = text[:len(text)-len(strings.TrimLeft(text, "`~"))]
	if len(fence) < len("```") {
		return "", text
	}
	_, rest, _ = strings.Cut(text, "\n")
	return fence, rest
}

func withoutClosing(fence, body string) string {
	if fence == "" {
		return body
	}
	body = strings.TrimSpace(body)
	if first, rest, _ := strings.Cut(body, "\n"); strings.TrimSpace(first) == fence {
		return rest
	}
	return strings.TrimSuffix(body, fence)
}

func lowerKey(line string) string {
	key, value, found := strings.Cut(line, ":")
	if !found || strings.ContainsAny(key, " \t\"'") {
		return line
	}
	return strings.ToLower(key) + ":" + value
}
