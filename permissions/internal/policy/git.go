package policy

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/permissions/internal/disk"
	"github.com/kamaji/kamaji/permissions/internal/shell"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/workspace/pathglob"
	"github.com/kamaji/kamaji/workspace/secrets"
)

// wholeTree is the pathspec for all of a repository.
const wholeTree = ":/"

// readHistory judges the files that a line's git commands would print. It comes after
// the line's other reads, which may have put it in the sandbox.
func (j *judge) readHistory() {
	if j.DryRun || len(j.secret.patterns)+len(j.unreadable.patterns) == 0 {
		return
	}
	reads := slices.Clone(j.script.GitReads)
	// A search may put the line in the sandbox too, which changes what a diff shows.
	slices.SortStableFunc(reads, func(a, b shell.GitRead) int { return int(b.Source - a.Source) })
	for _, read := range reads {
		if j.movesRefs() && read.Source != shell.WorkingDiff && read.Source != shell.WorkingFiles && read.Source != shell.NamedObjects {
			read = shell.GitRead{Folder: read.Folder, Pathspecs: read.Pathspecs}
		}
		files, err := j.printedBy(read)
		if err != nil && !errors.Is(err, disk.ErrSlow) && read.Source != shell.AnyObject {
			files, err = j.printedBy(shell.GitRead{Folder: read.Folder})
		}
		if errors.Is(err, disk.ErrSlow) {
			j.decide(need{effect: rule.ForPath(rule.Read, "."), why: "git would print files, and " + err.Error(), inLine: true})
		}
		for _, file := range files {
			j.readThroughGit(read.Folder, file)
		}
	}
}

// movesRefs reports whether the line may change what its revisions stand for before it prints them.
func (j *judge) movesRefs() bool {
	return j.runs(func(c shell.Command) bool {
		return c.Role == shell.Arbitrary && isGit(c) && (len(c.Words) < 2 || c.Words[1] != "add" || !j.sandboxed)
	})
}

func isGit(c shell.Command) bool { return path.Base(c.Words[0]) == "git" }

var errNotACommit = errors.New("it names a file or a folder by its hash")

// printedBy lists the files of which a git command would print something.
func (j *judge) printedBy(read shell.GitRead) ([]disk.GitFile, error) {
	var commits []string
	var named []disk.GitFile
	for _, revision := range read.Revisions {
		commit, file, isFile := strings.Cut(revision, ":")
		if mayBeObject(commit) && !j.Disk.IsCommit(read.Folder, commit) || commit == "" && strings.HasPrefix(file, "/") {
			return nil, errNotACommit
		}
		if isFile {
			named = append(named, disk.GitFile{Path: j.pathInRepository(read.Folder, commit, file), Objects: []string{revision}})
		} else {
			commits = append(commits, revision)
		}
	}
	args := slices.Concat(read.Flags, commits, []string{"--"}, read.Pathspecs)
	switch read.Source {
	case shell.NamedObjects:
		return named, nil
	case shell.LogDiffs:
		return j.Disk.Differing(read.Folder, []string{"log"}, args...)
	case shell.CommitDiffs:
		if len(commits) == 0 && len(named) > 0 {
			return nil, nil
		}
		return j.Disk.Differing(read.Folder, []string{"show"}, args...)
	case shell.StashDiff:
		return j.Disk.Differing(read.Folder, []string{"stash", "show", "--include-untracked"}, commits...)
	case shell.TreeDiff:
		return j.Disk.Differing(read.Folder, []string{"diff"}, args...)
	case shell.IndexDiff:
		return j.Disk.Differing(read.Folder, []string{"diff", "--cached"}, args...)
	case shell.WorkingDiff:
		return j.changedGuarded(read), nil
	case shell.WorkingFiles:
		return j.searchedGuarded(read), nil
	case shell.CommitFiles:
		if read.Pathspecs == nil {
			read.Pathspecs = []string{"."}
		}
		return j.allOf(read, commits)
	}
	return j.allOf(read, []string{"--all", "--reflog"})
}

// mayBeObject reports whether a revision could name a file or a folder, as a hash can.
func mayBeObject(revision string) bool {
	const shortestHash = 4
	isHex := strings.Trim(strings.ToLower(revision), "0123456789abcdef") == ""
	return len(revision) >= shortestHash && isHex || strings.Contains(revision, "^{")
}

// pathInRepository places the PATH of REVISION:PATH.
func (j *judge) pathInRepository(folder, revision, file string) string {
	if stage, rest, found := strings.Cut(file, ":"); found && revision == "" && len(stage) == 1 {
		file = rest
	}
	if root := j.Disk.Repository(folder); root != "" && !strings.HasPrefix(file, "./") && !strings.HasPrefix(file, "../") {
		folder = root
	}
	return j.Disk.Rel(path.Join(j.Disk.Abs(folder), file))
}

// allOf lists every file in the index, and in the history of some revisions.
func (j *judge) allOf(read shell.GitRead, revisions []string) ([]disk.GitFile, error) {
	if read.Pathspecs == nil {
		read.Pathspecs = []string{wholeTree}
	}
	files := j.Disk.Indexed(read.Folder, read.Pathspecs...)
	if len(revisions) == 0 {
		return files, nil
	}
	args := slices.Concat(revisions, []string{"--"}, read.Pathspecs)
	past, err := j.Disk.Differing(read.Folder, []string{"log", "-m", "--root", "--full-history"}, args...)
	return append(files, past...), err
}

func (j *judge) indexedGuarded(folder string, pathspecs ...string) []disk.GitFile {
	return slices.DeleteFunc(j.Disk.Indexed(folder, pathspecs...), func(file disk.GitFile) bool { return !j.guarded(file.Path) })
}

// changedGuarded lists the guarded files that git would take for changed, as it does one that the sandbox hides.
func (j *judge) changedGuarded(read shell.GitRead) (changed []disk.GitFile) {
	if read.Pathspecs == nil {
		read.Pathspecs = []string{wholeTree}
	}
	for _, file := range j.indexedGuarded(read.Folder, read.Pathspecs...) {
		if !j.Disk.Unchanged(file) {
			changed = append(changed, disk.GitFile{Path: file.Path, Objects: append(file.Objects, workingFile)})
		} else if j.sandboxed && (!j.onlyGitReadsFiles() || j.unreadable.covers(j.protectedName(file.Path))) {
			changed = append(changed, file)
		}
	}
	return changed
}

// searchedGuarded lists the guarded files that git grep would search. It prefers the
// sandbox, which hides them and avoids a question.
func (j *judge) searchedGuarded(read shell.GitRead) []disk.GitFile {
	files := j.indexedGuarded(read.Folder, read.Pathspecs...)
	if len(files) > 0 && !j.sandboxed && j.profile != Unrestricted && j.mayConfine() {
		j.sandboxed = j.CanSandbox()
	}
	for i := range files {
		files[i].Objects = append(files[i].Objects, workingFile)
	}
	return slices.DeleteFunc(files, func(file disk.GitFile) bool { return j.sandboxed && !file.Assumed })
}

// workingFile stands among a file's objects for its content on disk.
const workingFile = ""

func (j *judge) readThroughGit(folder string, file disk.GitFile) {
	if !j.guarded(file.Path) {
		return
	}
	name := j.protectedName(file.Path)
	inRepository := strings.TrimPrefix(j.Disk.Abs(file.Path), j.Disk.Repository(folder)+"/")
	exclude := "-- " + wholeTree + " " + rule.Quote(":(top,exclude)"+inRepository)
	if j.deniedRead(name, "git could show it: name the paths that you want after --, or use the git_diff tool, which leaves it out.") {
		return
	}
	holdsCredential := func(object string) bool {
		if object == workingFile {
			return !j.onlySettings(name)
		}
		content, err := j.Disk.Object(folder, object)
		return err != nil || secrets.HoldsCredential(content)
	}
	if !secrets.IsSettingsFile(name) || slices.ContainsFunc(slices.Compact(slices.Sorted(slices.Values(file.Objects))), holdsCredential) {
		why := "git would print " + file.Path + ", which may hold secrets (end the command with `" + exclude + "` to leave it out)"
		j.decide(j.secretRead(file.Path, name, why))
	}
}

// exposeCommitted lets git see the protected files whose content it has anyway.
// If they were hidden, it would take them for changed, and fail to add or diff.
func (j *judge) exposeCommitted() {
	if j.DryRun || !j.onlyGitReadsFiles() {
		return
	}
	for _, file := range j.indexedGuarded(".", wholeTree) {
		if !j.unreadable.covers(j.protectedName(file.Path)) && j.Disk.Unchanged(file) {
			j.exposed = append(j.exposed, "!"+pathglob.Quote(file.Path))
		}
	}
}

// onlyGitReadsFiles reports whether the line runs git, and nothing that could print a
// file without naming it.
func (j *judge) onlyGitReadsFiles() bool {
	s := j.script
	runsOthers := func(c shell.Command) bool {
		return c.Role == shell.Arbitrary && (!isGit(c) || slices.ContainsFunc(c.Words, func(word string) bool {
			return slices.Contains([]string{"bisect", "foreach", "--exec", "-x", "--no-index", "grep"}, word)
		}))
	}
	return s.Uncertainty == "" && j.runs(isGit) && !j.runs(runsOthers) &&
		!slices.ContainsFunc(s.Reads, func(r shell.Read) bool { return r.Depth == shell.Tree }) &&
		!slices.ContainsFunc(s.GitReads, func(r shell.GitRead) bool { return r.Source == shell.WorkingFiles })
}

// checkingOut are the commands that change files anywhere in the work tree.
// If the sandbox let them change .git but not the files, the two would disagree.
const checkingOut = "git checkout,git switch,git stash,git pull,git merge,git rebase,git cherry-pick,git revert,git am,git bisect"

func checksOut(c shell.Command) bool {
	has := func(words ...string) bool {
		return slices.ContainsFunc(c.Words, func(word string) bool { return slices.Contains(words, word) })
	}
	switch {
	case c.Role != shell.Arbitrary, len(c.Words) == 4 && has("checkout", "switch") && has("-b", "-c"):
		return false
	case matchesAny(c, "git reset"):
		return has("--hard", "--keep", "--merge")
	case matchesAny(c, "git mv,git rm,git restore"), has("checkout") && has("--"):
		return isGit(c) && slices.ContainsFunc(c.Words[1:], func(word string) bool {
			return strings.HasPrefix(word, "..") || strings.HasPrefix(word, ":/") || path.IsAbs(word)
		})
	}
	return matchesAny(c, checkingOut)
}

// checkedOutControls returns the protected files that git would change on the way to a revision
// that the line names. The sandbox would stop it half-way.
func (j *judge) checkedOutControls() (writes []shell.Write) {
	for _, c := range j.script.Commands {
		revision := c.Words[len(c.Words)-1]
		namesTarget := len(c.Words) >= 3 && !matchesAny(c, "git stash,git cherry-pick,git revert,git am")
		if j.DryRun || !checksOut(c) || !namesTarget || strings.Contains(revision, shell.Unknown) {
			continue
		}
		if revision == "-" {
			revision = "@{-1}"
		}
		if !j.Disk.IsCommit(".", revision) {
			revision = "origin/" + revision
		}
		files, _ := j.Disk.Differing(".", []string{"diff-tree", "-r"}, "--end-of-options", "HEAD", revision, "--") // may not exist
		for _, file := range files {
			if j.protects(file.Path) {
				writes = append(writes, shell.Write{Path: file.Path, Mention: true})
			}
		}
	}
	return writes
}

func (j *judge) gitUse() events.GitUse {
	switch {
	case !j.runs(func(c shell.Command) bool { return c.Role == shell.Arbitrary && isGit(c) }):
		return ""
	case j.runs(checksOut) && j.outerRepository() != "":
		return events.GitCheckout
	}
	return events.GitBranches
}

// decideCheckout judges a sandboxed line in which git changes files that the agent may not.
func (j *judge) decideCheckout(whole rule.Rule) {
	if !j.runs(checksOut) {
		return
	}
	if j.mayNotEdit() {
		j.denied(rule.Rule{Kind: rule.Write, Pattern: "**"}, "git would change the files.", coversAll)
	}
	mayLose := func(c shell.Command) bool { return c.Role == shell.Arbitrary && (!isGit(c) || c.Loss.Word > 0) }
	writesAbove := func(w shell.Write) bool { return path.IsAbs(w.Path) && !w.Mention }
	if j.gitUse() == events.GitCheckout &&
		(j.script.Uncertainty != "" || j.runs(mayLose) || slices.ContainsFunc(j.script.Writes, writesAbove)) {
		const why = "it could overwrite uncommitted work in the repository above the workspace, " +
			"unlike a line in which git only switches, stashes or merges"
		j.decide(need{effect: whole, changes: true, why: why, ordinary: true, inLine: true})
	}
}
