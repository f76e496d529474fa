package events

import (
	"cmp"
	"strings"
)

// Place tells where a workspace is, in terms that outlast its path.
type Place struct {
	// Folder is the workspace, relative to the top of its working tree. Outside a
	// repository the workspace is its own top.
	Folder string `json:"folder,omitempty"`
	// Tree stands for that top folder, and Repository for the git folder that linked
	// working trees share. A rename keeps each, and a copy does not.
	Tree       string `json:"tree,omitempty"`
	Repository string `json:"repository,omitempty"`
	// Commits are some that the repository had, by which another clone knows it.
	Commits []string `json:"commits,omitempty"`
}

// Top returns the top of the working tree of a workspace that is at this place.
func (p Place) Top(workspace string) string { return strings.TrimSuffix(workspace, "/"+p.Folder) }

// Saw gives a place that had no commit the first that a call finds or makes.
func (p *Place) Saw(move HeadMove) {
	if commit := cmp.Or(move.Before.Commit, move.After.Commit); commit != "" && p.Folder != "" && len(p.Commits) == 0 {
		p.Commits = []string{commit}
	}
}

// Head is what git's HEAD names. It has no branch if it is detached, and no commit
// before the first.
type Head struct {
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
}

// HeadMove is where HEAD was when a call began and, if it moved, where it went.
type HeadMove struct {
	Before Head `json:"before,omitzero"`
	After  Head `json:"after,omitzero"`
	// Via lists the commits that it went to, in order.
	Via []string `json:"via,omitempty"`
	// Aborted is set if a merge, rebase or cherry-pick that was under way was given up.
	Aborted bool `json:"aborted,omitempty"`
}
