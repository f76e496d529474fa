// Package clone fills a folder with a workspace's files, so that the project's
// checks and git commands work there. It never writes to the original.
package clone

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
	"github.com/kamaji/kamaji/workspace/ignore"
)

// maxOmittedBytes bounds the ignored and large files that a copy takes along.
const maxOmittedBytes = 1 << 30

// dependencies are the ignored folders that checks cannot do without. Others,
// such as build output, are made again.
var dependencies = []string{"node_modules", "bower_components", ".yarn", ".venv", "venv", "vendor", ".bundle", "Pods", "deps"}

// Omitted is something that snapshots leave out.
type Omitted struct {
	Path   string
	Folder bool
	Why    snapshot.Omission
}

// Plan is a copy to be made.
type Plan struct {
	From, To string
	Files    map[string]events.FileState
	Modified map[string]time.Time // for a copy that shares nothing, since tools list and build by it
	// Git holds the files of the repository's state. With none, that is as it is now.
	Git     map[string]events.FileState
	Content func(events.FileState) (io.ReadCloser, error)
	Omitted []Omitted // taken from From as it is now
	// Share links to the original's dependencies and git objects, which is fast,
	// but lets a command that rewrites a dependency in place reach the original.
	Share bool

	spent int64
	left  []events.LeftOut
}

// Build returns what the copy lacks.
func (p Plan) Build(ctx context.Context) ([]events.LeftOut, error) {
	root, err := os.OpenRoot(p.To)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, omitted := range p.Omitted {
		if err := p.takeAlong(ctx, omitted); err != nil {
			p.left = append(p.left, events.LeftOut{Path: omitted.Path, Reason: err.Error()})
		}
	}
	paths := slices.Sorted(maps.Keys(p.Files))
	for _, path := range paths {
		if err := errors.Join(p.create(root, path), ctx.Err()); err != nil {
			return nil, err
		}
	}
	for _, path := range slices.Backward(paths) {
		if state := p.Files[path]; state.Kind == events.Folder {
			if err := root.Chmod(path, fs.FileMode(state.Mode).Perm()); err != nil {
				return nil, err
			}
		}
	}
	if !p.Share {
		p.restoreTimes(root)
	}
	return p.left, nil
}

// restoreTimes passes over links, and over what was left out.
func (p *Plan) restoreTimes(root *os.Root) {
	for path, modified := range p.Modified {
		if info, err := root.Lstat(path); err == nil && info.Mode().Type() != fs.ModeSymlink {
			_ = root.Chtimes(path, modified, modified)
		}
	}
}

func (p *Plan) create(root *os.Root, path string) error {
	state := p.Files[path]
	if state.Kind == events.Folder {
		return root.MkdirAll(path, 0o755)
	}
	content, err := p.Content(state)
	if err != nil {
		p.left = append(p.left, events.LeftOut{Path: path, Reason: err.Error()})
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
			return root.Symlink(p.retarget(string(target)), path)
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

// retarget keeps a link that leads into the original from leading there from the copy.
func (p *Plan) retarget(target string) string {
	if rest, inside := strings.CutPrefix(target+"/", p.From+"/"); inside {
		return filepath.Join(p.To, rest)
	}
	return target
}

func (p *Plan) takeAlong(ctx context.Context, omitted Omitted) error {
	from, to := filepath.Join(p.From, omitted.Path), filepath.Join(p.To, omitted.Path)
	info, err := os.Lstat(from)
	switch {
	case err != nil:
		return errors.New("it is gone, and was not recorded: " + omitted.Why.String())
	case omitted.Why == snapshot.Special:
		return errors.New(omitted.Why.String())
	case info.IsDir() && omitted.Why != snapshot.Repository && !slices.Contains(dependencies, info.Name()):
		return p.takeFolder(ctx, omitted, from, to)
	case !info.IsDir() && p.spent+info.Size() > maxOmittedBytes:
		return errors.New(snapshot.TooLarge.String())
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	switch {
	case omitted.Why == snapshot.Repository:
		if err := p.repository(ctx, filepath.Dir(from), to); err != nil || omitted.Path != ".git" {
			return err
		}
		return p.restoreGit(to)
	case info.IsDir() && p.Share:
		return p.linkEntries(from, to)
	case !info.IsDir():
		p.spent += info.Size()
	}
	return p.copyTree(ctx, from, to, copyFile)
}

// takeFolder gives a copy that shares nothing an ignored folder of data. Today's build
// output would pass for that of the older files, so such a folder is made empty.
func (p *Plan) takeFolder(ctx context.Context, omitted Omitted, from, to string) error {
	switch left := errors.New(omitted.Why.String()); {
	case p.Share || omitted.Why != snapshot.Ignored || strings.HasPrefix(p.To, from+"/"):
		return left
	case ignore.IsOutput(filepath.Base(from)):
		return cmp.Or(os.MkdirAll(to, 0o755), left)
	}
	return p.copyTree(ctx, from, to, func(from, to string) error {
		info, err := os.Lstat(from)
		if err != nil {
			return err
		}
		if p.spent += info.Size(); p.spent > maxOmittedBytes {
			return errors.New("it was copied only in part: " + snapshot.TooLarge.String())
		}
		return copyFile(from, to)
	})
}

// linkEntries makes a real folder of links, so that it is ignored as the original
// is, and that what is added to it or removed from it stays in the copy.
func (p *Plan) linkEntries(from, to string) error {
	entries, err := os.ReadDir(from)
	if err = errors.Join(err, os.MkdirAll(to, 0o755)); err != nil {
		return err
	}
	for _, entry := range entries {
		source, name := filepath.Join(from, entry.Name()), entry.Name()
		switch target, notLink := os.Readlink(source); {
		case notLink == nil: // such as a package of the workspace's own, which must be the copy's
			err = errors.Join(err, os.Symlink(p.retarget(target), filepath.Join(to, name)))
		case entry.IsDir() && (name[0] == '@' || name == ".bin"):
			err = errors.Join(err, p.linkEntries(source, filepath.Join(to, name)))
		case name != ".cache":
			err = errors.Join(err, os.Symlink(source, filepath.Join(to, name)))
		}
	}
	return err
}

// copyTree copies a file or a folder, and does nothing if there is none.
func (p *Plan) copyTree(ctx context.Context, from, to string, transfer func(from, to string) error) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		destination := to + strings.TrimPrefix(path, from)
		switch {
		case err != nil || ctx.Err() != nil:
		case entry.IsDir():
			err = os.MkdirAll(destination, 0o755)
		case entry.Type().IsRegular():
			err = transfer(path, destination)
		case entry.Type() == fs.ModeSymlink:
			var target string
			if target, err = os.Readlink(path); err == nil {
				err = os.Symlink(p.retarget(target), destination)
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return errors.Join(err, ctx.Err())
	})
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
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
