package clone

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/gitrepo"
	"github.com/kamaji/kamaji/workspace/worktree"
)

// indexStates has the kinds of file in git's index, by their modes there.
var indexStates = map[string]events.FileState{
	"100644": {Kind: events.RegularFile, Mode: 0o644}, "100755": {Kind: events.RegularFile, Mode: 0o755}, "120000": {Kind: events.Symlink},
}

// rewindSurroundings puts the work tree outside the workspace, of which there are no snapshots,
// back to the plan's time. A file that has not been written since is as it is, uncommitted or not.
// Any other is as the index of that time has it.
func (p *Plan) rewindSurroundings(ctx context.Context) error {
	if p.To == p.tops.Copy || p.Git == nil {
		return nil
	}
	root, err := os.OpenRoot(p.tops.Copy)
	if err != nil {
		return err
	}
	defer root.Close()
	r := gitrepo.Repository{Top: p.tops.Copy, Own: filepath.Join(p.tops.Copy, gitName)}
	list := func(options ...string) []string {
		listed, _ := worktree.Git(ctx, r, append(append([]string{"ls-files", "-z"}, options...), "--", ":(exclude,literal)"+p.fromTop("."))...).Output()
		return strings.FieldsFunc(string(listed), func(r rune) bool { return r == 0 })
	}
	for _, name := range list("--others", "--exclude-standard") {
		if info, missing := os.Lstat(filepath.Join(p.tops.Original, name)); missing == nil && !info.IsDir() && info.ModTime().After(p.Time) {
			err = errors.Join(err, root.Remove(name))
		}
	}
	for _, line := range list("--stage") {
		entry, name, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(entry); len(fields) == 3 && indexStates[fields[0]].Kind != "" {
			err = errors.Join(err, p.rewindTracked(root, name, indexStates[fields[0]], func() ([]byte, error) {
				return worktree.Git(ctx, r, "cat-file", "blob", fields[1]).Output()
			}))
		}
	}
	return errors.Join(err, ctx.Err())
}

func (p *Plan) rewindTracked(root *os.Root, name string, state events.FileState, read func() ([]byte, error)) error {
	original := filepath.Join(p.tops.Original, name)
	info, missing := os.Lstat(original)
	if missing != nil { // the folder tells whether it was deleted by then
		info, _ = os.Lstat(filepath.Dir(original))
	}
	if info != nil && !info.ModTime().After(p.Time) {
		copied, absent := root.Lstat(name)
		switch {
		case missing != nil:
			return root.RemoveAll(name)
		case absent == nil && copied.ModTime().Equal(info.ModTime()):
			return nil
		case info.Mode().IsRegular():
			state = events.FileState{Kind: events.RegularFile, Mode: uint32(info.Mode() & fs.ModePerm)}
			read = func() ([]byte, error) { return workspace.ReadFile(p.tops.Original, name, events.MaxFileBody) }
		}
	}
	one := Plan{tops: p.tops, Files: map[string]events.FileState{name: state}, Content: func(events.FileState) (io.ReadCloser, error) {
		content, err := read()
		return io.NopCloser(bytes.NewReader(content)), err
	}}
	err := one.create(root, name)
	p.Lacks = append(p.Lacks, one.Lacks...)
	return err
}
