package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/kamaji/kamaji/internal/shellsyntax"
)

// wrapper judges the programs that run another, and reports whether name is one.
func (c *call) wrapper(name string) bool {
	switch name {
	case "env":
		c.env()
	case "timeout":
		c.wrap(min(c.skipFlags("--foreground --preserve-status -v", "-k -s")+1, len(c.args)))
	case "nice":
		c.wrap(c.skipFlags("", "-n"))
	case "stdbuf":
		c.wrap(c.skipFlags("", "-i -o -e"))
	case "time":
		c.wrap(c.skipFlags("-p -v", ""))
	case "nohup", "exec", "builtin":
		c.wrap(c.skipFlags("", ""))
	case "command":
		if len(c.args) == 0 || !c.args[0].is("-v") && !c.args[0].is("-V") {
			c.wrap(c.skipFlags("", ""))
		}
	case "xargs":
		c.xargs()
	default:
		if !shellsyntax.IsShell(name) {
			return false
		}
		c.shell(name)
	}
	return true
}

// skipFlags counts the wrapper's own flags. Those that are valued have one letter.
func (c *call) skipFlags(plain, valued string) int {
	at := 0
	for ; at < len(c.args) && c.args[at].isFlag(); at++ {
		flag := c.args[at].text
		switch {
		case flag == "--":
			return at + 1
		case oneOf(flag, valued):
			at++
		case !oneOf(flag, plain) && !oneOf(flag[:2], valued):
			c.refuse("has the flag %s", flag)
		}
	}
	return min(at, len(c.args))
}

func (c *call) wrap(own int) {
	c.runWrapped(own, c.args[own:])
	if oneOf(c.name.text, "command builtin") { // what they run may be the shell's own
		c.result = outcomeAt(c.withoutVariables())
		if own < len(c.args) && oneOf(c.args[own].text, "cd pushd popd eval command builtin") {
			c.result = outcomeAt(state{folders: []string{unknownFolder}})
		}
	}
}

func (c *call) runWrapped(own int, command []word) {
	c.role = Setup
	if slices.ContainsFunc(c.args[:own], func(w word) bool { return w.kind != literal }) {
		c.refuse(unknownArgument)
	}
	if len(command) == 0 {
		c.refuse("is given no command")
	}
	if c.why == "" {
		c.inner(own, command)
	}
}

func (c *call) env() {
	own := c.skipFlags("", "")
	for ; own < len(c.args) && c.args[own].known() && strings.Contains(c.args[own].text, "="); own++ {
		name, value, _ := strings.Cut(c.args[own].text, "=")
		c.altered = c.altered || !harmlessSetting(name, word{text: value})
	}
	if own == len(c.args) {
		c.refuse("prints the environment, which may hold secrets")
	}
	c.runWrapped(own, c.args[own:])
}

func (c *call) xargs() {
	own := c.skipFlags("-0 -r -t --null --no-run-if-empty", "-n -P -L -I")
	fed := word{kind: unknownWords}
	if c.input.known() {
		fed = word{kind: listed, names: c.input}
		if own == 0 || !c.args[0].is("-0") {
			fed.names = c.input.split()
		}
	}
	marker := ""
	for i, w := range c.args[:own] {
		if rest, replaces := strings.CutPrefix(w.text, "-I"); replaces {
			marker = rest
			if rest == "" && i+1 < own {
				marker = c.args[i+1].text
			}
		}
	}
	command := c.args[own:]
	if len(command) == 0 {
		command = []word{{text: "echo"}}
	}
	// A later -L or -n cancels -I, so the names are judged in both positions.
	c.runWrapped(own, append(substitute(command, marker, fed), fed))
}

// substitute puts names where a marker such as {} stands.
func substitute(command []word, marker string, names word) []word {
	command = slices.Clone(command)
	for i, w := range command {
		switch {
		case marker == "" || !strings.Contains(w.text, marker):
		case w.is(marker):
			command[i] = names
		default:
			command[i] = word{kind: opaque}
		}
	}
	return command
}

// shell looks into the script of sh -c.
func (c *call) shell(name string) {
	c.role = Setup
	inline := len(c.args) == 2 && (c.args[0].is("-c") || c.args[0].is("-lc")) && c.args[1].kind == literal && !c.args[1].isFlag()
	if !oneOf(name, "bash sh dash") || c.altered || !inline {
		c.refuse("runs a script")
	}
	words := append([]string{name}, texts(c.args)...)
	at := shellsyntax.ScriptIndex(words)
	if at < 0 || words[at] == Unknown {
		return
	}
	c.script(words[at], c.withoutVariables())
	if name != "bash" && c.Uncertainty == "" {
		statements, _ := shellsyntax.Parse(words[at]) // an error would have made it uncertain
		if found := shellsyntax.BashOnly(statements); found != "" {
			c.uncertain("it gives %s to %s, which may not read it as bash does", found, name)
		}
	}
}

// stdinScript looks into a script that a shell is given as a here-document or here-string.
func (a *analysis) stdinScript(s *syntax.Stmt, at state) {
	if words := shellsyntax.Words(s.Cmd); len(words) == 0 || !shellsyntax.IsShell(words[0]) {
		return
	}
	for _, redirect := range s.Redirs {
		script := ""
		if redirect.Hdoc != nil {
			script = shellsyntax.Unquoted(redirect.Hdoc.Parts)
		} else if redirect.Op == syntax.WordHdoc {
			script, _ = shellsyntax.Literal(redirect.Word)
		}
		a.script(script, state{folders: at.folders})
	}
}
