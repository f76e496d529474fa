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
	"github.com/kamaji/kamaji/internal/copypath"
)

// Plan is a copy to be made.
type Plan struct {
	From, To string
	// Current is set for a copy of the workspace as it is now. Its files come from the disk, build
	// output too, and it shares the original's git objects and very large installed files.
	Current bool
	Files   map[string]events.FileState
	Omitted []Omitted // taken from From as it is now
	// Fits, if set, reports whether the disk has room for so many bytes of those.
	Fits func(bytes int64) bool
	// Exclude is a folder that is never copied.
	Exclude string
	// Project is the user's own workspace, if From is itself a copy of it.
	Project string

	// The rest is for a copy of an earlier time.
	Content  func(events.FileState) (io.ReadCloser, error)
	Modified map[string]time.Time // since tools list and build by it
	// Git holds the files of the repository's state. With none, that is as it is now.
	Git map[string]events.FileState

	tops copypath.Mapping
	Built
}

// Built tells of a copy that has been made.
type Built struct {
	Lacks        []events.LeftOut `json:"lacks,omitempty"`
	Repositories []Repository     `json:"repositories,omitempty"` // of a current copy
}

// Build fills To, which must be an empty folder.
func (p Plan) Build(ctx context.Context) (Built, error) {
	if p.tops == (copypath.Mapping{}) {
		p.tops = copypath.Mapping{Original: p.From, Copy: p.To}
	}
	root, err := os.OpenRoot(p.To)
	if err != nil {
		return Built{}, err
	}
	defer root.Close()
	paths := slices.Sorted(maps.Keys(p.Files))
	folders, err := p.takeAlong(ctx, p.Omitted)
	if err == nil && p.Current {
		folders, err = p.addFolders(folders, paths)
	}
	if err == nil {
		err = p.copyFolders(ctx, folders)
	}
	if err == nil && !p.Current {
		err = p.restore(ctx, root, paths)
	}
	for _, name := range slices.Backward(paths) {
		if state := p.Files[name]; err == nil && state.Kind == events.Folder {
			err = root.Chmod(name, fs.FileMode(state.Mode).Perm())
		}
	}
	return p.Built, err
}

// fromTop turns a path in the workspace into one in the work tree.
func (p *Plan) fromTop(name string) string {
	return path.Join("."+strings.TrimPrefix(p.To, p.tops.Copy), name)
}

// addFolders makes the folders among the plan's files, and lists the others by folder.
func (p *Plan) addFolders(folders []folder, paths []string) ([]folder, error) {
	at := map[string]int{".": len(folders)}
	folders = append(folders, folder{path: p.fromTop(".")})
	for _, name := range paths {
		if p.Files[name].Kind != events.Folder {
			in := &folders[at[path.Dir(name)]]
			in.names = append(in.names, path.Base(name))
			continue
		}
		if err := os.Mkdir(filepath.Join(p.To, name), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		at[name], folders = len(folders), append(folders, folder{path: p.fromTop(name)})
	}
	return folders, nil
}

// restore writes the files of an earlier time.
func (p *Plan) restore(ctx context.Context, root *os.Root, paths []string) error {
	for _, name := range paths {
		if err := errors.Join(p.create(root, name), ctx.Err()); err != nil {
			return err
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

// Remove deletes a copy, read-only folders too. It follows no link.
func Remove(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
