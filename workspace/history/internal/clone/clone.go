// Package clone fills a folder with a workspace's files, so that the project's checks and
// git commands work there. Only [Repository.KeepCommits] writes to the original.
package clone

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/copypath"
	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
)

// Plan is a copy to be made.
type Plan struct {
	From, To string
	// Current is the latest snapshot, for a copy of the workspace as it is now. Its files come from the
	// disk, build output too, and it shares the original's git objects and very large installed files.
	Current *snapshot.Tree
	Omitted []Omitted // taken from From as it is now
	// Fits, if set, reports whether the disk has room for so many bytes of those.
	Fits func(bytes int64) bool
	// Exclude is a folder that is never copied.
	Exclude string
	// Project is the user's own workspace, if From is itself a copy of it.
	Project string

	// The rest is for a copy of an earlier time.
	Files    map[string]events.FileState
	Content  func(events.FileState) (io.ReadCloser, error)
	Modified map[string]time.Time // since tools list and build by it
	// Git holds the files of the repository's state. With none, that is as it is now.
	Git map[string]events.FileState
	// Time, if set, keeps out the build output and the files above the workspace that were written later.
	Time time.Time

	tops copypath.Mapping
	Built
}

// Built tells of a copy that has been made.
type Built struct {
	Lacks        []events.LeftOut `json:"lacks,omitempty"`
	Repositories []Repository     `json:"repositories,omitempty"` // of a current copy
}

// Build fills the place that [Plan.PlaceIn] or [Plan.PlaceAt] has made.
func (p Plan) Build(ctx context.Context) (Built, error) {
	kept, modes := p.listCurrent()
	omitted, err := p.takeAlong(ctx)
	if err == nil {
		err = p.copyFolders(ctx, append(kept, omitted...))
	}
	if err == nil && p.Current == nil {
		err = errors.Join(p.restore(ctx, modes), p.rewindSurroundings(ctx))
	}
	if err != nil {
		return p.Built, err
	}
	return p.Built, setModes(p.To, modes)
}

// setModes comes last, and goes from the inside out, since a folder may be read-only.
func setModes(dir string, modes map[string]uint32) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(modes))) {
		if err := root.Chmod(name, fs.FileMode(modes[name]).Perm()); err != nil {
			return err
		}
	}
	return nil
}

// fromTop turns a path in the workspace into one in the work tree.
func (p *Plan) fromTop(name string) string {
	return path.Join("."+strings.TrimPrefix(p.To, p.tops.Copy), name)
}

// listCurrent returns the files of a current copy by folder, and the folders' modes. It adds the rest to Omitted.
func (p *Plan) listCurrent() (folders []folder, modes map[string]uint32) {
	modes = map[string]uint32{}
	if p.Current == nil {
		return nil, modes
	}
	at, folders := map[string]int{"": 0}, []folder{{path: p.fromTop(".")}}
	p.Current.Walk(func(name string, entry *snapshot.Entry) {
		switch above, base := path.Split(name); {
		case entry.Omitted != snapshot.Kept:
			p.Omitted = append(p.Omitted, Omitted{Path: name, Folder: entry.IsFolder(), Why: entry.Omitted})
		case entry.IsFolder():
			at[name+"/"], modes[name] = len(folders), entry.State().Mode
			folders = append(folders, folder{path: p.fromTop(name)})
		default:
			in := &folders[at[above]]
			in.names = append(in.names, base)
		}
	})
	return folders, modes
}

// restore writes the files of an earlier time, and adds the folders' modes to those to be set.
func (p *Plan) restore(ctx context.Context, modes map[string]uint32) error {
	root, err := os.OpenRoot(p.To)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range slices.Sorted(maps.Keys(p.Files)) {
		if err := errors.Join(p.create(root, name), ctx.Err()); err != nil {
			return err
		}
		if state := p.Files[name]; state.Kind == events.Folder {
			modes[name] = state.Mode
		}
	}
	for name, modified := range p.Modified {
		if info, err := root.Lstat(name); err == nil && info.Mode().Type() != fs.ModeSymlink {
			_ = root.Chtimes(name, modified, modified)
		}
	}
	return nil
}

func (p *Plan) create(root *os.Root, path string) error {
	state := p.Files[path]
	if state.Kind == events.Folder {
		return root.MkdirAll(path, 0o755)
	}
	content, err := p.Content(state)
	if err != nil {
		p.leaveOut(path, err)
		return nil
	}
	defer content.Close()
	var target []byte
	if state.Kind == events.Symlink {
		if target, err = io.ReadAll(io.LimitReader(content, events.MaxFileBody)); err != nil {
			return err
		}
	}
	put := func() error {
		if state.Kind == events.Symlink {
			return root.Symlink(p.tops.InCopy(string(target)), path)
		}
		file, err := root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Chmod(fs.FileMode(state.Mode).Perm()), file.Close())
	}
	// An ignored file may lack its folder, or have come with a dependency.
	if err = put(); errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
		if err = errors.Join(root.MkdirAll(filepath.Dir(path), 0o755), root.RemoveAll(path)); err == nil {
			err = put()
		}
	}
	return err
}

// Remove is [workspace.RemoveTree].
func Remove(dir string) error { return workspace.RemoveTree(dir) }
