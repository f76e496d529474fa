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
	"github.com/kamaji/kamaji/workspace/ignore"
	"github.com/kamaji/kamaji/workspace/pathglob"
	"github.com/kamaji/kamaji/workspace/sandbox/settings"
)

// policy is what a command may see and change, on any operating system.
type policy struct {
	Rules
	gitrepo.Repository
	controls gitrepo.Controls
	getenv   func(string) string
	// home is hidden, except for the paths below. It is empty if the home folder is not hidden.
	home     string
	private  []string
	shown    []string // these may contain symlinks, and need not exist
	readable []string // those of them that a rule allows
	settings []settings.File
	// projects are the visible work trees, all of which are searched for protected files.
	projects []string
	// searched are the other visible folders in the home folder. Their top levels are searched.
	searched []string
	// keptFiles are those that programs need, whatever their names.
	keptFiles []string
}

// home returns the resolved home folder, or "" if it is missing or is /.
func (o Options) home() string {
	if to := resolvePath(o.Environ["HOME"]); to.exists && to.path != "/" {
		return to.path
	}
	return ""
}

func (o Options) newToolchains(workspace string) *toolchains {
	home := o.home()
	return &toolchains{environ: o.Environ, home: home, top: gitrepo.Find(workspace, home).Top, scans: map[string]programScan{}}
}

// newPolicy reads the disk again for each command, since anything may have changed.
func (o Options) newPolicy(rules Rules, tools *toolchains) policy {
	s := policy{home: tools.home, getenv: o.getenv, private: o.private(), Repository: gitrepo.Find(rules.Workspace, tools.home)}
	s.Rules = rules.withoutPrivate(s.private)
	s.projects = []string{s.Top}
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
	s.Unreadable = slices.Concat(s.patternsElsewhere(), s.Unreadable)
	s.Unwritable = slices.Clone(s.Unwritable)
	for _, path := range s.controls.All() {
		if s.inRepository(path) || s.inRepository(resolvePath(path).path) {
			s.Unwritable = append(s.Unwritable, pathglob.Quote(path))
		}
	}
	showsHome := func(path string) bool { return workspace.Within(s.home, resolvePath(path).path) }
	if s.home == "" || workspace.Within(s.home, s.Top) || slices.ContainsFunc(s.readable, showsHome) {
		s.home = ""
	}
	s.shown = slices.Concat(s.shown, s.readable, s.projects, s.Alternates())
	return s
}

func (o Options) getenv(name string) string { return o.Environ[name] }

// above lists the folders between a work tree and the home folder, whose settings apply in it.
func above(top, home string) (folders []string) {
	for folder := filepath.Dir(top); home != "" && workspace.Within(folder, home); folder = filepath.Dir(folder) {
		folders = append(folders, folder)
	}
	return folders
}

func (s *policy) findSearched() {
	for _, path := range sorted(slices.Clone(s.shown)) {
		if s.home == "" || !filepath.IsAbs(path) {
			continue
		}
		switch to := resolvePath(path); {
		case !to.exists || !workspace.Within(to.path, s.home) || to.path == s.home || withinAny(to.path, s.projects):
		case to.mode.IsDir():
			s.searched = append(s.searched, to.path)
		case filepath.Ext(to.path) == ".pem":
			s.keptFiles = append(s.keptFiles, to.path)
		}
	}
}

func (s policy) inRepository(path string) bool {
	return workspace.Within(path, s.Top) || s.Common != "" && workspace.Within(path, s.Common)
}

// patternsElsewhere repeats the workspace's unreadable patterns for the user's other visible folders.
func (s policy) patternsElsewhere() (patterns []string) {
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
		if folder == s.home { // CA bundles, which toolchains ship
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
			matches, _ := doublestar.FilepathGlob(strings.TrimSuffix(pattern, "/**"), doublestar.WithNoFollow()) // validated earlier
			// A symlink that happens to match must not expose its target.
			viaLink := func(match string) bool { return len(resolvePath(match).links) > len(resolvePath(base).links) }
			paths = append(paths, slices.DeleteFunc(matches, viaLink)...)
		}
	}
	return paths
}

// writable lists the folders of the repository that a command changes in place.
func (s policy) writable() (folders []string) {
	switch {
	case s.ReadOnly:
		return nil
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

// needsOverlay reports whether a part of the work tree may only receive files that git ignores.
func (s policy) needsOverlay() bool { return !s.ReadOnly && !slices.Contains(s.writable(), s.Top) }

// name returns a path relative to the workspace, as a command's result shows it.
func (s policy) name(path string) string {
	name, _ := filepath.Rel(s.Workspace, path) // both are absolute
	return name
}

// makeHookFolders creates missing hook folders, so that they can be mounted read-only. git does not show an empty folder.
func (s policy) makeHookFolders() {
	for _, folder := range s.controls.HookFolders {
		if to := resolvePath(folder); !to.exists && !to.blocked && s.inRepository(to.path) && !s.ReadOnly {
			_ = os.MkdirAll(filepath.Join(to.path, to.missing), 0o755) // if Kamaji cannot, nor can a command
		}
	}
}

// outputDepth is how many levels of a work tree are searched for build folders.
const outputDepth = 3

// outputs lists the ignored build folders, existing or not, near the top of a work tree, for when an overlay is
// unavailable.
func outputs(folder ignore.Folder, depth int) (paths []string) {
	for _, name := range ignore.OutputFolders {
		if folder.Ignores(name, true) && (depth == outputDepth || exists(filepath.Join(folder.Path, name))) {
			paths = append(paths, filepath.Join(folder.Path, name))
		}
	}
	entries, _ := os.ReadDir(folder.Path)
	for _, entry := range entries {
		if name := entry.Name(); depth > 1 && entry.IsDir() && name != ".git" && !folder.Ignores(name, true) {
			paths = append(paths, outputs(folder.Enter(name), depth-1)...)
		}
	}
	return paths
}
