package wire

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const longestWait = 366 * 24 * time.Hour

// resetFields are the parts of an error's body that say when a limit resets.
type resetFields struct {
	In       float64 `json:"resets_in_seconds"` // OpenAI's usage limits
	At       float64 `json:"resets_at"`
	Metadata struct {
		Headers map[string]string `json:"headers"` // OpenRouter
	} `json:"metadata"`
	Details []struct { // Google's RetryInfo
		RetryDelay string `json:"retryDelay"`
	} `json:"details"`
}

// RetryAfter is how long the server says that the refusal holds, or zero.
func (r *Refusal) RetryAfter(now time.Time) time.Duration {
	if sent, err := http.ParseTime(r.Header.Get("Date")); err == nil {
		now = sent // the two clocks may differ
	}
	asked := cmp.Or(parseReset(r.Header.Get("Retry-After-Ms")+"ms", now), parseReset(r.Header.Get("Retry-After"), now))
	if asked > 0 || r.Status >= http.StatusInternalServerError { // every response has the other headers
		return asked
	}
	return cmp.Or(r.resetInBody(now), resetInMessage(r.Message, now), exhaustedUntil(r.Header, now))
}

func (r *Refusal) resetInBody(now time.Time) time.Duration {
	header := http.Header{}
	for name, value := range r.reset.Metadata.Headers {
		header.Set(name, value)
	}
	wait := cmp.Or(fromNumber(r.reset.In, now), fromNumber(r.reset.At, now), exhaustedUntil(header, now))
	for _, detail := range r.reset.Details {
		wait = max(wait, parseReset(detail.RetryDelay, now))
	}
	return wait
}

// exhaustedUntil returns the latest reset of the limits that have nothing left. Their headers come in pairs, such as
// x-ratelimit-remaining-tokens and x-ratelimit-reset-tokens, or anthropic-ratelimit-tokens-remaining and -reset.
func exhaustedUntil(header http.Header, now time.Time) (wait time.Duration) {
	for name := range header {
		name = strings.ToLower(name)
		if strings.Contains(name, "ratelimit") && strings.Contains(name, "remaining") && strings.TrimSpace(header.Get(name)) == "0" {
			wait = max(wait, parseReset(header.Get(strings.Replace(name, "remaining", "reset", 1)), now))
		}
	}
	return wait
}

// resetInMessage reads "try again in 6m0s", "retry after 20 seconds" and "regain access on 2026-11-01 at 00:00 UTC".
func resetInMessage(message string, now time.Time) time.Duration {
	message = strings.ToLower(message)
	if _, rest, found := strings.Cut(message, "regain access on "); found {
		for _, layout := range []string{"2006-01-02 at 15:04 utc", time.DateOnly} {
			if at, err := time.Parse(layout, rest[:min(len(rest), len(layout))]); err == nil {
				return bounded(at.Sub(now))
			}
		}
	}
	for _, phrase := range []string{"try again in ", "try again after ", "retry in ", "retry after ", "reset after ", "resets in "} {
		if _, rest, found := strings.Cut(message, phrase); found {
			return parseSpelled(rest)
		}
	}
	return 0
}

// parseSpelled reads the duration that a text starts with, as in "1h2m3.5s." or "2 hours 5 minutes".
func parseSpelled(text string) (wait time.Duration) {
	const most = 8 // words
	words := strings.SplitN(text, " ", most)
	for i := range words {
		words[i] = strings.TrimRight(words[i], `.,;)"`)
	}
	for len(words) > 0 {
		part, err := time.ParseDuration(words[0])
		if err != nil && len(words) > 1 && slices.Contains([]string{"second", "minute", "hour"}, strings.TrimSuffix(words[1], "s")) {
			part, err = time.ParseDuration(words[0] + words[1][:1])
			words = words[1:]
		}
		if err != nil {
			break
		}
		wait, words = bounded(wait+bounded(part)), words[1:]
	}
	return wait
}

// parseReset reads a number, a duration such as 6m0s, or a time in RFC 3339's or HTTP's form.
func parseReset(value string, now time.Time) time.Duration {
	value = strings.TrimSpace(value)
	if number, err := strconv.ParseFloat(value, 64); err == nil {
		return fromNumber(number, now)
	}
	if wait, err := time.ParseDuration(value); err == nil {
		return bounded(wait)
	}
	at, err := time.Parse(time.RFC3339, value)
	if err != nil {
		at, _ = http.ParseTime(value) // the zero time is long past
	}
	return bounded(at.Sub(now))
}

// fromNumber tells seconds from Unix times, in seconds or milliseconds, by their size.
func fromNumber(number float64, now time.Time) time.Duration {
	switch {
	case !(number > 0):
		return 0
	case number > 1e12:
		number = number/1000 - float64(now.Unix())
	case number > 1e9:
		number -= float64(now.Unix())
	}
	return bounded(time.Duration(min(number, longestWait.Seconds()) * float64(time.Second)))
}

func bounded(wait time.Duration) time.Duration { return min(max(wait, 0), longestWait) }
