package loop

import (
	"cmp"
	"slices"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models"
)

const largestOutputs = 10

// ContextFold folds a session's events into an account of its window, for a person. The zero ContextFold is ready to use.
type ContextFold struct {
	state       State
	whole       map[string]protocol.ContextOutput // by call, those that have not been dropped
	summary     uint64                            // the event of the latest
	compactions []protocol.Compaction
}

func (f *ContextFold) Apply(event events.Event) {
	history, size := f.state.History, f.state.size
	f.state.Apply(event)
	switch data := event.Data.(type) {
	case events.ToolFinished:
		if f.whole == nil {
			f.whole = map[string]protocol.ContextOutput{}
		}
		f.whole[data.Call] = protocol.ContextOutput{ID: data.OutputID(), Title: titleOf(data)}
	case events.ContextCompacted:
		compaction := protocol.Compaction{
			Seq: event.Seq, Time: event.Time, Reason: data.Reason, Freed: size.share(max(size.bytes-f.state.size.bytes, 0)),
		}
		gone := slices.DeleteFunc(slices.Clone(history), func(message *models.Message) bool {
			return !slices.ContainsFunc(data.Dropped, func(output events.DroppedOutput) bool { return output.Call == message.Answers.ID })
		})
		if data.IsSummary() {
			f.summary, compaction.Messages = event.Seq, len(history)-len(f.state.History)+1
			gone = history[:compaction.Messages]
		}
		compaction.Outputs = f.outputsOf(gone, size)
		for _, message := range gone {
			delete(f.whole, message.Answers.ID)
		}
		f.compactions = append(f.compactions, compaction)
	}
}

func (f *ContextFold) outputsOf(messages []*models.Message, size sizeEstimate) []protocol.ContextOutput {
	list := []protocol.ContextOutput{}
	for _, message := range messages {
		if output, found := f.whole[message.Answers.ID]; found && message.Role == models.Tool {
			output.Tokens = size.share(messageBytes(message))
			list = append(list, output)
		}
	}
	return list
}

// Context describes the next request.
func (f *ContextFold) Context() protocol.Context {
	s, share := &f.state, f.state.size.share
	var summary, prompts, notices, replies, reasoning, outputs int
	for _, message := range s.History {
		switch size := messageBytes(message); {
		case message.Role == models.Tool:
			outputs += size
		case message.Role == models.Assistant:
			replies += size - len(message.Reasoning)
			reasoning += len(message.Reasoning)
		case message.Notice:
			notices += size
		case message.Seq == f.summary:
			summary += size
		default:
			prompts += size
		}
	}
	largest := f.outputsOf(s.History, s.size)
	slices.SortStableFunc(largest, func(a, b protocol.ContextOutput) int { return cmp.Compare(b.Tokens, a.Tokens) })
	return protocol.Context{
		Session: s.ID, Model: s.Context.Model, Window: s.Context.Window, Tokens: s.size.tokens(), CompactsAt: s.compactionThreshold(),
		System: share(len(s.Context.System)), Tools: share(contextBytes(s.Context) - len(s.Context.System)),
		Summary: share(summary), Prompts: share(prompts), Notices: share(notices),
		Replies: share(replies), Reasoning: share(reasoning), Outputs: share(outputs),
		Largest: largest[:min(len(largest), largestOutputs)], Compactions: append([]protocol.Compaction{}, f.compactions...),
	}
}

// share gives some of the request's bytes their part of its tokens.
func (f *sizeEstimate) share(bytes int) int {
	return int(float64(bytes) * float64(f.tokens()) / float64(max(f.bytes, 1)))
}
