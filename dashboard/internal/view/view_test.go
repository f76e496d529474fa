package view

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// recorder feeds a tree events with the numbers that a ledger would give them.
type recorder struct {
	*display.Tree
	events []events.Event
	seqs   map[string]uint64
}

func newRecorder() *recorder {
	return &recorder{Tree: display.NewTree("root"), seqs: map[string]uint64{}}
}

func (r *recorder) record(session string, payloads ...events.Payload) {
	for _, data := range payloads {
		r.seqs[session]++
		event := events.Event{Session: session, Seq: r.seqs[session], Time: time.Now(), Agent: "kamaji", Type: data.EventType(), Data: data}
		r.events = append(r.events, event)
		r.Apply(event)
	}
}

func (r *recorder) stream(after uint64, piece string) {
	r.Preview(protocol.Delta{Session: "root", Kind: protocol.DeltaText, After: after, Text: piece})
}

func shown(window Window) string {
	var rows []string
	for _, row := range window.Rows {
		if line := strings.TrimSpace(row.Line.String()); line != "" {
			rows = append(rows, line)
		}
	}
	return strings.Join(rows, "|")
}

func expect(t *testing.T, agent *display.Agent, want string) {
	t.Helper()
	if got := shown(new(Scroll).Window(Conversation{Agent: agent, Layouts: &Layouts{}}, 60, 100)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestDeltasAndEventsMayCrossEitherWay(t *testing.T) {
	r := newRecorder()
	r.stream(2, "fir")
	r.record("root", events.TurnStarted{}, events.UserMessage{Text: "go"})
	expect(t, r.Root, "┃ go|Kamaji|fir")
	r.stream(3, "sec") // the next reply overtakes the end of this one
	r.record("root", events.ModelReplied{Text: "first"})
	r.stream(2, "st")
	r.stream(3, "ond")
	expect(t, r.Root, "┃ go|Kamaji|first|second")
}

func TestAFailedAttemptLeavesNoHalfReply(t *testing.T) {
	r := newRecorder()
	r.record("root", events.TurnStarted{})
	r.stream(1, "half")
	r.record("root", events.ModelFailed{Kind: events.FailurePassing})
	r.stream(2, "again")
	expect(t, r.Root, "Kamaji|again")
	r.record("root", events.TurnFinished{Reason: events.ReasonError, Message: "it broke"})
	expect(t, r.Root, "✗ it broke")
}

func TestLiveOutputIsReplacedByTheResult(t *testing.T) {
	r := newRecorder()
	output := protocol.Delta{Session: "root", Kind: protocol.DeltaOutput, Call: "c", Text: "early\n"}
	r.Preview(output)
	r.record("root", events.ModelReplied{Calls: []events.Call{{ID: "c", Name: "bash"}}}, events.ToolStarted{
		Call: "c", Plan: events.Plan{Tool: "bash", Title: "bash make"},
	})
	expect(t, r.Root, "Kamaji|○ bash make|│ early")
	r.record("root", events.ToolFinished{Call: "c", Status: events.StatusError, ExitCode: new(2), Output: "1\n2\n3\n4\n"})
	r.Preview(output)
	expect(t, r.Root, "Kamaji|✗ bash make  exit 2|│ 2|│ 3|│ 4")
	if r.Tools["bash"] != (display.Usage{Done: 1}) {
		t.Errorf("usage: %+v", r.Tools)
	}
}

func TestSpendAndChangesCoverTheTreeButNotUnmergedCopies(t *testing.T) {
	r := newRecorder()
	change := func(path string) events.ToolFinished {
		return events.ToolFinished{FileHistory: events.FileHistory{Changes: []events.FileChange{{
			Path: path, After: events.FileState{Hash: "new"},
		}}}}
	}
	reply := events.ModelReplied{Usage: events.Usage{InputTokens: 10}}
	r.record("root", events.SessionStarted{}, reply, change("a"), change("a"))
	r.record("child", events.SessionStarted{Parent: "root"}, reply, change("b"))
	r.record("copy", events.SessionStarted{Parent: "child", Workspace: "/copy", Origin: "/work"}, reply, change("c"))
	if r.Spend.Tokens() != 30 || !slices.Equal(r.Changed, []string{"a", "b"}) || r.Team()[2].Depth != 2 {
		t.Errorf("tokens %d, changed %q, depth %d", r.Spend.Tokens(), r.Changed, r.Team()[2].Depth)
	}
}

// counted is blocks of two rows that counts how many are laid out.
type counted struct{ blocks, laid int }

func (c *counted) Len() int { return c.blocks }

func (c *counted) Block(i, _ int) []styled.Line {
	c.laid++
	return []styled.Line{styled.Of(styled.Plain, fmt.Sprint(i, "a")), styled.Of(styled.Plain, fmt.Sprint(i, "b"))}
}

func TestAScrollFollowsTheEndUntilItIsMoved(t *testing.T) {
	content, scroll := &counted{blocks: 1_000_000}, Scroll{Sticky: true}
	for i, step := range []struct {
		do   func()
		want string
	}{
		{func() {}, "999998b|999999a|999999b"},
		{func() { content.blocks = 5 }, "3b|4a|4b"},
		{func() { scroll.By(-2) }, "2b|3a|3b"},
		{func() { content.blocks++ }, "2b|3a|3b"},
		{func() { scroll.By(9) }, "4b|5a|5b"},
		{func() { content.blocks++ }, "5b|6a|6b"},
		{func() { scroll.Reveal(1) }, "1a|1b|2a"},
		{func() { scroll.Reveal(3) }, "2b|3a|3b"},
		{func() { scroll.Home(); scroll.By(-1) }, "0a|0b|1a"},
		{func() { content.blocks = 1 }, "0a|0b"},
	} {
		content.laid = 0
		step.do()
		if got := shown(scroll.Window(content, 20, 3)); got != step.want || content.laid > 8 {
			t.Errorf("step %d: got %s, want %s; %d blocks were laid out", i, got, step.want, content.laid)
		}
	}
}

func TestATimelineShowsTheTreeAsItWas(t *testing.T) {
	r := newRecorder()
	r.record("root", events.TurnStarted{}, events.UserMessage{Text: "one"}, events.ModelReplied{Text: "1"}, events.UserMessage{Text: "two"})
	timeline := NewTimeline("root")
	timeline.Events = r.events
	timeline.Seek(99)
	expect(t, timeline.Tree().Root, "┃ one|Kamaji|1|┃ two")
	timeline.Skip(-1)
	expect(t, timeline.Tree().Root, "┃ one")
}
