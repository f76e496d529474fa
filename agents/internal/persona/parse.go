package persona

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kamaji/kamaji/internal/userfile"
)

const (
	maxNameLength = 40
	keys          = "description, tools, model, read_only and deny"
)

// Parse reads one persona's file.
func Parse(name, content string) (p Persona, _ error) {
	p.Name = strings.ToLower(name)
	if p.Name == "" || len(p.Name) > maxNameLength || strings.Trim(p.Name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return Persona{}, errors.New("name the file with letters, digits, - and _ only")
	}
	head, body, err := userfile.SplitFrontMatter(content)
	if err == nil {
		err = userfile.NoteNoBreak(head, p.readFrontMatter(head))
	}
	if err != nil {
		return Persona{}, err
	}
	p.Prompt, p.Description = strings.TrimSpace(body), strings.TrimSpace(p.Description)
	if strings.EqualFold(p.Model, "inherit") {
		p.Model = ""
	}
	return p, nil
}

func (p *Persona) readFrontMatter(head string) error {
	top, err := userfile.ParseYAML(head, "description")
	if err != nil {
		return err
	}
	if top.Kind != yaml.MappingNode && !userfile.IsNull(top) {
		return fmt.Errorf("line %d: write the front matter as key: value; the keys are %s", top.Line, keys)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(top.Content, 2) {
		key := strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(pair[0].Value))
		if err = p.set(key, pair[1]); seen[key] {
			err = errors.New("is given twice")
		}
		if seen[key] = true; err != nil {
			return fmt.Errorf("line %d: %s %w", pair[0].Line, pair[0].Value, err)
		}
	}
	return nil
}

func (p *Persona) set(key string, value *yaml.Node) error {
	decode := func(into any, wanted string) error {
		if value.Decode(into) != nil {
			return errors.New("must be " + wanted)
		}
		return nil
	}
	switch key {
	case "name", "color": // other agents' files have them; the file's name counts
		return nil
	case "description":
		return decode(&p.Description, "text")
	case "model":
		return decode(&p.Model, "text, as PROVIDER/NAME")
	case "tools":
		return decode((*list)(&p.Tools), "a list of tools' names")
	case "deny":
		return decode((*list)(&p.Deny), "a list of rules")
	case "readonly":
		return decode(&p.ReadOnly, "true or false")
	}
	return errors.New("is not a key; the keys are " + keys) // a misspelt limit must not pass for none
}

// list is a YAML sequence, or one string with commas. A comma in a rule's
// parentheses belongs to the rule.
type list []string

func (l *list) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return node.Decode((*[]string)(l))
	}
	for item := range strings.SplitSeq(node.Value, ",") {
		if last := len(*l) - 1; last >= 0 && strings.Count((*l)[last], "(") > strings.Count((*l)[last], ")") {
			(*l)[last] += "," + item
		} else if item = strings.TrimSpace(item); item != "" {
			*l = append(*l, item)
		}
	}
	return nil
}
