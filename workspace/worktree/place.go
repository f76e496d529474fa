// Package worktree tells which repository and working tree a workspace is in, and
// where a workspace that was recorded earlier, or elsewhere, is now.
package worktree

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/gitrepo"
	"github.com/kamaji/kamaji/workspace/ignore"
)

// Find returns the repository of a workspace.
func Find(workspace string) gitrepo.Repository {
	home, _ := os.UserHomeDir() // with none, no repository is taken for the home folder's
	return gitrepo.Find(workspace, home)
}

// PlaceOf runs no program, and writes nothing to the repository.
func PlaceOf(workspace string) events.Place { return placeIn(Find(workspace), workspace) }

func placeIn(r gitrepo.Repository, workspace string) events.Place {
	place := events.Place{Tree: identity(r.Top)}
	place.Folder, _ = filepath.Rel(r.Top, workspace) // the top is the workspace, or is above it
	if r.Top != workspace {
		place.Subfolder = identity(workspace)
	}
	if r.Common != "" {
		place.Repository = identity(r.Common)
		place.Remotes = remotesOf(r)
		// HEAD may not have been pushed. The commit that was cloned, or made first, most likely was.
		commits := []string{Head(r).Commit, firstCommit(r)}
		place.Commits = slices.Compact(slices.DeleteFunc(commits, func(id string) bool { return id == "" }))
	}
	return place
}

// Recorded is a workspace as a session recorded it. Earlier releases recorded no place.
type Recorded struct {
	Workspace string
	Place     events.Place
}

// Relation is how a recorded workspace relates to the current one. It is zero if they are in different repositories.
type Relation struct {
	// Here is the same folder of the working tree that is in use.
	Here string
	// SameTree is set if it was in this same working tree, under whatever name.
	SameTree bool
}

// Viewpoint relates recorded workspaces to one that is in use.
type Viewpoint struct {
	workspace string
	repo      gitrepo.Repository
	place     events.Place
	current   map[string]events.Place // of the workspaces that were recorded with none
	hasObject map[string]bool         // whether the repository has an object
	shallow   bool
	folders   func() map[string]string // by identity
}

// From returns the viewpoint of a workspace.
func From(workspace string) *Viewpoint {
	v := &Viewpoint{workspace: workspace, repo: Find(workspace), current: map[string]events.Place{}, hasObject: map[string]bool{}}
	v.place = placeIn(v.repo, workspace)
	v.shallow = v.repo.Common != "" && FirstLine(v.repo.Common, "shallow") != ""
	v.folders = sync.OnceValue(func() map[string]string { return foldersByIdentity(v.repo.Top, workspace) })
	for _, commit := range v.place.Commits {
		v.hasObject[commit] = true
	}
	return v
}

// maxCommits bounds the commits that are looked up for one place. An import may list any number.
const maxCommits = 4

// LookForClones lets Relate recognise other clones of the repository among these. It runs git at most once.
func (v *Viewpoint) LookForClones(ctx context.Context, all []Recorded) {
	wanted := map[string]bool{}
	for _, recorded := range all {
		if v.repo.Common == "" || v.Relate(recorded).Here != "" {
			continue
		}
		place := v.placeOf(recorded)
		commits := slices.Clone(place.Commits[:min(len(place.Commits), maxCommits)])
		for _, id := range slices.AppendSeq(commits, maps.Values(place.Written)) {
			if IsCommit(id) {
				wanted[id] = true
			}
		}
	}
	for _, id := range ExistingObjects(ctx, v.repo, slices.Collect(maps.Keys(wanted))) {
		v.hasObject[id] = true
	}
}

// HasPathOf reports whether a recorded workspace was at the path that its folder has in this working tree.
func (v *Viewpoint) HasPathOf(recorded Recorded) bool {
	return recorded.Workspace == v.workspace || recorded.Workspace == filepath.Join(v.repo.Top, v.placeOf(recorded).Folder)
}

func (v *Viewpoint) placeOf(recorded Recorded) events.Place {
	if recorded.Place.Folder != "" || !filepath.IsAbs(recorded.Workspace) {
		return recorded.Place
	}
	if _, known := v.current[recorded.Workspace]; !known {
		v.current[recorded.Workspace] = PlaceOf(filepath.Clean(recorded.Workspace))
	}
	return v.current[recorded.Workspace]
}

// Relate tells where a recorded workspace is now.
func (v *Viewpoint) Relate(recorded Recorded) Relation {
	place := v.placeOf(recorded)
	sameFolder := place.Tree != "" && place.Tree == v.place.Tree
	sameRepository := v.isRepositoryOf(place, recorded.Workspace)
	// A matching path counts, unless both the folder and the commits there are known to differ.
	replaced := !sameFolder && !sameRepository && place.Tree != "" && len(place.Commits) > 0 && v.repo.Common != ""
	samePath := v.HasPathOf(recorded) && !replaced
	switch {
	case samePath && recorded.Workspace == v.workspace:
		return Relation{Here: v.workspace, SameTree: true}
	case !sameFolder && !samePath && !sameRepository:
		return Relation{}
	}
	folder := place.Folder
	if sameFolder && place.Subfolder != "" {
		if _, err := os.Lstat(filepath.Join(v.repo.Top, folder)); err != nil {
			folder = cmp.Or(v.folders()[place.Subfolder], folder)
		}
	}
	if here := filepath.Join(v.repo.Top, folder); usable(folder, here) {
		return Relation{Here: here, SameTree: sameFolder || samePath}
	}
	return Relation{}
}

// isRepositoryOf compares remotes and files only if the commits are inconclusive.
func (v *Viewpoint) isRepositoryOf(place events.Place, workspace string) bool {
	switch {
	case place.Repository != "" && place.Repository == v.place.Repository,
		slices.ContainsFunc(place.Commits, func(id string) bool { return v.hasObject[id] }):
		return true
	case place.Folder == "", len(place.Commits) > 0 && !v.shallow:
		return false
	}
	written := 0
	for _, id := range place.Written {
		if v.hasObject[id] {
			written++
		}
	}
	return written > len(place.Written)/2 || slices.ContainsFunc(v.place.Remotes, func(remote string) bool {
		return slices.Contains(place.Remotes, remote) || remote == addressDigest(place.Top(workspace), "/")
	})
}

// usable keeps an imported place from leading out of the working tree, or into git's own folder.
func usable(folder, here string) bool {
	if !filepath.IsLocal(folder) || strings.Contains("/"+strings.ToLower(folder)+"/", "/.git/") {
		return false
	}
	if folder == "." {
		return true
	}
	resolved, err := filepath.EvalSymlinks(here)
	return err != nil || resolved == here
}

// maxFolders bounds the search for a renamed folder.
const maxFolders = 5000

// foldersByIdentity lists the workspace, the folders above it, and then those of the
// working tree from the top down. The paths are relative to the top.
func foldersByIdentity(top, workspace string) map[string]string {
	found := map[string]string{}
	for folder, _ := filepath.Rel(top, workspace); filepath.IsLocal(folder) && folder != "."; folder = filepath.Dir(folder) {
		found[identity(filepath.Join(top, folder))] = folder
	}
	queue := []string{"."}
	for i := 0; i < len(queue); i++ {
		entries, _ := os.ReadDir(filepath.Join(top, queue[i])) // what cannot be listed is not searched
		for _, entry := range entries {
			if name := entry.Name(); entry.IsDir() && name != ".git" && !ignore.IsOutput(name) && len(queue) < maxFolders {
				folder := filepath.Join(queue[i], name)
				found[identity(filepath.Join(top, folder))] = folder
				queue = append(queue, folder)
			}
		}
	}
	return found
}
