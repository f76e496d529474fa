package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/kamaji/kamaji/internal/shellsyntax"
)

func (a *analysis) redirect(r *syntax.Redirect, here dirState) {
	from := ""
	if r.N != nil {
		from = r.N.Value
	}
	switch {
	case r.Op == syntax.Hdoc, r.Op == syntax.DashHdoc, r.Op == syntax.WordHdoc:
		a.single(r.Word, here)
		a.single(r.Hdoc, here)
	case r.Op == syntax.DplOut && oneOf(r.Word.Lit(), "1 2 -"):
	case r.Op == syntax.DplIn, r.Op == syntax.DplOut && isNumber(word{text: r.Word.Lit()}):
		a.single(r.Word, here)
		a.uncertain("it redirects with %s", r.Op)
	default:
		if r.Op == syntax.DplOut { // to a file, whose name bash expands twice
			a.mayEvaluate("it redirects with %s", r.Op)
		}
		for _, target := range a.words([]*syntax.Word{r.Word}, here) {
			a.redirectFile(r.Op == syntax.RdrIn, target, here)
		}
	}
	// With a file open for reading as 1, a write to /dev/stdout would truncate it.
	if from != "" && (r.Op == syntax.RdrIn || !oneOf(from, "1 2")) {
		a.uncertain("it redirects descriptor %s", from)
	}
}

// namesDescriptor finds {a[i]}>file, which the parser may take for an argument.
func namesDescriptor(command syntax.Command, r *syntax.Redirect) bool {
	call, ok := command.(*syntax.CallExpr)
	return ok && slices.ContainsFunc(call.Args, func(w *syntax.Word) bool {
		return w.End() == r.Pos() && strings.HasSuffix(shellsyntax.Unquoted(w.Parts), "]}")
	})
}

func (a *analysis) redirectFile(reads bool, target word, here dirState) {
	c := &call{analysis: a, dirState: here}
	switch {
	case strings.HasPrefix(target.text, "/dev/tcp/"), strings.HasPrefix(target.text, "/dev/udp/"):
		if target.known() {
			host, _, _ := strings.Cut(target.text[len("/dev/tcp/"):], "/")
			a.Hosts = append(a.Hosts, host)
		}
		c.refuse("opens a network connection")
	case reads:
		c.read(target, Content)
	case target.known() && oneOf(target.text, "/dev/null /dev/stdout /dev/stderr"):
	default:
		if file, ok := c.locate(target); ok {
			a.Writes = append(a.Writes, Write{Path: file})
			if strings.Contains("/"+file, "/-") { // a later glob would make a flag of it
				c.refuse("writes a file whose name starts with -")
			}
		}
	}
	if c.why != "" {
		a.uncertain("a redirection %s", c.why)
	}
}
