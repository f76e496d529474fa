package loop

import (
	"fmt"
	"slices"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
)

const (
	// Code runs at about three bytes a token, and prose at four. Compacting
	// early costs little, so that estimate is the cautious one; refusing a
	// request that would fit costs much, so that one is generous.
	cautiousBytesPerToken = 3
	generousBytesPerToken = 4
	imageBytes            = 1600 * cautiousBytesPerToken
	messageOverhead       = 30 // bytes of roles, ids and framing
	maxReserve            = 32_000
	maxOutputBytes        = 60_000
)

// fill estimates the size of the next request from the provider's own count of
// the last one and the bytes added since.
type fill struct {
	measured   int // tokens
	unmeasured int // bytes
}

func (f *fill) add(message *models.Message) { f.unmeasured += messageBytes(message) }

// measure distrusts a count far below the estimate, because some servers count
// only what missed their cache.
func (f *fill) measure(usage events.Usage) {
	if counted := usage.InputTokens + usage.OutputTokens; counted >= f.tokens()/3 {
		*f = fill{measured: counted}
	}
}

func (f *fill) tokens() int { return f.measured + f.unmeasured/cautiousBytesPerToken }

func messageBytes(message *models.Message) int {
	size := messageOverhead + len(message.Text) + len(message.Reasoning) + imageBytes*len(message.Images)
	for _, call := range message.Calls {
		size += messageOverhead + len(call.Name) + len(call.Input)
	}
	return size
}

func contextBytes(context events.ContextSet) int {
	size := len(context.System)
	for _, tool := range context.Tools {
		size += messageOverhead + len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	return size
}

// OutputLimit is how many bytes of one result the model can take: about a
// quarter of its window.
func (s *State) OutputLimit() int { return min(maxOutputBytes, max(s.Context.Window*3/4, 2000)) }

// cannotFit names what no compaction can make room for.
func (s *State) cannotFit() string {
	window, fixed := s.Context.Window, contextBytes(s.Context)/generousBytesPerToken
	const remedy = "or choose a model with a larger window (KAMAJI_CONTEXT_TOKENS overrides it)"
	if fixed > window*9/10 {
		system := len(s.Context.System) / generousBytesPerToken
		return fmt.Sprintf("the system prompt (about %d tokens, with AGENTS.md) and the tool list (about %d) leave no room in %s's window of %d; "+
			"shorten AGENTS.md, %s", system, fixed-system, s.Context.Model, window, remedy)
	}
	if size := s.Turn.promptBytes / generousBytesPerToken; fixed+size > window {
		return fmt.Sprintf("the message (about %d tokens) and the fixed prompt (about %d) exceed %s's window of %d; "+
			"put the text in a file for the agent to read in parts, %s", size, fixed, s.Context.Model, window, remedy)
	}
	return ""
}

// compactable reports whether there is more than the latest message to summarise.
func (s *State) compactable() bool {
	return len(s.History) > 1 && (s.Turn.Goal != events.GoalCompact ||
		slices.ContainsFunc(s.History, func(m *models.Message) bool { return m.Role == models.Assistant }))
}

// compactionThreshold is in tokens, and leaves room for a reply.
func (s *State) compactionThreshold() int {
	return s.Context.Window - min(s.Context.Window/4, maxReserve)
}

func (s *State) compactionDue() string {
	turn := &s.Turn
	switch {
	case turn.failure.Kind == events.FailureOverflow, turn.overflows > 0 && !turn.compacted:
		return afterOverflow
	case !turn.compacted && s.compactable() && s.fill.tokens() > s.compactionThreshold():
		return nearWindow
	}
	return ""
}
