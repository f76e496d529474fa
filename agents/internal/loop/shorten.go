package loop

import (
	"slices"

	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/models"
)

const (
	shortenedNote = "\n[Shortened: this step's results together pass your window. Ask for less at once to see the rest.]"
	// leastResult is the size of a result of which only the notes are left.
	leastResult = messageOverhead + len(shortenedNote) + clipNote
)

// roomForResults is how many bytes one step's results may have: what is free in
// the window, or if that is little, what a compaction can keep.
func (s *State) roomForResults() int {
	free := (s.compactionThreshold() - s.fill.tokens() - 1) * cautiousBytesPerToken
	return max(free, s.Context.Window*cautiousBytesPerToken/3)
}

// shorten returns results of about budget bytes in all. The longest are cut first.
func shorten(results []*models.Message, budget int) []*models.Message {
	sizes := make([]int, len(results))
	for i, result := range results {
		sizes[i] = messageBytes(result)
	}
	limit := max(fairShare(sizes, budget), leastResult)
	results = slices.Clone(results)
	for i, result := range results {
		if sizes[i] <= limit {
			continue
		}
		cut, room := *result, limit-leastResult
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
