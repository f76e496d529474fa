package shell

import (
	"io/fs"
	"path"
	"strings"
)

// followLinks records what the links under a folder lead to: all of them, or just
// those whose own names the filter takes.
func (c *call) followLinks(tree Read, byName bool, seen map[string]bool) {
	if seen[tree.Path] || path.IsAbs(tree.Path) && len(seen) > 0 { // a link that leads outside already needs approval
		return
	}
	seen[tree.Path] = true
	err := c.disk.Walk(tree.Path, func(file string, entry fs.DirEntry) bool {
		if entry.Type()&fs.ModeSymlink == 0 || byName && !tree.Takes(entry.Name(), false) {
			return true
		}
		target, ok := c.locate(word{text: c.disk.Abs(file)})
		if ok && c.disk.IsFolder(target) {
			c.Reads = append(c.Reads, Read{Path: target, Depth: tree.Depth, Filter: tree.Filter})
			c.followLinks(c.Reads[len(c.Reads)-1], byName, seen)
		} else if ok && tree.Takes(entry.Name(), false) {
			c.Reads = append(c.Reads, Read{Path: target, Depth: min(tree.Depth, Content)})
		}
		return false
	})
	if err != nil {
		c.refuse("reads all of %s, and %v", tree.Path, err)
	}
}

// listing is the output of a command that prints the names of files under some
// folders, as find does. With no roots it stands for any text.
type listing struct {
	roots []string // resolved
	Filter
	// unsplit is set if each name arrives whole, whatever it holds, and cannot
	// start with a dash.
	unsplit bool
}

func (l *listing) known() bool { return l != nil && len(l.roots) > 0 }

// split returns the listing as it is once something has cut it into lines or words.
func (l *listing) split() *listing {
	if l == nil {
		return nil
	}
	return &listing{roots: l.roots, Filter: l.Filter}
}

// lists records that the command prints names from under the folders that it was given.
func (c *call) lists(roots []word, filter Filter) *listing {
	names := &listing{Filter: filter}
	for _, root := range roots {
		file, ok := c.existing(root)
		if !ok || unsafeName(root.text) {
			return nil
		}
		names.roots = append(names.roots, file)
	}
	return names
}

// unsafeName reports whether a path could be taken for a flag, or for other paths.
func unsafeName(file string) bool {
	return strings.ContainsAny(file, " \t\n'\"\\*?[") || strings.Contains("/"+file, "/-")
}

func (c *call) readListed(names *listing, depth Depth) {
	for _, root := range names.roots {
		tree := Read{Path: root, Depth: Tree, Filter: names.Filter}
		if depth == Names {
			tree.Depth = Names
		}
		if depth == Tree { // it enters a listed folder, whatever the names in it
			tree.Filter = Filter{}
		}
		c.Reads = append(c.Reads, tree)
		c.followLinks(tree, true, map[string]bool{})
		if names.unsplit {
			continue
		}
		_ = c.disk.Walk(root, func(file string, entry fs.DirEntry) bool { // followLinks has reported any failure
			if names.Takes(entry.Name(), false) && unsafeName(strings.TrimPrefix(file, root)) {
				c.refuse("may be given %q, which would not reach it as one name", file)
			}
			return c.why == ""
		})
	}
}
