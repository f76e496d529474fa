// Package gitrepo finds the parts of the repository that a folder is in, without running git.
package gitrepo

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/workspace/gitconfig"
	"github.com/kamaji/kamaji/workspace/ignore"
)

const maxFile = 1 << 20

// Repository has absolute paths, with links resolved.
type Repository struct {
	Top string // of the work tree; outside a repository, the folder itself
	// Own is the work tree's git folder, and Common the one that it shares with
	// linked work trees. Both are empty outside a repository.
	Own, Common string
}

// Find returns the repository of a workspace. One that contains the home folder counts only if the workspace is its
// root.
func Find(workspace, home string) Repository {
	top := userfile.FromRoot(workspace)[0]
	if top != workspace && (top == "/" || strings.HasPrefix(home+"/", top+"/")) {
		return Repository{Top: workspace}
	}
	own, common := ignore.GitDirs(top)
	r := Repository{Top: top, Own: resolve(own), Common: resolve(common)}
	if r.Own == "" || r.Common == "" || !r.ownsGitDirs() {
		return Repository{Top: workspace}
	}
	return r
}

// ownsGitDirs reports whether the git folders point back to this work tree. A .git file in the workspace must not be
// enough to open another project's history.
func (r Repository) ownsGitDirs() bool {
	dotGit := filepath.Join(r.Top, ".git")
	if r.Own != r.Common {
		back := gitconfig.Entry{Value: strings.TrimSpace(string(read(filepath.Join(r.Own, "gitdir"))))}
		return filepath.Dir(r.Own) == filepath.Join(r.Common, "worktrees") && resolve(back.Path(r.Own, "")) == dotGit
	}
	if r.Own == dotGit {
		return true
	}
	entries := gitconfig.Parse(read(filepath.Join(r.Own, "config")))
	if at := slices.IndexFunc(entries, func(e gitconfig.Entry) bool { return e.Name() == "core.worktree" }); at >= 0 {
		return resolve(entries[at].Path(r.Own, "")) == r.Top // a submodule
	}
	// As git init --separate-git-dir leaves it.
	return filepath.Base(r.Own) != ".git" && slices.Contains(entries, gitconfig.Entry{Section: "core", Key: "bare", Value: "false"})
}

// Alternates lists the object folders that the repository borrows from.
func (r Repository) Alternates() (folders []string) {
	if r.Common == "" {
		return nil
	}
	objects := filepath.Join(r.Common, "objects")
	for line := range strings.Lines(string(read(filepath.Join(objects, "info", "alternates")))) {
		if folder := resolve(gitconfig.Entry{Value: strings.TrimSpace(line)}.Path(objects, "")); filepath.Base(folder) == "objects" {
			folders = append(folders, folder)
		}
	}
	return folders
}

// Linked lists the .git files of the linked work trees. git prunes a work tree whose file it cannot see.
func (r Repository) Linked() (files []string) {
	if r.Common == "" {
		return nil
	}
	entries, _ := os.ReadDir(filepath.Join(r.Common, "worktrees")) // most have none
	for _, entry := range entries {
		own := filepath.Join(r.Common, "worktrees", entry.Name())
		file := gitconfig.Entry{Value: strings.TrimSpace(string(read(filepath.Join(own, "gitdir"))))}.Path(own, "")
		if leadsTo, _ := ignore.GitDirs(filepath.Dir(file)); filepath.Base(file) == ".git" && isFile(file) && resolve(leadsTo) == own {
			files = append(files, file)
		}
	}
	return files
}

// resolve returns "" for a path that leads nowhere.
func resolve(path string) string {
	if path == "" {
		return ""
	}
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}

// read treats an unreadable file as empty, as git does.
func read(path string) []byte {
	content, _ := userfile.ReadBytes(path, maxFile)
	return content
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
