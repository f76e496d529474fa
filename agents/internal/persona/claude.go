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
	tools := front.List("tools")
	p.Deny = Disallow(front.List("disallowedtools", "disallowed-tools"), tools)
	p.limitTo(tools)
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
		tools := claudetool.Tools(name)
		if !lists(listed, "Write") {
			tools = slices.DeleteFunc(tools, func(tool string) bool { return tool == "download" })
		}
		rules := toolRules(name, tools)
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
// A child agent would have those tools, so delegating is denied too, unless the allowed tools name it.
func Disallow(listed, allowed []string) (rules []string) {
	for _, entry := range listed {
		name, _, _ := strings.Cut(entry, "(")
		rules = append(rules, toolRules(name, claudetool.Denied(name))...)
	}
	hasEffects := func(denied string) bool { return denied != "tool(plan)" && denied != "tool(question)" }
	if slices.ContainsFunc(rules, hasEffects) && !lists(slices.Concat(listed, allowed), "Agent", "Task") {
		rules = append(rules, toolRules("Agent", claudetool.Tools("Agent"))...)
	}
	return rules
}

// lists reports whether a list of Claude Code's tools has one of some names.
func lists(listed []string, names ...string) bool {
	return slices.ContainsFunc(listed, func(entry string) bool {
		entry, _, _ = strings.Cut(entry, "(")
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(entry, name) })
	})
}

// toolRules returns a rule for each of the tools that a name stands for, or the one for an MCP server's.
func toolRules(name string, tools []string) (rules []string) {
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
