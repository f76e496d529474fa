package providers_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
)

const (
	passing   = events.FailurePassing
	permanent = events.FailurePermanent
	overflow  = events.FailureOverflow
)

func TestFailuresAreClassified(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		for _, test := range []struct {
			answer answer
			kind   events.FailureKind
			words  string
			wait   time.Duration
		}{
			{refuses(429, "rate_limit_error", "slow down", "Retry-After", "7"), passing, "429 Too Many Requests: slow down",
				7 * time.Second},
			{refuses(429, "x", "y", "Retry-After-Ms", "250", "Retry-After", "1"), passing, "", 250 * time.Millisecond},
			{refuses(503, "x", "y", "Date", "Mon, 01 Jan 2024 00:00:00 GMT", "Retry-After", "Mon, 01 Jan 2024 00:01:30 GMT"),
				passing, "", 90 * time.Second},
			{refuses(529, "overloaded_error", "y", "Retry-After", "NaN"), passing, "529", 0},
			{refuses(408, "x", "y"), passing, "", 0},
			{refuses(400, "x", "y", "X-Should-Retry", "true"), passing, "", 0},
			{refuses(500, "x", "y", "X-Should-Retry", "false"), permanent, "", 0},
			{refuses(429, "x", "You exceeded your current quota, please check your plan and billing details"), passing, "", 0},
			{refuses(429, "insufficient_quota", "y", "Retry-After", "7"), permanent, "add credit", 7 * time.Second},
			{refuses(400, "invalid_request_error", "Your credit balance is too low"), permanent, "add credit", 0},
			{refuses(401, "x", "Incorrect API key"), permanent, "_API_KEY", 0},
			{refuses(403, "x", "y"), permanent, "_API_KEY", 0},
			{refuses(404, "not_found_error", "model: m"), permanent, "kamaji models", 0},
			{refuses(404, "x", "no route"), permanent, "is the base of a server", 0},
			{refuses(307, "x", "y", "Location", "/elsewhere"), permanent, "is the base of a server", 0},
			{refuses(400, "invalid_request_error", "a \x1b[31mbad\n field"), permanent, "a bad field", 0},
			{refuses(500, "x", "model requires more system memory"), permanent, "KAMAJI_CONTEXT_TOKENS", 0},
			{refuses(400, "context_length_exceeded", "y"), overflow, "", 0},
			{refuses(400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum"), overflow, "", 0},
			{refuses(500, "x", "the input length exceeds the context length"), overflow, "", 0},
			{refuses(413, "x", "y"), overflow, "", 0},
			{refuses(429, "x", "Request too large for m on tokens per min"), overflow, "", 0},
			{raw("<!doctype html><title>Sign in</title>"), permanent, "is the base of a server", 0},
			{raw(`{"error":{"message":"busy","code":503}}`), passing, "busy", 0},
			{raw(), passing, "broke off", 0},
		} {
			s := newSite(t, test.answer)
			failure := newTalk(t, s.speak(api)).fails(test.kind, test.words)
			if failure.RetryAfter != test.wait || len(s.requests) != 1 {
				t.Errorf("%q asks for a wait of %s, after %d requests", failure.Message, failure.RetryAfter, len(s.requests))
			}
		}
	})
}

func TestAStreamThatBreaksAnywhereGivesNothing(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		frames := twoCalls.frames(api)
		whole := strings.Join(frames[:len(frames)-1], "") + frames[len(frames)-1][:20]
		var answers []answer
		for cut := 1; cut < len(whole); cut += 97 {
			answers = append(answers, raw(whole[:cut]), func(w http.ResponseWriter, r *http.Request, api string) {
				raw(whole[:cut])(w, r, api)
				panic(http.ErrAbortHandler)
			})
		}
		answers = append(answers, raw(frames[:len(frames)-1]...))
		c := newTalk(t, newSite(t, append(answers, done)...).speak(api))
		for range answers {
			c.fails(passing)
		}
		if got := c.step(); got.Text != "Done." || got.Calls != nil {
			t.Errorf("the retry gave %+v", got)
		}
	})
}

func TestAnErrorWithinAStream(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		for code, kind := range map[string]events.FailureKind{"overloaded_error": passing, "context_length_exceeded": overflow,
			"invalid_prompt": permanent} {
			frame := map[string]string{
				"chat": data(errorBody(api, code, "oh")), "ollama": line(errorBody(api, code, "oh")),
				"anthropic": event("error", errorBody(api, code, "oh")),
				"responses": event("response.failed", object{"response": object{"error": object{"code": code, "message": "oh"}}}),
			}[api]
			s := newSite(t, raw(append(twoCalls.frames(api)[:4], frame)...))
			newTalk(t, s.speak(api)).fails(kind, "oh")
		}
	})
}

func TestAKeyIsNeverQuoted(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		s := newSite(t, refuses(401, "x", strings.Repeat("bad "+key+" ", 40)))
		lacks(t, newTalk(t, s.speak(api)).fails(permanent, "[masked:").Message, key[:8])
	})
	s := newSite(t, refuses(404, "x", "no route"))
	s.env["OPENAI_BASE_URL"], s.env["OPENAI_API_KEY"] = strings.Replace(s.url, "//", "//me:hunter2@", 1)+"/v1?token=hunter3", ""
	lacks(t, newTalk(t, s.speak("chat")).fails(permanent, s.url).Message, "hunter")
	if got := s.request(0).header.Get("Authorization"); got != "Basic "+encoded("me:hunter2") {
		t.Errorf("the server was sent %q", got)
	}
}

// hangs goes silent after some frames, and says when it has.
func hangs(frames int, silent func()) answer {
	return func(w http.ResponseWriter, r *http.Request, api string) {
		raw(twoCalls.frames(api)[:frames]...)(w, r, api)
		silent()
		<-r.Context().Done()
	}
}

func TestASilentServer(t *testing.T) {
	for _, api := range apis {
		for _, frames := range []int{0, 3} {
			t.Run(fmt.Sprint(api, frames), func(t *testing.T) {
				t.Parallel()
				ctx, interrupt := context.WithCancel(t.Context())
				s := newSite(t, hangs(frames, interrupt), hangs(frames, func() {}))
				c := newTalk(t, s.speak(api))
				if _, err := c.try(ctx); !errors.Is(err, context.Canceled) {
					t.Errorf("an interrupt gave %v", err)
				}
				s.configure("providers.openai.idle-seconds = 1\nproviders.anthropic.idle-seconds = 1\nproviders.ollama.idle-seconds = 1")
				c.model = s.speak(api)
				c.fails(passing, "sent nothing for 1s", "idle-seconds")
			})
		}
	}
}

func TestAServerIsWaitedForOnlyIfItWasThere(t *testing.T) {
	s := newSite(t, done)
	server := httptest.NewServer(s)
	s.env["OPENAI_BASE_URL"], s.env["OLLAMA_HOST"] = server.URL+"/v1", server.URL
	set := s.set()
	open := func(name string) *chat {
		model, err := set.Open(t.Context(), name)
		must(t, err)
		return newTalk(t, model)
	}
	open("openai/m").step()
	open("ollama/m")
	server.Close()
	open("openai/m").fails(passing)
	open("ollama/m").fails(passing)

	newTalk(t, s.speak("chat")).fails(permanent, server.URL, "OPENAI_BASE_URL")
	_, err := s.set().Open(t.Context(), "ollama/m")
	holds(t, fmt.Sprint(err), "ollama serve")
}

func TestARefusedFeatureIsLeftOutOfTheRetry(t *testing.T) {
	for _, test := range []struct{ api, model, fallback, sent string }{
		{"chat", "m", "m does not support tools", `"tools"`},
		{"chat", "m", `"auto" tool choice requires --enable-auto-tool-choice`, `"tools"`},
		{"chat", "m", "Unrecognized request argument: stream_options", "stream_options"},
		{"chat", "m", "Unsupported parameter: 'reasoning_effort'", "reasoning_effort"},
		{"chat", "m", "property 'reasoning_content' is unsupported", "reasoning_content"},
		{"chat", "m", "image input is not supported", encoded("pixels")},
		{"responses", "gpt-5", "Your organization must be verified to generate reasoning summaries", `"summary":"auto"`},
		{"responses", "gpt-5", "The encrypted content could not be verified", signature},
		{"anthropic", "m", "cache_control: Extra inputs are not permitted", "cache_control"},
		{"anthropic", "m", "Invalid `signature` in `thinking` block", signature},
		{"anthropic", "m", "adaptive thinking is not supported on this model", "adaptive"},
		{"ollama", "m", `"m" does not support thinking`, `"think"`},
	} {
		s := newSite(t, says(twoCalls), refuses(400, "invalid_request_error", test.fallback), done)
		c := newTalk(t, s.speak(test.api, test.model))
		shared := s.set()
		reopen := func() {
			var err error
			c.model, err = shared.Open(t.Context(), c.model.Info().Name)
			must(t, err)
		}
		reopen()
		c.Effort = "high"
		c.step(picture("pixels"))
		c.fails(passing, test.fallback, "retrying")
		reopen() // the next turn remembers
		c.step()
		holds(t, s.request(1).body, test.sent)
		lacks(t, s.request(2).body, test.sent)
	}
}

func TestOneBadImageDoesNotBlindTheModel(t *testing.T) {
	bad := refuses(400, "invalid_request_error", "Could not process image")
	s := newSite(t, bad, done, done, bad, done, bad)
	c := newTalk(t, s.speak("anthropic"))
	attach := func(content string) {
		c.add(models.Message{Role: models.User, Text: "see", Images: []events.Image{picture(content)}})
	}
	attach("broken")
	c.fails(passing)
	c.step()
	attach("sound")
	c.step()
	holds(t, s.request(-1).body, encoded("sound"))
	lacks(t, s.request(-1).body, encoded("broken"))

	c.fails(passing)
	attach("hopeless")
	c.step()
	lacks(t, s.request(-1).body, encoded("sound"), encoded("hopeless"))
	c.fails(permanent) // nothing is left to concede
}
