// Package search declares the tools that find files and text, and list folders.
package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

const family = "search"

// Tools returns the family's tools. getenv finds the user's git configuration.
func Tools(getenv func(string) string) []*tool.Tool {
	f := finder{getenv: getenv}
	return []*tool.Tool{f.grep(), f.searchFiles(), f.glob(), f.lsTree(), f.tree(), f.fileList(), f.listFiles(), currentDirectory()}
}

type finder struct{ getenv func(string) string }

// scope is the part of a folder that one call looks at.
type scope struct {
	// hidden reports whether to take a name that starts with a dot. It may be nil.
	hidden  func(name string) bool
	tracked bool // take any hidden name that git tracks
	ignored bool // take what git ignores
	depth   int  // 0 for any
	// skip leaves out an entry, and all that is under it. It may be nil.
	skip func(workspace.Entry) bool

	call       *tool.Call
	walker     workspace.Walker
	start      string
	unreadable pathglob.Set
	barred     bool        // start is a folder that may not be read
	narrowed   atomic.Bool // something hidden or ignored was left out
	failed     gathered[string]
}

func everyName(string) bool { return true }

// in completes a scope for the path that a call may read.
func (f finder) in(call *tool.Call, s *scope) *scope {
	s.call, s.start, s.unreadable = call, call.Approved.Reads[0], paths.Unreadable(call)
	s.walker = workspace.Walker{Getenv: f.getenv, Ignored: true, Failed: func(path string, _ error) { s.fail(path) }}
	return s
}

// walk visits concurrently. It leaves out folders that may not be read; for a
// file, whose test costs as much as searching it, visit asks [scope.readable]
// before it reports anything.
func (s *scope) walk(ctx context.Context, visit func(workspace.Entry)) error {
	info, err := workspace.Stat(s.call.Workspace, s.start)
	if err != nil {
		return paths.Suggest(ctx, s.call, s.start, err)
	}
	if !info.Mode.IsDir() {
		return fmt.Errorf("%s is not a directory; give the directory that holds it", paths.Show(s.start))
	}
	s.barred = !s.readable(s.start)
	ignored := s.ignored || s.start != "." && s.whollyIgnored(ctx)
	return s.walker.Walk(ctx, s.call.Workspace, s.start, func(entry workspace.Entry) error {
		switch {
		case entry.Ignored && !ignored, s.hides(entry):
			s.narrowed.Store(true)
			return fs.SkipDir
		case s.skip != nil && s.skip(entry), entry.Type.IsDir() && !s.readable(entry.Path):
			return fs.SkipDir
		}
		visit(entry)
		if entry.Depth == s.depth {
			return fs.SkipDir
		}
		return nil
	})
}

func (s *scope) hides(entry workspace.Entry) bool {
	return entry.Name[0] == '.' && (s.hidden == nil || !s.hidden(entry.Name)) && (!s.tracked || !entry.Tracked())
}

// whollyIgnored reports whether a pattern such as "build/*" hides all of the
// folder that was named, which is then searched like one that is itself ignored.
func (s *scope) whollyIgnored(ctx context.Context) bool {
	visible := errors.New("an entry is not ignored")
	return s.walker.Walk(ctx, s.call.Workspace, s.start, func(entry workspace.Entry) error {
		if !entry.Ignored && entry.Name[0] != '.' {
			return visible
		}
		return fs.SkipDir
	}) == nil
}

func (s *scope) readable(path string) bool { return !s.unreadable.Covers(path) }

func (s *scope) fail(path string) {
	if s.readable(path) {
		s.failed.add(path)
	}
}

// notes returns what the reader must know was not looked at.
func (s *scope) notes() string {
	if s.barred {
		return "\n\n(A permission rule keeps this directory out of searches and listings)"
	}
	return note("Could not read", s.failed.items)
}

// widening tells a search that found nothing how to look further.
func (s *scope) widening(count int) string {
	if count > 0 || !s.narrowed.Load() {
		return ""
	}
	return "\n\n(Hidden and ignored files were left out; set all to take them too)"
}

const maxNoted = 5

func note(what string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	var shown []string
	for _, name := range names[:min(len(names), maxNoted)] {
		shown = append(shown, paths.Show(name))
	}
	if len(names) > maxNoted {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-maxNoted))
	}
	return fmt.Sprintf("\n\n(%s: %s)", what, strings.Join(shown, ", "))
}

// gathered is a list that a walk's goroutines add to.
type gathered[Item any] struct {
	mu    sync.Mutex
	items []Item
}

func (g *gathered[Item]) add(item Item) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.items = append(g.items, item)
}

// found is a file that a search turned up.
type found struct {
	path     string
	modified int64
	matches  int
}

func byPath(a, b found) int { return cmp.Compare(a.path, b.path) }

func newestFirst(a, b found) int { return cmp.Or(cmp.Compare(b.modified, a.modified), byPath(a, b)) }

// searchMetadata counts what a search or listing found.
type searchMetadata struct {
	Path      string `json:"path"`
	Count     int    `json:"count"`
	Truncated bool   `json:"truncated"`
}

// patternFromText keeps spaces, which a pattern may mean.
func patternFromText(text string) string {
	return strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\r\n")
}

func subject(pattern, path string) string {
	if path == "" || path == "." {
		return pattern
	}
	return pattern + " in " + path
}

func isFalse(flag *bool) bool { return flag != nil && !*flag }

// dropping adds to synonyms the names of arguments that have no bearing here.
func dropping(synonyms map[string]string, names ...string) map[string]string {
	for _, name := range names {
		synonyms[name] = ""
	}
	return synonyms
}
