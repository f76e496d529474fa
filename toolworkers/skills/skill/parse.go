package skill

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/internal/userfile"
)

// The convention's limits, in characters.
const (
	maxName        = 64
	maxDescription = 1024
)

// parse reads a SKILL.md, and uses its folder's name if it gives none. Unknown keys are skipped.
func parse(folder, content string) (Skill, error) {
	front, body, err := userfile.SplitEntries(content)
	if err != nil {
		return Skill{}, err
	}
	name, description, when := front.Text("name"), front.Prose("description"), front.Prose("when-to-use")
	parsed := Skill{Name: name, Body: body, Unlisted: front.Is("disable-model-invocation", true)}
	if front.Err != nil {
		return Skill{}, front.Err
	}
	if !validName(name) {
		parsed.Name = strings.Join(strings.Fields(folder), "-")
	}
	parsed.Description = text.OneLine(cmp.Or(strings.TrimSpace(description+" "+when), userfile.FirstLine(parsed.Body)), maxDescription)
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
