package providers_test

import (
	"testing"

	"github.com/kamaji/kamaji/events"
)

func TestOnlyAnOutageOrASpentQuotaLetsAFallbackTakeOver(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		for _, test := range []struct {
			answer      answer
			kind        events.FailureKind
			unavailable bool
		}{
			{refuses(529, "overloaded_error", "y"), passing, true},
			{refuses(429, "rate_limit_error", "y"), passing, true},
			{refuses(429, "token_limit_policy", "y"), passing, true},
			{refuses(400, "x", "Your request exceeded model token limit: 262144"), overflow, false},
			{refuses(429, "insufficient_quota", "y"), permanent, true},
			{refuses(400, "invalid_request_error", "You have reached your specified API usage limits."), permanent, true},
			{raw(), passing, true},
			{refuses(401, "x", "Incorrect API key"), permanent, false},
			{refuses(400, "invalid_request_error", "a bad field"), permanent, false},
			{refuses(404, "not_found_error", "model: m"), permanent, false},
			{refuses(400, "context_length_exceeded", "y"), overflow, false},
			{refuses(403, "misalignment_policy_violation", "y"), permanent, false},
			{refuses(502, "content_filter", "y"), permanent, false},
			{refuses(502, "x", "the moderation service failed"), passing, false},
		} {
			if failure := newTalk(t, newSite(t, test.answer).speak(api)).fails(test.kind); failure.Unavailable != test.unavailable {
				t.Errorf("%q: unavailable is %t", failure.Message, failure.Unavailable)
			}
		}
	})
}
