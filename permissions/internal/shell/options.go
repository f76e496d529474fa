package shell

import "strings"

// usage tells how a program that only reads takes its arguments. Each field lists
// flags, separated by spaces. Any other flag is harmless and takes no value.
type usage struct {
	valued  string // take a value that is only text
	files   string // take a file that is read
	refused string // write, run something, or read files that the command does not name
	noted   string // take no value, and change how much is read
}

// arguments are a command's, sorted by a usage.
type arguments struct {
	flags    map[string][]string // the values of each
	operands []word
}

func (a arguments) has(flags string) bool { return len(a.values(flags)) > 0 }

func (a arguments) values(flags string) (values []string) {
	for flag := range strings.FieldsSeq(flags) {
		values = append(values, a.flags[flag]...)
	}
	return values
}

// parse sorts the arguments as getopt would, and refuses what it cannot be sure of.
func (c *call) parse(u usage) arguments {
	parsed := arguments{flags: map[string][]string{}}
	ended := false
	unlisted := -2
	for at := 0; at < len(c.args); at++ {
		w := c.args[at]
		if w.kind >= opaque {
			c.refuse(unknownArgument)
		}
		if ended || !w.isFlag() {
			parsed.operands = append(parsed.operands, w)
			continue
		}
		// A flag that is not listed might take the next for its value, and so free the one after.
		if unlisted == at-1 && at+1 < len(c.args) && c.args[at+1].isFlag() && (w.text == "--" || u.takesValue(w.text)) {
			c.refuse("has flags that can be read in two ways")
		}
		ended = w.text == "--"
		if ended {
			continue
		}
		flag, value, attached := c.splitFlag(u, w.text, parsed.flags)
		if !u.takesValue(flag) {
			if !attached && len(flag) > 2 {
				unlisted = at
			}
			continue
		}
		if !attached {
			at++
			value = c.separateValue(at, len(parsed.operands) > 0)
		}
		parsed.flags[flag][len(parsed.flags[flag])-1] = value
		if oneOf(flag, u.files) {
			c.read(word{text: value}, Content)
		}
	}
	return parsed
}

func (u usage) takesValue(flag string) bool { return oneOf(flag, u.valued) || oneOf(flag, u.files) }

// splitFlag notes each flag of a group, and returns the last.
func (c *call) splitFlag(u usage, written string, seen map[string][]string) (flag, value string, attached bool) {
	note := func() {
		seen[flag] = append(seen[flag], "")
		if oneOf(flag, u.refused) {
			c.refuse("has the flag %s", flag)
		}
	}
	if strings.HasPrefix(written, "--") {
		flag, value, attached = strings.Cut(written, "=")
		note()
		if abbreviates(flag, u.valued+" "+u.files+" "+u.refused+" "+u.noted) {
			c.refuse("has the abbreviated flag %s", flag)
		}
		return flag, value, attached
	}
	for at := 1; at < len(written); at++ {
		flag = "-" + written[at:at+1]
		note()
		if u.takesValue(flag) {
			return flag, written[at+1:], at+1 < len(written)
		}
	}
	return flag, "", false
}

// abbreviates reports whether a long flag is short for a listed one.
func abbreviates(flag, list string) bool {
	return strings.Contains(list, flag) && !oneOf(flag, list)
}

func (c *call) separateValue(at int, afterOperand bool) string {
	if at >= len(c.args) {
		return ""
	}
	value := c.args[at]
	if value.kind != literal {
		c.refuse("gives a flag a value that is not known in advance")
	}
	// The BSD tools of macOS take all that follows an operand for files.
	if afterOperand && c.mayBeFile(value) {
		if file, _ := c.existing(value); file == "" || !c.disk.IsFolder(file) {
			c.read(value, Content)
		}
	}
	return value.text
}
