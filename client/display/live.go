package display

import (
	"slices"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/internal/text"
)

// tailBytes is how much of a running command's output is kept.
const tailBytes = 16 << 10

// draft is the part of an entry that a model is still writing.
type draft struct {
	written strings.Builder
	cleaner text.Cleaner
}

// tail is the end of a running command's output.
type tail struct {
	text    string
	cleaner text.Cleaner
}

// Preview adds live text. Deltas and events travel apart, so a delta may come
// before the events that lead to it, or after the one that replaces it.
func (t *Tree) Preview(delta client.Delta) {
	a := t.agent(delta.Session)
	switch {
	case delta.Kind == client.DeltaOutput:
		if output := a.output(delta.Call); output != nil {
			output.text = text.Tail(output.text+output.cleaner.Clean([]byte(delta.Text)), tailBytes)
		}
	case delta.After < a.draftsEnded:
	case delta.Kind == client.DeltaReasoning:
		a.write(Thought, delta)
	default:
		a.write(Reply, delta)
	}
}

func (a *Agent) output(call string) *tail {
	output, known := a.outputs[call]
	if !known {
		output = &tail{}
		a.outputs[call] = output
	}
	return output
}

func (a *Agent) write(kind Kind, delta client.Delta) {
	at := slices.IndexFunc(a.Drafts, func(e *Entry) bool { return e.Kind == kind && e.Seq == delta.After })
	if at < 0 {
		at, a.Drafts = len(a.Drafts), append(a.Drafts, &Entry{Kind: kind, Seq: delta.After, draft: &draft{}})
	}
	entry := a.Drafts[at]
	entry.draft.written.WriteString(entry.draft.cleaner.Clean([]byte(delta.Text)))
	entry.Text = entry.draft.written.String()
}

// endDrafts drops the drafts that an event has ended.
func (a *Agent) endDrafts(seq uint64) {
	a.draftsEnded = seq
	a.Drafts = slices.DeleteFunc(a.Drafts, func(e *Entry) bool { return e.Seq < seq })
}
