package policy

import (
	"path"
	"slices"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/rule"
	"github.com/kamaji/kamaji/permissions/internal/shell"
)

// checkingOut are the commands that change files anywhere in the work tree, and lose none.
// If git's folder took their changes and the files did not, the two would disagree.
const checkingOut = "git checkout,git switch,git stash,git pull,git merge,git rebase,git cherry-pick,git revert,git am,git bisect"

func checksOut(c shell.Command) bool {
	onlyNamesBranch := len(c.Words) == 4 && slices.Contains([]string{"-b", "-c"}, c.Words[2]) && slices.Contains([]string{"checkout", "switch"}, c.Words[1])
	restores := slices.Contains(c.Words, "--") && slices.Contains(c.Words, "checkout")
	return c.Role == shell.Acts && resemblesAny(c, checkingOut) && !onlyNamesBranch && !restores
}

func (j *judge) gitUse() events.GitUse {
	switch {
	case !slices.ContainsFunc(j.script.Commands, func(c shell.Command) bool { return c.Role == shell.Acts && isGit(c) }):
		return ""
	case slices.ContainsFunc(j.script.Commands, checksOut) && j.outerRepository() != "":
		return events.GitCheckout
	}
	return events.GitBranches
}

// weighCheckout judges a sandboxed line in which git changes files that the agent may not.
func (j *judge) weighCheckout(whole rule.Rule) {
	if !slices.ContainsFunc(j.script.Commands, checksOut) {
		return
	}
	j.denied(rule.Rule{Kind: rule.Write, Pattern: "**"}, "git would change the files.", func(r rule.Rule) bool { return j.mayNotEdit() && coversAll(r) })
	mayLose := func(c shell.Command) bool { return c.Role == shell.Acts && (!isGit(c) || c.Loss.Word > 0) }
	writesAbove := func(w shell.Write) bool { return path.IsAbs(w.Path) && !w.Mention }
	if j.gitUse() == events.GitCheckout && (j.script.Doubt != "" || slices.ContainsFunc(j.script.Commands, mayLose) || slices.ContainsFunc(j.script.Writes, writesAbove)) {
		const why = "it could overwrite uncommitted work in the repository above the workspace, unlike a line in which git only switches, stashes or merges"
		j.weigh(need{effect: whole, changes: true, why: why, allows: never, ordinary: true, inLine: true})
	}
}
