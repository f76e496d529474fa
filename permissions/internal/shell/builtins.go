package shell

import (
	"path"
	"slices"
	"strings"
)

// builtin judges the shell's own commands, and reports whether name is one.
func (c *call) builtin(name string) bool {
	switch name {
	case "echo", "true", "false", ":", "pwd":
	case "exit", "wait":
		c.role = Setup
		c.only(isNumber)
	case "break", "continue":
		c.role = Setup
		c.jumped = c.jumped.join(c.state())
	case "printf":
		c.printf()
	case "test", "[":
		c.test(name == "[")
	case "cd":
		c.cd()
	case "set":
		c.role = Setup
		c.only(func(w word) bool { return w.is("pipefail") || w.isFlag() && strings.Trim(w.text[1:], "euxo") == "" })
		if len(c.args) == 0 {
			c.refuse("prints the environment, which may hold secrets")
		}
	case "read":
		c.readInto("-r", "-d -n -N -p -t -a -ra -rd")
	case "mapfile", "readarray":
		c.readInto("-t", "-d -n -s")
	case "pushd", "popd", "source", ".", "eval", "unset", "trap", "alias", "shopt", "getopts", "hash", "enable", "compgen", "fc":
		c.refuse("changes the shell itself")
		c.evaluates = c.evaluates || oneOf(name, "unset compgen")
		if name == "shopt" {
			c.uncertain("it sets options that change how the rest is read")
		}
		if oneOf(name, "eval trap") && !slices.Contains(texts(c.args), Unknown) {
			c.script(strings.TrimPrefix(strings.Join(texts(c.args), " "), "-- "), c.state())
		}
		c.result = outcomeAt(c.state().join(c.withoutVariables()))
		if oneOf(name, "pushd popd eval") {
			c.result = outcomeAt(state{folders: []string{unknownFolder}})
		}
	default:
		return false
	}
	return true
}

func (c *call) only(allowed func(word) bool) {
	if slices.ContainsFunc(c.args, func(w word) bool { return !allowed(w) }) {
		c.refuse("has an argument that is not known to be harmless")
	}
}

// printf can assign to a variable, with -v or %n.
func (c *call) printf() {
	args := c.args
	if len(args) > 2 && args[0].is("-v") {
		c.assigns(args[1])
		args = args[2:]
	}
	ended := len(args) > 0 && args[0].is("--")
	if ended {
		args = args[1:]
	}
	if len(args) > 0 && (args[0].kind != literal || args[0].isFlag() && !ended || assigningFormat(args[0].text)) {
		c.evaluates = true
		c.refuse("may assign to a variable")
	}
}

// readInto follows a builtin that puts its input in the variables that it names.
func (c *call) readInto(plainFlags, valuedFlags string) {
	c.role = Setup
	c.only(func(w word) bool { return w.kind == literal })
	flags := c.skipFlags(plainFlags, valuedFlags)
	for i, w := range c.args {
		if i >= flags || i > 0 && oneOf(c.args[i-1].text, "-a -ra") {
			c.assigns(w)
		} else if strings.HasPrefix(w.text, "-a") && len(w.text) > 2 {
			c.assigns(word{text: w.text[2:]})
		}
	}
	if c.why != "" {
		c.evaluates = true
		c.result = outcomeAt(c.withoutVariables())
	}
}

// assigns notes that the command sets a variable, whose name bash evaluates.
func (c *call) assigns(name word) {
	if name.kind != literal || !ownVariable(name.text) {
		c.evaluates = true
		c.result = outcomeAt(c.withoutVariables())
		c.refuse("assigns to a variable that may change what commands do")
		return
	}
	c.result = outcomeAt(c.result.ok.with(name.text, word{kind: opaque}))
}

func assigningFormat(format string) bool {
	return slices.ContainsFunc(strings.Split(format, "%")[1:], func(directive string) bool {
		return strings.HasPrefix(strings.TrimLeft(directive, "#'-+ 0123456789.*hjlLtz"), "n")
	})
}

func (c *call) cd() {
	c.role = Setup
	target := word{text: c.disk.Home}
	if len(c.args) > 0 {
		target = c.args[len(c.args)-1]
	}
	lost := outcomeAt(state{folders: []string{unknownFolder}, variables: c.variables})
	if len(c.args) > 1 && !c.args[0].is("--") || len(c.args) > 2 || c.altered || c.wrapped || c.name.text != "cd" ||
		target.kind != literal || target.text == "" || target.text[0] == '-' {
		c.refuse("goes to a folder that is not known in advance")
		c.result = lost
		return
	}
	logical := path.Clean(target.text)
	if !path.IsAbs(logical) {
		logical = path.Join(c.folder, logical)
	}
	// Bash resolves .. by editing the path, and asks the kernel only if that fails.
	physical, ok := c.locate(target)
	if byName, err := c.resolve(logical); !ok || err != nil || byName != physical {
		c.refuse("goes up from a link")
		c.result = lost
		return
	}
	c.Reads = append(c.Reads, Read{Path: physical})
	c.result.ok = state{folders: []string{logical}, variables: c.variables}
	if c.disk.IsFolder(physical) && !slices.Contains(strings.Split(strings.TrimLeft(target.text, "./"), "/"), "..") {
		c.result.failed = state{}
	}
}
