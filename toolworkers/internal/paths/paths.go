// Package paths resolves and prints the paths that tools take as arguments.
package paths

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/copypath"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// Synonyms maps the names that other agents give a path argument to name. Each group
// is another argument's name followed by its synonyms.
func Synonyms(name string, groups ...string) map[string]string {
	synonyms := map[string]string{}
	const pathNames = "path file_path file filename absolute_path relative_path target_file directory dir dir_path folder target_directory"
	for _, group := range append(groups, name+" "+pathNames) {
		names := strings.Fields(group)
		for _, synonym := range names[1:] {
			synonyms[synonym] = names[0]
		}
	}
	return synonyms
}

// FromText reads a path that was given as the whole input.
func FromText(text string) (string, error) {
	path := strings.TrimSpace(text)
	if strings.ContainsAny(path, "\r\n") {
		return "", errors.New("the path runs over several lines; give a JSON object")
	}
	return path, nil
}

// Input returns the FromText function of a tool whose text input is a path.
func Input[T any](with func(path string) T) func(string) (T, error) {
	return func(text string) (T, error) {
		path, err := FromText(text)
		return with(path), err
	}
}

// Join prefixes a relative path with a folder, without cleaning it. Either may be empty.
func Join(folder, path string) string {
	if folder == "" || filepath.IsAbs(path) || startsWithTilde(path) {
		return path
	}
	return folder + "/" + path
}

func startsWithTilde(path string) bool { return path == "~" || strings.HasPrefix(path, "~/") }

// Resolve is [workspace.Locate], with ~/ for the user's home and /tmp as sandboxed commands see it.
// In a private copy, a path into the original means the copy. An empty path is the workspace.
func Resolve(call *tool.Call, path string) (string, error) {
	if startsWithTilde(path) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", errors.New("~ has no meaning without HOME; give the whole path")
		}
		path = home + path[1:]
	}
	copied := copypath.Of(call.Workspace, call.Origin)
	located, err := workspace.Locate(call.Workspace, mapTemporary(call, copied.InCopy(path)))
	if inCopy := copied.InCopy(located); inCopy != located { // a symlink or .. led into the original
		return workspace.Locate(call.Workspace, inCopy)
	}
	return located, err
}

// mapTemporary maps a path under /tmp to where the sandbox keeps it. A command's own
// paths are not mapped, because the command runs inside the sandbox.
func mapTemporary(call *tool.Call, path string) string {
	clean := filepath.Clean(path)
	if !strings.HasPrefix(clean+"/", "/tmp/") || call.Temporary == nil ||
		call.Kind == tool.Command || workspace.Rel(call.Workspace, clean) != clean {
		return path
	}
	place := call.Temporary().Real
	if call.Kind == tool.Read {
		place = call.Temporary().Readable
	}
	if placed := place(clean); placed != clean {
		return placed
	}
	return path
}

// ResolveEntry is [Resolve] for a path whose last element is not followed if it is a symlink.
func ResolveEntry(call *tool.Call, path string) (string, error) {
	folder, name := filepath.Split(path)
	if name == "." || name == ".." || path == "~" {
		folder, name = path, ""
	}
	folder, err := Resolve(call, folder)
	if err != nil {
		return "", err
	}
	folder = workspace.Abs(call.Workspace, folder)
	return workspace.Rel(call.Workspace, filepath.Join(folder, workspace.RealName(folder, name))), nil
}

// Reading returns the effects of reading a path.
func Reading(call *tool.Call, path string) (events.Effects, error) {
	resolved, err := Resolve(call, path)
	return events.Effects{Reads: []string{resolved}}, err
}

// Unreadable returns what a running call must leave out of the folders that it reads.
func Unreadable(call *tool.Call) pathglob.Set {
	return pathglob.New(call.Workspace, call.Confinement.Unreadable...)
}

// MayRead reports whether a running call may reveal a path that it was not
// approved to read.
func MayRead(ctx context.Context, call *tool.Call, path string) bool {
	return call.Host.Permits(ctx, events.Effects{Reads: []string{path}})
}

// Show quotes a name that has line breaks, terminal controls or invalid UTF-8.
func Show(name string) string {
	isControl := func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }
	if !utf8.ValidString(name) || strings.ContainsFunc(name, isControl) {
		return strconv.Quote(name)
	}
	return name
}

const maxSuggestions = 3

// Suggest adds similar names from the nearest existing folder to a "does not exist"
// error. It returns any other error unchanged.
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
		if similar := similarNames(ctx, call, path); len(similar) > 0 {
			return fmt.Errorf("%w. Did you mean %s?", err, strings.Join(similar, " or "))
		}
	}
	return fmt.Errorf("%w; glob finds a file by its name", err)
}

func similarNames(ctx context.Context, call *tool.Call, missing string) []string {
	type candidate struct {
		path     string
		distance int
	}
	var mu sync.Mutex
	var found []candidate
	wanted := strings.ToLower(workspace.FoldName(filepath.Base(missing)))
	_ = workspace.Walker{Ignored: true}.Walk(ctx, call.Workspace, filepath.Dir(missing), func(entry workspace.Entry) error {
		name := strings.ToLower(workspace.FoldName(entry.Name))
		if distance := text.Distance(name, wanted); distance <= max(len(wanted)/4, 1) || related(name, wanted) {
			mu.Lock()
			defer mu.Unlock()
			found = append(found, candidate{entry.Path, distance})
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
