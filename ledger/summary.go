package ledger

import (
	"cmp"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// Status tells what a session is doing.
type Status string

// The states of a session.
const (
	Running     Status = "running"
	Waiting     Status = "waiting"     // for a person's answer, or for a worker
	Interrupted Status = "interrupted" // its turn is unfinished and no process has it
	Idle        Status = "idle"
)

const titleLength = 80

// Summary is a session as a list shows it.
type Summary struct {
	ID        string             `json:"id"`
	Parent    *string            `json:"parent"`
	Root      string             `json:"root"`
	Kind      events.SessionKind `json:"kind"`
	About     string             `json:"about,omitempty"` // as in [events.SessionStarted]
	Agent     string             `json:"agent"`
	Name      string             `json:"name,omitempty"` // of a child, as in [events.SessionStarted]
	Workspace string             `json:"workspace"`
	Place     events.Place       `json:"place,omitzero"`
	// MovedFrom is the session that this one goes on from, at another path.
	MovedFrom string       `json:"moved_from,omitempty"`
	Status    Status       `json:"status"`
	Title     string       `json:"title"`
	Model     string       `json:"model,omitempty"`
	Started   time.Time    `json:"started"`
	Updated   time.Time    `json:"updated"`
	Events    uint64       `json:"events"`
	Bytes     int64        `json:"bytes"`    // of its events' data and the bodies that they refer to
	Spend     events.Spend `json:"spend"`    // its own, without its children's
	Position  Position     `json:"position"` // of its last commit
	events.Waits
	// NeedsWorker is set while a call waits for a worker to serve the workspace.
	NeedsWorker bool `json:"needs_worker,omitempty"`
	// Damaged is set when an event is plainly missing. Only [Ledger.Verify] finds all damage.
	Damaged bool `json:"damaged,omitempty"`
}

func (s *Summary) fold(event events.Event) {
	s.Damaged = s.Damaged || event.Seq != s.Events+1
	s.Agent, s.Updated, s.Events = event.Agent, event.Time, event.Seq
	s.Bytes += int64(len(event.RawData()))
	for _, blob := range events.BlobsOf(event.Data) {
		s.Bytes += blob.Size
	}
	s.Spend.Count(event.Data)
	s.Apply(event.Data)
	switch data := event.Data.(type) {
	case events.SessionStarted:
		s.Kind, s.Workspace, s.Started = data.Kind, cmp.Or(data.Origin, data.Workspace), event.Time
		s.About, s.Place, s.Name = data.About, data.Place, data.Name
		if data.Parent != "" {
			s.Parent = &data.Parent
		}
	case events.SessionForked:
		s.Spend = events.Spend{} // what precedes it was paid for in another session
		s.MovedFrom = ""
		if data.Moved {
			s.MovedFrom = data.From
		}
	case events.TurnStarted:
		s.Status, s.Model = Running, cmp.Or(data.Settings.Model, s.Model)
	case events.UserMessage:
		s.setTitle(data.Text)
	case events.LessonDeleted:
		s.setTitle("deleted the lesson " + data.Lesson)
	case events.ToolRequested:
		for _, call := range data.Calls {
			s.setTitle(call.Name)
		}
	case events.ToolFinished:
		s.Place.Saw(data)
	case events.TurnFinished:
		s.Status, s.NeedsWorker = Idle, false
	case events.WorkerAwaited:
		s.NeedsWorker = true
	case events.WorkerFound, events.TurnResumed:
		s.NeedsWorker = false
	}
}

// statusWhile is that of a session whose turn is open.
func (s *Summary) statusWhile(held bool) Status {
	switch {
	case !held:
		return Interrupted
	case len(s.Asks) > 0, len(s.Questions) > 0, s.NeedsWorker:
		return Waiting
	}
	return Running
}

func (s *Summary) setTitle(title string) {
	if s.Title == "" {
		s.Title = text.OneLine(title, titleLength)
	}
}
