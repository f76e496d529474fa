package shell

import (
	"path"
	"slices"
	"strings"
)

// Loss describes a command that deletes or overwrites something for good. The zero
// Loss is none.
type Loss struct {
	// Word is the index of the last word that makes it so. A rule covers the command
	// only if it includes that word.
	Word int
	// Possible is set if that word is not known in advance.
	Possible bool
	// History is set if a stash, a branch, a tag or git's objects go, which undo cannot restore.
	History bool
}

func (l Loss) Certain() bool { return l.Word > 0 && !l.Possible }

// form is a command that is destructive with any of some arguments, or always if none
// are listed. An argument that ends in * stands for all that start with it.
type form struct{ command, arguments string }

var historyForms = []form{
	{"git stash drop", ""},
	{"git stash clear", ""},
	{"git branch", "-d -D -f -M -C --delete --force"},
	{"git checkout", "-B"},
	{"git switch", "-C --force-create"},
	{"git worktree add", "-B"},
	{"git tag", "-d -f --delete --force"},
	{"git update-ref", ""},
	{"git symbolic-ref", "-d --delete"},
	{"git reflog expire", ""},
	{"git reflog delete", ""},
	{"git reflog drop", ""},
	{"git gc", ""},
	{"git prune", ""},
	{"git repack", "-d"},
	{"git maintenance run", ""},
	{"git filter-branch", ""},
	{"git filter-repo", ""},
	{"git lfs prune", ""},
	{"git notes prune", ""},
	{"git notes remove", ""},
	{"git fetch", "-f -P --force --prune-tags +*"},
	{"git worktree remove", "-f --force"},
}

var otherForms = []form{
	{"git push", "-f -d --force --force-with-lease --force-if-includes --delete --mirror --prune +* :*"},
	{"git send-pack", "-f --force --force-with-lease --mirror +* :*"},
	{"git pull", "-f --force +*"},
	{"git reset", "--hard --merge"},
	{"git clean", "-f --force"},
	{"git restore", "-W --worktree"},
	{"git checkout", "-- -f -p --force --patch --ours --theirs --pathspec-from-file"},
	{"git switch", "-f --force --discard-changes"},
	{"git checkout-index", "-f --force"},
	{"git read-tree", "--reset"},
	{"git rm", "-f --force"},
	{"git mv", "-f --force"},
	{"git submodule", "deinit foreach -f --force"},
	{"git remote", "remove rm prune"},
	{"gh pr", "-D --delete-branch --admin"},
	{"gh pr merge", "-d"},
	{"gh pr close", "-d"},
	{"gh pr checkout", "-f"},
	{"glab mr merge", "-d --remove-source-branch"},
	{"hg", "revert strip rollback -C --clean"},
	{"svn", "revert del --remove-unversioned"},
	{"jj", "abandon restore"},
	{"docker compose down", "-v --volumes --rmi"},
	{"docker-compose down", "-v --volumes --rmi"},
	{"podman compose down", "-v --volumes --rmi"},
	{"kubectl", "drain replace"},
	{"helm", "del un"},
	{"terraform", "-destroy -auto-approve -replace* force-unlock"},
	{"tofu", "-destroy -auto-approve -replace* force-unlock"},
	{"rsync", "--del --delete* --remove-source-files"},
	{"rclone", "sync move"},
	{"find", "-delete"},
}

// What marks a destructive form in a program that has no entry above.
const (
	destructiveFlags = "--force --hard --delete --prune --purge --destroy --overwrite --wipe --drop --reset"
	destructiveVerbs = `delete destroy drop erase flush flushall flushdb prune purge rb remove reset rm rmi terminate truncate
		uninstall unpublish wipe yank`
	// A package that is removed from a project can be installed again.
	packageManagers = "npm pnpm yarn bun deno pip pip3 uv poetry cargo bundle composer"
	// verbDepth is how many operands may be subcommands, as in gcloud compute instances delete.
	verbDepth = 4
)

func (c *call) loss(words []string) (loss Loss) {
	name := path.Base(words[0])
	unknown := 0
	for i, f := range slices.Concat(historyForms, otherForms) {
		last, matches := subcommandEnd(words, f.command)
		if !matches {
			continue
		}
		if f.arguments != "" {
			unknown = lastIndex(words, last, func(w string) bool { return strings.Contains(w, Unknown) })
			last = lastIndex(words, last, f.takes)
		}
		loss.Word = max(loss.Word, last)
		loss.History = loss.History || last > 0 && i < len(historyForms)
	}
	switch {
	case loss.Word > 0:
	case name == "git":
		loss.Word = c.gitLoss(words)
		if unknown == 0 && len(words) > 2 && oneOf(words[1], "stash reflog") && words[2] == Unknown {
			unknown = 2
		}
	case !isUnbounded(name) && !oneOf(name, "touch mkdir"):
		loss.Word = c.genericLoss(name, words)
	}
	if loss.Word == 0 && unknown > 0 {
		return Loss{Word: unknown, Possible: true}
	}
	return loss
}

// subcommandEnd returns the index of the last word of a command such as "git stash drop".
// Flags may stand between its words, each with or without a value.
func subcommandEnd(words []string, command string) (at int, matches bool) {
	program, subcommands, _ := strings.Cut(command, " ")
	if path.Base(words[0]) != program {
		return 0, false
	}
	for wanted := range strings.FieldsSeq(subcommands) {
		for at++; at < len(words) && words[at] != wanted; at++ {
			if !strings.HasPrefix(words[at], "-") && !strings.HasPrefix(words[at-1], "-") {
				return 0, false
			}
		}
	}
	return at, at < len(words)
}

// lastIndex returns the index of the last word past after that passes a test, or 0.
func lastIndex(words []string, after int, test func(string) bool) int {
	for at := len(words) - 1; at > after; at-- {
		if test(words[at]) {
			return at
		}
	}
	return 0
}

// takes reports whether a word is one of the form's arguments. Long flags may be
// abbreviated, and short ones bundled.
func (f form) takes(written string) bool {
	flag := flagName(written)
	long := strings.HasPrefix(flag, "--")
	short := !long && strings.HasPrefix(flag, "-")
	for listed := range strings.FieldsSeq(f.arguments) {
		start, open := strings.CutSuffix(listed, "*")
		switch {
		case flag == listed, open && strings.HasPrefix(written, start):
			return true
		// These are flags of their own, and not abbreviations of --force-create and --prune-tags.
		case long && len(flag) > 2 && strings.HasPrefix(listed, flag) && !oneOf(flag, "--force --prune"):
			return true
		case short && len(listed) == 2 && listed[0] == '-' && listed != "--" && strings.Contains(flag, listed[1:]):
			return true
		}
	}
	return false
}

// safeForms are the only forms of their commands that destroy nothing.
var safeForms = []form{{"git clean", "-n --dry-run"}, {"git restore", "-S --staged"}}

// holdsIn reports whether one of the form's flags is given before the paths, and not negated.
func (f form) holdsIn(arguments []string) bool {
	if end := slices.Index(arguments, "--"); end >= 0 {
		arguments = arguments[:end]
	}
	negates := func(w string) bool { return strings.HasPrefix(w, "--no-") }
	return slices.ContainsFunc(arguments, f.takes) && !slices.ContainsFunc(arguments, negates)
}

// gitLoss finds what no single flag marks, such as a checkout of paths, and the flags that
// are destructive in whatever an alias stands for.
func (c *call) gitLoss(words []string) int {
	for _, safe := range safeForms {
		if at, matches := subcommandEnd(words, safe.command); matches && !safe.holdsIn(words[at+1:]) {
			return len(words) - 1
		}
	}
	at, checkout := subcommandEnd(words, "git checkout")
	if !checkout {
		return lastIndex(words, 1, func(w string) bool { return oneOf(w, "--force --hard") && words[1] != "add" })
	}
	if lastIndex(words, at, form{arguments: "-b --orphan"}.takes) > 0 {
		return 0
	}
	operands := 0
	for at++; at < len(words); at++ {
		if w := words[at]; !strings.HasPrefix(w, "-") {
			// After -C, only the spelling can tell a path from a branch.
			pathspec := strings.ContainsAny(w, "*?[") || strings.HasPrefix(w, ":") || words[1] != "checkout" && strings.Contains(w, ".")
			operands++
			if operands > 1 || pathspec || c.isPath(w) {
				return at
			}
		}
	}
	return 0
}

func (c *call) isPath(text string) bool {
	_, exists := c.existing(word{text: text})
	return exists
}

func (c *call) genericLoss(name string, words []string) (last int) {
	operands := 0
	for at := 1; at < len(words); at++ {
		w := words[at]
		if strings.HasPrefix(w, "-") {
			if oneOf(flagName(w), destructiveFlags) {
				last = at
			}
			continue
		}
		operands++
		if operands > verbDepth || oneOf(w, "test install add search help") && operands == 1 {
			operands = verbDepth // what follows is a name
			continue
		}
		flagValue := strings.HasPrefix(words[at-1], "-") && len(words[at-1]) == len("-k")
		if flagValue || strings.ContainsAny(w, "./= ") || oneOf(name, packageManagers) && oneOf(w, "remove rm uninstall prune") {
			continue
		}
		parts := strings.FieldsFunc(w, func(r rune) bool { return r == '-' || r == ':' }) // delete-bucket, db:drop
		if slices.ContainsFunc(parts, func(part string) bool { return oneOf(part, destructiveVerbs) }) && (operands == 1 || !c.isPath(w)) {
			last = at
		}
	}
	return last
}
