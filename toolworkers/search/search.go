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
	return []*tool.Tool{
		f.grep(), f.searchFiles(), f.glob(), f.lsTree(), f.tree(), f.fileList(),
		f.listing("list_files", "List the names in one directory.", item.nameWithSlash), currentDirectory(),
	}
}

type finder struct{ getenv func(string) string }

// scope is the part of a folder that one call looks at.
type scope struct {
	// hidden reports whether to include a name that starts with a dot. It may be nil.
	hidden  func(name string) bool
	tracked bool // include any hidden name that git tracks
	ignored bool // include what git ignores
	depth   int  // 0 for any
	// skip leaves out an entry, and all that is under it. It may be nil.
	skip func(workspace.Entry) bool

	call       *tool.Call
	walker     workspace.Walker
	start      string
	unreadable pathglob.Set
	forbidden  bool        // start is a folder that may not be read
	leftOut    atomic.Bool // something hidden or ignored was left out
	failed     syncList[string]
}

func anyName(string) bool { return true }

// newScope completes a scope's options for the path that a call may read.
func (f finder) newScope(call *tool.Call, s *scope) *scope {
	s.call = call
	s.start = call.Approved.Reads[0]
	s.unreadable = paths.Unreadable(call)
	s.walker = workspace.Walker{Getenv: f.getenv, Ignored: true, Failed: func(path string, _ error) { s.fail(path) }}
	return s
}

// walk calls visit concurrently, and skips folders that may not be read. Checking a file
// costs as much as searching it, so visit calls [scope.readable] only before it reports one.
func (s *scope) walk(ctx context.Context, visit func(workspace.Entry)) error {
	info, err := workspace.Stat(s.call.Workspace, s.start)
	if err != nil {
		return paths.Suggest(ctx, s.call, s.start, err)
	}
	if !info.Mode.IsDir() {
		return fmt.Errorf("%s is not a directory; give the directory that holds it", paths.Show(s.start))
	}
	s.forbidden = !s.readable(s.start)
	ignored := s.ignored || s.start != "." && s.allIgnored(ctx)
	return s.walker.Walk(ctx, s.call.Workspace, s.start, func(entry workspace.Entry) error {
		switch {
		case entry.Ignored && !ignored, s.hides(entry):
			s.leftOut.Store(true)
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

// allIgnored reports whether a pattern such as "build/*" hides all of the
// folder that was named, which is then searched like one that is itself ignored.
func (s *scope) allIgnored(ctx context.Context) bool {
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

// notes names what could not be searched.
func (s *scope) notes() string {
	if s.forbidden {
		return "\n\n(A permission rule keeps this directory out of searches and listings)"
	}
	return note("Could not read", s.failed.items)
}

func (s *scope) hiddenFilesHint(count int) string {
	if count > 0 || !s.leftOut.Load() {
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

// syncList is a list that a walk's goroutines add to.
type syncList[Item any] struct {
	mu    sync.Mutex
	items []Item
}

func (g *syncList[Item]) add(item Item) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.items = append(g.items, item)
}

type found struct {
	path     string
	modified int64
	matches  int
}

func byPath(a, b found) int { return cmp.Compare(a.path, b.path) }

func newestFirst(a, b found) int { return cmp.Or(cmp.Compare(b.modified, a.modified), byPath(a, b)) }

type searchMetadata struct {
	Path      string `json:"path"`
	Count     int    `json:"count"`
	Truncated bool   `json:"truncated"`
}

// patternFromText keeps spaces, which a pattern may mean.
func patternFromText(text string) string { return strings.TrimRight(text, "\r\n") }

func subject(pattern, path string) string {
	if path == "" || path == "." {
		return pattern
	}
	return pattern + " in " + path
}

func isFalse(flag *bool) bool { return flag != nil && !*flag }

// withIgnored adds to synonyms the arguments that are accepted and ignored.
func withIgnored(synonyms map[string]string, names ...string) map[string]string {
	for _, name := range names {
		synonyms[name] = ""
	}
	return synonyms
}
