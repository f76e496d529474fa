package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/gitrepo"
	"github.com/kamaji/kamaji/workspace/pathglob"
	"github.com/kamaji/kamaji/workspace/sandbox/settings"
)

// site is what a command is to see and change, on any system.
type site struct {
	Rules
	gitrepo.Repository
	controls gitrepo.Controls
	getenv   func(string) string
	// home is hidden, but for what is named here. It is empty if it is not.
	home     string
	private  []string
	shown    []string // these may go through links, and need not exist
	readable []string // those of them that a rule allows
	settings []settings.File
	// projects are the work trees in sight, all of which are searched for protected files.
	projects []string
	// searched are the other folders that are shown of the home folder. Their top levels are searched.
	searched []string
	// keptFiles are those that programs need, whatever their names.
	keptFiles []string
}

// home has its links resolved, and is empty if there is none worth the name.
func (o Options) home() string {
	if to := trace(o.Environ["HOME"]); to.exists && to.path != "/" {
		return to.path
	}
	return ""
}

func (o Options) newToolchains(workspace string) *toolchains {
	home := o.home()
	return &toolchains{environ: o.Environ, home: home, top: gitrepo.Find(workspace, home).Top, scans: map[string]programScan{}}
}

// survey looks at the disk anew, since any command may follow a change to it.
func (o Options) survey(rules Rules, tools *toolchains) site {
	s := site{home: tools.home, getenv: o.getenv, private: o.private(), Repository: gitrepo.Find(rules.Workspace, tools.home)}
	s.Rules, s.projects = rules.apartFrom(s.private), []string{s.Top}
	if s.Recorder == nil {
		s.Recorder = noRecorder{}
	}
	s.controls = gitrepo.ControlsOf(s.Top, o.getenv)
	s.settings, s.shown = settings.Find(o.Environ, above(s.Top, s.home)...)
	s.readable = expand(rules.Workspace, rules.Readable)
	if rules.Origin != "" { // a copy borrows its git objects, or is mounted there
		s.projects = append(s.projects, gitrepo.Find(rules.Origin, s.home).Top)
	}
	s.shown = append(s.shown, tools.find(rules.Workspace)...)
	if s.Common != "" {
		s.shown = slices.Concat(s.shown, s.controls.HookFolders, s.controls.Linked, s.Linked())
	}
	s.findSearched()
	s.Unreadable = slices.Concat(s.elsewhere(), s.Unreadable)
	s.Unwritable = slices.Clone(s.Unwritable)
	for _, path := range s.controls.All() {
		if s.inRepository(path) || s.inRepository(trace(path).path) {
			s.Unwritable = append(s.Unwritable, pathglob.Quote(path))
		}
	}
	if s.home == "" || workspace.Within(s.home, s.Top) || slices.ContainsFunc(s.readable, func(path string) bool { return workspace.Within(s.home, trace(path).path) }) {
		s.home = ""
	}
	s.shown = slices.Concat(s.shown, s.readable, s.projects, s.Alternates())
	return s
}

func (o Options) getenv(name string) string { return o.Environ[name] }

// above lists the folders between a work tree and the home folder, whose settings hold in it.
func above(top, home string) (folders []string) {
	for folder := filepath.Dir(top); home != "" && workspace.Within(folder, home); folder = filepath.Dir(folder) {
		folders = append(folders, folder)
	}
	return folders
}

func (s *site) findSearched() {
	for _, path := range sorted(slices.Clone(s.shown)) {
		if s.home == "" || !filepath.IsAbs(path) {
			continue
		}
		switch to := trace(path); {
		case !to.exists || !workspace.Within(to.path, s.home) || to.path == s.home || withinAny(to.path, s.projects):
		case to.mode.IsDir():
			s.searched = append(s.searched, to.path)
		case filepath.Ext(to.path) == ".pem":
			s.keptFiles = append(s.keptFiles, to.path)
		}
	}
}

func (s site) inRepository(path string) bool {
	return workspace.Within(path, s.Top) || s.Common != "" && workspace.Within(path, s.Common)
}

// elsewhere repeats the patterns that hide files in the workspace for the other
// folders of the user's that are in sight.
func (s site) elsewhere() (patterns []string) {
	folders := slices.Clone(s.projects)
	for _, path := range s.readable {
		if workspace.Within(s.home, path) {
			path = s.home
		}
		folders = append(folders, path)
	}
	if len(s.searched) > 0 {
		folders = append(folders, s.home)
	}
	for _, folder := range sorted(folders) {
		if folder == s.Workspace || folder == "" {
			continue
		}
		for _, pattern := range s.Unreadable {
			glob := strings.TrimPrefix(pattern, "!")
			switch sign := pattern[:len(pattern)-len(glob)]; {
			case strings.HasPrefix(glob, "**/"):
				// A name that the workspace's own path has, such as vendor, says nothing of its files.
				glob = pathglob.Quote(folder) + "/" + glob
				if !pathglob.New(s.Workspace, glob).Covers(".") {
					patterns = append(patterns, sign+glob)
				}
			case s.Origin != "" && workspace.Within(s.Origin, folder) && !filepath.IsAbs(glob) && glob != ".":
				patterns = append(patterns, sign+pathglob.Quote(s.Origin)+"/"+glob)
			}
		}
		if folder == s.home { // lists of authorities, which toolchains bring
			patterns = append(patterns, "!"+pathglob.Quote(folder)+"/**/{cacert,cert,ca-*,*-bundle}.pem")
			for _, file := range s.keptFiles {
				patterns = append(patterns, "!"+pathglob.Quote(file))
			}
		}
	}
	return patterns
}

// expand returns the paths that patterns cover now.
func expand(workspace string, patterns []string) (paths []string) {
	for _, pattern := range patterns {
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(pathglob.Quote(workspace), pattern)
		}
		if base, rest := pathglob.Split(pattern); rest == "" {
			paths = append(paths, base)
		} else {
			matches, _ := doublestar.FilepathGlob(strings.TrimSuffix(pattern, "/**"), doublestar.WithNoFollow()) // the rule has been checked
			// A link that happens to match must not bring its target along.
			paths = append(paths, slices.DeleteFunc(matches, func(match string) bool { return len(trace(match).links) > len(trace(base).links) })...)
		}
	}
	return paths
}

// writable lists the folders of the repository that a command changes in place.
func (s site) writable() (folders []string) {
	switch {
	case s.OutputOnly:
	case s.Git == events.GitCheckout:
		folders = []string{s.Top}
	default:
		folders = []string{s.Workspace}
	}
	if s.Common != "" && (!s.OutputOnly || s.Git != "") {
		folders = append(folders, s.Common)
	}
	return folders
}

// drafts reports whether there is a part of the work tree in which a command may
// only leave what git ignores.
func (s site) drafts() bool { return !slices.Contains(s.writable(), s.Top) }

// name gives a path as a command's result does: from the workspace.
func (s site) name(path string) string {
	name, _ := filepath.Rel(s.Workspace, path) // both are absolute
	return name
}

// makeHookFolders makes those that are missing, so that they can be mounted. git does not see an empty folder.
func (s site) makeHookFolders() {
	for _, folder := range s.controls.HookFolders {
		if to := trace(folder); !to.exists && !to.barred && s.inRepository(to.path) {
			_ = os.MkdirAll(filepath.Join(to.path, to.missing), 0o755) // if Kamaji cannot, nor can a command
		}
	}
}
