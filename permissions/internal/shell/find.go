package shell

import (
	"slices"
	"strings"
)

const (
	findPlain = `-print -print0 -ls -prune -quit -empty -true -false -depth -xdev -mount -readable -writable -executable
		-nouser -nogroup -daystart -a -and -o -or -not ! ( )`
	findValued = `-name -iname -path -ipath -wholename -regex -iregex -regextype -type -maxdepth -mindepth -size -perm
		-mtime -mmin -atime -amin -ctime -cmin -user -group -links -inum -printf -newer -newermt`
)

func (c *call) find() {
	count := slices.IndexFunc(c.args, func(w word) bool { return w.isFlag() || w.is("!") || w.is("(") })
	if count < 0 {
		count = len(c.args)
	}
	roots := c.args[:count]
	if count == 0 {
		roots = []word{{text: "."}}
	}
	for _, root := range roots {
		c.read(root, Names)
	}
	c.findExpression(count, roots)
}

func (c *call) findExpression(start int, roots []word) {
	words := texts(c.args)
	var filter Filter
	// A -name narrows the files only if nothing gets round it, or acts before it.
	narrows := !slices.ContainsFunc(words, func(w string) bool { return among(w, "-o -or (") })
	var actions []string
	for at := start; at < len(c.args); at++ {
		primary := words[at]
		if strings.HasPrefix(primary, "-print") || strings.HasPrefix(primary, "-exec") || primary == "-ls" {
			actions, narrows = append(actions, primary), false
		}
		switch {
		case c.args[at].kind != literal:
			c.refuse(unknownArgument)
		case among(primary, findValued) && at+1 < len(c.args):
			negated := at > 0 && among(words[at-1], "! -not")
			at++
			if c.args[at].kind == listed || c.args[at].kind == loose {
				c.refuse(unknownArgument)
			}
			if primary == "-name" && c.args[at].kind == literal && narrows && !negated {
				filter.Only = []string{words[at]}
			}
		case among(primary, "-exec -execdir -ok -okdir"):
			at = c.findExec(at, c.lists(roots, filter))
		case !among(primary, findPlain):
			c.refuse("has %s", primary)
		}
	}
	if printing := strings.Join(actions, " "); printing == "" || among(printing, "-print -print0") {
		c.result.prints = c.lists(roots, filter)
		if c.result.prints != nil {
			c.result.prints.unsplit = printing == "-print0"
		}
	}
}

// findExec judges the command after -exec, and returns where it ends.
func (c *call) findExec(at int, names *listing) int {
	end := at + 1
	for ; end < len(c.args) && !c.args[end].is(";") && (!c.args[end].is("+") || !c.args[end-1].is("{}")); end++ {
		if c.args[end].kind != literal { // it might be the ; after which find reads on
			c.refuse(unknownArgument)
		}
	}
	if !c.args[at].is("-exec") || end == at+1 {
		c.refuse("has %s", c.args[at].text)
	}
	found := word{kind: loose}
	if names != nil {
		names.unsplit = true
		found = word{kind: listed, names: names}
	}
	if end > at+1 {
		c.inner(at+1, substitute(c.args[at+1:end], "{}", found))
	}
	return end
}
