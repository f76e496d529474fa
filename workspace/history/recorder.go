package history

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
	"github.com/kamaji/kamaji/workspace/ignore"
)

// Recorder is told of each write by one session's sandboxed commands and jobs, just before it happens. It stores the
// file's old content then, and its new content once the command has closed it, so that someone else's later save is
// not part of the change. The session's next call to end reports the changes.
//
// The site's lock is taken before mu.
type Recorder struct {
	site *site
	log  writeLog

	mu         sync.Mutex
	known      *snapshot.Tree         // as the latest call began
	folders    map[string]folderRules // by path, since the last report
	linked     map[uint64][]string    // by inode, the files that have several names; likewise
	pending    map[string]*pendingWrite
	commands   int // that may still write
	ticking    bool
	notifiedAt time.Time // of the latest change to begin
}

type pendingWrite struct {
	loggedWrite
	found      *snapshot.Entry // as the file was before the latest write
	notifiedAt time.Time       // of the latest write
	// shared is set if the file was opened in a way that others may write it too.
	shared bool
	held   *snapshot.Entry // as it was when last found open, with no write notice since
	idle   bool            // the latest write has not shown on disk after a long time
}

type folderRules struct {
	ignore.Folder
	// output is the folder at or above this one that can be rebuilt, if any.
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

// Change announces a write to an absolute path. It fails if the old content cannot be stored.
func (r *Recorder) Change(absolute string) error { return r.change(absolute, anyChange) }

// Create is a Change that the kernel will refuse if something is at the path.
func (r *Recorder) Create(absolute string) error { return r.change(absolute, creation) }

// Remove is a Change that the kernel will refuse if nothing is at the path.
func (r *Recorder) Remove(absolute string) error { return r.change(absolute, removal) }

type changeKind int

const (
	anyChange changeKind = iota
	creation
	removal
	recordedMove // recorded even in a folder that can be rebuilt
)

func (r *Recorder) change(absolute string, kind changeKind) error {
	name := workspace.Rel(r.site.Root, absolute)
	if kind == anyChange {
		if err := r.site.unshare(name); err != nil {
			return err
		}
	}
	always := kind == recordedMove
	if !restorable(name) || !always && r.isInOutput(name) {
		return nil
	}
	entry, err := r.site.Stat(name)
	if kind == creation && entry != nil || kind == removal && entry == nil {
		return nil // the call fails, so what the user then saves there is not the command's
	}
	begun, wanted, refusal := r.admit(name, entry, always)
	switch {
	case !wanted:
		return refusal
	case err == nil && entry.HasBytes():
		err = r.site.withBatchLock(func() error { return r.site.Capture(name, entry) })
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if errors.Is(err, fs.ErrNotExist) { // it has just gone
		entry, err = nil, nil
	}
	if errors.Is(err, fs.ErrPermission) {
		return r.log.leaveOut(name, snapshot.Unreadable.String(), "")
	}
	if err != nil || r.pending[name] != nil {
		return err
	}
	begun.Before = entry.State()
	return r.begin(&pendingWrite{loggedWrite: begun, found: entry, notifiedAt: time.Now()})
}

// isInOutput avoids a stat for each of the many files that an install or a build writes.
func (r *Recorder) isInOutput(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	above := r.rules(path.Dir(name))
	if above.output == "" || r.pending[name] != nil || r.known.Holds(path.Dir(name)) || !above.Ignores(path.Base(name), false) {
		return false
	}
	_ = r.log.leaveOut(above.output, isOutput, events.LeftOutOutput) // a failure loses only the mention
	return true
}

var errInvalidName = errors.New("its name is not UTF-8, so history cannot keep it")

// admit reports whether a write starts a change that is to be recorded.
func (r *Recorder) admit(name string, entry *snapshot.Entry, always bool) (begun loggedWrite, wanted bool, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.pending[name]; known != nil {
		known.found, known.notifiedAt = entry, time.Now()
		known.held, known.idle = nil, false
		return begun, false, nil
	}
	output, ignored := r.classify(name, entry)
	switch {
	case output != "" && !always && !r.known.Holds(name):
		_ = r.log.leaveOut(output, isOutput, events.LeftOutOutput) // a failure loses only the mention
	case !utf8.ValidString(name):
		if entry.HasBytes() && !r.log.leftOut[name] { // one that this command made is no loss
			return begun, false, errInvalidName
		}
		_ = r.log.leaveOut(name, snapshot.OddName.String(), "")
	case entry == nil || entry.Omitted != snapshot.Special:
		begun.Path, begun.Ignored = name, ignored
		begun.Bulky = ignored && entry.Size() > maxIgnoredBody
		return begun, true, nil
	}
	return begun, false, nil
}

// classify returns the build output that a path belongs to, if any, and whether git ignores the path.
func (r *Recorder) classify(name string, entry *snapshot.Entry) (output string, ignored bool) {
	above, base := r.rules(path.Dir(name)), path.Base(name)
	is := func(folder bool) bool {
		return ignore.Rebuildable(base, folder, above.Excluded()) && above.Ignores(base, folder)
	}
	made := is(entry.IsFolder()) || entry == nil && is(true) // what does not exist yet may become a folder
	ignored = made || above.Ignores(base, entry.IsFolder())
	switch {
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
		if rules.output == "" && rules.Excluded() &&
			(ignore.Rebuildable(base, true, above.Excluded()) || ignore.IsMarkedOutput(rules.Path)) {
			rules.output = folder
		}
	}
	if r.folders == nil {
		r.folders = map[string]folderRules{}
	}
	r.folders[folder] = rules
	return rules
}

// Move calls Change for all that a rename moves or replaces. If one side is recorded, so is the other, or an undo
// would remove a file and not put it back.
func (r *Recorder) Move(from, to string) (err error) {
	for _, top := range [...]string{from, to} { // the two may be exchanged
		_ = filepath.WalkDir(top, func(below string, entry fs.DirEntry, _ error) error {
			rest := strings.TrimPrefix(below, top)
			recorded := !r.isLeftOut(from+rest) || !r.isLeftOut(to+rest)
			kind := anyChange
			if recorded {
				kind = recordedMove
			}
			err = errors.Join(err, r.change(from+rest, kind), r.change(to+rest, kind))
			if err == nil && !recorded && entry != nil && entry.IsDir() {
				return fs.SkipDir
			}
			return err
		})
	}
	return err
}

// isLeftOut reports whether nothing at or below an absolute path is recorded.
func (r *Recorder) isLeftOut(absolute string) bool {
	name := workspace.Rel(r.site.Root, absolute)
	if !restorable(name) {
		return true
	}
	entry, _ := r.site.Stat(name) // what cannot be seen is judged by its name
	r.mu.Lock()
	defer r.mu.Unlock()
	output, _ := r.classify(name, entry)
	return output != "" && !r.known.Holds(name)
}

func (r *Recorder) begin(write *pendingWrite) error {
	if err := r.log.add(write.loggedWrite); err != nil {
		return err
	}
	r.notifiedAt = write.notifiedAt
	r.pending[write.Path] = write
	if !r.ticking {
		r.ticking = true
		time.AfterFunc(quietPeriod, r.tick)
	}
	return nil
}

// batchLock lets a burst of writes share one acquisition of the site's lock.
type batchLock struct {
	mu   sync.Mutex
	held bool
}

const lockBatchTime = 20 * time.Millisecond

func (s *site) withBatchLock(act func() error) error {
	s.batch.mu.Lock()
	defer s.batch.mu.Unlock()
	if !s.batch.held {
		if _, err := s.lock(context.Background(), s.Root); err != nil {
			return err
		}
		s.batch.held = true
		time.AfterFunc(lockBatchTime, func() {
			s.batch.mu.Lock()
			s.endLockBatch()
		})
	}
	return act()
}

// endLockBatch is called with the batch's mutex held, and releases it.
func (s *site) endLockBatch() {
	defer s.batch.mu.Unlock()
	if s.batch.held {
		s.batch.held = false
		s.unlock()
	}
}
