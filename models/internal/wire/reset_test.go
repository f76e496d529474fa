package wire

import (
	"net/http"
	"slices"
	"testing"
	"time"
)

func TestTheResetOfALimitIsReadInEveryForm(t *testing.T) {
	now := time.Date(2026, 1, 1, 9, 0, 0, 0, time.UTC) // 1767258000
	saying := func(message string) string { return `{"error":{"message":"` + message + `"}}` }
	for name, test := range map[string]struct {
		status int
		body   string
		header []string
		want   time.Duration
	}{
		"Retry-After wins": {429, saying("Try again in 9s."), []string{"Retry-After", "7200"}, 2 * time.Hour},
		"Anthropic's headers": {429, "", []string{
			"anthropic-ratelimit-requests-remaining", "3", "anthropic-ratelimit-requests-reset", "2026-01-01T10:00:00Z",
			"anthropic-ratelimit-input-tokens-remaining", "0", "anthropic-ratelimit-input-tokens-reset", "2026-01-01T09:00:40Z",
		}, 40 * time.Second},
		"Anthropic's spend limit": {400, saying("You will regain access on 2026-01-02 at 00:00 UTC."), nil, 15 * time.Hour},
		"OpenAI's headers": {429, "", []string{
			"x-ratelimit-remaining-requests", "0", "x-ratelimit-reset-requests", "6m0s",
			"x-ratelimit-remaining-tokens", "0", "x-ratelimit-reset-tokens", "20ms",
		}, 6 * time.Minute},
		"OpenAI's message": {429, saying("Please try again in 1h2m3.5s. Visit 5 pages."), nil, time.Hour + 123500*time.Millisecond},
		"a usage limit":    {429, `{"error":{"type":"usage_limit_reached","resets_in_seconds":600}}`, nil, 10 * time.Minute},
		"the same by time": {429, `{"error":{"type":"usage_limit_reached","resets_at":1767258060}}`, nil, time.Minute},
		"Azure's message":  {429, saying("Please retry after 20 seconds. 5 of them"), nil, 20 * time.Second},
		"several units":    {429, saying("It resets in 2 hours 5 minutes"), nil, 125 * time.Minute},
		"Gemini's RetryInfo": {
			429, `[{"error":{"code":429,"details":[{"violations":[]},{"retryDelay":"45.5s"}]}}]`, nil, 45500 * time.Millisecond,
		},
		"OpenRouter's body": {
			429, `{"error":{"metadata":{"headers":{"X-RateLimit-Remaining":"0","X-RateLimit-Reset":"1767261600000"}}}}`, nil, time.Hour,
		},
		"a fault of the server":  {500, "", []string{"x-ratelimit-remaining-requests", "0", "x-ratelimit-reset-requests", "6h"}, 0},
		"a time that has passed": {429, saying("You will regain access on 2025-01-02"), nil, 0},
		"no time":                {429, saying("Please try again in a while"), []string{"Retry-After", "-5"}, 0},
		"too long":               {429, "", []string{"Retry-After", "1e300"}, longestWait},
	} {
		refusal := ParseRefusal([]byte(test.body))
		refusal.Status, refusal.Header = test.status, http.Header{}
		for pair := range slices.Chunk(test.header, 2) {
			refusal.Header.Set(pair[0], pair[1])
		}
		if got := refusal.RetryAfter(now); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
