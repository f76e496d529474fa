package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/mcp/internal/elicit"
)

// caller is a request in flight, through which the server can reach a person.
type caller struct {
	ctx     context.Context
	ask     elicit.Asker // nil if there is nobody to ask
	timeout *time.Timer  // stopped while a person is asked
	limit   time.Duration

	asking sync.Mutex // one form at a time

	// The connection's callersMu guards these.
	forms int // open, or waiting for their turn
	notes []string
}

type callerKey struct{}

// enter registers a request, and applies its time limit.
func (conn *connection) enter(ctx context.Context, ask elicit.Asker, limit time.Duration) (_ *caller, leave func() (notes string)) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &caller{ask: ask, limit: limit, timeout: time.AfterFunc(limit, func() { cancel(errTimeout) })}
	c.ctx = context.WithValue(ctx, callerKey{}, c)
	stop := context.AfterFunc(conn.ctx, func() { cancel(nil) })
	conn.callersMu.Lock()
	defer conn.callersMu.Unlock()
	conn.callers = append(conn.callers, c)
	return c, func() string {
		stop()
		c.timeout.Stop()
		cancel(nil)
		conn.callersMu.Lock()
		defer conn.callersMu.Unlock()
		conn.callers = slices.DeleteFunc(conn.callers, func(other *caller) bool { return other == c })
		return strings.Join(c.notes, "")
	}
}

func (conn *connection) busy() bool {
	conn.callersMu.Lock()
	defer conn.callersMu.Unlock()
	return len(conn.callers) > 0
}

// claimCaller finds the request that a question belongs to. The older protocol does not tell,
// so there it is the newest one that has no question open.
func (conn *connection) claimCaller(ctx context.Context) *caller {
	conn.callersMu.Lock()
	defer conn.callersMu.Unlock()
	c, known := ctx.Value(callerKey{}).(*caller)
	for _, other := range conn.callers {
		if !known && (c == nil || other.forms <= c.forms) {
			c = other
		}
	}
	if c != nil {
		c.forms++
		c.timeout.Stop()
	}
	return c
}

// elicit answers a server's request for input.
func (s *Server) elicit(ctx context.Context, conn *connection, request *sdk.ElicitParams) (*sdk.ElicitResult, error) {
	c := conn.claimCaller(ctx)
	if c == nil {
		return &sdk.ElicitResult{Action: elicit.Decline}, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	c.asking.Lock()
	defer c.asking.Unlock()
	why := "the user declined"
	result, err := elicit.Run(ctx, s.spec.Name, request, func(ctx context.Context, question protocol.ServerQuestion) protocol.Resolution {
		resolution := protocol.Resolution{Decision: events.Deny}
		question.Question = s.masks.Mask(question.Question)
		if c.ask != nil {
			resolution = c.ask(ctx, question)
		}
		if resolution.By != events.ByUser {
			why = "it was declined, since no person is attached"
		} else if question.Secret {
			s.learned.Add("ANSWER", strings.TrimSpace(resolution.Text))
		}
		return resolution
	})
	conn.callersMu.Lock()
	defer conn.callersMu.Unlock()
	c.forms--
	if c.forms == 0 {
		c.timeout.Reset(c.limit)
	}
	if err == nil && result.Action == elicit.Decline {
		c.notes = append(c.notes, fmt.Sprintf("\n[The server asked %q, and %s.]", text.OneLine(s.masks.Mask(request.Message), 200), why))
	}
	return result, err
}

// visitPages reports whether an error asks for pages to be visited before the request is made again, and the person has.
func (s *Server) visitPages(ctx context.Context, conn *connection, err error) bool {
	var data struct{ Elicitations []*sdk.ElicitParams }
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok || refusal.Code != sdk.CodeURLElicitationRequired || json.Unmarshal(refusal.Data, &data) != nil {
		return false
	}
	return len(data.Elicitations) > 0 && !slices.ContainsFunc(data.Elicitations, func(request *sdk.ElicitParams) bool {
		if request == nil || request.URL == "" {
			return true
		}
		result, err := s.elicit(ctx, conn, request)
		return err != nil || result.Action != elicit.Accept
	})
}
