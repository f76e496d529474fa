package ledger

import (
	"context"
	"errors"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

// overtaken is the client once a reader has overtaken its order: the call that missed
// the moment waits as long as it may, and the next one orders again.
type overtaken struct {
	jetstream.MessagesContext
	calls int
}

var errOrdered = errors.New("ordered again")

func (o *overtaken) Next(...jetstream.NextOpt) (jetstream.Msg, error) {
	o.calls++
	if o.calls == 1 {
		return nil, context.DeadlineExceeded
	}
	return nil, errOrdered
}

func TestAReaderThatOvertakesItsPullRequestRetries(t *testing.T) {
	if _, err := nextMessage(t.Context(), &overtaken{}); !errors.Is(err, errOrdered) {
		t.Fatalf("it gave up with %v", err)
	}
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	if _, err := nextMessage(late, &overtaken{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("past its caller's deadline it gave %v", err)
	}
}
