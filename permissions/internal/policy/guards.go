package policy

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/workspace/copypath"
	"github.com/kamaji/kamaji/workspace/pathglob"
	"github.com/kamaji/kamaji/workspace/secrets"
)

// The protected paths, beside those of [secrets.FilePatterns].
const (
	controlFiles = `.kamaji .mcp.json .{husky,githooks} .git/hooks .git/config .git/config.worktree .git/commondir
		**/.git/{hooks,config,config.worktree,commondir} .git/modules/**/{config,hooks} .git/worktrees/*/{config.worktree,commondir}`
	// In the home folder.
	credentials  = `.ssh .aws .azure .gnupg .kube .docker/config.json .config/gcloud .config/gh .npmrc .cargo/credentials.toml`
	startupFiles = `.{bashrc,bash_profile,profile,zshrc,zprofile,zshenv,gitconfig} .config/{git,fish}`
)

// guard is a list of patterns that withhold something. Unlike in an allow rule, a pattern
// that starts with **/ holds outside the workspace too.
type guard struct {
	patterns []string
	inside   pathglob.Set
	outside  func() pathglob.Set
}

func (j *judge) guard(patterns ...string) guard {
	outside := sync.OnceValue(func() pathglob.Set { return pathglob.New(j.Disk.Workspace, anywhere(patterns)...) })
	return guard{patterns, pathglob.New(j.Disk.Workspace, patterns...), outside}
}

func (g guard) at(file string) pathglob.Set {
	if path.IsAbs(file) {
		return g.outside()
	}
	return g.inside
}

func (g guard) covers(file string) bool { return len(g.patterns) > 0 && g.at(file).Covers(file) }

func anywhere(patterns []string) []string {
	widened := slices.Clone(patterns)
	for i, pattern := range patterns {
		if strings.HasPrefix(strings.TrimPrefix(pattern, "!"), "**/") {
			widened[i] = strings.Replace(pattern, "**/", "/**/", 1)
		}
	}
	return widened
}

type guards struct {
	secret     guard // reading it asks
	control    guard // writing it asks
	unreadable guard // by the deny rules
}

func (j *judge) makeGuards() guards {
	made := guards{unreadable: j.guard(j.denyPatterns(rule.Read)...)}
	if j.profile == Unrestricted {
		return made
	}
	patterns := secrets.FilePatterns()
	if j.Effects.Command != "" && j.Disk.Exists(".env/pyvenv.cfg") {
		patterns = append(patterns, "!.env") // it is a Python environment
	}
	made.secret = j.guard(j.withPrivate(patterns)...)
	if len(j.Effects.Writes) > 0 || j.Effects.Command != "" {
		control := j.controlPatterns()
		for name := range strings.FieldsSeq(startupFiles) {
			control = append(control, path.Join(pathglob.Quote(j.Disk.Home), name))
		}
		made.control = j.guard(j.withPrivate(control)...)
	}
	return made
}

// controlPatterns adds the same names at the repository's root and in its git folder,
// where those are elsewhere.
func (j *judge) controlPatterns() []string {
	patterns := strings.Fields(controlFiles)
	repository := j.Repository()
	for name := range strings.FieldsSeq(controlFiles) {
		inGit, ofGit := strings.CutPrefix(name, ".git/")
		switch {
		case ofGit && repository.Common != "" && repository.Common != j.Disk.Abs(".git"):
			patterns = append(patterns, path.Join(pathglob.Quote(repository.Common), inGit))
		case !ofGit && repository.Top != j.Disk.Workspace:
			patterns = append(patterns, path.Join(pathglob.Quote(repository.Top), name))
		}
	}
	return patterns
}

// Credentials returns where a user's credentials are kept, under a home folder.
func Credentials(home string) (paths []string) {
	for name := range strings.FieldsSeq(credentials) {
		paths = append(paths, path.Join(home, name))
	}
	return paths
}

// withPrivate adds the private paths. A workspace that lies within one of them,
// as a child agent's copy does, is still a workspace.
func (j *judge) withPrivate(patterns []string) []string {
	var around, others []string
	for _, folder := range j.Private {
		if strings.HasPrefix(j.Disk.Workspace, folder+"/") {
			around = append(around, pathglob.Quote(folder), "!.")
		} else {
			others = append(others, pathglob.Quote(folder))
		}
	}
	// An agent's own scratch files are no secret from it.
	if slices.ContainsFunc(slices.Concat(j.Effects.Reads, j.Effects.Writes), j.isTemporary) && j.Effects.Command == "" {
		others = append(others, "!"+pathglob.Quote(j.Temporary))
	}
	return slices.Concat(around, patterns, others)
}

// forbidden returns the patterns of a deny rule. One with no slash holds in every
// folder, as in a .gitignore.
func (j *judge) forbidden(r rule.Rule) []string {
	pattern := r.Glob(j.Disk.Home)
	patterns := j.withLinkTarget(pattern)
	name := strings.TrimSuffix(pattern, "/")
	if !strings.Contains(name, "/") && !slices.Contains([]string{"", ".", "..", "**"}, name) {
		patterns[0] = "**/" + name
	}
	return patterns
}

func (j *judge) forbids(r rule.Rule) guard { return j.guard(j.forbidden(r)...) }

// denyPatterns leaves out a persona's rule against every write, which [judge.mayNotEdit] stands for.
func (j *judge) denyPatterns(kind rule.Kind) (patterns []string) {
	for _, entry := range j.rules {
		if denies(entry) && entry.Rule.Kind == kind && !deniesAllEdits(entry) {
			patterns = append(patterns, j.forbidden(entry.Rule)...)
		}
	}
	return patterns
}

// withLinkTarget returns a pattern and, if it leads through a link, where it leads.
// Paths are judged with their links resolved, so only that would match.
func (j *judge) withLinkTarget(pattern string) []string {
	base, rest := pathglob.Split(pattern)
	resolved, err := j.Disk.Resolve(".", base)
	resolved = j.fromOrigin(resolved)
	if err != nil || resolved == base {
		return []string{pattern}
	}
	return []string{pattern, path.Join(pathglob.Quote(resolved), rest)}
}

// fromOrigin maps a file of the original workspace to its name in this copy. A file that
// was copied from above that workspace keeps its original's path.
func (j *judge) fromOrigin(file string) string {
	file = copypath.Of(j.Disk.Workspace, j.Standing.Origin).InOriginal(file)
	origin := j.Standing.Origin
	switch {
	case origin == "":
		return file
	case file == origin:
		return "."
	}
	return strings.TrimPrefix(file, origin+"/")
}
