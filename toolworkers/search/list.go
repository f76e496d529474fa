package search

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

// item is an entry of a listing.
type item struct {
	below  string
	depth  int
	kind   fs.FileMode
	size   int64
	target string // of a link
}

func (i item) name() string {
	if i.target != "" {
		return paths.Show(path.Base(i.below)) + " -> " + paths.Show(i.target)
	}
	return paths.Show(path.Base(i.below))
}

// slashed marks a folder.
func (i item) slashed() string {
	if i.kind.IsDir() {
		return i.name() + "/"
	}
	return i.name()
}

// items lists a scope level by level, folders first and then by name.
func (s *scope) items(ctx context.Context) ([]item, error) {
	var all gathered[item]
	err := s.walk(ctx, func(entry workspace.Entry) {
		if !s.readable(entry.Path) {
			return
		}
		next := item{below: entry.Below, depth: entry.Depth, kind: entry.Type}
		if entry.Type == fs.ModeSymlink {
			next.target, _ = entry.Readlink() // a link that has just gone is listed without it
		} else if info, err := entry.Stat(); err == nil {
			next.size = info.Size
		}
		all.add(next)
	})
	slices.SortFunc(all.items, func(a, b item) int {
		return cmp.Or(a.depth-b.depth, cmp.Compare(b.kind&fs.ModeDir, a.kind&fs.ModeDir),
			cmp.Compare(strings.ToLower(a.below), strings.ToLower(b.below)), cmp.Compare(a.below, b.below))
	})
	return all.items, err
}

type folderInput struct {
	Path string `json:"path,omitempty" jsonschema:"default ."`
	// Ignore is unlisted.
	Ignore []string `json:"ignore,omitempty"`
}

func (f finder) fileList() *tool.Tool {
	return f.listing("file_list", "List all that is in one directory, with sizes.", func(i item) string {
		switch i.kind {
		case fs.ModeDir:
			return "DIR  " + i.slashed()
		case fs.ModeSymlink:
			return "LINK " + i.name()
		case 0:
			return fmt.Sprintf("FILE %s (%d bytes)", i.name(), i.size)
		}
		return "SPECIAL " + i.name()
	})
}

func (f finder) listFiles() *tool.Tool {
	return f.listing("list_files", "List the names in one directory.", item.slashed)
}

func (f finder) listing(name, description string, format func(item) string) *tool.Tool {
	return tool.Define(tool.Definition[folderInput]{
		Name: name, Description: description, Family: family, Kind: tool.Read,
		Unlisted: []string{"ignore"},
		Synonyms: dropping(paths.Synonyms("path", "ignore ignore_globs exclude"), "limit", "all", "file_filtering_options", "respect_git_ignore"),
		FromText: func(text string) (folderInput, error) {
			path, err := paths.FromText(text)
			return folderInput{Path: path}, err
		},
		Subject: func(in folderInput) string { return in.Path },
		Effects: func(call *tool.Call, in folderInput) (events.Effects, error) { return paths.Reading(call, in.Path) },
		Run: func(ctx context.Context, call *tool.Call, in folderInput) (tool.Result, error) {
			unwanted, err := newGlobs(in.Ignore...)
			if err != nil {
				return tool.Result{}, err
			}
			s := f.in(call, &scope{hidden: everyName, ignored: true, depth: 1, skip: unwanted.filter})
			items, err := s.items(ctx)
			if err != nil {
				return tool.Result{}, err
			}
			// A walk passes over .git, but one folder's listing is of everything.
			if info, err := workspace.Stat(call.Workspace, path.Join(s.start, ".git")); err == nil && s.readable(path.Join(s.start, ".git")) {
				items = slices.Insert(items, 0, item{below: ".git", kind: info.Mode.Type(), size: info.Size})
			}
			lines := make([]string, len(items))
			for i := range items {
				lines[i] = format(items[i])
			}
			output := cmp.Or(strings.Join(lines, "\n"), paths.Show(s.start)+" is empty")
			return tool.Result{Output: output + s.notes(), Metadata: searchMetadata{Path: s.start, Count: len(items)}}, nil
		},
	})
}

func currentDirectory() *tool.Tool {
	type metadata struct {
		Path string `json:"path"`
	}
	return tool.Define(tool.Definition[struct{}]{
		Name: "get_current_directory", Family: family, Kind: tool.Read,
		Description:  "Give the workspace's absolute path, which relative paths start from.",
		IgnoresInput: true,
		Run: func(_ context.Context, call *tool.Call, _ struct{}) (tool.Result, error) {
			return tool.Result{Output: "Current directory: " + paths.Show(call.Workspace), Metadata: metadata{call.Workspace}}, nil
		},
	})
}
