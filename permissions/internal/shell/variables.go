package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (a *analysis) parameter(p *syntax.ParamExp, here dirState) word {
	if p.Param == nil || p.Excl || !plainOperator(p) {
		a.mayEvaluate("it expands a variable in a way that can run commands")
		a.findCommands(p, here.state())
		return word{kind: unknownWords}
	}
	index, _ := p.Index.(*syntax.Word)
	all := index != nil && oneOf(index.Lit(), "@ *")
	if !all {
		a.arithmetic(p.Index, here, false)
	}
	if p.Slice != nil {
		a.arithmetic(p.Slice.Offset, here, false)
		a.arithmetic(p.Slice.Length, here, false)
	}
	if p.Exp != nil && strings.ContainsAny(p.Exp.Op.String(), "^,") { // an error before bash 4
		a.aborted = a.aborted.join(here.state())
	}
	value := a.variable(p.Param.Value, here)
	switch {
	case p.Length, p.Param.Value == "PIPESTATUS" && !all && p.Exp == nil && p.Repl == nil:
		return someInteger
	case all || value.kind == unknownWords:
		return word{kind: unknownWords}
	case p.Index != nil || p.Slice != nil || p.Exp != nil || p.Repl != nil:
		return word{kind: opaque}
	}
	return value
}

func (a *analysis) variable(name string, here dirState) word {
	held, known := here.variables[name]
	switch {
	case known:
		return valueOf(held)
	case name == "@":
		return word{kind: unknownWords}
	case oneOf(name, "? # $ RANDOM SECONDS LINENO"):
		return someInteger
	case name == "HOME" && a.disk.Home != "":
		return word{text: a.disk.Home}
	case name == "PWD" && here.folder != unknownFolder:
		return word{text: here.folder}
	case looksSecret(name):
		a.uncertain("it uses $%s, which may hold a secret", name)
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
	return p.Exp == nil || oneOf(p.Exp.Op.String(), "- :- + :+ # ## % %% ^ ^^ , ,,") && plain(p.Exp.Word)
}

func looksSecret(name string) bool {
	const signs = "KEY TOKEN SECRET PASS CREDENTIAL AUTH COOKIE PRIVATE DSN URL URI PROXY"
	return containsAny(strings.ToUpper(name), signs) && name != strings.ToLower(name) || strings.HasSuffix(name, "_proxy")
}

func containsAny(text, list string) bool {
	return slices.ContainsFunc(strings.Fields(list), func(part string) bool { return strings.Contains(text, part) })
}

// ownVariable reports whether a name is the script's own, and so means nothing
// to bash or to the programs that it runs.
func ownVariable(name string) bool {
	if !syntax.ValidName(name) || strings.HasSuffix(name, "_proxy") || strings.HasPrefix(name, "npm_") {
		return false
	}
	return name != strings.ToUpper(name) || len(name) == 1 && name != "_" || oneOf(name, "FILE FILES DIR SRC ROOT OUT NAME PATTERN COUNT")
}

func (a *analysis) checkVariable(name string) {
	if !ownVariable(name) {
		a.mayEvaluate("it sets %s, which may change what commands do", name)
	}
}

// harmlessSetting reports whether a variable in a command's environment cannot change what it may do.
func harmlessSetting(name string, value word) bool {
	if !value.known() || strings.Contains(value.text, "..") || strings.HasPrefix(value.text, "/") {
		return false
	}
	if oneOf(name, "PAGER GIT_PAGER") {
		return value.text == "" || value.text == "cat"
	}
	return oneOf(value.text, "C POSIX C.UTF-8 en_US.UTF-8") && oneOf(name, "LANG LC_ALL LC_COLLATE LC_CTYPE") ||
		oneOf(name, `TZ TERM COLUMNS NO_COLOR FORCE_COLOR CLICOLOR CI DEBUG GIT_OPTIONAL_LOCKS CGO_ENABLED GOOS GOARCH
			NODE_ENV RUST_BACKTRACE RUST_LOG PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE`)
}

func plainAssignment(assignment *syntax.Assign) bool {
	return assignment.Name != nil && !assignment.Naked && !assignment.Append && assignment.Index == nil && assignment.Array == nil
}

// extendedAssignment follows a=(b c), a[1]=b and a+=b, after which a's value is not known.
func (a *analysis) extendedAssignment(assignment *syntax.Assign, here dirState) state {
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
	return here.state().with(assignment.Name.Value, word{kind: opaque})
}
