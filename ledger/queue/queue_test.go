package queue

import (
	"errors"
	"os"
	"testing"
	"time"
)

func join(t *testing.T, q Queue, session string, keepPlace bool) *Ticket {
	t.Helper()
	ticket, err := q.Join(session, "/work", keepPlace)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(ticket.Release)
	return ticket
}

func expectStart(t *testing.T, ticket *Ticket, limit int, want bool) {
	t.Helper()
	if started, err := ticket.TryStart(limit); err != nil || started != want {
		t.Fatalf("%s: started %v, %v; want %v", ticket.Session, started, err, want)
	}
}

func TestTicketsStartInOrderAndKeepTheirPlaceAfterACrash(t *testing.T) {
	q := Queue(t.TempDir())
	a, b, c := join(t, q, "z", false), join(t, q, "y", false), join(t, q, "x", false)
	expectStart(t, b, 1, false)
	expectStart(t, a, 1, true)
	expectStart(t, b, 1, false)
	b.Release()
	if q.Holds("y") || !q.Has("y") {
		t.Fatal("a ticket must outlive its process, and not look live")
	}
	b = join(t, q, "y", true)
	a.Release()
	expectStart(t, c, 1, false)
	expectStart(t, b, 1, true)
	b.Finish()
	if err := c.Wait(t.Context(), func() int { return 1 }); err != nil {
		t.Fatal(err)
	}
}

func TestAWithdrawnTicketStopsWaiting(t *testing.T) {
	q := Queue(t.TempDir())
	expectStart(t, join(t, q, "a", false), 1, true)
	b := join(t, q, "b", false)
	err := b.Wait(t.Context(), func() int {
		q.Withdraw("b")
		return 1
	})
	if !errors.Is(err, ErrWithdrawn) {
		t.Fatal(err)
	}
}

func TestTurnsThatWaitForAPersonMakeRoomUpToABound(t *testing.T) {
	q := Queue(t.TempDir())
	next := join(t, q, "0", false)
	for _, session := range []string{"1", "2", "3", "4"} {
		expectStart(t, next, 1, true)
		asker := next
		next = join(t, q, session, false)
		asker.SetAsking(true)
		expectStart(t, next, 1, false)
		if err := os.Chtimes(asker.path(), time.Time{}, time.Now().Add(-askingGrace)); err != nil {
			t.Fatal(err)
		}
	}
	expectStart(t, next, 1, false)
	if got := PositionOf("4", q.List(), time.Now()); got != (Position{Asking: 4}) {
		t.Errorf("the position is %+v", got)
	}
	expectStart(t, next, 0, true)
}
