package policy

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/workspace/copypath"
	"github.com/kamaji/kamaji/workspace/filelinks"
	"github.com/kamaji/kamaji/workspace/pathglob"
	"github.com/kamaji/kamaji/workspace/secrets"
)

// Hidden returns what an agent may not read without asking, under all of its ceilings.
func Hidden(access protocol.Access, w World) (protocol.Hidden, error) {
	for _, ceiling := range access.Ceilings {
		access.Rights.Deny = slices.Concat(access.Rights.Deny, ceiling.Rights.Deny)
		if access.Rights.Profile == Unrestricted {
			access.Rights.Profile = ceiling.Rights.Profile
		}
	}
	j, err := newJudge(protocol.Case{Access: access}, w)
	if err != nil {
		return protocol.Hidden{}, err
	}
	j.guards = j.makeGuards()
	inside := j.hidden()
	return protocol.Hidden{Inside: inside, Outside: anywhere(inside), Denied: j.unreadable.patterns}, nil
}

// hidden lists the protected files, then those of them that a rule or this
// call's approval names, then what is denied, which nothing overrides.
func (j *judge) hidden() []string {
	var excepted []string
	for _, entry := range j.rules {
		if !denies(entry) && entry.Rule.Kind == rule.Read && j.names(entry.Rule, j.secret) {
			excepted = append(excepted, "!"+entry.Rule.Glob(j.Disk.Home))
		}
	}
	patterns := slices.Concat(j.secret.patterns, excepted, j.visibleSettings())
	if j.sandboxed && j.Disk.Home != "" { // the sandbox shows it without its tokens
		patterns = append(patterns, "!"+path.Join(pathglob.Quote(j.Disk.Home), ".npmrc"))
	}
	var denied []string
	for _, alias := range j.links().Aliases {
		file, name := j.Disk.Rel(alias.Path), j.Disk.Rel(alias.Of)
		switch {
		case j.protectedName(file) != name:
		case j.unreadable.covers(name):
			denied = append(denied, pathglob.Quote(file))
		case j.guard(slices.Concat(patterns, j.exposed)...).covers(name):
			patterns = append(patterns, pathglob.Quote(file))
		}
	}
	return slices.Concat(patterns, j.exposed, j.unreadable.patterns, denied)
}

// outerRepository returns the repository's root, if that is above the workspace.
func (j *judge) outerRepository() string {
	if top := j.Repository().Top; top != j.Disk.Workspace {
		return top
	}
	return ""
}

// links finds the guarded files and their other names, at most once for a call.
func (j *judge) links() filelinks.Found {
	if j.linked != nil {
		return *j.linked
	}
	j.linked = new(filelinks.Found)
	patterns := slices.Concat(j.secret.patterns, j.unreadable.patterns)
	if len(patterns) == 0 || j.DryRun {
		return *j.linked
	}
	search := filelinks.Search{Workspace: j.Disk.Workspace, Repository: j.outerRepository(), Inside: patterns, Outside: anywhere(patterns)}
	if j.Disk.Home != "" {
		search.Elsewhere = append(Credentials(j.Disk.Home), j.Disk.Home)
	}
	*j.linked = j.FindLinks(search)
	// In a copy of a workspace, what was a hard link is a file of its own.
	search.Workspace = j.Access.Origin
	search.Repository = ""
	if search.Workspace != "" {
		inCopy := func(file string) string { return j.Disk.Abs(j.fromOrigin(file)) }
		for _, alias := range j.FindLinks(search).Aliases {
			j.linked.Aliases = append(slices.Clip(j.linked.Aliases), filelinks.Alias{Path: inCopy(alias.Path), Of: inCopy(alias.Of)})
		}
	}
	return *j.linked
}

// protectedName returns the name that a file is judged by: a guarded one that has the
// same content through a link, or else its own.
func (j *judge) protectedName(file string) string {
	name := j.fromOrigin(file)
	whole := j.Disk.Abs(name)
	for _, alias := range j.links().Aliases {
		if alias.Path != whole {
			continue
		}
		of := j.Disk.Rel(alias.Of)
		if !j.unreadable.covers(name) && (j.unreadable.covers(of) || !j.secret.covers(name) && !j.isTemplate(name)) {
			name = of
		}
	}
	return name
}

// isTemplate reports whether the exceptions among the secret patterns cover a file.
// A .env that links to .env.example does not make that a secret.
func (j *judge) isTemplate(file string) bool {
	var exceptions []string
	for _, pattern := range secrets.FilePatterns() {
		if glob, exception := strings.CutPrefix(pattern, "!"); exception {
			exceptions = append(exceptions, glob)
		}
	}
	return j.guard(exceptions...).covers(file)
}

// guarded reports whether a file is denied, or named as secrets are, under any of its names.
func (j *judge) guarded(file string) bool {
	name := j.protectedName(file)
	return j.unreadable.covers(name) || j.secret.covers(name)
}

// isSecret reports whether reading a file that is judged by this name needs permission.
func (j *judge) isSecret(name string) bool { return j.secret.covers(name) && !j.onlySettings(name) }

// onlySettings reports whether a file is a project's .npmrc, or the like, with no credential in it.
func (j *judge) onlySettings(file string) bool {
	if !secrets.IsSettingsFile(file) || path.Dir(j.Disk.Abs(file)) == j.Disk.Home {
		return false
	}
	target, _ := j.Disk.Resolve(".", file) // on a failure it is empty, and cannot be read
	content, err := j.Disk.ReadSmall(target)
	return errors.Is(err, fs.ErrNotExist) || err == nil && !secrets.HoldsCredential(string(content))
}

func (j *judge) visibleSettings() (exceptions []string) {
	if len(j.secret.patterns) == 0 {
		return nil
	}
	// The workspace's own are tried by name, since the search may be a moment old.
	for _, file := range slices.Concat(secrets.SettingsFiles(), j.links().Covered) {
		file = j.Disk.Rel(file)
		if secrets.IsSettingsFile(file) && j.Disk.Exists(file) && j.onlySettings(file) {
			exceptions = addNew(exceptions, "!"+pathglob.Quote(file))
		}
	}
	return exceptions
}

// The protected paths, beside those of [secrets.FilePatterns].
const (
	controlFiles = `.kamaji .mcp.json .claude/settings.json .claude/settings.local.json .claude/hooks .claude/agents .{husky,githooks}
		.git/hooks .git/config .git/config.worktree .git/commondir
		**/.git/{hooks,config,config.worktree,commondir} .git/modules/**/{config,hooks} .git/worktrees/*/{config.worktree,commondir}`
	// In the home folder.
	credentials  = `.ssh .aws .azure .gnupg .kube .docker/config.json .config/gcloud .config/gh .npmrc .cargo/credentials.toml`
	startupFiles = `.{bashrc,bash_profile,profile,zshrc,zprofile,zshenv,gitconfig} .config/{git,fish} .claude/{settings.json,hooks}`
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
	patterns := append(strings.Fields(controlFiles), j.hookScripts()...)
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
	file = copypath.Of(j.Disk.Workspace, j.Access.Origin).InOriginal(file)
	origin := j.Access.Origin
	switch {
	case origin == "":
		return file
	case file == origin:
		return "."
	}
	return strings.TrimPrefix(file, origin+"/")
}
