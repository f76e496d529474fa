package shell

import (
	"path"
	"slices"
	"strings"
)

// GitRead is a git command that prints the content of files. The sandbox cannot hide
// what is in git's objects, so the policy asks git which files those would be.
type GitRead struct {
	Folder string
	Source GitSource
	// Flags choose among commits. They, Revisions and Pathspecs are safe to pass to git.
	Flags, Revisions, Pathspecs []string
}

type GitSource int

const (
	AnyObject   GitSource = iota // the command could not be followed
	LogDiffs                     // the diffs of commits and their ancestors
	CommitDiffs                  // the diffs of just these commits
	StashDiff
	TreeDiff    // between two commits
	IndexDiff   // between a commit and the index
	WorkingDiff // between the index and the files
	CommitFiles // whole files of commits, or with no revision of the index
	WorkingFiles
	NamedObjects // each revision is REVISION:PATH, or some other name of an object
)

// The flags that are known not to bring more files into a command's output. Any other may.
const (
	gitSummaries = `--stat --shortstat --numstat --name-only --name-status --quiet --no-patch --raw --summary --dirstat --compact-summary`
	gitLayout    = gitSummaries + ` --oneline --graph --decorate --no-decorate --format --pretty --date --abbrev --abbrev-commit --no-abbrev
		--color --no-color --exit-code --left-right --parents --source --no-ext-diff --no-textconv --no-notes --relative-date`
	gitPatchLayout = `--patch --unified --word-diff --color-words --color-moved --function-context --ignore-all-space --ignore-space-change
		--ignore-blank-lines --ignore-space-at-eol --minimal --patience --histogram --no-prefix --check --text --find-renames --no-renames`
	gitGrepLayout = `--line-number --ignore-case --word-regexp --extended-regexp --fixed-strings --perl-regexp --count --files-with-matches
		--heading --break --full-name --column --only-matching --invert-match --context --and --or --not`
	// These choose commits. The first kind may have its value in the next word.
	gitValueFilters = `-n -S -G --max-count --skip --author --committer --grep --since --until --after --before`
	gitFilters      = gitValueFilters + ` --all --branches --tags --remotes --follow --reverse --no-merges --merges --first-parent
		--topo-order --date-order --all-match --invert-grep --regexp-ignore-case -i`
)

// gitPrinters are the subcommands that are never taken for readers, and can print or unpack any file.
const gitPrinters = `diff-tree diff-index diff-files difftool format-patch range-diff archive fast-export bundle checkout-index
	unpack-file annotate merge-tree pack-objects request-pull whatchanged`

func flagName(written string) string {
	name, _, _ := strings.Cut(written, "=")
	return name
}

// showsContent reports whether a reading subcommand prints more of files than their names.
func showsContent(name string, args []string) bool {
	has := func(flags string) bool {
		return slices.ContainsFunc(args, func(w string) bool { return oneOf(flagName(w), flags) })
	}
	patch := slices.ContainsFunc(args, func(w string) bool {
		if strings.HasPrefix(w, "--") {
			return !oneOf(flagName(w), "-- --cached --staged --diff-filter "+gitLayout+" "+gitFilters)
		}
		return w == Unknown || strings.HasPrefix(w, "-") && !oneOf(w[:min(len(w), 2)], "-S -G") && strings.ContainsAny(w, "puUcLW")
	})
	switch name {
	case "log", "reflog", "whatchanged", "diff-tree":
		return patch
	case "stash":
		return patch && oneOf(args[0], "show list "+Unknown)
	case "diff", "show":
		return patch || !has(gitSummaries+" -s")
	case "cat-file":
		return !has("-t -s -e")
	case "status", "commit":
		return slices.ContainsFunc(args, func(w string) bool {
			return w == "--verbose" || strings.HasPrefix(w, "-") && !strings.HasPrefix(w, "--") && strings.Contains(w, "v")
		})
	case "add", "checkout", "restore", "reset":
		return has("-p --patch -i --interactive -e --edit")
	}
	return oneOf(name, "grep blame "+gitPrinters)
}

type gitArguments struct {
	GitRead
	cached bool
	// unsure is set if a flag or a word is not understood.
	unsure bool
}

// recordGitReads records what a subcommand may print, whether or not it only reads.
func (c *call) recordGitReads(name string, unsure bool) {
	namesObject := slices.ContainsFunc(c.args, func(w word) bool { return !w.isFlag() && strings.Contains(w.text, ":") })
	if !showsContent(name, texts(c.args)) && (name != "show" || len(c.gitArguments(name).Revisions) == 0 && !namesObject) {
		return
	}
	given := c.gitArguments(name)
	given.Folder = "."
	if c.folder != unknownFolder {
		given.Folder = c.folder
	}
	sources := given.sources(name)
	if unsure || given.unsure || c.folder == unknownFolder || sources == nil {
		given.GitRead = GitRead{Folder: given.Folder}
		sources = []GitSource{AnyObject}
	}
	if sources[0] == CommitDiffs && !showsContent(name, texts(c.args)) {
		sources = sources[1:] // git show --stat still prints a file that it is given
	}
	for _, source := range sources {
		given.Source = source
		c.GitReads = append(c.GitReads, given.GitRead)
	}
}

// sources returns nil if it cannot tell.
func (a *gitArguments) sources(name string) []GitSource {
	ranged := slices.ContainsFunc(a.Revisions, func(revision string) bool { return strings.Contains(revision, "..") })
	switch {
	case name == "show":
		return []GitSource{CommitDiffs, NamedObjects}
	case name == "cat-file":
		a.Revisions = a.Revisions[max(len(a.Revisions)-1, 0):] // a type may come first
		return []GitSource{NamedObjects}
	case name == "blame":
		// Any operand may be the file, which need not exist now.
		for _, operand := range slices.Concat(a.Revisions, a.Pathspecs) {
			a.Revisions = append(a.Revisions, ":./"+path.Clean(operand))
		}
		a.Revisions = slices.DeleteFunc(a.Revisions, func(revision string) bool { return !strings.HasPrefix(revision, ":") })
		return []GitSource{NamedObjects}
	case slices.ContainsFunc(a.Revisions, func(revision string) bool { return strings.Contains(revision, ":") }):
		return nil
	case name == "log":
		return []GitSource{LogDiffs}
	case name == "stash" && len(a.Revisions) > 0 && a.Revisions[0] == "show":
		a.Revisions = a.Revisions[1:]
		return []GitSource{StashDiff}
	case name == "grep" && (a.cached || len(a.Revisions) > 0):
		return []GitSource{CommitFiles}
	case name == "grep":
		return []GitSource{WorkingFiles}
	case name == "status":
		a.Revisions, a.Pathspecs = nil, nil
		return []GitSource{IndexDiff, WorkingDiff}
	case name != "diff":
		return nil
	case ranged || len(a.Revisions) > 1:
		return []GitSource{TreeDiff}
	case a.cached:
		return []GitSource{IndexDiff}
	case len(a.Revisions) > 0:
		return []GitSource{IndexDiff, WorkingDiff}
	}
	return []GitSource{WorkingDiff}
}

func (c *call) gitArguments(name string) (given gitArguments) {
	dashes := slices.IndexFunc(c.args, func(w word) bool { return w.is("--") })
	needsPattern := name == "grep" && !slices.ContainsFunc(c.args, func(w word) bool { return w.is("-e") })
	for i := 0; i < len(c.args); i++ {
		switch w := c.args[i]; {
		case !w.known():
			given.unsure = true
		case i == dashes:
		case dashes >= 0 && i > dashes:
			given.Pathspecs = append(given.Pathspecs, w.text)
		case w.isFlag():
			i += given.addFlag(name, c.args[i:])
		case needsPattern:
			needsPattern = false
		case dashes < 0 && !strings.Contains(w.text[min(len(w.text), 1):], ":") && c.isPathspec(w):
			given.Pathspecs = append(given.Pathspecs, w.text)
		default:
			given.Revisions = append(given.Revisions, w.text)
		}
	}
	given.unsure = given.unsure || needsPattern
	return given
}

func (c *call) isPathspec(w word) bool {
	isMagic := oneOf(w.text[:min(len(w.text), 2)], ":! :^ :(")
	return isMagic || !strings.HasPrefix(w.text, ":") && (strings.Contains(w.text, "*") || c.mayBeFile(w))
}

// addFlag takes the flag that args start with, and returns how many more words belong to it.
func (a *gitArguments) addFlag(name string, args []word) (values int) {
	written := args[0].text
	flag := flagName(written)
	letters := strings.TrimRight(written[1:], "0123456789")
	hasValue := len(args) > 1 && args[1].known()
	walks := name == "log" || name == "show"
	switch {
	case oneOf(flag, "--cached --staged"):
		a.cached = true
	case oneOf(flag, gitLayout+" "+gitPatchLayout), flag == "--diff-filter" && !walks, name == "status":
	case name == "grep" && oneOf(written, "-e -A -B -C -m"), name == "blame" && written == "-L":
		a.unsure = a.unsure || !hasValue
		return 1
	case name == "grep":
		a.unsure = a.unsure || !oneOf(flag, gitGrepLayout) && strings.Trim(letters, "niIwvlLchHEFPGopWazqABC") != ""
	case name == "blame":
		a.unsure = a.unsure || !strings.HasPrefix(written, "-L") && !oneOf(flag, "--porcelain --line-porcelain") &&
			strings.Trim(letters, "wselnfpctM") != ""
	case walks && oneOf(written, gitValueFilters) && hasValue:
		a.Flags = append(a.Flags, written, args[1].text)
		return 1
	case walks && !oneOf(written, gitValueFilters) &&
		(oneOf(flag, gitFilters) || letters == "" || letters == "n" || oneOf(written[:min(len(written), 2)], "-S -G")):
		a.Flags = append(a.Flags, written)
	default:
		a.unsure = a.unsure || strings.Trim(letters, "puUwbWMRsaz") != ""
	}
	return 0
}
