package shell

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// searched returns the files of a program whose first operand is a pattern,
// unless a flag gave one.
func searched(parsed arguments, patternFlags string) []word {
	if operands := parsed.operands; !parsed.has(patternFlags) && len(operands) > 0 && operands[0].kind == literal {
		return operands[1:]
	}
	return parsed.operands
}

// orWorkingFolder adds the working folder, which a search takes if it is given no path. What
// seems to be one may be the pattern.
func (c *call) orWorkingFolder(files []word, parsed arguments) []word {
	if !slices.ContainsFunc(files, c.mayBeFile) || len(files) == len(parsed.operands) && files[0].kind != literal {
		return append(files, word{text: "."})
	}
	return files
}

func (c *call) grep() {
	parsed := c.parse(usage{
		valued: `-e -m -A -B -C -D --regexp --max-count --after-context --before-context --include --exclude --exclude-dir
			--context --label --binary-files --devices --group-separator`,
		files:   "-f --file --exclude-from",
		refused: "-d -S -X --directories",
		noted:   "--recursive --dereference-recursive",
	})
	files := searched(parsed, "-e -f --regexp --file")
	follow := parsed.has("-R --dereference-recursive")
	depth := Content
	if follow || parsed.has("-r --recursive") {
		depth = Tree
		files = c.orWorkingFolder(files, parsed)
	}
	var filter Filter
	if !parsed.has("--exclude --exclude-from") { // after one, a file that matches nothing is searched
		filter.Only = parsed.values("--include")
	}
	for _, w := range files {
		c.readTree(w, depth, filter, follow)
	}
	switch {
	case len(files) == 0 && onlyFlags(parsed, "-v -i -E -F -e -w"):
		c.result.prints = c.input.split()
	case len(files) > 0 && parsed.has("-l") && onlyFlags(parsed, "-l -r -i -E -F -e -w -I -s --include --exclude-dir"):
		c.result.prints = c.lists(files, filter)
	}
}

func onlyFlags(parsed arguments, allowed string) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(parsed.flags)), func(flag string) bool { return !oneOf(flag, allowed) })
}

func (c *call) ripgrep() {
	parsed := c.parse(usage{
		valued: `-e -g -t -T -m -A -B -C -M -j -r -E -d --regexp --glob --iglob --type --type-not --type-add --max-count --context
			--after-context --before-context --max-columns --max-depth --max-filesize --replace --sort --sortr --color --colors
			--threads --encoding --engine --context-separator --field-context-separator --field-match-separator --path-separator
			--pre-glob --type-clear --dfa-size-limit --regex-size-limit --hyperlink-format --maxdepth`,
		files:   "-f --file --ignore-file",
		refused: "-z --pre --hostname-bin --search-zip",
		noted:   "--files --hidden --unrestricted --follow",
	})
	files := searched(parsed, "-e -f --regexp --file --files")
	depth := Tree
	if parsed.has("--files") {
		depth = Names
	}
	if c.input == nil || parsed.has("--files") {
		files = c.orWorkingFolder(files, parsed)
	}
	filter := ripgrepFilter(parsed)
	for _, w := range files {
		c.readTree(w, depth, filter, parsed.has("-L --follow"))
	}
	if parsed.has("--files -l") && onlyFlags(parsed, "--files -l -i -F -e -w -g -t") {
		c.result.prints = c.lists(files, filter)
	}
}

// ripgrepFilter includes hidden files where a glob or a type matches them, as rg does.
func ripgrepFilter(parsed arguments) Filter {
	if parsed.has("--iglob --type-add --glob-case-insensitive") {
		return Filter{}
	}
	filter := Filter{SkipHidden: !parsed.has("-. -u --hidden --unrestricted")}
	for _, glob := range parsed.values("-g --glob") {
		before, rest, _ := strings.Cut(glob, "{")
		choices, after, _ := strings.Cut(rest, "}")
		for choice := range strings.SplitSeq(choices, ",") {
			name := path.Base(before + choice + after)
			if strings.ContainsAny(name, "{}") || strings.ContainsAny(glob, `[\`) {
				return Filter{}
			} else if !strings.HasPrefix(glob, "!") {
				filter.Only = append(filter.Only, name)
			}
		}
	}
	for _, name := range parsed.values("-t --type") {
		globs := map[string]string{"go": "*.go", "py": "*.py*", "rust": "*.rs", "js": "*.*js* *.vue", "ts": "*.*ts*"}[name]
		filter.Only = append(filter.Only, strings.Fields(cmp.Or(globs, "*"))...)
	}
	return filter
}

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
	// A -name narrows the files only if nothing bypasses it, or acts before it.
	narrows := !slices.ContainsFunc(words, func(w string) bool { return oneOf(w, "-o -or (") })
	var actions []string
	for at := start; at < len(c.args); at++ {
		primary := words[at]
		if strings.HasPrefix(primary, "-print") || strings.HasPrefix(primary, "-exec") || primary == "-ls" {
			actions = append(actions, primary)
			narrows = false
		}
		switch {
		case c.args[at].kind != literal:
			c.refuse(unknownArgument)
		case oneOf(primary, findValued) && at+1 < len(c.args):
			negated := at > 0 && oneOf(words[at-1], "! -not")
			at++
			if c.args[at].kind == listed || c.args[at].kind == unknownWords {
				c.refuse(unknownArgument)
			}
			if primary == "-name" && c.args[at].kind == literal && narrows && !negated {
				filter.Only = []string{words[at]}
			}
		case oneOf(primary, "-exec -execdir -ok -okdir"):
			at = c.findExec(at, c.lists(roots, filter))
		case !oneOf(primary, findPlain):
			c.refuse("has %s", primary)
		}
	}
	if printing := strings.Join(actions, " "); printing == "" || oneOf(printing, "-print -print0") {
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
	found := word{kind: unknownWords}
	if names != nil {
		names.unsplit = true
		found = word{kind: listed, names: names}
	}
	if end > at+1 {
		c.inner(at+1, substitute(c.args[at+1:end], "{}", found))
	}
	return end
}
