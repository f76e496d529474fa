package lsp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/powernap/pkg/lsp/protocol"

	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/secrets"
)

// maxOpen is how many files stay open from earlier work. Closing one can make a server unload its project.
const maxOpen = 24

// server keeps one language server in step with one workspace. One goroutine at a time may call its methods.
type server struct {
	language  Language
	workspace string
	root      string // the workspace, as the server sees it
	runner    *process.Runner
	command   process.Command
	getenv    func(string) string
	secrets   secrets.Set
	hides     func(path string) bool

	conn  *connection // nil unless it is running
	files listing     // as the server knows them
	// stale is set if the server has heard of changes on disk since it last reported.
	stale bool
}

// do runs work on the server, which it starts if necessary. The server is stopped if ctx ends first, or if it fails.
func (s *server) do(ctx context.Context, work func(changes map[string]protocol.FileChangeType) error) error {
	files, err := s.scan(ctx)
	if err != nil {
		s.stop()
		return err
	}
	if !maps.Equal(files.fixed, s.files.fixed) || s.conn != nil && s.conn.process.Ended() {
		s.stop()
	}
	starts := s.conn == nil
	if starts {
		if s.conn, err = dial(s.runner, s.command, s.root, s.settings()); err != nil {
			return err
		}
		s.files = files
	}
	changes := files.changesSince(s.files)
	s.files = files
	conn := s.conn
	defer context.AfterFunc(ctx, conn.close)() // a write to a full pipe ignores ctx
	if starts {
		err = conn.initialize(ctx, s.language.options)
	}
	if err == nil {
		err = work(changes)
	}
	if err == nil {
		return nil
	}
	s.stop()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return conn.whyClosed(err)
}

func (s *server) stop() {
	if s.conn != nil {
		s.conn.close()
		s.conn = nil
	}
}

// settings are the answers to workspace/configuration, by section.
func (s *server) settings() map[string]any {
	settings := maps.Clone(s.language.options)
	if settings == nil {
		settings = map[string]any{}
	}
	if settings[s.language.Name] == nil {
		settings[s.language.Name] = s.language.options
	}
	if environment := s.pythonEnvironment(); environment != "" && settings["python"] == nil {
		settings["python"] = map[string]string{"pythonPath": filepath.Join(workspace.Abs(s.root, environment), "bin", "python")}
	}
	return settings
}

// refresh has the server see the disk, with the wanted files open. It leaves alone the files that the edits touch.
func (s *server) refresh(ctx context.Context, changes map[string]protocol.FileChangeType, wanted []string, edits []edit) error {
	maps.DeleteFunc(changes, func(path string, _ protocol.FileChangeType) bool { return touches(edits, path) })
	s.stale = s.stale || len(changes) > 0
	errs := []error{s.conn.announce(ctx, changes)}
	isWanted := func(path string) bool { return slices.Contains(wanted, path) }
	others := slices.DeleteFunc(slices.Collect(maps.Keys(s.conn.documents)), isWanted)
	slices.SortFunc(others, func(a, b string) int { return s.conn.documents[b].used.Compare(s.conn.documents[a].used) })
	for i, path := range slices.Concat(wanted, others) {
		if !touches(edits, path) {
			if text, err := readText(s.workspace, path); err == nil && i < len(wanted)+maxOpen {
				errs = append(errs, s.conn.show(ctx, path, text))
			} else if s.conn.documents[path] != nil {
				errs = append(errs, s.conn.hide(ctx, path))
			}
		}
		if open := s.conn.documents[path]; open != nil && i < len(wanted) {
			open.used = time.Now()
		}
	}
	return errors.Join(errs...)
}

// outcome is the errors on both sides of some edits.
type outcome struct{ before, after []problem }

// compare has the server check the workspace without some edits, and then with them. They are already on disk, so that
// no write waits for a server. Everything else is as it is now on both sides, so other changes are never blamed on them.
func (s *server) compare(ctx context.Context, edits []edit, also []string) (result outcome, err error) {
	err = s.do(ctx, func(changes map[string]protocol.FileChangeType) (err error) {
		wanted := slices.Concat(s.importers(edits), also)
		for _, e := range edits {
			wanted = append(wanted, e.path)
		}
		wanted = slices.Compact(slices.Sorted(slices.Values(wanted)))
		if err = errors.Join(s.refresh(ctx, changes, wanted, edits), s.takeBack(ctx, edits)); err != nil {
			return err
		}
		result.before, err = s.problems(ctx, wanted)
		// What a server says of the text that stands for a new file does not count.
		result.before = slices.DeleteFunc(result.before, func(p problem) bool {
			return slices.ContainsFunc(edits, func(e edit) bool { return e.path == p.path && !e.existed })
		})
		if err = errors.Join(err, s.apply(ctx, edits)); err == nil {
			result.after, err = s.problems(ctx, wanted)
		}
		if refusalOf(err) != nil { // it cannot check these files, but may check others
			result, err = outcome{}, nil
		}
		return err
	})
	return result, err
}

func (s *server) takeBack(ctx context.Context, edits []edit) (err error) {
	for _, e := range edits {
		show, before := s.conn.show, e.before
		// Only a push for a file that was sent shows that the server has caught up. And gopls reads a file from the
		// disk if it last saw the same text there, which fails for one that is now deleted.
		if s.stale || !e.exists {
			show = s.conn.send
		}
		if !e.existed {
			before = blank(e.path, e.after)
		}
		err = errors.Join(err, show(ctx, e.path, before))
	}
	s.stale = false
	return err
}

func (s *server) apply(ctx context.Context, edits []edit) (err error) {
	changes := map[string]protocol.FileChangeType{}
	for _, e := range edits {
		switch {
		case !e.exists:
			changes[e.path] = protocol.Deleted
			err = errors.Join(err, s.conn.hide(ctx, e.path))
		case !e.existed:
			changes[e.path] = protocol.Created
		}
	}
	err = errors.Join(err, s.conn.announce(ctx, changes))
	for _, e := range edits {
		if e.exists {
			err = errors.Join(err, s.conn.send(ctx, e.path, e.after))
		}
		if e.exists && s.language.Configured { // a built-in server would only start its check again
			err = errors.Join(err, s.conn.save(ctx, e.path))
		}
	}
	if err != nil || slices.ContainsFunc(edits, func(e edit) bool { return e.exists }) {
		return err
	}
	// After a deletion no push is certain to come, so give the server time to begin.
	for path, open := range s.conn.documents {
		err = errors.Join(err, s.conn.send(ctx, path, open.text))
	}
	ctx, cancel := context.WithTimeout(ctx, longestBurst)
	defer cancel()
	_ = s.conn.ping(ctx) // collect reports a server that has gone
	s.conn.update(func() { s.conn.changedAt = time.Now() })
	return err
}

// problems returns the errors in the workspace's visible files, in order.
func (s *server) problems(ctx context.Context, wanted []string) (problems []problem, _ error) {
	open := slices.DeleteFunc(slices.Clone(wanted), func(path string) bool { return s.conn.documents[path] == nil })
	found, err := s.conn.collect(ctx, open)
	for uri, diagnostics := range found {
		path := s.pathOf(uri)
		if len(diagnostics) == 0 || !filepath.IsLocal(path) || s.hides(path) {
			continue
		}
		lines, readable := s.linesOf(path)
		for i := 0; readable && i < len(diagnostics); i++ {
			p := located(path, diagnostics[i].Range.Start, lines)
			p.message = s.clean(diagnostics[i].Message)
			problems = append(problems, p)
		}
	}
	slices.SortFunc(problems, byPosition)
	return slices.Compact(problems), err
}

// clean makes a server's words safe to clip and show. Controls go first, since one could split a secret.
func (s *server) clean(message string) string {
	return s.secrets.Mask(strings.ReplaceAll(text.Clean(message), s.root+"/", ""))
}

// pathOf names a file as effects do, or returns "" if the URI is not that of a file.
func (s *server) pathOf(uri protocol.DocumentURI) string {
	path, err := uri.Path()
	if err != nil || path == "" {
		return ""
	}
	if path, err = workspace.Resolve(s.workspace, workspace.Rel(s.root, filepath.Clean(path))); err != nil {
		return ""
	}
	return path
}

func (s *server) linesOf(path string) (lines []string, readable bool) {
	if open := s.conn.documents[path]; open != nil {
		return splitLines(open.text), true
	}
	content, err := readText(s.workspace, path)
	return splitLines(content), err == nil
}

func located(path string, at protocol.Position, lines []string) problem {
	p := problem{path: path, line: int(at.Line), column: int(at.Character)}
	if p.line < len(lines) {
		p.source = lines[p.line]
	}
	return p
}

func (s *server) failure(err error) error {
	return fmt.Errorf("%s is not working (%s)", s.language.Name, text.OneLine(s.clean(err.Error()), maxMessage))
}
