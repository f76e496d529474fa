package skill

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/internal/userfile"
)

// The convention's limits, in characters.
const (
	maxName        = 64
	maxDescription = 1024
)

// parse reads a SKILL.md, and uses its folder's name if it gives none. Other agents accept
// front matter that is not valid YAML, so each entry is parsed alone and unknown keys are skipped.
func parse(folder, content string) (Skill, error) {
	head, body, err := userfile.SplitFrontMatter(content)
	if err != nil {
		return Skill{}, err
	}
	entries, err := entriesOf(head)
	if err != nil {
		return Skill{}, err
	}
	var name, description, when, unlisted string
	wanted := map[string]*string{"name": &name, "description": &description, "when-to-use": &when, "disable-model-invocation": &unlisted}
	for _, e := range entries {
		if into := wanted[e.key]; into != nil {
			if *into, err = e.text(); err != nil {
				return Skill{}, fmt.Errorf("line %d: %s %w", e.line, e.key, err)
			}
			if err := userfile.CheckValue(*into); err != nil && into != &description && into != &when {
				return Skill{}, fmt.Errorf("line %d: %w", e.line, err)
			}
		}
	}
	parsed := Skill{
		Name: name, Body: strings.TrimSpace(body), Unlisted: strings.EqualFold(unlisted, "true") || strings.EqualFold(unlisted, "yes"),
	}
	if !validName(name) {
		parsed.Name = strings.Join(strings.Fields(folder), "-")
	}
	parsed.Description = text.OneLine(cmp.Or(strings.TrimSpace(description+" "+when), firstLine(parsed.Body)), maxDescription)
	switch {
	case !validName(parsed.Name):
		return Skill{}, fmt.Errorf("line 1: it needs a name of at most %d letters, digits and hyphens", maxName)
	case parsed.Description == "":
		return Skill{}, errors.New("line 1: it has no description and no instructions")
	}
	return parsed, nil
}

func validName(name string) bool {
	return name != "" && utf8.RuneCountInString(name) <= maxName &&
		!strings.ContainsFunc(name, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.:", r)
		})
}

// firstLine prefers prose to a heading.
func firstLine(body string) (heading string) {
	for line := range strings.Lines(body) {
		line = strings.TrimSpace(line)
		switch {
		case strings.HasPrefix(line, "#"):
			heading = cmp.Or(heading, strings.TrimLeft(line, "# "))
		case line != "":
			return line
		}
	}
	return heading
}

// entry is a key of the front matter, and all that follows it up to the next.
type entry struct {
	key, value string
	line       int
}

func entriesOf(head string) (entries []entry, _ error) {
	number, margin := 0, ""
	for line := range strings.Lines(head) {
		number++
		trimmed := strings.TrimSpace(line)
		if len(entries) == 0 {
			if trimmed == "" || trimmed[0] == '#' {
				continue
			}
			margin, _, _ = strings.Cut(line, trimmed)
		}
		line = strings.TrimPrefix(line, margin)
		key, value, keyed := strings.Cut(line, ":")
		switch {
		case len(entries) > 0 &&
			(trimmed == "" || !keyed || strings.ContainsAny(line[:1], " \t-#") || strings.Contains(strings.TrimSpace(key), " ")):
			entries[len(entries)-1].value += line
		case keyed:
			entries = append(entries,
				entry{key: strings.ReplaceAll(strings.ToLower(strings.Trim(key, ` "'`)), "_", "-"), value: value, line: number})
		default:
			return nil, fmt.Errorf("line %d: write the front matter as key: value", number)
		}
	}
	return entries, nil
}

// text reads a quoted or block value as YAML does, and any other literally,
// with its colons and hashes.
func (e entry) text() (string, error) {
	written := strings.TrimSpace(e.value)
	if written == "" {
		return "", nil
	}
	closer, opens := map[byte]string{'"': `"`, '\'': "'", '[': "]", '{': "}", '|': "", '>': ""}[written[0]]
	if !opens {
		return e.plain(), nil
	}
	var parsed map[string]string
	switch {
	case yaml.Unmarshal([]byte("key: "+strings.TrimLeft(e.value, " \t")), &parsed) == nil:
		return strings.TrimSpace(parsed["key"]), nil
	case closer == "":
		return strings.TrimSpace(strings.TrimLeft(written, "|>+-")), nil
	case !strings.Contains(written[1:], closer):
		return "", fmt.Errorf("opens with %c and has no closing %s", written[0], closer)
	}
	return e.plain(), nil
}

func (e entry) plain() string {
	var words []string
	for line := range strings.Lines(e.value) {
		if e.key != "description" && e.key != "when-to-use" { // in prose, " #" more likely starts an issue's number
			line, _, _ = strings.Cut(line, " #")
		}
		if !strings.HasPrefix(strings.TrimSpace(line), "# ") {
			words = append(words, strings.Fields(line)...)
		}
	}
	return strings.Join(words, " ")
}
