// Package queue limits how many detached turns work at once on one machine, with no daemon.
//
// Each turn has a ticket: a file whose name gives its order, and that its process keeps locked. The
// ledger says whether a turn is queued. A ticket adds its order, and that it was queued on this machine
// and not by an import. It outlives its process, and holds no environment.
package queue

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Queue is the folder of the tickets.
type Queue string

// state is the first byte of a ticket's file. The workspace follows it.
type state byte

const (
	queued  state = 'q'
	working state = 'w'
	asking  state = 'a' // it waits for a person, since the file's time
)

const (
	// askingGrace is how long a turn that waits for a person still counts as working.
	askingGrace = 10 * time.Second
	// maxStartedFactor times the limit bounds the started turns, since those that wait for a person hold memory too.
	maxStartedFactor = 4
)

// Entry is a ticket as any process sees it.
type Entry struct {
	Session   string
	Workspace string
	Live      bool // a process holds it

	name  string
	state state
	since time.Time
}

// Position tells what a queued turn waits for.
type Position struct {
	Ahead   int `json:"ahead"`   // queued turns that start first
	Working int `json:"working"` // turns that count against the limit
	Asking  int `json:"asking"`  // turns that have waited for a person for a while
}

// PositionOf counts the live entries, as the turn of a session sees them.
func PositionOf(session string, entries []Entry, now time.Time) (p Position) {
	before := true
	for _, e := range entries {
		switch {
		case e.Session == session:
			before = false
		case !e.Live:
		case e.state == asking && now.Sub(e.since) >= askingGrace:
			p.Asking++
		case e.state != queued:
			p.Working++
		case before:
			p.Ahead++
		}
	}
	return p
}

// mayStart takes zero for no limit.
func (p Position) mayStart(limit int) bool {
	return limit == 0 || p.Ahead == 0 && p.Working < limit && (p.Working+p.Asking)/maxStartedFactor < limit
}

// names lists the tickets in order.
func (q Queue) names() (names []string) {
	files, _ := os.ReadDir(string(q)) // there is no folder until a turn is detached
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), ".") {
			names = append(names, file.Name())
		}
	}
	return names
}

func (q Queue) nameOf(session string) (name string, found bool) {
	names := q.names()
	at := slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, "."+session) })
	if at < 0 {
		return "", false
	}
	return names[at], true
}

func (q Queue) path(name string) string { return filepath.Join(string(q), name) }

// read reports false for a ticket that has just gone.
func (q Queue) read(name string) (e Entry, found bool) {
	probe := flock.New(q.path(name), flock.SetFlag(os.O_RDONLY))
	free, lockErr := probe.TryRLock()
	_ = probe.Close() // it was only read
	content, readErr := os.ReadFile(q.path(name))
	info, statErr := os.Stat(q.path(name))
	if errors.Join(lockErr, readErr, statErr) != nil || len(content) == 0 {
		return e, false
	}
	_, session, _ := strings.Cut(name, ".")
	e = Entry{Session: session, Workspace: string(content[1:]), Live: !free, name: name, state: state(content[0]), since: info.ModTime()}
	return e, true
}

// List returns the tickets in order.
func (q Queue) List() (entries []Entry) {
	for _, name := range q.names() {
		if e, found := q.read(name); found {
			entries = append(entries, e)
		}
	}
	return entries
}

// Has reports whether a session has a ticket.
func (q Queue) Has(session string) bool {
	_, found := q.nameOf(session)
	return found
}

// Holds reports whether a live process has a ticket for a session.
func (q Queue) Holds(session string) bool {
	name, found := q.nameOf(session)
	if !found {
		return false
	}
	e, _ := q.read(name)
	return e.Live
}

func (q Queue) remove(name string) { _ = os.Remove(q.path(name)) } // one that is left goes when the queue is restarted

// RemoveDead removes a ticket, unless a process has taken it over since it was listed.
func (q Queue) RemoveDead(e Entry) {
	if now, _ := q.read(e.name); !now.Live {
		q.remove(e.name)
	}
}

// Withdraw removes a session's ticket. A process that waits with it gives up.
func (q Queue) Withdraw(session string) {
	if name, found := q.nameOf(session); found {
		q.remove(name)
	}
}

// Join gives a session's writer a ticket, which is on disk when it returns. With keepPlace, it takes over
// the one that a dead process left.
func (q Queue) Join(session, workspace string, keepPlace bool) (*Ticket, error) {
	name, found := q.nameOf(session)
	if !found || !keepPlace {
		q.Withdraw(session)
		name = fmt.Sprintf("%020d.%s", q.nextNumber(), session)
	}
	t := &Ticket{Session: session, queue: q, name: name, state: queued}
	if err := t.create(workspace); err != nil {
		return nil, fmt.Errorf("join the queue of tasks: %w", err)
	}
	return t, nil
}

// nextNumber follows the clock, so that no name is used twice, but never goes back with it.
func (q Queue) nextNumber() int64 {
	next := time.Now().UnixNano()
	for _, name := range q.names() {
		digits, _, _ := strings.Cut(name, ".")
		number, _ := strconv.ParseInt(digits, 10, 64)
		next = max(next, number+1)
	}
	return next
}
