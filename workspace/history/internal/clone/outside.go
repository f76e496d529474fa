package clone

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/gitrepo"
	"github.com/kamaji/kamaji/workspace/worktree"
)

// indexStates has the kinds of file in git's index, by their modes there.
var indexStates = map[string]events.FileState{
	"100644": {Kind: events.RegularFile, Mode: 0o644},
	"100755": {Kind: events.RegularFile, Mode: 0o755},
	"120000": {Kind: events.Symlink},
}

// rewindOutside restores the work tree outside the workspace, which has no snapshots, to the plan's time. A file
// that has not been written since stays as it is, committed or not. Any other comes from the index of that time.
func (p *Plan) rewindOutside(ctx context.Context) error {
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
		arguments := slices.Concat([]string{"ls-files", "-z"}, options, []string{"--", ":(exclude,literal)" + p.fromTop(".")})
		listed, _ := worktree.Git(ctx, r, arguments...).Output()
		return strings.FieldsFunc(string(listed), func(r rune) bool { return r == 0 })
	}
	for _, name := range list("--others", "--exclude-standard") {
		info, statErr := os.Lstat(filepath.Join(p.tops.Original, name))
		if statErr == nil && !info.IsDir() && info.ModTime().After(p.Time) {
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
	info, statErr := os.Lstat(original)
	if statErr != nil { // the folder tells whether it was deleted by then
		info, _ = os.Lstat(filepath.Dir(original))
	}
	if info != nil && !info.ModTime().After(p.Time) {
		copied, copyErr := root.Lstat(name)
		switch {
		case statErr != nil:
			return root.RemoveAll(name)
		case copyErr == nil && copied.ModTime().Equal(info.ModTime()):
			return nil
		case info.Mode().IsRegular():
			state = events.FileState{Kind: events.RegularFile, Mode: uint32(info.Mode() & fs.ModePerm)}
			read = func() ([]byte, error) { return workspace.ReadFile(p.tops.Original, name, events.MaxFileBody) }
		}
	}
	one := Plan{tops: p.tops, Files: map[string]events.FileState{name: state}}
	one.Content = func(events.FileState) (io.ReadCloser, error) {
		content, err := read()
		return io.NopCloser(bytes.NewReader(content)), err
	}
	err := one.create(root, name)
	p.Lacks = append(p.Lacks, one.Lacks...)
	return err
}
