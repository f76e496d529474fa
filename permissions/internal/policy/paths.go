package policy

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/permissions/internal/shell"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// read judges a path that a tool or, if inLine is set, the command line reads. A
// tool leaves out what it may not read under a folder; a command does not.
func (j *judge) read(r shell.Read, inLine bool) {
	file := j.fromOrigin(r.Path)
	name := file
	if r.Depth != shell.Names && !j.Disk.IsFolder(r.Path) {
		name = j.protectedName(r.Path)
	}
	if j.deniedRead(name, noOtherWay) {
		return
	}
	effect := rule.ForPath(rule.Read, file)
	n := need{effect: effect, inLine: inLine, scope: effect, allows: func(a rule.Rule) bool { return j.grants(a, file) }}
	switch {
	case r.Depth != shell.Names && j.isSecret(name):
		n = j.secretRead(r.Path, name, "")
	case r.Depth == shell.Mention:
		return
	case path.IsAbs(file):
		n.why = file + " is outside the workspace"
		n.free = inLine && j.sandboxed || j.isTemporary(file)
	default:
		// In production, the rule that allows a command covers its reading too.
		n.free = j.profile != Production || inLine
		n.ordinary = true
	}
	j.decide(n)
	if r.Depth == shell.Tree {
		j.readTree(r)
	}
}

// secretRead is what it takes to read a file that is protected under some name. Once
// the call is allowed, the file is visible.
func (j *judge) secretRead(file, name, why string) need {
	switch {
	case why != "":
	case name == j.fromOrigin(file):
		why = name + " may hold secrets"
	default:
		why = file + " is the same file as " + name + ", which may hold secrets"
	}
	j.exposed = addNew(j.exposed, "!"+pathglob.Quote(file))
	if name != j.fromOrigin(file) {
		j.exposed = addNew(j.exposed, "!"+pathglob.Quote(name))
	}
	effect := rule.ForPath(rule.Read, name)
	return need{effect: effect, scope: effect, why: why, allows: j.allowsSecret(name), protected: true}
}

func (j *judge) allowsSecret(name string) func(rule.Rule) bool {
	return func(r rule.Rule) bool { return j.grants(r, name) && j.names(r, j.secret) }
}

// readTree judges what a command such as grep -r would find under a folder.
func (j *judge) readTree(tree shell.Read) {
	if j.sandboxed {
		return
	}
	found, errs := j.guardedUnder(tree)
	for _, err := range errs {
		why := "it reads all of " + tree.Path + ", and " + err.Error()
		j.decide(need{effect: rule.ForPath(rule.Read, tree.Path), why: why, inLine: true})
	}
	skipped := slices.DeleteFunc(j.hiddenUnder(tree), func(file string) bool { return slices.Contains(found, file) })
	found = slices.Concat(found, j.aliasesUnder(tree), slices.DeleteFunc(slices.Clone(skipped), j.staysSkipped))
	found = slices.DeleteFunc(found, func(file string) bool { return !j.unreadable.covers(file) && j.onlySettings(file) })
	if j.profile != Unrestricted && j.mayConfine() && len(found)+len(skipped) > 0 && j.CanSandbox() {
		j.sandboxed = true // which hides them, and avoids a question
		return
	}
	for _, file := range found {
		advice := "It is under " + tree.Path + ": name other folders, or use the grep tool, which leaves it out."
		if !j.deniedRead(j.protectedName(file), advice) {
			j.read(shell.Read{Path: file, Depth: shell.Content}, true)
		}
	}
}

// hiddenUnder returns the guarded files of a tree whose hidden files a command is only
// expected to skip: an ignore file or the user's settings can make rg take them.
func (j *judge) hiddenUnder(tree shell.Read) (files []string) {
	if !tree.SkipHidden {
		return nil
	}
	tree.SkipHidden = false
	files, _ = j.guardedUnder(tree) // readTree judges a walk that fails
	return files
}

func (j *judge) guardedUnder(tree shell.Read) (files []string, errs []error) {
	for _, g := range []guard{j.unreadable, j.secret} {
		covered, err := j.under(tree, g)
		files = append(files, covered...)
		if err != nil {
			errs = append(errs, err)
		}
	}
	return files, errs
}

// staysSkipped reports whether no "!" line in an ignore file could make rg take a hidden file.
func (j *judge) staysSkipped(file string) bool {
	names := slices.DeleteFunc(strings.Split(file, "/"), func(name string) bool { return !strings.HasPrefix(name, ".") })
	for folder := j.Disk.Abs(file); folder != "/"; {
		folder = path.Dir(folder)
		for _, ignoreFile := range []string{".gitignore", ".ignore", ".rgignore", ".git/info/exclude"} {
			resolved, _ := j.Disk.Resolve(folder, ignoreFile)
			content, _ := j.Disk.ReadSmall(resolved) // most are not there
			for line := range strings.Lines(string(content)) {
				glob, exception := strings.CutPrefix(strings.TrimSpace(line), "!")
				if taken := pathglob.New("/", "/"+path.Base(glob)); exception && slices.ContainsFunc(names, taken.Covers) {
					return false
				}
			}
		}
	}
	return true
}

func (j *judge) under(tree shell.Read, g guard) (files []string, err error) {
	set := g.at(tree.Path)
	if !set.Reaches(tree.Path) || set.Covers(tree.Path) {
		return nil, nil
	}
	err = j.Disk.Walk(tree.Path, func(file string, entry fs.DirEntry) bool {
		if !tree.Takes(entry.Name(), entry.IsDir()) {
			return false
		}
		if set.Covers(file) {
			files = append(files, file)
			return false
		}
		return entry.IsDir() && set.Reaches(file)
	})
	return files, err
}

// aliasesUnder returns the files under a folder that are guarded by another name.
func (j *judge) aliasesUnder(tree shell.Read) (files []string) {
	within := pathglob.New(j.Disk.Workspace, pathglob.Quote(tree.Path))
	for _, alias := range j.links().Aliases {
		if file := j.Disk.Rel(alias.Path); within.Covers(file) && tree.Takes(path.Base(file), false) && j.guarded(file) {
			files = append(files, file)
		}
	}
	return files
}

func (j *judge) deniedRead(file, advice string) bool {
	return j.denied(rule.ForPath(rule.Read, file), advice, func(d rule.Rule) bool { return j.forbids(d).covers(file) })
}

func (j *judge) write(w shell.Write, inLine bool) {
	file := w.Path
	effect := rule.ForPath(rule.Write, file)
	if j.denied(effect, noOtherWay, func(d rule.Rule) bool { return j.touches(w, j.forbids(d)) }) {
		return
	}
	n := need{effect: effect, changes: true, inLine: inLine, scope: effect, allows: func(a rule.Rule) bool { return j.grants(a, file) }}
	switch {
	case j.Access.ReadOnly && !w.Mention: // whatever kind of file it is
		n.why = "it writes " + file
	case j.protects(file):
		n.why = file + " is protected, because it controls what may run or holds credentials"
		n.inLine, n.protected = false, true
		n.allows = func(a rule.Rule) bool {
			return j.grants(a, file) && (j.names(a, j.control) || a.Pattern == effect.Pattern)
		}
	case w.Mention:
		return
	case path.IsAbs(file):
		n.why = "it writes " + file + ", outside the workspace"
		n.free = inLine && j.sandboxed || j.isTemporary(file)
	case j.Disk.Exists(file) && j.isSecret(j.protectedName(file)):
		name := j.protectedName(file)
		n.why = "it writes " + name + ", which may hold secrets"
		n.scope = rule.ForPath(rule.Write, name)
		n.allows, n.protected = j.allowsSecret(name), true
		j.exposed = append(j.exposed, "!"+pathglob.Quote(file))
	default:
		n.why = "it writes " + file
		n.free = j.profile == Dev
		n.ordinary = true
		n.scope = rule.Rule{Kind: rule.Write, Pattern: "**"}
	}
	j.decide(n)
}

func (j *judge) touches(w shell.Write, g guard) bool {
	if covered := g.covers(w.Path); covered || !w.Deep {
		return covered
	}
	files, err := j.under(shell.Read{Path: w.Path}, g)
	return err != nil || len(files) > 0
}

// protects counts .git itself, because a file of that name says where the repository is.
func (j *judge) protects(file string) bool {
	return j.control.covers(file) ||
		j.profile != Unrestricted && (j.guard(path.Join(path.Dir(pathglob.Quote(file)), ".git")).covers(file) || j.gitRuns(file))
}

// gitRuns reports whether a file decides what git runs, in the workspace's repository or in one that holds the file.
func (j *judge) gitRuns(file string) bool {
	tops := []string{j.Repository().Top}
	for top := j.Disk.Repository(path.Dir(file)); top != "" && top != "/"; top = j.Disk.Repository(path.Dir(top)) {
		tops = addNew(tops, top)
	}
	return slices.ContainsFunc(tops, func(top string) bool {
		if _, known := j.gitControls[top]; !known {
			var patterns []string
			for _, control := range j.GitControls(top) {
				patterns = append(patterns, j.withLinkTarget(pathglob.Quote(control))...)
			}
			j.gitControls[top] = j.guard(patterns...)
		}
		return j.gitControls[top].covers(file)
	})
}

// grants reports whether an allow rule covers a path.
func (j *judge) grants(r rule.Rule, file string) bool {
	pattern := r.Glob(j.Disk.Home)
	patterns := []string{pattern}
	if path.IsAbs(pattern) { // a link in the workspace must not lead a relative rule out of it
		patterns = j.withLinkTarget(pattern)
	}
	return pathglob.New(j.Disk.Workspace, patterns...).Covers(file)
}

// names reports whether a rule is about protected files as such: write(.git/hooks/*)
// is, and write(**) is not.
func (j *judge) names(r rule.Rule, protected guard) bool {
	base, rest := pathglob.Split(r.Glob(j.Disk.Home))
	if protected.covers(path.Join(base, rest)) {
		return true
	}
	if resolved, err := j.Disk.Resolve(".", base); err == nil {
		base = j.fromOrigin(resolved)
	}
	return protected.covers(path.Join(base, rest))
}
