package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kamaji/kamaji/events"
)

// DamageError reports the first event of a session that is not as it was recorded.
type DamageError struct {
	Session string `json:"session"`
	Seq     uint64 `json:"seq"`
	Problem string `json:"problem"`
}

func (e DamageError) Error() string {
	return fmt.Sprintf("session %s is damaged: event %d %s", e.Session, e.Seq, e.Problem)
}

// Remedy says how to salvage the session.
func (e DamageError) Remedy() string {
	restore := fmt.Sprintf("`kamaji forget %s` erases it, after which `kamaji import FILE` restores it from an export", e.Session)
	if e.Seq <= 1 {
		return restore
	}
	return fmt.Sprintf("`kamaji export %s` saves what is intact, and `kamaji fork %[1]s --at %d` goes on from there; %s",
		e.Session, e.Seq-1, restore)
}

func markOf(event events.Event) mark { return mark{Seq: event.Seq, Hash: event.Hash} }

// chainChecker checks that each event continues its session's hash chain, in the ledger or in an export.
// It has no side effects.
type chainChecker struct {
	expected   map[string]mark // an event that each of these sessions must have
	fromMiddle bool            // accept a session's first event unchecked
	reached    map[string]mark
	damaged    map[string]DamageError
}

func newChainChecker() *chainChecker {
	return &chainChecker{expected: map[string]mark{}, reached: map[string]mark{}, damaged: map[string]DamageError{}}
}

// extend reports whether the event and all before it in its session are intact.
func (c *chainChecker) extend(event events.Event) bool {
	last, known := c.reached[event.Session]
	expected := c.expected[event.Session]
	switch {
	case c.broken(event.Session):
	case event.Seq != last.Seq+1 && (known || !c.fromMiddle):
		c.fail(event.Session, fmt.Sprintf("is missing or out of order: event %d is in its place", event.Seq))
	case event.Seq == last.Seq+1 && event.Hash != event.HashAfter(last.Hash):
		c.fail(event.Session, "was altered")
	case event.Seq == expected.Seq && event.Hash != expected.Hash:
		c.fail(event.Session, "is not the one that was signed: it or an earlier one was rewritten")
	default:
		c.reached[event.Session] = markOf(event)
		return true
	}
	return false
}

func (c *chainChecker) broken(session string) bool {
	_, broken := c.damaged[session]
	return broken
}

// fail records damage at the session's next event, unless it has some already.
func (c *chainChecker) fail(session, problem string) {
	if !c.broken(session) {
		c.damaged[session] = DamageError{Session: session, Seq: c.reached[session].Seq + 1, Problem: problem}
	}
}

// end marks as damaged the sessions that stop before their expected event.
func (c *chainChecker) end() {
	for session, expected := range c.expected {
		if reached := c.reached[session].Seq; reached < expected.Seq {
			c.fail(session, fmt.Sprintf("is missing: %d events were recorded and %d are left", expected.Seq, reached))
		}
	}
}

func sortedDamage(damaged map[string]DamageError) []DamageError {
	return slices.SortedFunc(maps.Values(damaged), func(a, b DamageError) int { return cmp.Compare(a.Session, b.Session) })
}
