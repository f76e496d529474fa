package shell

import (
	"path"
	"slices"
	"strings"
)

// gitRefused holds the long flags that write, run something, or read files that
// are not the repository's.
const gitRefused = `--output --ext-diff --textconv --filters --open-files-in-pager --no-index --untracked --no-exclude-standard
	--contents --ignore-revs-file --pathspec-from-file --exclude-from --exclude-per-directory --stdin --batch --batch-command
	--batch-all-objects --full-diff --show-signature --help --resolve-git-dir`

func (c *call) git() {
	in := *c // -C moves only this command
	args := c.args
	unsure := false
	for len(args) > 0 && args[0].isFlag() && !args[0].is("--version") {
		switch {
		case args[0].is("-C") && len(args) > 1 && args[1].kind == literal:
			folder, ok := in.locate(args[1])
			in.folder = unknownFolder
			if ok {
				in.folder = c.disk.Abs(folder)
			}
			args = args[1:]
		case !oneOf(args[0].text, "--no-pager -P --no-optional-locks"):
			in.refuse("has the flag %s", args[0].text)
			unsure = true
			if oneOf(args[0].text, "-c --git-dir --work-tree --namespace") && len(args) > 1 {
				args = args[1:]
			}
		}
		args = args[1:]
	}
	if len(args) == 0 || args[0].kind != literal {
		c.refuse(unlisted)
		return
	}
	in.args = args[1:]
	in.recordGitReads(args[0].text, unsure)
	if in.why == "" {
		in.subcommand(args[0].text)
	}
	if in.why == "" {
		in.checkRepository(args[0].is("config"))
	}
	c.why = in.why
	if in.folder == c.folder { // or the names that it prints are relative to elsewhere
		c.result = in.result
	}
}

func (c *call) subcommand(name string) {
	first := ""
	if len(c.args) > 0 {
		first = c.args[0].text
	}
	switch name {
	case "version", "--version":
	case "status", "rev-parse", "merge-base", "describe", "name-rev", "show-ref", "for-each-ref", "count-objects",
		"check-ignore", "ls-tree", "shortlog", "cherry", "ls-files", "rev-list":
		c.gitPaths(name)
		if name == "ls-files" {
			c.result.prints = c.gitList()
		}
	case "log", "diff", "show", "blame", "grep", "cat-file", "diff-tree", "whatchanged":
		c.gitPaths(name)
	case "branch", "tag":
		c.gitRefs(name)
	case "remote":
		if len(c.args) > 0 && (len(c.args) > 1 || first != "-v") && first != "get-url" {
			c.refuse("may change or reach a remote")
		}
		c.only(func(w word) bool { return w.kind == literal })
	case "stash", "worktree", "reflog":
		hasOperand := slices.ContainsFunc(c.args, func(w word) bool { return !w.isFlag() && !isNumber(w) })
		if first != "list" && first != "show" && (name != "reflog" || hasOperand) {
			c.refuse("may change the repository")
		}
		c.gitPaths(name)
	case "config":
		c.gitConfig()
	case "init", "clone":
		c.refuse(unlisted)
		c.configuresGit()
	default:
		c.refuse(unlisted)
	}
	// A linked work tree and a submodule have a configuration of their own.
	changes := map[string]string{
		"worktree": "add move remove repair", "remote": "add remove rm rename set-url", "submodule": "add init deinit update sync",
	}
	if oneOf(first, changes[name]) {
		c.configuresGit()
	}
}

func (c *call) configuresGit() {
	c.Writes = append(c.Writes, Write{Path: ".git/config", Mention: true})
}

// gitPaths looks at every word by itself, since git has too many flags to know
// which take a value. A word that names no file is a revision or a value.
func (c *call) gitPaths(name string) {
	depth := Names
	if showsContent(name, texts(c.args)) {
		depth = Content
	}
	var named []word
	for _, w := range c.args {
		if w.isFlag() {
			c.gitFlag(name, w.text)
		} else if c.mayBeFile(w) {
			named = append(named, w)
		}
	}
	for _, w := range named {
		if w.kind == listed {
			c.refuse(unknownArgument)
		}
		// Outside a repository, git diff compares any two paths.
		c.read(w, depth)
		if name == "diff" && len(named) > 1 {
			c.read(w, Tree)
		}
	}
}

// gitList tells what ls-files prints, if its pathspecs are all of the form *.go.
func (c *call) gitList() *listing {
	var filter Filter
	for _, w := range c.args {
		if suffix, ok := strings.CutPrefix(w.text, "*."); ok && !strings.ContainsAny(suffix, "*?[/") {
			filter.Only = append(filter.Only, w.text)
		} else if !w.is("--") {
			return nil
		}
	}
	return c.lists([]word{{text: "."}}, filter)
}

func (c *call) gitFlag(name, written string) {
	flag := flagName(written)
	letters := "O" + map[string]string{"grep": "f", "blame": "S"}[name] // -O is an order file, or a pager for grep
	if name == "ls-files" {
		letters = "X"
	}
	long := strings.HasPrefix(flag, "--")
	searches := !long && oneOf(flag[:2], "-S -G -L") && name != "grep" && (name != "blame" || flag[:2] == "-L")
	refusedLong := long && !oneOf(flag, "-- --exclude --text") && strings.Contains(gitRefused, flag)
	if refusedLong || !long && !searches && strings.ContainsAny(flag, letters) {
		c.refuse("has the flag %s", flag)
	}
}

// gitRefs accepts the forms of git branch and git tag that list.
func (c *call) gitRefs(name string) {
	listing := false
	for _, w := range c.args {
		flag := flagName(w.text)
		switch {
		case w.kind != literal:
			c.refuse(unknownArgument)
		case oneOf(flag, "-l --list --contains --no-contains --merged --no-merged --points-at"):
			listing = true
		case w.isFlag() && flag != w.text && oneOf(flag, "--sort --format --color"), flag == "--no-color":
		case name == "branch" && oneOf(flag, "-a -r -v -vv -av -avv --all --remotes --verbose --show-current"):
		case name == "tag" && flag == "-n":
		case w.isFlag() || !listing:
			c.refuse("may change a %s", name)
		}
	}
}

// gitConfig accepts reading one key. Listing all of them may show credentials.
func (c *call) gitConfig() {
	keys := slices.DeleteFunc(slices.Clone(c.args), func(w word) bool {
		return w.kind == literal && oneOf(w.text, "--get --get-all --local --global")
	})
	if len(keys) == 1 && keys[0].kind == literal && !keys[0].isFlag() && strings.Contains(keys[0].text, ".") &&
		!strings.HasPrefix(strings.ToLower(keys[0].text), "http.") {
		return
	}
	c.refuse("may change or show git's configuration")
	reads := func(w word) bool { return strings.HasPrefix(w.text, "--get") || oneOf(w.text, "-l --list get list") }
	if len(keys) > 1 && !slices.ContainsFunc(keys, reads) {
		c.configuresGit()
	}
}

// checkRepository refuses a bare repository among the workspace's files. A clone
// can hold one, and its configuration can make any git command run a program.
// git config itself runs none, and must show the settings as they are.
func (c *call) checkRepository(showsConfig bool) {
	folder, ok := c.locate(word{text: "."})
	if !ok {
		return
	}
	c.Reads = append(c.Reads, Read{Path: folder})
	if !showsConfig {
		c.Repositories = append(c.Repositories, folder)
	}
	for ; !path.IsAbs(folder); folder = path.Dir(folder) {
		if c.disk.Exists(folder+"/HEAD") && (c.disk.Exists(folder+"/objects") || c.disk.Exists(folder+"/commondir")) {
			c.refuse("would take %s for a bare repository, whose configuration can run programs", folder)
		}
		if folder == "." {
			return
		}
	}
}
