package persona

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/claudetool"
	"github.com/kamaji/kamaji/permissions/rule"
)

const maxDescription = 1024

// neverLimited are the tools that touch nothing outside the conversation, and that the loop relies on.
const neverLimited = "tool_search tool_run read_output plan question get_current_directory"

// parseClaude reads one of Claude Code's agents, which its front matter names. Unknown keys and tools are skipped, as they are
// there. The name is returned with an error too, if it is known.
func parseClaude(fileName, content string) (p Persona, _ error) {
	p.Name, p.Foreign = fileName, true
	front, body, err := userfile.SplitEntries(content)
	if err != nil {
		return p, err
	}
	name := front.Text("name")
	p.Name = strings.ToLower(strings.Join(strings.Fields(cmp.Or(name, fileName)), "-"))
	p.Prompt = body
	p.Description = text.OneLine(strings.ReplaceAll(front.Prose("description"), `\n`, " "), maxDescription)
	p.ModelHint = front.Text("model")
	p.ReadOnly = strings.EqualFold(front.Text("permissionmode"), "plan")
	p.Deny = Disallow(front.List("disallowedtools", "disallowed-tools"))
	p.limitTo(front.List("tools"))
	switch typed, _ := protocol.CutSlash("/" + p.Name); {
	case front.Err != nil:
		return p, front.Err
	case name == "" && p.Description == "":
		return p, errors.New("line 1: it must start with a line of ---, its name and description, and another line of ---")
	case typed != p.Name || strings.Contains(p.Name, "/"):
		return p, errors.New("line 1: its name may have only letters, digits, - and _")
	}
	return p, nil
}

// limitTo holds the persona to some of Claude Code's tools, if there is a list.
func (p *Persona) limitTo(listed []string) {
	if listed == nil || slices.ContainsFunc(listed, func(name string) bool { return name == "*" || strings.EqualFold(name, "all") }) {
		return
	}
	p.Tools = []string{}
	for name := range strings.FieldsSeq(neverLimited) {
		p.Only = append(p.Only, "tool("+name+")")
	}
	onlyReads := true
	for _, entry := range listed {
		name, specifier, _ := strings.Cut(strings.TrimSuffix(entry, ")"), "(")
		rules, tools := toolRules(name), claudetool.Tools(name)
		if command := strings.TrimRight(specifier, ":* "); strings.EqualFold(name, "Bash") && command != "" {
			rules = []string{"shell(" + command + ")", "tool(" + protocol.ToolJob + ")"}
		}
		p.Only = append(p.Only, rules...)
		// The prompt adds tool_search and skill by itself.
		if len(tools) > 0 && !slices.Contains(append([]string{"tool_search", protocol.ToolSkill}, p.Tools...), tools[0]) {
			p.Tools = append(p.Tools, tools[0])
		}
		onlyReads = onlyReads && (len(rules) == 0 || slices.Contains([]string{"read", "grep", "glob", "ls"}, strings.ToLower(name)))
	}
	p.ReadOnly = p.ReadOnly || onlyReads
}

// Disallow returns the deny rules for some of Claude Code's tools. One with a specifier, such as Bash(rm:*), is denied whole.
func Disallow(listed []string) (rules []string) {
	for _, entry := range listed {
		name, _, _ := strings.Cut(entry, "(")
		rules = append(rules, toolRules(name)...)
	}
	return rules
}

func toolRules(name string) (rules []string) {
	tools := claudetool.Tools(name)
	if server, external := strings.CutPrefix(name, protocol.ExternalPrefix); external {
		tools = []string{name}
		if !strings.Contains(server, "__") && !strings.HasSuffix(server, "*") {
			tools = []string{name + "__*"}
		}
	}
	for _, tool := range tools {
		if parsed, err := rule.Parse("tool(" + tool + ")"); err == nil {
			rules = append(rules, parsed.String())
		}
	}
	return rules
}
