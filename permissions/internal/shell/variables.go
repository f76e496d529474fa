package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (a *analysis) parameter(p *syntax.ParamExp, here spot) word {
	if p.Param == nil || p.Excl || !plainOperator(p) {
		a.doubtEvaluation("it expands a variable in a way that can run commands")
		a.within(p, here.place())
		return word{kind: loose}
	}
	index, _ := p.Index.(*syntax.Word)
	all := index != nil && among(index.Lit(), "@ *")
	if !all {
		a.arithmetic(p.Index, here, false)
	}
	if p.Slice != nil {
		a.arithmetic(p.Slice.Offset, here, false)
		a.arithmetic(p.Slice.Length, here, false)
	}
	if p.Exp != nil && strings.ContainsAny(p.Exp.Op.String(), "^,") { // an error before bash 4
		a.aborted = a.aborted.join(here.place())
	}
	value := a.variable(p.Param.Value, here)
	switch {
	case p.Length, p.Param.Value == "PIPESTATUS" && !all && p.Exp == nil && p.Repl == nil:
		return someInteger
	case all || value.kind == loose:
		return word{kind: loose}
	case p.Index != nil || p.Slice != nil || p.Exp != nil || p.Repl != nil:
		return word{kind: opaque}
	}
	return value
}

func (a *analysis) variable(name string, here spot) word {
	held, known := here.variables[name]
	switch {
	case known:
		return valueOf(held)
	case name == "@":
		return word{kind: loose}
	case among(name, "? # $ RANDOM SECONDS LINENO"):
		return someInteger
	case name == "HOME" && a.disk.Home != "":
		return word{text: a.disk.Home}
	case name == "PWD" && here.folder != anywhere:
		return word{text: here.folder}
	case looksSecret(name):
		a.doubt("it uses $%s, which may hold a secret", name)
	}
	return word{kind: opaque}
}

// plainOperator takes ${name:-word} and its like, with nothing but plain text in them.
func plainOperator(p *syntax.ParamExp) bool {
	plain := func(w *syntax.Word) bool {
		return w == nil || len(w.Parts) == 0 || w.Lit() != "" && !strings.ContainsAny(w.Lit(), "$`'\"\\(")
	}
	if p.Repl != nil {
		return plain(p.Repl.Orig) && plain(p.Repl.With)
	}
	return p.Exp == nil || among(p.Exp.Op.String(), "- :- + :+ # ## % %% ^ ^^ , ,,") && plain(p.Exp.Word)
}

func looksSecret(name string) bool {
	for sign := range strings.FieldsSeq("KEY TOKEN SECRET PASS CREDENTIAL AUTH COOKIE PRIVATE DSN URL URI PROXY") {
		if strings.Contains(strings.ToUpper(name), sign) && name != strings.ToLower(name) {
			return true
		}
	}
	return strings.HasSuffix(name, "_proxy")
}

// ownVariable reports whether a name is the script's own, and so means nothing
// to bash or to the programs that it runs.
func ownVariable(name string) bool {
	if !syntax.ValidName(name) || strings.HasSuffix(name, "_proxy") || strings.HasPrefix(name, "npm_") {
		return false
	}
	return name != strings.ToUpper(name) || len(name) == 1 && name != "_" || among(name, "FILE FILES DIR SRC ROOT OUT NAME PATTERN COUNT")
}

func (a *analysis) checkVariable(name string) {
	if !ownVariable(name) {
		a.doubtEvaluation("it sets %s, which may change what commands do", name)
	}
}

// inertSetting reports whether a variable in a command's environment leaves it
// the command that it was.
func inertSetting(name string, value word) bool {
	if !value.known() || strings.Contains(value.text, "..") || strings.HasPrefix(value.text, "/") {
		return false
	}
	if among(name, "PAGER GIT_PAGER") {
		return value.text == "" || value.text == "cat"
	}
	return among(value.text, "C POSIX C.UTF-8 en_US.UTF-8") && among(name, "LANG LC_ALL LC_COLLATE LC_CTYPE") ||
		among(name, `TZ TERM COLUMNS NO_COLOR FORCE_COLOR CLICOLOR CI DEBUG GIT_OPTIONAL_LOCKS CGO_ENABLED GOOS GOARCH
			NODE_ENV RUST_BACKTRACE RUST_LOG PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE`)
}

func plainAssignment(assignment *syntax.Assign) bool {
	return assignment.Name != nil && !assignment.Naked && !assignment.Append && assignment.Index == nil && assignment.Array == nil
}

// extendedAssignment follows a=(b c), a[1]=b and a+=b, after which a's value is not known.
func (a *analysis) extendedAssignment(assignment *syntax.Assign, here spot) place {
	a.checkVariable(assignment.Name.Value)
	a.arithmetic(assignment.Index, here, false)
	a.single(assignment.Value, here)
	if assignment.Array != nil {
		for _, element := range assignment.Array.Elems {
			a.arithmetic(element.Index, here, false)
			if element.Value != nil {
				a.words([]*syntax.Word{element.Value}, here)
			}
		}
	}
	return here.place().with(assignment.Name.Value, word{kind: opaque})
}
