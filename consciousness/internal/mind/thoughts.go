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

// thoughtIn returns the thought in a payload; its content is empty if there is none.
// What a model says as it calls tools is reasoning too; its answer is not.
func thoughtIn(data events.Payload) (kind, content string) {
	switch data := data.(type) {
	case events.ModelReplied:
		content = strings.TrimSpace(data.Reasoning)
		if content == "" && len(data.Calls) > 0 {
			content = strings.TrimSpace(data.Text)
		}
		return "reasoning", content
	case events.PlanSet:
		return "plan", strings.TrimSpace(events.WordPlan(data.Steps))
	case events.LessonLearned:
		return "reflection", data.Text
	}
	return "", ""
}

// ThoughtSource is a session that has thoughts. The state holds none of their text,
// which would make it as large as the ledger.
type ThoughtSource struct {
	Session   string
	Inherited uint64
	Last      time.Time
}

// ThoughtSources lists those of some workspaces, the one with the newest thought first.
func (s *State) ThoughtSources(workspaces ...string) []ThoughtSource {
	var sources []ThoughtSource
	for _, session := range s.sessionsIn(workspaces...) {
		if session.Thoughts > 0 {
			sources = append(sources, ThoughtSource{session.ID, session.Inherited, time.Unix(0, session.LastThought)})
		}
	}
	slices.SortStableFunc(sources, func(a, b ThoughtSource) int { return b.Last.Compare(a.Last) })
	return sources
}

// Thought returns the thought in one of the session's events, if it has one.
func (t ThoughtSource) Thought(event events.Event) (protocol.Thought, bool) {
	kind, content := thoughtIn(event.Data)
	if content == "" || event.Seq <= t.Inherited {
		return protocol.Thought{}, false
	}
	return protocol.Thought{Trace: protocol.TraceOf(event), Kind: kind, Text: text.Clean(text.Clip(content, thoughtLength))}, true
}

// NewestFirst sorts thoughts in place.
func NewestFirst(thoughts []protocol.Thought) []protocol.Thought {
	slices.SortFunc(thoughts, func(a, b protocol.Thought) int { return newestFirst(a.Trace, b.Trace) })
	return thoughts
}
