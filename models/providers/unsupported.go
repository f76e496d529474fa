package providers

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/internal/wire"
)

// carriedFeatures are those that a message has, as opposed to a request.
const carriedFeatures = wire.Images | wire.PastReasoning

type conversation struct{ model, session string }

// unsupported holds the features that a server has rejected in one conversation. Few servers list what
// they support, but all report what they reject.
type unsupported struct {
	always wire.Features
	// once is dropped only from the messages up to the event through, so that one bad image or stale
	// signature does not disable later ones.
	once    wire.Features
	through uint64
}

// at returns what is left out of the message from an event.
func (c unsupported) at(seq uint64) wire.Features {
	if seq <= c.through {
		return c.always | c.once
	}
	return c.always
}

func (c unsupported) with(feature wire.Features, messages []*models.Message) unsupported {
	if !carriedFeatures.Has(feature) || c.once.Has(feature) {
		c.always |= feature
		return c
	}
	c.once |= feature
	for _, message := range messages {
		c.through = max(c.through, message.Seq)
	}
	return c
}

func (s *Set) unsupportedIn(chat conversation) unsupported {
	stored, _ := s.dropped.Load(chat)
	dropped, _ := stored.(unsupported)
	return dropped
}

// usedBy returns the features that a request could have been refused for.
func usedBy(sent wire.Request, carried wire.Features) wire.Features {
	used := ^sent.Traits.Lacks&^carriedFeatures | carried
	if len(sent.Tools) == 0 {
		used &^= wire.Tools
	}
	return used
}

type workaround struct {
	feature wire.Features
	outcome string
	phrases []string
}

// The more specific phrases come first.
var workarounds = []workaround{
	{wire.ToolsOnChat, "with the Responses API", []string{"/v1/responses", "use the responses api"}},
	{wire.AnyRoleOrder, "with the roles taking turns", []string{"message_order", "unexpected role", "roles must alternate"}},
	{wire.AnyCallID, "with call ids of nine characters", []string{"length of 9", "length 9"}},
	{wire.BareCalls, "with empty reasoning where there was none", []string{"must be passed back", "reasoning_content is missing"}},
	{wire.OpenObjects, "with no schema of an object that has no properties", []string{"non-empty for object"}},
	{wire.Summaries, "with no summary of the reasoning", []string{"reasoning.summary", "reasoning summar"}},
	{wire.StreamedUsage, "with estimated token counts", []string{"stream_options", "include_usage"}},
	{wire.Caching, "without asking for caching", []string{"cache_control", "prompt_cache_key"}},
	{wire.PastReasoning, "without the earlier reasoning", []string{
		"signature", "encrypted", "reasoning_content", "reasoning_details", ".reasoning", "'reasoning'", "thinking block",
		"`thinking`", "block_binding",
	}},
	{wire.Effort, "at the model's own effort", []string{
		"effort", "support thinking", "thinking.type", "adaptive", "budget_tokens", "'reasoning'", "encrypted content is not supported",
		"must start with a thinking block", // which a compaction or a change of model has removed
	}},
	{wire.Tools, "with calls written as text", []string{
		"support tool", "tool choice requires", "tools param", "support function", "function calling is not",
		"tools is not supported", "tools are not supported",
	}},
	{wire.Images, "without the images", []string{"image", "multimodal", "multi-modal", "media_processing"}},
}

// fail turns the rejection of a feature into a transient failure, so that the retry without it is
// recorded and shown to the user.
func (m *model) fail(err error, chat conversation, request models.Request, used wire.Features) *models.Failure {
	failure := m.provider.explain(err, m.name)
	refusal, refused := errors.AsType[*wire.Refusal](err)
	statuses := []int{0, http.StatusBadRequest, http.StatusNotFound, http.StatusUnprocessableEntity, http.StatusInternalServerError}
	if !refused || failure.Kind == events.FailureOverflow || stoppedByPolicy(refusal) || !slices.Contains(statuses, refusal.Status) {
		return failure
	}
	if m.provider.API != apiChat {
		used &^= wire.ToolsOnChat | wire.BareCalls
	}
	at := slices.IndexFunc(workarounds, func(w workaround) bool { return used.Has(w.feature) && refusal.Mentions(w.phrases...) })
	if at < 0 {
		return failure
	}
	m.set.dropped.Store(chat, m.set.unsupportedIn(chat).with(workarounds[at].feature, request.Messages))
	return &models.Failure{
		Kind:    events.FailurePassing,
		Message: fmt.Sprintf("%s answered %s; retrying %s", m.provider.name, m.provider.quote(refusal), workarounds[at].outcome),
	}
}
