package events

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"strings"
)

// Place identifies a workspace in ways that survive a change of path.
type Place struct {
	// Folder is the workspace, relative to the top of its working tree. Outside a
	// repository the workspace is its own top.
	Folder string `json:"folder,omitempty"`
	// Tree identifies that top folder, and Repository the git folder that linked working trees share. A rename keeps
	// each, and a copy does not.
	Tree       string `json:"tree,omitempty"`
	Repository string `json:"repository,omitempty"`
	// Commits are some that the repository had, by which another clone knows it.
	Commits []string `json:"commits,omitempty"`
	// Remotes are digests of its remotes' addresses, for a clone that has none of those commits.
	Remotes []string `json:"remotes,omitempty"`
	// Subfolder identifies the workspace as Tree does the top, if they differ.
	Subfolder string `json:"subfolder,omitempty"`
	// Written has git's ids of some files that edits wrote, by path, while there is no commit
	// to be known by. It is folded from results, and never recorded.
	Written map[string]string `json:"-"`
}

// Top returns the top of the working tree of a workspace that is at this place.
func (p Place) Top(workspace string) string { return strings.TrimSuffix(workspace, "/"+p.Folder) }

const (
	maxWritten = 4
	// minWritten is the size in bytes below which a file tells nothing of its project.
	minWritten = 100
)

// Saw updates a place that has no commit from a call's result.
func (p *Place) Saw(result ToolFinished) {
	if p.Folder == "" || len(p.Commits) > 0 {
		return
	}
	if commit := cmp.Or(result.Head.Before.Commit, result.Head.After.Commit); commit != "" {
		p.Commits, p.Written = []string{commit}, nil
	} else if result.Diff != "" { // what a command generates is alike in many projects
		p.sawEdit(result.FileHistory)
	}
}

func (p *Place) sawEdit(files FileHistory) {
	for _, change := range files.Changes {
		delete(p.Written, change.Path)
		for _, body := range files.Bodies {
			if body.Of == change.After.Hash && len(body.Text) >= minWritten && len(p.Written) < maxWritten {
				if p.Written == nil {
					p.Written = map[string]string{}
				}
				p.Written[change.Path] = fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(body.Text), body.Text)))
			}
		}
	}
}

// Head is git's HEAD. It has no branch if it is detached, and no commit before the first.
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
	// Aborted is set if a merge, rebase or cherry-pick was aborted.
	Aborted bool `json:"aborted,omitempty"`
}
