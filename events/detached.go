package events

func init() {
	register[TurnQueued]()
	register[TurnDetached]()
	register[SessionRenamed]()
}

// TurnQueued records that a detached turn waits, because too many others run.
type TurnQueued struct{}

// TurnDetached records that the turn works from here on in a process that has no terminal.
type TurnDetached struct{}

// SessionRenamed gives a session the title that lists show.
type SessionRenamed struct {
	Title string `json:"title"`
}

func (TurnQueued) EventType() Type     { return "turn.queued" }
func (TurnDetached) EventType() Type   { return "turn.detached" }
func (SessionRenamed) EventType() Type { return "session.renamed" }

// Detachment tells how a session's latest turn runs.
type Detachment struct {
	Detached bool `json:"detached,omitempty"` // it is, or was, queued or in a process of its own
	Queued   bool `json:"queued,omitempty"`   // it waits to be started
}

// Apply folds in the session's next event.
func (d *Detachment) Apply(data Payload) {
	switch data.(type) {
	case TurnStarted, SessionForked:
		*d = Detachment{}
	case TurnQueued:
		d.Detached, d.Queued = true, true
	case TurnDetached:
		d.Detached, d.Queued = true, false
	case TurnResumed, TurnFinished:
		d.Queued = false
	}
}
