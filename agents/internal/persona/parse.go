package persona

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/rule"
)

const (
	maxNameLength = 40
	keys          = "description, tools, model, read_only and deny"
)

func Parse(name, content string) (p Persona, _ error) {
	p.Name = strings.ToLower(name)
	if p.Name == "" || len(p.Name) > maxNameLength || strings.Trim(p.Name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return Persona{}, errors.New("name the file with letters, digits, - and _ only")
	}
	head, body, err := userfile.SplitFrontMatter(content)
	if err == nil {
		err = userfile.HintWhitespace(head, p.readFrontMatter(head))
	}
	if err == nil {
		err = p.checkNothingLost(content)
	}
	if err != nil {
		return Persona{}, err
	}
	p.Prompt, p.Description = strings.TrimSpace(body), strings.TrimSpace(p.Description)
	if p.Prompt == "" && p.Description == "" && p.Model == "" && p.Tools == nil && p.Deny == nil && !p.ReadOnly {
		return Persona{}, errors.New("it is empty; write the persona in it, or remove it")
	}
	if strings.EqualFold(p.Model, "inherit") {
		p.Model = ""
	}
	return p, nil
}

// The two keys that restrict, in any syntax that was meant for front matter.
var (
	readOnlyLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?im)^[^\w#\n]*read[-_ ]?only[^\w\n]*[:=][^\w\n]*(true|yes|on)\b[^\w\n]*(#.*)?$`)
	})
	denyLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?im)^[^\w#\n]*deny[^\w\n]*[:=][^\w#]*(read|write|shell|net|tool)\(`)
	})
)

// checkNothingLost refuses a file with a restriction that was not parsed as one, such as one below a title.
func (p *Persona) checkNothingLost(content string) error {
	var at []int
	if !p.ReadOnly {
		at = readOnlyLine().FindStringIndex(content)
	}
	if at == nil && len(p.Deny) == 0 {
		at = denyLine().FindStringIndex(content)
	}
	if at == nil {
		return nil
	}
	return fmt.Errorf("line %d: this restriction is not a key of the front matter, so it would not hold; "+
		"start the file with a line of ---, then the keys with no indent, then another line of ---",
		1+strings.Count(content[:at[0]], "\n"))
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
		err = p.set(key, pair[1])
		if seen[key] {
			err = errors.New("is given twice")
		}
		seen[key] = true
		if err != nil {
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
		if err := decode((*list)(&p.Deny), "a list of rules"); err != nil {
			return err
		}
		if _, err := rule.ParseEach(p.Deny); err != nil {
			return fmt.Errorf("has a %w", err)
		}
		return nil
	case "readonly":
		if userfile.IsNull(value) {
			return errors.New("must be true or false")
		}
		return decode(&p.ReadOnly, "true or false")
	}
	return errors.New("is not a key; the keys are " + keys) // a misspelt limit must not be ignored
}

// list is a YAML sequence, or one string with commas. A comma in a rule's parentheses belongs to the rule.
type list []string

func (l *list) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return node.Decode((*[]string)(l))
	}
	for item := range strings.SplitSeq(node.Value, ",") {
		if last := len(*l) - 1; last >= 0 && strings.Count((*l)[last], "(") > strings.Count((*l)[last], ")") {
			(*l)[last] += "," + item
		} else if trimmed := strings.TrimSpace(item); trimmed != "" {
			*l = append(*l, trimmed)
		}
	}
	return nil
}
