package replay

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/shellsyntax"
)

var (
	// readers print only what their arguments and their files hold.
	readers = strings.Fields("awk base64 bat cat cd cmp column comm cut echo egrep fgrep fold grep head hexdump " +
		"jq nl od paste printf pwd rev rg sed sort strings tac tail tr true uniq wc xxd yq")
	// searchers read the whole folder if they are given no path.
	searchers = []string{"egrep", "fgrep", "grep", "rg"}
)

// access is how a call uses files, as far as that decides how its result is compared.
type access struct {
	// onlyContent is set if all that it prints comes from files and from its own words.
	onlyContent bool
	reads       []string // paths and patterns; some may be other arguments
	writes      []string // where it sends output
	listsBranch bool
}

func accessOf(plan events.Plan) access {
	if effects := plan.Effects; effects.Command == "" {
		reads := slices.Concat(effects.Reads, effects.Writes)
		return access{onlyContent: len(reads) > 0 && len(effects.Hosts) == 0 && plan.Tool != "file_info", reads: reads}
	}
	statements, err := shellsyntax.Parse(plan.Effects.Command)
	a := access{onlyContent: err == nil}
	shellsyntax.Walk(statements, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			a.run(shellsyntax.Words(node))
		case *syntax.Redirect:
			if target, _ := shellsyntax.Literal(node.Word); node.Op == syntax.RdrIn {
				a.reads = append(a.reads, target)
			} else if strings.Contains(node.Op.String(), ">") && node.Op != syntax.DplOut {
				a.writes = append(a.writes, target)
			}
		case *syntax.TimeClause:
			a.onlyContent = false
		}
		return true
	})
	return a
}

// run adds one program with its arguments. A word that is not known is empty.
func (a *access) run(words []string) {
	if len(words) == 0 {
		return
	}
	operands := slices.DeleteFunc(slices.Clone(words[1:]), func(word string) bool { return strings.HasPrefix(word, "-") })
	switch program := words[0]; {
	case program == "git":
		a.listsBranch = a.listsBranch || slices.Contains(operands, "branch")
		a.onlyContent = a.onlyContent && len(operands) > 0 && (operands[0] == "diff" || operands[0] == "grep")
		a.reads = append(a.reads, ".")
	case program == "tee":
		a.writes = append(a.writes, operands...)
	case program == "echo", program == "printf":
		a.onlyContent = a.onlyContent && !slices.Contains(operands, "")
	case program == "cd":
	case !slices.Contains(readers, program):
		a.onlyContent = false
	case slices.Contains(searchers, program) && len(operands) < 2 && (program == "rg" || slices.ContainsFunc(words, isRecursive)):
		a.reads = append(a.reads, ".")
	default:
		a.reads = append(a.reads, operands...)
	}
}

func isRecursive(word string) bool {
	return strings.HasPrefix(word, "-") && strings.ContainsAny(word, "rR")
}

// mayMean reports whether a word of a command may name a path, or something above or in
// it. The command may be in any folder, so a name in common will do.
func mayMean(word, name string) bool {
	word, name = path.Clean(word), path.Clean(name)
	if word == "." || name == "." {
		return !path.IsAbs(word) && !path.IsAbs(name)
	}
	named, _ := path.Match(path.Base(word), path.Base(name))
	return named || strings.Contains("/"+name, "/"+word+"/") || strings.Contains("/"+word, "/"+name+"/")
}
