// Package worktree tells which repository and working tree a workspace is in, and
// where a workspace that was recorded earlier, or elsewhere, is now.
package worktree

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/gitrepo"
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
	if r.Common != "" {
		place.Repository = identity(r.Common)
		// HEAD may not have been pushed. The commit that was cloned, or made first, most likely was.
		place.Commits = slices.Compact(slices.DeleteFunc([]string{Head(r).Commit, firstCommit(r)}, func(id string) bool { return id == "" }))
	}
	return place
}

// Recorded is a workspace as a session recorded it. Earlier releases recorded no place.
type Recorded struct {
	Workspace string
	Place     events.Place
}

// Relation is how a recorded workspace stands to the one in use. It is zero if they
// belong to different repositories.
type Relation struct {
	// Here is the same folder of the working tree that is in use.
	Here string
	// SameTree is set if it was in this very working tree, under whatever name.
	SameTree bool
}

// Viewpoint relates recorded workspaces to one that is in use.
type Viewpoint struct {
	workspace string
	repo      gitrepo.Repository
	place     events.Place
	today     map[string]events.Place // of the workspaces that were recorded with none
	held      map[string]bool         // whether the repository has a commit
}

// From returns the viewpoint of a workspace.
func From(workspace string) *Viewpoint {
	v := &Viewpoint{workspace: workspace, repo: Find(workspace), today: map[string]events.Place{}, held: map[string]bool{}}
	v.place = placeIn(v.repo, workspace)
	for _, commit := range v.place.Commits {
		v.held[commit] = true
	}
	return v
}

// maxCommits bounds those of one place that are looked for. An import may list any number.
const maxCommits = 4

// LookForClones lets Relate know the other clones of the repository among these. It
// runs git once, unless their places tell already.
func (v *Viewpoint) LookForClones(ctx context.Context, all []Recorded) {
	asked := map[string]bool{}
	var commits []string
	for _, recorded := range all {
		if v.repo.Common == "" || v.Relate(recorded).Here != "" {
			continue
		}
		listed := v.placeOf(recorded).Commits
		for _, commit := range listed[:min(len(listed), maxCommits)] {
			if !asked[commit] && IsCommit(commit) {
				asked[commit], commits = true, append(commits, commit)
			}
		}
	}
	for _, commit := range Held(ctx, v.repo, commits) {
		v.held[commit] = true
	}
}

func (v *Viewpoint) placeOf(recorded Recorded) events.Place {
	if recorded.Place.Folder != "" || !filepath.IsAbs(recorded.Workspace) {
		return recorded.Place
	}
	if _, known := v.today[recorded.Workspace]; !known {
		v.today[recorded.Workspace] = PlaceOf(filepath.Clean(recorded.Workspace))
	}
	return v.today[recorded.Workspace]
}

// Relate tells where a recorded workspace is now.
func (v *Viewpoint) Relate(recorded Recorded) Relation {
	if recorded.Workspace == v.workspace {
		return Relation{Here: v.workspace, SameTree: true}
	}
	place := v.placeOf(recorded)
	here := filepath.Join(v.repo.Top, place.Folder)
	sameTree := place.Tree != "" && place.Tree == v.place.Tree || recorded.Workspace == here
	sameRepository := place.Repository != "" && place.Repository == v.place.Repository ||
		slices.ContainsFunc(place.Commits, func(commit string) bool { return v.held[commit] })
	if !sameTree && !sameRepository || !usable(place.Folder, here) {
		return Relation{}
	}
	return Relation{Here: here, SameTree: sameTree}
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
