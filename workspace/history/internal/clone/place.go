package clone

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/copypath"
	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
	"github.com/kamaji/kamaji/workspace/ignore"
)

// PlaceIn makes an empty place for the copy in a folder of its own, laid out as package copypath
// says.
func (p *Plan) PlaceIn(ctx context.Context, dir string) error {
	top, tree := topOf(p.From, dir), filepath.Join(dir, copypath.TreeDir)
	p.tops = copypath.Mapping{Original: top, Copy: filepath.Join(tree, filepath.Base(filepath.Join("/root", top)))}
	project := cmp.Or(copypath.Of(p.placeOf(p.tops), p.Project).Original, top)
	err := errors.Join(
		workspace.RemoveTree(tree), workspace.RemoveTree(p.tops.Borrowed()),
		os.MkdirAll(dir, 0o700), os.MkdirAll(p.tops.Copy, 0o755), p.writeSiteCustomize(project),
	)
	if err != nil {
		return err
	}
	return p.PlaceAt(ctx, p.tops)
}

func (p *Plan) placeOf(tops copypath.Mapping) string {
	return filepath.Join(tops.Copy, strings.TrimPrefix(p.From, tops.Original))
}

// PlaceAt has the copy's work tree be an empty folder, and sets To. A workspace that is
// part of a repository gets the rest of the work tree too.
func (p *Plan) PlaceAt(ctx context.Context, tops copypath.Mapping) error {
	p.tops, p.To = tops, p.placeOf(tops)
	if err := os.MkdirAll(p.To, 0o755); err != nil || tops.Original == p.From {
		return err
	}
	if err := cmp.Or(p.repository(ctx, "."), p.restoreGit(filepath.Join(tops.Copy, gitName))); err != nil {
		return err
	}
	if p.Current != nil {
		skipOutside(ctx, tops.Copy, p.fromTop("."))
	}
	p.addSurroundings()
	return nil
}

// addSurroundings takes all else in the work tree as if it were ignored: it is only there to be read.
func (p *Plan) addSurroundings() {
	for inner, up := p.From, ".."; inner != p.tops.Original; inner, up = filepath.Dir(inner), up+"/.." {
		entries, _ := os.ReadDir(filepath.Dir(inner)) // what cannot be listed is of no use to the original either
		for _, entry := range entries {
			if name := entry.Name(); name != filepath.Base(inner) && name != gitName {
				p.Omitted = append(p.Omitted, Omitted{Path: up + "/" + name, Why: snapshot.Ignored})
			}
		}
	}
}

// topOf returns the top of the repository that a workspace is in, or else the workspace itself.
// A repository that also contains the copies, such as one in the home folder, does not count.
func topOf(root, copies string) string {
	for top := root; !workspace.Within(filepath.Dir(copies), top); top = filepath.Dir(top) {
		if own, _ := ignore.GitDirs(top); own != "" {
			return top
		}
	}
	return root
}
