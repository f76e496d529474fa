package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/permissions/internal/shell"
	"github.com/kamaji/kamaji/permissions/rule"
)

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
		if j.Trial || !checksOut(c) || !namesTarget || strings.Contains(revision, shell.Unknown) {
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
	if j.gitUse() == events.GitCheckout && (j.script.Uncertainty != "" || j.runs(mayLose) || slices.ContainsFunc(j.script.Writes, writesAbove)) {
		const why = "it could overwrite uncommitted work in the repository above the workspace, " +
			"unlike a line in which git only switches, stashes or merges"
		j.decide(need{effect: whole, changes: true, why: why, ordinary: true, inLine: true})
	}
}
