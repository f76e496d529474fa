package mind

import (
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

const thoughtLength = 2000

// thinking returns the thought in a payload, or no words. What a model says as it
// calls tools is reasoning too; its answer is not.
func thinking(data events.Payload) (kind, words string) {
	switch data := data.(type) {
	case events.ModelReplied:
		words = strings.TrimSpace(data.Reasoning)
		if words == "" && len(data.Calls) > 0 {
			words = strings.TrimSpace(data.Text)
		}
		return "reasoning", words
	case events.PlanSet:
		return "plan", strings.TrimSpace(events.WordPlan(data.Steps))
	case events.LessonLearned:
		return "reflection", data.Text
	}
	return "", ""
}

// Thinker is a session that has thoughts. The state holds none of their text,
// which would make it as large as the ledger.
type Thinker struct {
	Session   string
	Inherited uint64
	Last      time.Time
}

// Thinkers lists those of some workspaces, the one with the newest thought first.
func (s *State) Thinkers(workspaces ...string) []Thinker {
	var thinkers []Thinker
	for _, session := range s.in(workspaces...) {
		if session.Thoughts > 0 {
			thinkers = append(thinkers, Thinker{session.ID, session.Inherited, time.Unix(0, session.LastThought)})
		}
	}
	slices.SortStableFunc(thinkers, func(a, b Thinker) int { return b.Last.Compare(a.Last) })
	return thinkers
}

// Thought returns the thought in one of the session's events, if it has one.
func (t Thinker) Thought(event events.Event) (protocol.Thought, bool) {
	kind, words := thinking(event.Data)
	if words == "" || event.Seq <= t.Inherited {
		return protocol.Thought{}, false
	}
	return protocol.Thought{Trace: protocol.TraceOf(event), Kind: kind, Text: text.Clean(text.Clip(words, thoughtLength))}, true
}

// NewestFirst sorts thoughts in place.
func NewestFirst(thoughts []protocol.Thought) []protocol.Thought {
	slices.SortFunc(thoughts, func(a, b protocol.Thought) int { return newestFirst(a.Trace, b.Trace) })
	return thoughts
}
