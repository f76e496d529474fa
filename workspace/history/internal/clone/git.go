package clone

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/gitrepo"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/internal/worktree"
	"github.com/kamaji/kamaji/workspace/history/internal/gitmove"
	"github.com/kamaji/kamaji/workspace/ignore"
)

// repository gives a copy a git folder of its own, with the HEAD, index, refs and
// settings of the work tree whose top is at original. `git worktree` would write
// to the user's repository, and share its branches and stash.
func (p *Plan) repository(ctx context.Context, original, to string) error {
	own, common := ignore.GitDirs(original)
	if own == "" {
		return errors.New("it is not a repository")
	}
	err := errors.Join(os.MkdirAll(filepath.Join(to, "objects", "info"), 0o755), os.MkdirAll(filepath.Join(to, "refs"), 0o755))
	for _, name := range [...]string{"refs", "packed-refs", "reftable", "shallow", "info", "hooks"} {
		err = errors.Join(err, p.copyTree(ctx, filepath.Join(common, name), filepath.Join(to, name), copyFile))
	}
	entries, unlisted := os.ReadDir(own)
	for _, entry := range entries {
		if name := entry.Name(); name == "HEAD" || name == "index" || strings.HasPrefix(name, "sharedindex.") {
			err = errors.Join(err, copyFile(filepath.Join(own, name), filepath.Join(to, name)))
		}
	}
	objects := filepath.Join(common, "objects")
	if p.Share {
		err = errors.Join(err, os.WriteFile(filepath.Join(to, "objects", "info", "alternates"), []byte(objects+"\n"), 0o644))
	} else {
		err = errors.Join(err, p.copyTree(ctx, objects, filepath.Join(to, "objects"), linkOrCopy))
	}
	config, _ := os.ReadFile(filepath.Join(common, "config")) // git does without one
	return errors.Join(err, unlisted, os.WriteFile(filepath.Join(to, "config"), detached(config), 0o644))
}

// restoreGit gives the git folder of a copy the state that the plan holds, if it holds one.
func (p *Plan) restoreGit(dir string) error {
	if p.Git == nil {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range gitmove.StateNames() {
		err = errors.Join(err, root.RemoveAll(name))
	}
	state := Plan{Files: p.Git, Content: p.Content}
	for name := range p.Git {
		err = errors.Join(err, state.create(root, name))
	}
	if len(state.left) > 0 {
		return errors.New(state.left[0].Path + " of that time is lost: " + state.left[0].Reason)
	}
	config, _ := root.ReadFile("config") // git does without one
	return errors.Join(err, root.MkdirAll("refs", 0o755), root.WriteFile("config", detached(config), 0o644))
}

// ResetGit is restoreGit for a copy at To that was made earlier, in a folder.
func (p Plan) ResetGit(ctx context.Context, in string) error {
	top := userfile.FromRoot(p.To)[0]
	if p.Git == nil || !strings.HasPrefix(top, in+"/") {
		return nil
	}
	// A link that a command put there could lead to a real repository.
	if info, err := os.Lstat(filepath.Join(top, ".git")); err != nil || !info.IsDir() {
		return nil
	}
	err := p.restoreGit(filepath.Join(top, ".git"))
	if top != p.To {
		skipOutside(ctx, top, strings.TrimPrefix(p.To, top+"/"))
	}
	return err
}

// linkOrCopy shares the objects themselves, which never change.
func linkOrCopy(from, to string) error {
	if filepath.Base(filepath.Dir(from)) != "info" && os.Link(from, to) == nil {
		return nil
	}
	return copyFile(from, to)
}

// detached drops the settings that tie a repository to a work tree, or to none.
func detached(config []byte) []byte {
	return bytes.Join(slices.DeleteFunc(slices.Collect(bytes.Lines(config)), func(line []byte) bool {
		key, _, _ := strings.Cut(strings.ToLower(string(line)), "=")
		return slices.Contains([]string{"worktree", "bare", "fsmonitor"}, strings.TrimSpace(key))
	}), nil)
}

// Surround makes an empty folder for the copy of From, in a new one, and
// returns it. A workspace that is part of a repository gets the folders above it
// too, with their tracked files, such as go.mod, and git is told not to miss the rest.
func (p Plan) Surround(ctx context.Context, in string) (string, error) {
	workspace, top := p.From, topOf(p.From, in)
	p.From, p.To = top, filepath.Join(in, filepath.Base(filepath.Join("/root", top)))
	inner := p.To + strings.TrimPrefix(workspace, top)
	if err := errors.Join(Remove(in), os.MkdirAll(filepath.Dir(in), 0o700), os.MkdirAll(inner, 0o755)); err != nil || top == workspace {
		return inner, err
	}
	if err := cmp.Or(p.repository(ctx, top, filepath.Join(p.To, ".git")), p.restoreGit(filepath.Join(p.To, ".git"))); err != nil {
		return "", err
	}
	// The rest is only context, and needs git, so it may fail.
	part := strings.TrimPrefix(workspace, top+"/")
	for path := range strings.SplitSeq(skipOutside(ctx, p.To, part), "\x00") {
		if folder, _ := filepath.Split(path); path != "" && strings.HasPrefix(part, folder) {
			_ = p.takeAlong(ctx, Omitted{Path: path})
		}
	}
	for above := part; above != "."; {
		above = filepath.Dir(above)
		for _, name := range [...]string{"node_modules", ignore.FileName} {
			_ = p.takeAlong(ctx, Omitted{Path: filepath.Join(above, name)})
		}
	}
	return inner, nil
}

// topOf returns the top of the repository that a workspace is part of, or else
// the workspace. One that holds the copies too, such as a home folder's, is no project.
func topOf(workspace, copies string) string {
	for top := workspace; !strings.HasPrefix(copies, strings.TrimSuffix(top, "/")+"/"); top = filepath.Dir(top) {
		if own, _ := ignore.GitDirs(top); own != "" {
			return top
		}
	}
	return workspace
}

// skipOutside tells git not to miss the files outside a part of a copy, and lists them.
func skipOutside(ctx context.Context, top, part string) string {
	r := gitrepo.Repository{Top: top, Own: filepath.Join(top, ".git")}
	outside, _ := worktree.Git(ctx, r, "ls-files", "-z", "--", ":(exclude,literal)"+part).Output()
	skip := worktree.Git(ctx, r, "update-index", "--skip-worktree", "-z", "--stdin")
	skip.Stdin = bytes.NewReader(outside)
	_ = skip.Run()
	return string(outside)
}
