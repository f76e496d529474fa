package loop

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/models"
)

const (
	// dropsOutputs is the first version of the loop that drops old outputs.
	dropsOutputs = 3
	// keptSteps is how many of the latest steps keep their outputs while the window has room.
	keptSteps = 10
	// minDropped is the size below which an output is kept: what replaces it is not much smaller.
	minDropped = 400
	// minBatch keeps a short session whole, and a survey of a hundred small files too. It is in bytes.
	minBatch = 250_000
	// rewriteCost is what a byte costs when a drop takes it out of a provider's cache, in reads from that cache. A write
	// is about 1.25 times the input price, and a read 0.1 times.
	rewriteCost = 12

	titleLength = 120
)

// keptTools have results that instruct the model, or that cannot be had again by repeating the call.
var keptTools = []string{protocol.ToolSkill, protocol.ToolQuestion, protocol.ToolSuggest, protocol.ToolTask, protocol.ToolManager}

// outputs tracks the results in the history that may be dropped.
type outputs struct {
	list    []output // oldest first
	step    int      // counts the replies
	carried int      // bytes of old outputs, summed over the requests since the history was last rewritten
	// readBy maps a file to the call whose output shows it to the model, or to "" once that is dropped.
	readBy map[string]string
}

type output struct {
	events.DroppedOutput
	step int
}

func (o *outputs) add(call *Call, message *models.Message) {
	if o.readBy == nil {
		o.readBy = map[string]string{}
	}
	switch {
	case call.Start.Tool == protocol.ToolWrite: // the call itself holds the content
		o.keepFiles(call)
	case len(call.Effects.Writes) == 0:
		for file := range call.Result.Seen {
			o.readBy[file] = call.ID
		}
	}
	// A denial may quote the user.
	if messageBytes(message) >= minDropped && call.Result.Status != events.StatusDenied && !slices.Contains(keptTools, call.Start.Tool) {
		named := events.DroppedOutput{Call: call.ID, ID: call.Result.OutputID(), Title: titleOf(call.Result), Bytes: messageBytes(message)}
		o.list = append(o.list, output{named, o.step})
	}
}

// keepFiles notes that the model has a call's files in a message that is never dropped.
func (o *outputs) keepFiles(call *Call) {
	for file := range call.Result.Seen {
		delete(o.readBy, file)
	}
}

func titleOf(result events.ToolFinished) string {
	return text.OneLine(cmp.Or(result.Title, result.Tool), titleLength)
}

func (o *outputs) noteReply() {
	_, size := o.olderThan(keptSteps)
	o.carried += size
	o.step++
}

// olderThan returns the outputs that precede the latest steps, and their size.
func (o *outputs) olderThan(steps int) (old []output, size int) {
	for i, output := range o.list {
		if output.step > o.step-steps {
			return o.list[:i], size
		}
		size += output.Bytes
	}
	return o.list, size
}

// keepOnly forgets the outputs that a summary has replaced, and measures the others again.
func (o *outputs) keepOnly(history []*models.Message) {
	sizes := map[string]int{}
	for _, message := range history {
		sizes[message.Answers.ID] = messageBytes(message)
	}
	for i := range o.list {
		o.list[i].Bytes = sizes[o.list[i].Call]
	}
	o.list = slices.DeleteFunc(o.list, func(output output) bool { return output.Bytes < minDropped })
}

// Forgot reports whether the output that showed the model a file has been dropped, so that it must read the file again
// before it may overwrite it.
func (s *State) Forgot(file string) bool {
	call, read := s.outputs.readBy[file]
	return read && call == ""
}

// dropDue returns the outputs to drop now, if any. The results that the model has yet to see are never among them.
func (s *State) dropDue() []output {
	if s.Turn.LoopVersion < dropsOutputs || s.Turn.overflows > 0 {
		return nil
	}
	threshold := s.compactionThreshold()
	if s.size.tokens() <= threshold {
		// A drop costs one rewrite of what stays. Dropping when keeping has cost as much gives the cheapest batch.
		old, size := s.outputs.olderThan(keptSteps)
		if size >= minBatch && s.outputs.carried >= rewriteCost*(s.size.bytes-size) {
			return old
		}
		return nil
	}
	// A drop that frees little would soon be followed by a summary, which is better made from the outputs.
	for steps := keptSteps; steps > 0; steps-- {
		if old, size := s.outputs.olderThan(steps); s.size.tokens()-size/generousBytesPerToken <= threshold*2/3 {
			return old
		}
	}
	return nil
}

func dropEvent(old []output) events.ContextCompacted {
	event := events.ContextCompacted{Reason: events.CompactedOutputs, CostUSD: new(0.0)}
	for _, output := range old {
		event.Dropped = append(event.Dropped, output.DroppedOutput)
	}
	return event
}

// dropOutputs replaces each output by its id. The wording is part of the ledger's format, since requests are digested.
func (s *State) dropOutputs(dropped []events.DroppedOutput) {
	ids := map[string]string{}
	for _, output := range dropped {
		ids[output.Call] = output.ID
	}
	history := slices.Clone(s.History)
	for i, message := range history {
		if id, found := ids[message.Answers.ID]; found && message.Role == models.Tool {
			note := *message
			note.Text, note.Images = fmt.Sprintf(`[Old output dropped. read_output {"id":%q} returns it.]`, id), nil
			history[i] = &note
		}
	}
	s.rewrite(history)
	s.outputs.list = slices.DeleteFunc(s.outputs.list, func(output output) bool { return ids[output.Call] != "" })
	for file, call := range s.outputs.readBy {
		if ids[call] != "" {
			s.outputs.readBy[file] = ""
		}
	}
}
