package history

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/pathglob"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
	"github.com/kamaji/kamaji/workspace/ignore"
)

// Recorder hears of each write of one session's sandboxed commands, jobs included, just before
// it is made. It keeps the file's old content then, and its new content once the command has
// closed it, so that what someone else saves later is no part of the change. The next call of
// the session to end reports the changes.
//
// The site's lock is taken before mu.
type Recorder struct {
	site *site
	log  writeLog

	mu       sync.Mutex
	hidden   pathglob.Set
	folders  map[string]folderRules // by path, since the last report
	linked   map[uint64][]string    // by inode, the files that have several names; likewise
	pending  map[string]*pendingWrite
	commands int // that may still write
	ticking  bool
}

// pendingWrite is a change that has begun.
type pendingWrite struct {
	loggedWrite
	found *snapshot.Entry // as the file was
	heard time.Time       // of the latest write
}

type folderRules struct {
	ignore.Folder
	// output is the folder at or above this one that can be made again, if there is one.
	output string
}

func (s *site) recorder(session string) *Recorder {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recorders[session] == nil {
		s.recorders[session] = &Recorder{site: s, log: writeLog{path: s.logPath(session)}, pending: map[string]*pendingWrite{}}
	}
	return s.recorders[session]
}

// Retain says that a command may write until release is called.
func (r *Recorder) Retain() (release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.commands++
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.commands--
	}
}

// Change is told of an absolute path. It fails if the content there could be lost for good.
func (r *Recorder) Change(absolute string) error {
	name := workspace.Rel(r.site.Root, absolute)
	if !restorable(name) {
		return nil
	}
	entry, err := r.site.Look(name)
	begun, wanted := r.admit(name, entry)
	switch {
	case !wanted:
		return nil
	case err == nil && entry.HasBytes():
		err = r.site.briefly(func() error { return r.site.Capture(name, entry) })
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if errors.Is(err, fs.ErrNotExist) { // it has just gone
		entry, err = nil, nil
	}
	if errors.Is(err, fs.ErrPermission) {
		return r.log.leaveOut(name, snapshot.Unreadable.String())
	}
	if err != nil || r.pending[name] != nil {
		return err
	}
	begun.Before = entry.State()
	return r.begin(&pendingWrite{loggedWrite: begun, found: entry, heard: time.Now()})
}

// admit tells whether a write starts a change that is to be recorded.
func (r *Recorder) admit(name string, entry *snapshot.Entry) (begun loggedWrite, wanted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.pending[name]; known != nil {
		known.heard = time.Now()
		return begun, false
	}
	output, ignored := r.judge(name, entry.IsFolder())
	switch {
	case output != "":
		_ = r.log.leaveOut(output, isOutput) // it would only be named
	case !utf8.ValidString(name):
		_ = r.log.leaveOut(name, snapshot.OddName.String())
	case entry == nil || entry.Omitted != snapshot.Special:
		begun.Path, begun.Ignored, begun.Hidden = name, ignored, r.hidden.Covers(name) || ignored && entry.Size() > maxIgnoredBody
		return begun, true
	}
	return begun, false
}

// judge returns the path of the output that a path is a part of, if any, and whether git ignores it.
func (r *Recorder) judge(name string, isFolder bool) (output string, ignored bool) {
	above, base := r.rules(path.Dir(name)), path.Base(name)
	// What does not exist yet may become a folder.
	made := ignore.IsOutput(base) && (above.Ignores(base, isFolder) || path.Ext(name) == "" && !exists(filepath.Join(r.site.Root, name)) && above.Ignores(base, true))
	switch ignored = made || above.Ignores(base, isFolder); {
	case ignored && above.output != "":
		return above.output, true
	case made:
		return name, true
	}
	return "", ignored
}

func (r *Recorder) rules(folder string) folderRules {
	rules, known := r.folders[folder]
	switch {
	case known:
		return rules
	case folder == ".":
		rules.Folder = ignore.Open(r.site.Root, r.site.Getenv)
	default:
		above, base := r.rules(path.Dir(folder)), path.Base(folder)
		rules = folderRules{above.Enter(base), above.output}
		isEnvironment := func() bool { return exists(filepath.Join(rules.Path, "pyvenv.cfg")) }
		if rules.output == "" && rules.Excluded() && (ignore.IsOutput(base) || isEnvironment()) {
			rules.output = folder
		}
	}
	if r.folders == nil {
		r.folders = map[string]folderRules{}
	}
	r.folders[folder] = rules
	return rules
}

// Move is Change for all that a rename takes along or replaces.
func (r *Recorder) Move(from, to string) error {
	if r.isLeftOut(from) && r.isLeftOut(to) {
		return errors.Join(r.Change(from), r.Change(to))
	}
	var err error
	for _, top := range [...]string{from, to} { // the two may be exchanged
		_ = filepath.WalkDir(top, func(below string, _ fs.DirEntry, _ error) error {
			rest := strings.TrimPrefix(below, top)
			if err == nil {
				err = errors.Join(r.Change(from+rest), r.Change(to+rest))
			}
			if rest != "" && r.isLeftOut(from+rest) && r.isLeftOut(to+rest) {
				return skip(below)
			}
			return err
		})
	}
	return err
}

func skip(absolute string) error {
	if info, err := os.Lstat(absolute); err == nil && info.IsDir() {
		return fs.SkipDir
	}
	return nil
}

// isLeftOut reports whether nothing at or below an absolute path is recorded.
func (r *Recorder) isLeftOut(absolute string) bool {
	name := workspace.Rel(r.site.Root, absolute)
	if !restorable(name) {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	output, _ := r.judge(name, true)
	return output != ""
}

func (r *Recorder) begin(write *pendingWrite) error {
	if err := r.log.add(write.loggedWrite); err != nil {
		return err
	}
	if r.pending[write.Path] = write; !r.ticking {
		r.ticking = true
		time.AfterFunc(settleAfter, r.tick)
	}
	return nil
}

const (
	// settleAfter is how long a file is left alone before its change is taken as made.
	settleAfter = 50 * time.Millisecond
	// giveUpAfter is how long a call that was let go on may take to show, if it changes anything.
	giveUpAfter = 2 * time.Second
	// maxSettled bounds the work of one tick. A call's end does the rest in one pass.
	maxSettled = 100
)

func (r *Recorder) tick() {
	r.site.tidying.RLock()
	defer r.site.tidying.RUnlock()
	r.mu.Lock()
	due := len(r.pending) > 0 && r.log.file != nil
	r.ticking = due
	r.mu.Unlock()
	if !due {
		return
	}
	_ = r.site.briefly(func() error { // with no lock, the next tick tries again
		r.settle(settleAfter, maxSettled)
		return nil
	})
	time.AfterFunc(settleAfter, r.tick)
}

// settle ends up to limit changes whose files have been left alone for some time. The site is locked.
func (r *Recorder) settle(quiet time.Duration, limit int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, write := range r.pending {
		if time.Since(write.heard) < quiet {
			continue
		}
		if limit--; limit < 0 {
			return
		}
		entry, err := r.site.Look(name)
		switch {
		case err != nil, r.mayGoOn(write, entry), entry.Size() > events.MaxFileBody && r.commands > 0:
		case entry != nil && entry.Omitted == snapshot.Special:
			_ = r.end(write, events.FileState{}) // it stays pending otherwise
		case !entry.HasBytes() || r.site.Capture(name, entry) == nil:
			_ = r.end(write, entry.State())
		}
	}
}

// mayGoOn reports whether a file may still change with no further word.
func (r *Recorder) mayGoOn(write *pendingWrite, now *snapshot.Entry) bool {
	return r.commands > 0 && (now.Unchanged(write.found) && time.Since(write.heard) < giveUpAfter ||
		now.State().Kind == events.RegularFile && isOpenForWriting(filepath.Join(r.site.Root, write.Path)))
}

func (r *Recorder) end(write *pendingWrite, after events.FileState) error {
	ended := write.loggedWrite
	ended.After, ended.Ended = after, true
	err := r.log.add(ended)
	if err == nil {
		delete(r.pending, write.Path)
	}
	return err
}

// briefLock lets a run of writes share one turn at the site's lock.
type briefLock struct {
	mu   sync.Mutex
	held bool
}

const briefTurn = 20 * time.Millisecond

func (s *site) briefly(act func() error) error {
	s.brief.mu.Lock()
	defer s.brief.mu.Unlock()
	if !s.brief.held {
		if _, err := s.lock(context.Background(), s.Root); err != nil {
			return err
		}
		s.brief.held = true
		time.AfterFunc(briefTurn, func() {
			s.brief.mu.Lock()
			s.endBriefTurn()
		})
	}
	return act()
}

// endBriefTurn is called with the brief lock's mutex, and releases it.
func (s *site) endBriefTurn() {
	defer s.brief.mu.Unlock()
	if s.brief.held {
		s.brief.held = false
		s.unlock()
	}
}
