package policy

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/workspace/filelinks"
	"github.com/kamaji/kamaji/workspace/pathglob"
	"github.com/kamaji/kamaji/workspace/secrets"
)

// Hidden returns what an agent may not read without asking, under all of its ceilings.
func Hidden(standing protocol.Standing, w World) (protocol.Hidden, error) {
	for _, ceiling := range standing.Ceilings {
		standing.Rights.Deny = slices.Concat(standing.Rights.Deny, ceiling.Rights.Deny)
		if standing.Rights.Profile == Unrestricted {
			standing.Rights.Profile = ceiling.Rights.Profile
		}
	}
	j, err := newJudge(protocol.Case{Standing: standing}, w)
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
	if len(patterns) == 0 || j.Trial {
		return *j.linked
	}
	search := filelinks.Search{Workspace: j.Disk.Workspace, Repository: j.outerRepository(), Inside: patterns, Outside: anywhere(patterns)}
	if j.Disk.Home != "" {
		search.Elsewhere = append(Credentials(j.Disk.Home), j.Disk.Home)
	}
	*j.linked = j.FindLinks(search)
	// In a copy of a workspace, what was a hard link is a file of its own.
	search.Workspace = j.Standing.Origin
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

// visibleSettings returns exceptions for the files that are only settings.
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
