package checks

import (
	"cmp"
	"regexp"
	"strings"
	"sync"
)

// makefiles are in the order in which make looks for them.
var makefiles = []string{"GNUmakefile", "makefile", "Makefile"}

// makeRules is as much of a Makefile as can be known without running make.
type makeRules struct {
	rules     map[string]*makeRule
	first     string // the default target
	variables map[string]string
	includes  []string
}

type makeRule struct{ needs, recipe []string }

func parseMakefile(text string) makeRules {
	parsed := makeRules{rules: map[string]*makeRule{}, variables: map[string]string{"MAKE": "make", "CURDIR": "."}}
	var open []*makeRule
	for line := range strings.Lines(strings.NewReplacer("\\\r\n", " ", "\\\n", " ").Replace(text)) {
		if recipe, indented := strings.CutPrefix(line, "\t"); indented {
			addRecipe(open, recipe)
			continue
		}
		line, _, _ = strings.Cut(line, "#")
		targets, rest, isRule := strings.Cut(line, ":")
		name, value, assigns := strings.Cut(line, "=")
		switch words := strings.Fields(line); {
		case len(words) == 0:
		case strings.TrimLeft(words[0], "-s") == "include":
			parsed.includes = append(parsed.includes, words[1:]...)
		case isRule && !strings.Contains(targets, "=") && !strings.HasPrefix(strings.TrimLeft(rest, ":"), "="):
			needs, recipe, _ := strings.Cut(strings.TrimLeft(rest, ":"), ";")
			open = parsed.addRules(strings.Fields(targets), strings.Fields(needs))
			addRecipe(open, recipe)
		case assigns:
			parsed.variables[strings.Trim(strings.TrimPrefix(name, "export "), " :?+")] = strings.TrimSpace(value)
		}
	}
	return parsed
}

func (m *makeRules) addRules(targets, needs []string) (added []*makeRule) {
	for _, target := range targets {
		rule := cmp.Or(m.rules[target], &makeRule{})
		rule.needs = append(rule.needs, needs...)
		m.rules[target] = rule
		added = append(added, rule)
		if m.first == "" && !strings.HasPrefix(target, ".") {
			m.first = target
		}
	}
	return added
}

func addRecipe(rules []*makeRule, line string) {
	for _, rule := range rules {
		rule.recipe = append(rule.recipe, strings.TrimLeft(strings.TrimSpace(line), "@-+"))
	}
}

var makeReference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$(\$|\(\w+\)|\{\w+\})`) })

// expand replaces the plain variables in a line, once.
func (m *makeRules) expand(line string) string {
	return makeReference().ReplaceAllStringFunc(line, func(reference string) string {
		if reference == "$$" {
			return "$"
		}
		return m.variables[strings.Trim(reference, "$(){}")]
	})
}
