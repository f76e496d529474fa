package history

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/copypath"
	"github.com/kamaji/kamaji/workspace/gitrepo"
	"github.com/kamaji/kamaji/workspace/pathglob"
	"github.com/kamaji/kamaji/workspace/secrets"
	"github.com/kamaji/kamaji/workspace/worktree"
)

// CommitRequest asks for a task's work as one commit on top of HEAD, on a new branch.
type CommitRequest struct {
	Branch, Message string
	// Environ is the user's environment, through which git finds their name, their settings and its filters.
	Environ []string
}

// committer runs git with the user's settings and no hooks. It never uses the user's index or work tree.
type committer struct {
	CommitRequest
	gitrepo.Repository
	parent string
	// scratch is the copy in which the commit is made, and scratchTop the top of its work tree.
	scratch    *site
	scratchTop string
}

func (c committer) git(ctx context.Context, dir, input string, variables []string, arguments ...string) (string, error) {
	command := worktree.Git(ctx, c.Repository, arguments...)
	command.Dir, command.Stdin = dir, strings.NewReader(input)
	command.Env = slices.DeleteFunc(slices.Clone(c.Environ), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return strings.HasPrefix(name, "GIT_") && !slices.ContainsFunc([]string{"GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_"},
			func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
	command.Env = append(append(command.Env, "GIT_DIR="+c.Own, "GIT_TERMINAL_PROMPT=0"), variables...)
	output, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = fmt.Errorf("git %s: %s", arguments[0], bytes.TrimSpace(exit.Stderr))
	}
	return strings.TrimSpace(string(output)), err
}

func (c committer) run(ctx context.Context, arguments ...string) (string, error) {
	return c.git(ctx, c.Top, "", nil, arguments...)
}

func (c committer) ref() string { return "refs/heads/" + c.Branch }

func newCommitter(ctx context.Context, request CommitRequest, folder string) (c committer, err error) {
	c = committer{CommitRequest: request, Repository: worktree.Find(folder)}
	if c.Own == "" {
		return c, bus.Invalid("%s is not in a git repository, so there can be no branch", folder)
	}
	if c.parent, err = c.run(ctx, "rev-parse", "--verify", "--quiet", "HEAD^{commit}"); errors.As(err, new(*exec.ExitError)) {
		return c, bus.Invalid("the repository has no commit for the branch to start from; commit first")
	} else if err != nil {
		return c, err
	}
	if _, err := c.run(ctx, "check-ref-format", c.ref()); err != nil || c.Branch == "HEAD" || c.Branch[0] == '-' {
		return c, bus.Invalid("%q is not a valid name for a branch", c.Branch)
	}
	if _, err := c.run(ctx, "var", "GIT_COMMITTER_IDENT"); err != nil {
		return c, bus.Invalid("git does not know who you are; set user.name and user.email with `git config`")
	}
	return c, nil
}

// inScratch runs git on the user's repository, with a scratch copy for its work tree and an index of its own. paths
// are given on standard input.
func (c committer) inScratch(ctx context.Context, paths []string, arguments ...string) (string, error) {
	var input strings.Builder
	for _, path := range paths {
		input.WriteString(path + "\x00")
	}
	apart := []string{"GIT_INDEX_FILE=" + filepath.Join(c.scratch.dir, "index"), "GIT_WORK_TREE=" + c.scratchTop}
	return c.git(ctx, c.scratch.Root, input.String(), apart, arguments...)
}

// resetToHead takes the user's uncommitted changes out of the scratch copy, through the copy's own repository.
func (c committer) resetToHead(ctx context.Context) error {
	own := []string{"GIT_DIR=" + filepath.Join(c.scratchTop, ".git"), "GIT_WORK_TREE=" + c.scratchTop}
	inside := ":(literal)" + workspace.Rel(c.scratchTop, c.scratch.Root)
	_, err := c.git(ctx, c.scratchTop, "", own, "reset", "--quiet", "--hard", "--no-recurse-submodules", c.parent)
	if err == nil {
		_, err = c.git(ctx, c.scratchTop, "", own, "clean", "--quiet", "--force", "-d", "--", inside)
	}
	if err = errors.Join(err, os.MkdirAll(c.scratch.Root, 0o755)); err == nil {
		_, err = c.inScratch(ctx, nil, "read-tree", c.parent)
	}
	return err
}

// prepareFiles makes each file of the work exactly as HEAD has it, since a reset skips those that the user has told git
// to overlook. It takes out of the work the ignored and the secret files that HEAD lacks.
func (c committer) prepareFiles(ctx context.Context, w *work) error {
	listed, err := c.inScratch(ctx, nil, "ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	modes := map[string]string{}
	for entry := range strings.SplitSeq(listed, "\x00") {
		mode, _, _ := strings.Cut(entry, " ")
		_, name, _ := strings.Cut(entry, "\t")
		modes[name] = mode
	}
	const submodule = "160000"
	secret := pathglob.New(c.scratch.Root, secrets.FilePatterns()...)
	var tracked []string
	var kept []events.FileChange
	for _, change := range w.changes {
		switch isFile := asFile(change.Before) != asFile(change.After); {
		case modes[change.Path] != "" && modes[change.Path] != submodule:
			tracked = append(tracked, change.Path)
		case secret.Covers(change.Path):
			w.skip(change.Path, "it may hold secrets")
			continue
		case change.Ignored:
			w.skip(change.Path, "git ignores it")
			continue
		case isFile:
			for folder := path.Dir(change.Path); folder != "."; folder = path.Dir(folder) {
				if modes[folder] == submodule || exists(filepath.Join(c.scratch.Root, folder, ".git")) {
					return bus.Invalid("%s is a repository of its own, and cannot be committed; leave it out with --except", folder)
				}
			}
			if change.Before.Hash != "" {
				_ = workspace.Remove(c.scratch.Root, change.Path) // the reset has removed most
			}
		}
		kept = append(kept, change)
	}
	w.changes = kept
	_, err = c.inScratch(ctx, tracked, "checkout-index", "--force", "-z", "--stdin")
	return err
}

// commit returns a commit of HEAD with some files as the scratch copy has them. If a crash came between making the
// branch and recording that, it returns the branch's commit.
func (c committer) commit(ctx context.Context, changes []events.FileChange) (string, error) {
	var removed, written []string // in that order, so that a file and a folder can take each other's place
	for _, change := range changes {
		if change.After.Hash != "" {
			written = append(written, change.Path)
		} else if change.Before.Hash != "" {
			removed = append(removed, change.Path)
		}
	}
	_, err := c.inScratch(ctx, removed, "update-index", "--force-remove", "-z", "--stdin")
	if err == nil {
		_, err = c.inScratch(ctx, written, "update-index", "--add", "-z", "--stdin")
	}
	if err != nil {
		return "", err
	}
	tree, err := c.inScratch(ctx, nil, "write-tree")
	if err != nil {
		return "", err
	}
	if old, _ := c.run(ctx, "rev-parse", c.parent+"^{tree}"); old == tree {
		return "", bus.Invalid("the task has no changes that could be committed")
	}
	if existing, _ := c.run(ctx, "rev-parse", "--verify", "--quiet", c.ref()); existing != "" {
		if has, _ := c.run(ctx, "rev-parse", existing+"^{tree}", existing+"^@"); has != tree+"\n"+c.parent {
			return "", bus.Invalid("there is already a branch %s; choose another name", c.Branch)
		}
		return existing, nil
	}
	arguments := []string{"commit-tree", "-p", c.parent, tree}
	if sign, _ := c.run(ctx, "config", "--type=bool", "commit.gpgSign"); sign == "true" {
		arguments = append(arguments, "-S")
	}
	return c.git(ctx, c.Top, strings.TrimSpace(c.Message)+"\n", nil, arguments...)
}

// createBranch never moves a branch.
func (c committer) createBranch(ctx context.Context, commit string) error {
	if existing, _ := c.run(ctx, "rev-parse", "--verify", "--quiet", c.ref()); existing == commit {
		return nil
	}
	_, err := c.run(ctx, "update-ref", "-m", "kamaji accept", c.ref(), commit, "")
	return err
}

// intoBranch checks the commit's own files, so a change to the workspace meanwhile does not matter.
func (a *acceptor) intoBranch(ctx context.Context) error {
	c, err := newCommitter(ctx, a.request.Commit, a.t.project())
	if err != nil {
		return err
	}
	scratch, changes, err := a.stageCommit(ctx, c)
	if err == nil && a.request.Check != nil {
		err = a.check(ctx, scratch)
	}
	if err != nil {
		return err
	}
	s, err := a.lockProject(ctx, a.t)
	if err != nil {
		return err
	}
	defer s.unlock()
	ctx = context.WithoutCancel(ctx)
	if err := s.ensureAllStored(ctx, a.t.content, changes); err != nil {
		return err
	}
	if err := c.createBranch(ctx, a.result.Commit); err != nil {
		return err
	}
	a.result.Branch = c.Branch
	if err := a.record(ctx, s, events.FileHistory{Changes: changes, Withheld: a.t.content.withheldAmong(s.Root, changes)}); err != nil {
		return err
	}
	a.removeCopies(ctx, s)
	return nil
}

// stageCommit merges the work with HEAD in a scratch copy, and makes the commit, which nothing refers to yet.
func (a *acceptor) stageCommit(ctx context.Context, c committer) (folder string, _ []events.FileChange, _ error) {
	s, err := a.lockProject(ctx, a.t)
	if err != nil {
		return "", nil, err
	}
	defer s.unlock()
	w, err := a.selectWork(ctx, s)
	if err != nil {
		return "", nil, err
	}
	scratch, err := a.newScratch(ctx, s)
	if err != nil {
		return "", nil, err
	}
	c.scratch, c.scratchTop = scratch, copypath.Of(scratch.Root, s.Root).Copy
	if c.scratchTop == "" || !exists(filepath.Join(c.scratchTop, ".git")) {
		return "", nil, bus.Invalid("the repository of %s holds Kamaji's state folder, so it cannot be copied for a commit", s.Root)
	}
	if err := c.resetToHead(ctx); err != nil {
		return "", nil, err
	}
	if err := c.prepareFiles(ctx, w); err != nil {
		return "", nil, err
	}
	changes, err := a.mergeInto(ctx, w, scratch.Root)
	if err != nil {
		const reason = "it does not merge with HEAD; if the task built on uncommitted changes, commit those first"
		for i := range a.result.Refused.Conflicts {
			a.result.Refused.Conflicts[i].Reason = reason
		}
		return "", nil, err
	}
	if err := w.content.refuseNewSecrets(ctx, changes); err != nil {
		return "", nil, err
	}
	if err := s.writeNewCopy(ctx, scratch.Root, w.content, changes); err != nil {
		return "", nil, err
	}
	a.result.Commit, err = c.commit(ctx, changes)
	return scratch.Root, changes, err
}

// refuseNewSecrets refuses to commit a value from the user's environment that a file does not already have.
func (l *contentSource) refuseNewSecrets(ctx context.Context, changes []events.FileChange) error {
	count := func(state events.FileState) int {
		if state.Large {
			return 0
		}
		content, _ := l.exact(ctx, state.Hash) // the merge has read it
		return strings.Count(l.options.Secrets.Mask(content), secrets.MaskPrefix) - strings.Count(content, secrets.MaskPrefix)
	}
	for _, change := range changes {
		if count(change.After) > count(change.Before) {
			return bus.Invalid("%s would put a secret from your environment in the commit; leave it out with --except", change.Path)
		}
	}
	return nil
}
