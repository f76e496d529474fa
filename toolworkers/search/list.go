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
	"github.com/kamaji/kamaji/toolworkers/internal/refine"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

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

func (i item) nameWithSlash() string {
	if i.kind.IsDir() {
		return i.name() + "/"
	}
	return i.name()
}

// items lists a scope level by level, folders first and then by name.
func (s *scope) items(ctx context.Context) ([]item, error) {
	var all syncList[item]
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
			return "DIR  " + i.nameWithSlash()
		case fs.ModeSymlink:
			return "LINK " + i.name()
		case 0:
			return fmt.Sprintf("FILE %s (%d bytes)", i.name(), i.size)
		}
		return "SPECIAL " + i.name()
	})
}

func (f finder) listing(name, description string, format func(item) string) *tool.Tool {
	return tool.Define(tool.Definition[folderInput]{
		Name: name, Description: description, Family: family, Kind: tool.Read,
		Unlisted: []string{"ignore"},
		Synonyms: withIgnored(paths.Synonyms("path", "ignore ignore_globs exclude"),
			"limit", "all", "file_filtering_options", "respect_git_ignore"),
		FromText: paths.Input(func(path string) folderInput { return folderInput{Path: path} }),
		Subject:  func(in folderInput) string { return in.Path },
		Effects:  func(call *tool.Call, in folderInput) (events.Effects, error) { return paths.Reading(call, in.Path) },
		Run: func(ctx context.Context, call *tool.Call, in folderInput) (tool.Result, error) {
			excluded, err := newGlobs(in.Ignore...)
			if err != nil {
				return tool.Result{}, err
			}
			s := f.newScope(call, &scope{hidden: anyName, ignored: true, depth: 1, skip: excluded.filter})
			items, err := s.items(ctx)
			if err != nil {
				return tool.Result{}, err
			}
			// A walk skips .git, but a folder's listing shows everything.
			gitDir := path.Join(s.start, ".git")
			if info, err := workspace.Stat(call.Workspace, gitDir); err == nil && s.readable(gitDir) {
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

const (
	defaultDepth = 3
	lsTreeLimit  = 1000
	treeLimit    = 20_000
)

type lsTreeInput struct {
	Path   string   `json:"path,omitempty"`
	Depth  int      `json:"depth,omitempty" jsonschema:"default 3"`
	Ignore []string `json:"ignore,omitempty" jsonschema:"globs to leave out"`
}

func (f finder) lsTree() *tool.Tool {
	return tool.Define(tool.Definition[lsTreeInput]{
		Name: "ls_tree", Family: family, Kind: tool.Read, Description: "List a directory as a tree.",
		Refine:   refine.Min(0, "depth"),
		Synonyms: withIgnored(paths.Synonyms("path", "depth max_depth", "ignore exclude"), "offset", "limit"),
		FromText: paths.Input(func(path string) lsTreeInput { return lsTreeInput{Path: path} }),
		Subject:  func(in lsTreeInput) string { return in.Path },
		Effects:  func(call *tool.Call, in lsTreeInput) (events.Effects, error) { return paths.Reading(call, in.Path) },
		Run: func(ctx context.Context, call *tool.Call, in lsTreeInput) (tool.Result, error) {
			excluded, err := newGlobs(in.Ignore...)
			if err != nil {
				return tool.Result{}, err
			}
			s := f.newScope(call, &scope{depth: cmp.Or(in.Depth, defaultDepth), skip: excluded.filter})
			return s.renderTree(ctx, lsTreeLimit, func(i item) string {
				if i.kind.IsDir() {
					return "📁 " + i.nameWithSlash()
				}
				return "📄 " + i.name()
			})
		},
	})
}

type treeInput struct {
	Path   string `json:"path,omitempty" jsonschema:"default ."`
	Depth  int    `json:"max_depth,omitempty" jsonschema:"default 3"`
	Hidden bool   `json:"show_hidden,omitempty"`
}

func (f finder) tree() *tool.Tool {
	return tool.Define(tool.Definition[treeInput]{
		Name: "tree", Family: family, Kind: tool.Read,
		Description: "Show a project's structure as a tree, with an icon for each type of file.",
		Refine:      refine.Min(0, "max_depth"),
		Synonyms:    paths.Synonyms("path", "max_depth depth"),
		FromText:    paths.Input(func(path string) treeInput { return treeInput{Path: path} }),
		Subject:     func(in treeInput) string { return in.Path },
		Effects:     func(call *tool.Call, in treeInput) (events.Effects, error) { return paths.Reading(call, in.Path) },
		Run: func(ctx context.Context, call *tool.Call, in treeInput) (tool.Result, error) {
			s := f.newScope(call, &scope{depth: cmp.Or(in.Depth, defaultDepth), hidden: func(string) bool { return in.Hidden }})
			return s.renderTree(ctx, treeLimit, func(i item) string {
				icon, colour := styleOf(i)
				if call.ForPerson {
					return fmt.Sprintf("%s \x1b[%dm%s\x1b[0m", icon, colour, i.name())
				}
				return icon + " " + i.name()
			})
		},
	})
}

// The terminal's foreground colours.
const (
	red = 31 + iota
	green
	yellow
	blue
	magenta
	cyan
	white
)

func styleOf(i item) (icon string, colour int) {
	if i.kind.IsDir() {
		return "📁", blue
	}
	switch strings.ToLower(path.Ext(i.below)) {
	case ".go":
		return "🐹", cyan
	case ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx":
		return "⚡", yellow
	case ".md", ".markdown":
		return "📝", magenta
	case ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".mod", ".sum":
		return "⚙️", green
	case ".py":
		return "🐍", yellow
	case ".rs":
		return "🦀", red
	}
	return "📄", white
}

// renderTree shows up to limit entries. It drops the deepest first, so that the
// project's outline survives.
func (s *scope) renderTree(ctx context.Context, limit int, label func(item) string) (tool.Result, error) {
	items, err := s.items(ctx)
	if err != nil {
		return tool.Result{}, err
	}
	children := map[string][]item{}
	for _, i := range items[:min(len(items), limit)] {
		children[path.Dir(i.below)] = append(children[path.Dir(i.below)], i)
	}
	var out strings.Builder
	out.WriteString("📁 " + paths.Show(workspace.Abs(s.call.Workspace, s.start)))
	var branch func(folder, indent string)
	branch = func(folder, indent string) {
		for n, child := range children[folder] {
			fork, stem := "├── ", "│   "
			if n == len(children[folder])-1 {
				fork, stem = "└── ", "    "
			}
			out.WriteString("\n" + indent + fork + label(child))
			branch(child.below, indent+stem)
		}
	}
	branch(".", "")
	if len(items) > limit {
		fmt.Fprintf(&out, "\n\n(Results are truncated to %d of %d entries. Use a more specific path or a smaller depth.)",
			limit, len(items))
	}
	return tool.Result{Output: out.String() + s.notes(), Metadata: searchMetadata{s.start, len(items), len(items) > limit}}, nil
}
