package shell

import "strings"

// sed and awk are languages that can write and run. They are readers only for
// the programs that plainly do neither.

func (c *call) sed() {
	parsed := c.parse(usage{valued: "-e --expression", refused: "-i -I -f -l --in-place --file --line-length"})
	scripts, files := parsed.values("-e --expression"), parsed.operands
	if len(scripts) == 0 && len(files) > 0 {
		if files[0].kind != literal {
			c.refuse("has a script that is not known in advance")
		}
		scripts, files = []string{files[0].text}, files[1:]
	} else if len(files) > 0 && c.args[len(c.args)-len(files)] != files[0] { // on macOS, that operand is the script
		c.refuse("has flags after an operand")
	}
	for _, script := range scripts {
		if !printsOnly(script) {
			c.refuse("has a script that may write or run something")
		}
	}
	for _, w := range files {
		c.read(w, Content)
	}
}

// printsOnly reads a sed script, and fails at anything but addresses and the
// commands that only select and replace.
func printsOnly(script string) bool {
	for ok := true; ok; {
		script = strings.TrimLeft(script, "0123456789,$+~! \t\n;{}pPdDqQnNgGhHx=")
		if script == "" {
			return true
		}
		switch {
		case script[0] == '/':
			script, ok = skipDelimited(script[1:], '/', true)
			script = strings.TrimPrefix(script, "I")
		case len(script) > 1 && (script[0] == 's' || script[0] == 'y') && strings.IndexByte("/|#,:@_!", script[1]) >= 0:
			delimiter := script[1]
			script, ok = skipDelimited(script[2:], delimiter, true)
			if ok {
				script, ok = skipDelimited(script, delimiter, false)
			}
			script = strings.TrimLeft(script, "gpiImM0123456789")
		default:
			ok = false
		}
	}
	return false
}

// skipDelimited fails if the delimiter is within brackets, where seds differ on
// whether it counts.
func skipDelimited(script string, delimiter byte, regexp bool) (rest string, ok bool) {
	for at := 0; at < len(script) && script[at] != '\n'; at++ {
		switch {
		case script[at] == delimiter:
			return script[at+1:], true
		case script[at] == '\\':
			at++
		case script[at] == '[' && regexp:
			length := bracketLength(script[at:])
			inside := script[at : at+length]
			if length == 0 || strings.IndexByte(inside, delimiter) >= 0 || strings.HasSuffix(inside, `\]`) {
				return "", false
			}
			at += length - 1
		}
	}
	return "", false
}

// bracketLength measures a bracket expression, and is 0 for an unusual one.
func bracketLength(text string) int {
	at := len(text) - len(strings.TrimPrefix(strings.TrimPrefix(text[1:], "^"), "]"))
	for ; at < len(text) && text[at] != '\n'; at++ {
		switch {
		case text[at] == ']':
			return at + 1
		case strings.HasPrefix(text[at:], "[.") || strings.HasPrefix(text[at:], "[="):
			return 0
		case strings.HasPrefix(text[at:], "[:"):
			rest := strings.TrimLeftFunc(text[at+2:], isLetter)
			if !strings.HasPrefix(rest, ":]") {
				return 0
			}
			at = len(text) - len(rest) + 1
		}
	}
	return 0
}

func (c *call) awk() {
	own := c.skipFlags("", "-F -v")
	if own == len(c.args) {
		c.refuse("is given no program")
		return
	}
	for _, w := range c.args[:own+1] {
		if w.kind != literal {
			c.refuse(unknownArgument)
		}
		if !awkPrintsOnly(w.text) {
			c.refuse("has a program that may write or run something")
		}
	}
	for _, w := range c.args[own+1:] {
		if w.isFlag() || !awkPrintsOnly(w.text) {
			c.refuse("has an operand that may not be a file")
		}
		c.read(w, Content)
	}
}

// awkPrintsOnly takes > and | before the first print, where they cannot redirect.
func awkPrintsOnly(source string) bool {
	_, printing, _ := strings.Cut(source, "print")
	return !containsAny(source, "system getline extension ARGV ARGC ENVIRON SYMTAB @") &&
		!strings.ContainsAny(printing, ">|") && !strings.Contains(source, "\\\n")
}
