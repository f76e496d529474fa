package paths

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

const maxSuggestions = 3

// Suggest adds, to the error for a path that is not there, the names like it in
// the nearest folder that is. Any other error is returned as it is.
func Suggest(ctx context.Context, call *tool.Call, path string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for filepath.Dir(path) != path {
		if _, err := workspace.Stat(call.Workspace, filepath.Dir(path)); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		path = filepath.Dir(path)
	}
	if MayRead(ctx, call, filepath.Dir(path)) {
		if alike := neighbours(ctx, call, path); len(alike) > 0 {
			return fmt.Errorf("%w. Did you mean %s?", err, strings.Join(alike, " or "))
		}
	}
	return fmt.Errorf("%w; glob finds a file by its name", err)
}

func neighbours(ctx context.Context, call *tool.Call, missing string) []string {
	type candidate struct {
		path     string
		distance int
	}
	var mu sync.Mutex
	var found []candidate
	wanted := strings.ToLower(workspace.FoldName(filepath.Base(missing)))
	_ = workspace.Walker{Ignored: true}.Walk(ctx, call.Workspace, filepath.Dir(missing), func(entry workspace.Entry) error {
		name := strings.ToLower(workspace.FoldName(entry.Name))
		if apart := text.Distance(name, wanted); apart <= max(len(wanted)/4, 1) || related(name, wanted) {
			mu.Lock()
			defer mu.Unlock()
			found = append(found, candidate{entry.Path, apart})
		}
		return fs.SkipDir
	})
	slices.SortFunc(found, func(a, b candidate) int { return cmp.Or(a.distance-b.distance, cmp.Compare(a.path, b.path)) })
	var paths []string
	for _, c := range found[:min(len(found), maxSuggestions)] {
		switch {
		case !MayRead(ctx, call, c.path):
		case workspace.FoldName(c.path) == workspace.FoldName(missing): // several look the same
			paths = append(paths, strconv.QuoteToASCII(c.path))
		default:
			paths = append(paths, Show(c.path))
		}
	}
	return paths
}

// related reports whether two names differ only in their extensions, or one
// holds the other.
func related(a, b string) bool {
	a, b = cmp.Or(strings.TrimSuffix(a, filepath.Ext(a)), a), cmp.Or(strings.TrimSuffix(b, filepath.Ext(b)), b)
	return a == b || min(len(a), len(b)) >= 3 && (strings.Contains(a, b) || strings.Contains(b, a))
}
