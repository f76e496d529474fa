package shell

import (
	"slices"
	"strings"
)

// reader judges a program by what is known of it. An unknown one is arbitrary.
func (c *call) reader(name string) {
	if u, depth, ok := fileReader(name); ok {
		c.readAll(c.parse(u), name, depth)
		return
	}
	switch name {
	case "basename", "dirname", "tr", "seq", "sleep", "expr", "uname", "whoami", "id", "nproc", "arch", "which", "type", "df", "uptime":
	case "hostname":
		c.only(func(w word) bool { return w.is("-s") })
	case "date":
		c.only(func(w word) bool {
			return w.kind == literal && (strings.HasPrefix(w.text, "+") || oneOf(w.text, "-u -R -I -Iseconds --utc --iso-8601"))
		})
	case "grep", "egrep", "fgrep":
		c.grep()
	case "rg":
		c.ripgrep()
	case "diff":
		c.diff()
	case "sed":
		c.sed()
	case "awk", "gawk", "mawk":
		c.awk()
	case "jq":
		c.jq()
	default:
		if !asksVersion(name, c.args) {
			c.refuse(unlisted)
		}
	}
}

// asksVersion leaves out programs such as cargo and yarn, for which a workspace
// can choose what runs.
func asksVersion(name string, args []word) bool {
	if name == "go" && len(args) > 0 && args[0].is("env") {
		return len(args) > 1 && !slices.ContainsFunc(args[1:], func(w word) bool {
			return w.kind != literal || w.isFlag() || looksSecret(w.text) || w.is("GOTOOLCHAIN")
		})
	}
	return len(args) == 1 && (name == "go" && args[0].is("version") || name == "node" && args[0].is("-v") ||
		args[0].is("--version") && oneOf(name, "node npm python python3 ruby perl java gcc g++ cc clang make cmake docker"))
}

// fileReader knows the programs whose operands are all files.
func fileReader(name string) (u usage, depth Depth, ok bool) {
	switch name {
	case "cksum", "md5sum", "sha1sum", "sha256sum", "sha512sum", "shasum":
		u.refused = "-c --check"
	case "head", "tail":
		u.valued = "-n -c --lines --bytes"
	case "tac":
		u.valued = "-s --separator"
	case "nl":
		u.valued = "-b -d -f -h -i -l -n -s -v -w"
	case "cut":
		u.valued = "-b -c -d -f --delimiter --fields"
	case "paste":
		u.valued = "-d --delimiters"
	case "column":
		u.valued = "-s -c"
	case "cat", "rev", "comm", "cmp", "od", "fold", "expand":
	case "strings":
		u.refused = "-T --target"
	case "hexdump":
		u = usage{valued: "-n -s -e", refused: "-f --format-file"}
	case "base64":
		u.refused = "-o -i --output --input"
	case "sort":
		u.valued = "-k -t -S --key --field-separator"
		u.refused = "-o -T --output --temporary-directory --compress-program --files0-from --random-source"
	case "uniq":
		u.valued = "-f -s -w"
	case "xxd":
		u.refused = "-r"
	case "file":
		u.valued = "-e -F -P"
		u.refused = "-C -f -m -M -z -Z -p --compile --files-from --magic-file --uncompress --uncompress-noreport --preserve-date"
	default:
		return nameReader(name)
	}
	return u, Content, true
}

// nameReader knows the programs that describe files without showing their content.
func nameReader(name string) (u usage, depth Depth, ok bool) {
	switch name {
	case "ls":
		u.refused = "-L --dereference"
	case "wc":
		u.refused = "--files0-from"
	case "du":
		u = usage{valued: "-d -B -t", refused: "-L -X --dereference --files0-from --exclude-from"}
	case "stat":
		u.valued = "-c --format --printf"
	case "tree":
		u.refused = "-o -R -l -H --fromfile --fromtabfile --gitfile --infofile --hintro --houtro"
	case "realpath", "readlink":
	default:
		return u, Names, false
	}
	return u, Names, true
}

func (c *call) readAll(parsed arguments, name string, depth Depth) {
	operands := parsed.operands
	// Their second operand is a file to write, and so is all that follows it on macOS.
	if oneOf(name, "uniq xxd") && len(operands) > 0 &&
		(len(operands) > 1 || operands[0].kind != literal || c.args[len(c.args)-1] != operands[0]) {
		c.refuse("may write its second operand")
	}
	if len(operands) == 0 && oneOf(name, "ls du tree") {
		operands = []word{{text: "."}}
	}
	for _, w := range operands {
		if name == "strings" && (w.kind == listed || strings.HasPrefix(w.text, "@")) {
			c.refuse("takes its arguments from a file")
		}
		c.read(w, depth)
	}
	if len(operands) == 0 && oneOf(name, "sort head tail") && keepsLines(c.args) {
		c.result.prints = c.input.split()
	}
}

// keepsLines reports whether a filter's flags leave the lines that it passes as they are.
func keepsLines(args []word) bool {
	return !slices.ContainsFunc(args, func(w word) bool { return !isNumber(w) && !w.is("-n") && !w.is("-r") && !w.is("-u") })
}

func (c *call) diff() {
	parsed := c.parse(usage{
		valued:  "-C -U -W -x -I -L -F -D -S --label --exclude",
		refused: "-X -l --exclude-from --from-file --to-file --paginate",
	})
	for _, w := range parsed.operands {
		c.readTree(w, Tree, Filter{}, true)
	}
}

func (c *call) jq() {
	parsed := c.parse(usage{refused: "-f -L --from-file --library-path --run-tests"})
	for _, w := range parsed.operands {
		// Which operand is the filter depends on --arg, so each is taken for both.
		if !w.is(".") && !w.is("..") && c.mayBeFile(w) {
			c.read(w, Content)
		}
		if hasName(w.text, "env ENV import include modulemeta") {
			c.refuse("may read the environment or other files")
		}
	}
}

// hasName reports whether a program uses one of some names, other than as a field.
func hasName(source, names string) bool {
	for token := range strings.FieldsFuncSeq(source, func(c rune) bool { return c != '_' && c != '.' && !isLetter(c) }) {
		if name, _, _ := strings.Cut(strings.TrimPrefix(token, ".."), "."); oneOf(name, names) {
			return true
		}
	}
	return false
}

func isLetter(c rune) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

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
