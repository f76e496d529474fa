package view

import (
	"fmt"
	"time"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// longestWait bounds the time that playback spends between two events, at
// normal speed, so that a lunch break is not replayed.
const longestWait = 2 * time.Second

// Timeline is a tree's events, and a place among them.
type Timeline struct {
	Events []events.Event

	root    string
	at      int
	tree    *display.Tree
	layouts Layouts
	folded  int // events that the tree holds
}

// NewTimeline returns one with no events.
func NewTimeline(root string) *Timeline {
	return &Timeline{root: root, tree: display.NewTree(root)}
}

// At is the index of the present event.
func (t *Timeline) At() int { return t.at }

// AtEnd reports whether there is no later event.
func (t *Timeline) AtEnd() bool { return t.at >= len(t.Events)-1 }

// Seek goes to an event, or as near as there is one.
func (t *Timeline) Seek(index int) { t.at = max(min(index, len(t.Events)-1), 0) }

// Skip goes to the nearest message of the user's, later or earlier.
func (t *Timeline) Skip(direction int) {
	at := t.at + direction
	for ; at > 0 && at < len(t.Events); at += direction {
		if _, said := t.Events[at].Data.(events.UserMessage); said && t.Events[at].Session == t.root {
			break
		}
	}
	t.Seek(at)
}

// Wait is how long playback at normal speed stays on the present event.
func (t *Timeline) Wait() time.Duration {
	return min(max(t.Events[t.at+1].Time.Sub(t.Events[t.at].Time), SpinnerStep), longestWait)
}

// Tree is the tree as it was just after the present event. It is the same fold
// as a live one's, so going back means folding again from the start.
func (t *Timeline) Tree() *display.Tree {
	if t.folded > t.at+1 {
		t.tree, t.layouts, t.folded = display.NewTree(t.root), Layouts{}, 0
	}
	for ; t.folded <= t.at && t.folded < len(t.Events); t.folded++ {
		t.tree.Apply(t.Events[t.folded])
	}
	return t.tree
}

// Conversation is that of the present event's agent.
func (t *Timeline) Conversation() Conversation {
	return Conversation{Agent: t.Tree().Find(t.Events[t.at].Session), Layouts: &t.layouts}
}

// RootSeq is the top-level session's last event up to the present one.
func (t *Timeline) RootSeq() uint64 { return t.Tree().Root.Seq }

// Detail lays out all that an event holds: first what a person would look for,
// then its data as recorded.
func Detail(event events.Event) Blocks {
	heading := Layout(func(width int) []styled.Line {
		place := fmt.Sprintf("\nevent %d of session %s, %s\nhash %s\n", event.Seq, display.ShortID(event.Session),
			event.Time.Local().Format("2006-01-02 15:04:05.000"), text.Head(event.Hash, 16))
		return styled.Wrap(styled.Join(styled.Of(styled.Bold, string(event.Type)+"  "), Name(event.Agent)).Add(styled.Faint, place), width)
	})
	described := display.Describe(event)
	detail := Stack{heading, styled.ParseDiff(described.Diff)}
	if _, isReply := event.Data.(events.ModelReplied); isReply {
		detail = append(detail, Layout(func(width int) []styled.Line { return styled.Markdown(text.Clean(described.Text), width) }))
	} else if described.Text != "" {
		detail = append(detail, Plain(described.Text, styled.Plain))
	}
	data := Code(display.IndentJSON(event.RawData()), "json")
	return append(detail, Layout(func(width int) []styled.Line { return []styled.Line{styled.Meter(0, width, styled.Faint)} }), data)
}
