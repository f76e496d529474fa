package clone

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/workspace/gitrepo"
	"github.com/kamaji/kamaji/workspace/worktree"
)

// KeptRefs is where a repository keeps the commits that were made in copies of it.
const KeptRefs = "refs/kamaji/"

// Repository is a work tree in a copy.
type Repository struct {
	Original string   `json:"original"`
	Copy     string   `json:"copy"`
	Tips     []string `json:"tips,omitempty"` // the targets of its refs when it was made
}

func (r Repository) git(ctx context.Context, arguments ...string) *exec.Cmd {
	return worktree.Git(ctx, gitrepo.Repository{Top: r.Copy, Own: filepath.Join(r.Copy, gitName)}, arguments...)
}

// refs returns the targets of the copy's refs and HEAD. There are none without a commit, or without git.
func (r Repository) refs(ctx context.Context) map[string]string {
	return listRefs(r.git(ctx, "show-ref", "--head"))
}

func listRefs(showRef *exec.Cmd) map[string]string {
	listed, _ := showRef.Output()
	refs := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		if object, name, found := strings.Cut(strings.TrimSpace(line), " "); found {
			refs[name] = object
		}
	}
	return refs
}

// KeepCommits gives the original what was committed, tagged or stashed in the copy, under
// [KeptRefs] and a label, and returns those refs. It is safe to repeat.
func (r Repository) KeepCommits(ctx context.Context, label string) ([]string, error) {
	// A link that a command put there could lead to another project's history.
	if own, _ := filepath.EvalSymlinks(filepath.Join(r.Copy, gitName)); own != filepath.Join(r.Copy, gitName) {
		return nil, nil
	}
	refs := r.refs(ctx)
	if refs["refs/stash"] != "" {
		stashes, _ := r.git(ctx, "rev-list", "--walk-reflogs", "refs/stash").Output() // a copy starts with no log
		for i, object := range strings.Fields(string(stashes)) {
			refs[fmt.Sprint("refs/stashes/", i)] = object
		}
		delete(refs, "refs/stash")
	}
	// A commit that was made on a detached HEAD, and left behind by a checkout, is only in the reflog.
	worktree.Lines(filepath.Join(r.Copy, gitName), "logs/HEAD", 0, func(line string) bool {
		left, _, _ := strings.Cut(line, " ")
		if strings.Contains(line, "\tcheckout: moving from "+left) && !slices.Contains(slices.Collect(maps.Values(refs)), left) {
			refs["refs/left/"+left[:min(len(left), 10)]] = left
		}
		return true
	})
	kept := keptRefs(refs, listRefs(worktree.Git(ctx, worktree.Find(r.Original), "show-ref")), r.Tips, label)
	if len(kept) == 0 {
		return nil, nil
	}
	names := slices.Sorted(maps.Keys(kept))
	var wanted, updates strings.Builder
	for _, name := range names {
		fmt.Fprintf(&wanted, "%s\n", kept[name])
		fmt.Fprintf(&updates, "update %s %s\n", name, kept[name])
	}
	for _, tip := range r.Tips {
		fmt.Fprintf(&wanted, "^%s\n", tip)
	}
	if err := r.sendObjects(ctx, wanted.String()); err != nil {
		return nil, err
	}
	update := worktree.Git(ctx, worktree.Find(r.Original), "update-ref", "--stdin")
	update.Stdin = strings.NewReader(updates.String())
	return names, run(update)
}

// keptRefs picks the refs with a new target, and the tags that the original lacks, under their new names.
func keptRefs(refs, original map[string]string, tips []string, label string) map[string]string {
	kept := map[string]string{}
	for name, object := range refs {
		switch _, known := slices.BinarySearch(tips, object); {
		case known && (!strings.HasPrefix(name, "refs/tags/") || original[name] != ""):
		case name == "HEAD", strings.HasPrefix(name, "refs/remotes/"):
		case strings.HasPrefix(name, KeptRefs): // from a copy of this copy
			kept[name] = object
		default:
			kept[KeptRefs+label+strings.TrimPrefix(name, "refs")] = object
		}
	}
	head := refs["HEAD"]
	if _, known := slices.BinarySearch(tips, head); head != "" && !known && !slices.Contains(slices.Collect(maps.Values(kept)), head) {
		kept[KeptRefs+label+"/detached"] = head
	}
	return kept
}

// sendObjects sends a pack, so that the original's git computes each object's id itself.
func (r Repository) sendObjects(ctx context.Context, revisions string) error {
	pack := r.git(ctx, "pack-objects", "--revs", "--local", "--stdout", "--quiet")
	unpack := worktree.Git(ctx, worktree.Find(r.Original), "unpack-objects", "-q")
	pack.Stdin = strings.NewReader(revisions)
	packed, err := pack.StdoutPipe()
	if err == nil {
		err = pack.Start()
	}
	if err != nil {
		return err
	}
	unpack.Stdin = packed
	err = run(unpack)
	_ = packed.Close()
	_ = pack.Wait() // a truncated pack fails to unpack
	return err
}

func run(command *exec.Cmd) error {
	output, err := command.CombinedOutput()
	if err != nil {
		return fmt.Errorf("git failed: %s (%w)", bytes.TrimSpace(output), err)
	}
	return nil
}
