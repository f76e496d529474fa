package loop

import (
	"fmt"
	"slices"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/models"
)

const (
	// Code has about three bytes a token, and prose four. Compacting early costs little, so it uses the cautious
	// figure. Refusing a request that would fit costs much, so it uses the generous one.
	cautiousBytesPerToken = 3
	generousBytesPerToken = 4
	imageBytes            = 1600 * cautiousBytesPerToken
	messageOverhead       = 30 // bytes of roles, ids and framing
	maxReserve            = 32_000
	maxOutputBytes        = 60_000
)

// sizeEstimate is the size of the next request: the provider's count for the last one, plus the bytes added since.
type sizeEstimate struct {
	measured   int // tokens
	unmeasured int // bytes
	bytes      int // of all of it
}

func (f *sizeEstimate) add(message *models.Message) {
	size := messageBytes(message)
	f.unmeasured += size
	f.bytes += size
}

// measure ignores a count far below the estimate, because some servers count only what missed their cache.
func (f *sizeEstimate) measure(usage events.Usage) {
	if counted := usage.InputTokens + usage.OutputTokens; counted >= f.tokens()/3 {
		f.measured, f.unmeasured = counted, 0
	}
}

func (f *sizeEstimate) tokens() int { return f.measured + f.unmeasured/cautiousBytesPerToken }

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

// OutputLimit is how many bytes of one result the model can take: about a quarter of its window.
func (s *State) OutputLimit() int { return min(maxOutputBytes, max(s.Context.Window*3/4, 2000)) }

// CannotFit names what no compaction can make room for in a model's context.
func (s *State) CannotFit(context events.ContextSet) string {
	window, fixed := context.Window, contextBytes(context)/generousBytesPerToken
	const remedy = "or choose a model with a larger window (KAMAJI_CONTEXT_TOKENS overrides it)"
	if fixed > window*9/10 {
		system := len(context.System) / generousBytesPerToken
		return fmt.Sprintf("the system prompt (about %d tokens, with AGENTS.md) and the tool list (about %d) "+
			"leave no room in %s's window of %d; shorten AGENTS.md, %s", system, fixed-system, context.Model, window, remedy)
	}
	if size := s.Turn.promptBytes / generousBytesPerToken; fixed+size > window {
		return fmt.Sprintf("the message (about %d tokens) and the fixed prompt (about %d) exceed %s's window of %d; "+
			"put the text in a file for the agent to read in parts, %s", size, fixed, context.Model, window, remedy)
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
	case !turn.compacted && s.compactable() && s.size.tokens() > s.compactionThreshold():
		return nearWindow
	}
	return ""
}

const (
	shortenedNote = "\n[Shortened: this step's results together pass your window. Ask for less at once to see the rest.]"
	// minResultBytes is the size of a result of which only the notes are left.
	minResultBytes = messageOverhead + len(shortenedNote) + clipNote
)

// roomForResults is the byte budget of one step's results: the free part of the window, or at least what a compaction
// keeps.
func (s *State) roomForResults() int {
	free := (s.compactionThreshold() - s.size.tokens() - 1) * cautiousBytesPerToken
	return max(free, s.Context.Window*cautiousBytesPerToken/3)
}

// shorten returns results of about budget bytes in all. The longest are cut first.
func shorten(results []*models.Message, budget int) []*models.Message {
	sizes := make([]int, len(results))
	for i, result := range results {
		sizes[i] = messageBytes(result)
	}
	limit := max(fairShare(sizes, budget), minResultBytes)
	results = slices.Clone(results)
	for i, result := range results {
		if sizes[i] <= limit {
			continue
		}
		cut := *result
		room := limit - minResultBytes
		cut.Images = cut.Images[:min(len(cut.Images), room/imageBytes)]
		cut.Text = text.Clip(cut.Text, room-imageBytes*len(cut.Images)) + shortenedNote
		results[i] = &cut
	}
	return results
}

// fairShare returns the size to which the largest of some sizes must be cut for all
// to fit a budget, or the budget if they fit as they are.
func fairShare(sizes []int, budget int) int {
	left := budget
	for i, size := range slices.Sorted(slices.Values(sizes)) {
		if share := left / (len(sizes) - i); size > share {
			return share
		}
		left -= size
	}
	return budget
}

// unseenResults returns the range of the results that the model has not replied to.
// The reply that made their calls is just before it.
func unseenResults(history []*models.Message) (from, to int) {
	for from = len(history); from > 0 && history[from-1].Role != models.Assistant; {
		from--
	}
	for to = from; to < len(history) && history[to].Role == models.Tool; {
		to++
	}
	return from, to
}

func totalBytes(messages []*models.Message) (total int) {
	for _, message := range messages {
		total += messageBytes(message)
	}
	return total
}
