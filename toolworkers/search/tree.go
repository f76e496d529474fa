package search

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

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
		Refine:   func(schema *jsonschema.Schema) { schema.Properties["depth"].Minimum = new(0.0) },
		Synonyms: dropping(paths.Synonyms("path", "depth max_depth", "ignore exclude"), "offset", "limit"),
		FromText: func(text string) (lsTreeInput, error) {
			path, err := paths.FromText(text)
			return lsTreeInput{Path: path}, err
		},
		Subject: func(in lsTreeInput) string { return in.Path },
		Effects: func(call *tool.Call, in lsTreeInput) (events.Effects, error) { return paths.Reading(call, in.Path) },
		Run: func(ctx context.Context, call *tool.Call, in lsTreeInput) (tool.Result, error) {
			unwanted, err := newGlobs(in.Ignore...)
			if err != nil {
				return tool.Result{}, err
			}
			s := f.in(call, &scope{depth: cmp.Or(in.Depth, defaultDepth), skip: unwanted.filter})
			return s.draw(ctx, lsTreeLimit, func(i item) string {
				if i.kind.IsDir() {
					return "📁 " + i.slashed()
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
		Refine:      func(schema *jsonschema.Schema) { schema.Properties["max_depth"].Minimum = new(0.0) },
		Synonyms:    paths.Synonyms("path", "max_depth depth"),
		FromText: func(text string) (treeInput, error) {
			path, err := paths.FromText(text)
			return treeInput{Path: path}, err
		},
		Subject: func(in treeInput) string { return in.Path },
		Effects: func(call *tool.Call, in treeInput) (events.Effects, error) { return paths.Reading(call, in.Path) },
		Run: func(ctx context.Context, call *tool.Call, in treeInput) (tool.Result, error) {
			s := f.in(call, &scope{depth: cmp.Or(in.Depth, defaultDepth), hidden: func(string) bool { return in.Hidden }})
			return s.draw(ctx, treeLimit, func(i item) string {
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

// draw shows up to limit entries. It drops the deepest first, so that the
// project's outline survives.
func (s *scope) draw(ctx context.Context, limit int, label func(item) string) (tool.Result, error) {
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
		fmt.Fprintf(&out, "\n\n(Results are truncated to %d of %d entries. Use a more specific path or a smaller depth.)", limit, len(items))
	}
	return tool.Result{Output: out.String() + s.notes(), Metadata: searchMetadata{s.start, len(items), len(items) > limit}}, nil
}
