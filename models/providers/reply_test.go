package providers_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
)

var (
	twoCalls = reply{thinking: "Why not <both>?", text: "Looking, 世界.", arguments: []string{`{"z": "a"}`, `{"a":9007199254740993}`}}
	done     = says(reply{text: "Done."})
)

func picture(content string) events.Image {
	return events.Image{Name: "shot.png", MediaType: "image/png", Blob: events.Blob{Hash: content, Size: int64(len(content))}}
}

func encoded(content string) string { return base64.StdEncoding.EncodeToString([]byte(content)) }

func TestARoundTrip(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		s := newSite(t, says(twoCalls), done)
		c := newTalk(t, s.speak(api))
		got := c.step()
		if got.Text != twoCalls.text || c.shown != got.Text || got.Reasoning != twoCalls.thinking || c.thoughts != got.Reasoning {
			t.Errorf("got %+v, after streaming %q and %q", got, c.thoughts, c.shown)
		}
		if want := `view{"z":"a"}; view{"a":9007199254740993}`; summary(got.Calls) != want || got.Stop != events.StopEnd {
			t.Errorf("the calls are %s, ending in %q", summary(got.Calls), got.Stop)
		}
		if u := got.Usage; u.InputTokens != 100 || u.CacheReadTokens != 60 || u.OutputTokens != 10 || u.Estimated {
			t.Errorf("the usage is %+v", u)
		}
		c.step()
		second := s.request(1)
		holds(t, second.body, string(c.Tools[0].Schema))
		holds(t, second.body, "Be brief.", `"go"`, "9007199254740993", "result of "+got.Calls[0].ID, "result of "+got.Calls[1].ID)
		holds(t, second.body, map[string][]string{
			"chat":      {`"reasoning_content":"Why not`},
			"responses": {`"store":false`, `"strict":false`, signature, "Looking", `"phase":"commentary"`, `"function_call"`},
			"anthropic": {`"cache_control"`, signature, "Looking", `"tool_use"`,
				`{"role":"user","content":[{"type":"tool_result","tool_use_id":"c0"`, `},{"type":"tool_result","tool_use_id":"c1"`},
			"ollama": {`"truncate":false,"shift":false,"options":{"num_ctx":40960}`, `"thinking":"Why not`, `"tool_name":"view"`},
		}[api]...)
		if second.api != api || second.key() != key {
			t.Errorf("it spoke %s, with the headers %v", second.api, second.header)
		}
	})
}

func TestEachRequestExtendsTheLastByteForByte(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		s := newSite(t, says(twoCalls))
		c := newTalk(t, s.speak(api))
		for i := range 5 {
			if i == 3 {
				c.model = s.speak(api) // as after a resume
			}
			c.step(picture("pixels"))
			if before := strings.TrimSuffix(s.request(i-1).body, "]}"); i > 0 && !strings.HasPrefix(s.request(i).body, before) {
				t.Fatalf("request %d does not begin with\n%s\nbut is\n%s", i, before, s.request(i).body)
			}
		}
	})
}

func TestAMessageIsEncodedOnceAndARewrittenHistoryAnew(t *testing.T) {
	s := newSite(t, says(twoCalls))
	c, loads := newTalk(t, s.speak("chat")), 0
	c.Blob = func(context.Context, string) ([]byte, error) { loads++; return nil, nil }
	c.add(models.Message{Role: models.User, Text: "look", Images: []events.Image{picture("x")}})
	c.step()
	c.step()
	if loads != 1 {
		t.Errorf("the image was loaded %d times", loads)
	}
	c.Messages = []*models.Message{{Role: models.User, Text: "a summary"}}
	c.step()
	lacks(t, s.request(-1).body, `"go"`, "result of")
}

func TestReasoningStaysWithTheAPIThatMadeIt(t *testing.T) {
	for _, maker := range []string{"anthropic", "responses"} {
		s := newSite(t, says(twoCalls), done)
		c := newTalk(t, s.speak(maker))
		c.step()
		for _, api := range slices.DeleteFunc(slices.Clone(apis), func(api string) bool { return api == maker }) {
			c.model = s.speak(api)
			_, err := c.try(t.Context())
			must(t, err)
			lacks(t, s.request(-1).body, signature)
			holds(t, s.request(-1).body, "Looking", "result of c1")
		}
	}
}

func TestAnthropicGetsItsBlocksBackInOrder(t *testing.T) {
	start := func(index int, block object) string {
		return event("content_block_start", object{"index": index, "content_block": block})
	}
	s := newSite(t, raw(
		start(0, object{"type": "thinking", "thinking": "", "signature": "first"}), start(1, object{"type": "text", "text": "One."}),
		start(2, object{"type": "redacted_thinking", "data": "second"}), start(3, object{"type": "text", "text": "Two."}),
		start(4, object{"type": "tool_use", "id": "c0", "name": "view", "input": object{"z": "whole"}}),
		start(5, object{"type": "thinking", "thinking": "unsigned"}), event("message_stop", object{}),
	), done)
	c := newTalk(t, s.speak("anthropic"))
	c.step()
	c.step()
	holds(t, s.request(1).body, `{"type":"thinking","thinking":"","signature":"first"}`, "One.", `"data":"second"`, "Two.",
		`"input":{"z":"whole"}`)
	lacks(t, s.request(1).body, "unsigned")
	if header := s.request(1).header; header.Get("X-Api-Key") != key || header.Get("Anthropic-Version") != "2023-06-01" {
		t.Errorf("a gateway was sent %v", header)
	}
}

func TestARoutersReasoningAndSignedCallsGoBack(t *testing.T) {
	detail := func(fields object) string {
		fields["type"] = "reasoning.text"
		return delta(object{"reasoning": fields["text"], "reasoning_details": []object{fields}})
	}
	signed := delta(object{"tool_calls": []object{{"id": "c0", "extra_content": object{"google": "seal"},
		"function": object{"name": "view", "arguments": "{}"}}}})
	s := newSite(t, raw(detail(object{"text": "Let me "}), detail(object{"text": "see."}), detail(object{"signature": signature}),
		signed, finish("stop")), done)
	c := newTalk(t, s.speak("chat"))
	c.step()
	c.step()
	holds(t, s.request(1).body, `"extra_content":{"google":"seal"}`)
	holds(t, s.request(1).body,
		`"reasoning_details":[{"type":"reasoning.text","index":0,"text":"Let me see.","signature":"`+signature+`"}]`)
}

func TestCutOffArgumentsAreNeverRepaired(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		for _, cut := range []string{`{"command":"rm -rf build/ca`, ""} {
			s := newSite(t, says(reply{arguments: []string{`{"z":"whole"}`, cut}, cutOff: true}), done)
			c := newTalk(t, s.speak(api))
			got := c.step()
			if len(got.Calls) != 2 || got.Calls[0].Malformed != "" || got.Calls[1].Malformed == "" || got.Stop != events.StopLength {
				t.Fatalf("for %q got %+v", cut, got)
			}
			c.step()
			lacks(t, s.request(1).body, "rm -rf")
		}
	})
}

func TestStreamedCallsAreToldApart(t *testing.T) {
	const two = `view{"z":1}; view{"z":2}`
	for name, test := range map[string]struct {
		frames []string
		want   string
	}{
		"one index": {[]string{callPiece(0, "a", "view", `{"z":1}`), callPiece(0, "b", "view", `{"z":`),
			callPiece(0, "", "", `2}`)}, two},
		"one index, no ids": {[]string{callPiece(0, "", "view", `{"z":1}`), callPiece(0, "", "view", ""),
			callPiece(0, "", "", `{"z":2}`)}, two},
		"one index, one id": {[]string{callPiece(0, "a", "view", `{"z":1}`), callPiece(0, "a", "view", `{"z":2}`)}, two},
		"one id":            {[]string{callPiece(0, "a", "view", `{"z":1}`), callPiece(1, "a", "view", `{"z":2}`)}, two},
		"interleaved": {[]string{callPiece(0, "a", "view", `{"z"`), callPiece(1, "b", "view", `{"z"`),
			callPiece(0, "", "", ":1}"), callPiece(1, "", "", ":2}")}, two},
		"interleaved by id": {[]string{callPiece(0, "a", "view", `{"z"`), callPiece(0, "b", "view", `{"z"`),
			callPiece(0, "a", "", ":1}"), callPiece(0, "b", "", ":2}")}, two},
		"objects": {[]string{callPiece(0, "", "view", object{"z": 1}), callPiece(0, "", "view", object{"z": 2})}, two},
		"name in every piece": {[]string{callPiece(0, "a", "view", `{"z":`), callPiece(0, "a", "view", `{}}`),
			callPiece(0, "a", "view", "")}, `view{"z":{}}`},
		"id in every piece": {[]string{callPiece(0, "a", "view", `{"z"`), callPiece(0, "b", "", `:1}`)}, `view{"z":1}`},
		"no arguments":      {[]string{callPiece(3, "a", "view", nil)}, "view{}"},
	} {
		s := newSite(t, raw(append(test.frames, finish("tool_calls"))...))
		if got := summary(newTalk(t, s.speak("chat")).step().Calls); got != test.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestAWholeReplyThatIsACall(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		const written = "<think>Hm.</think>\n```json\n{\"name\": \"view\", \"arguments\": {\"z\": \"a\"}}\n```"
		s := newSite(t, says(reply{text: written}))
		c := newTalk(t, s.speak(api))
		if got := c.step(); summary(got.Calls) != `view{"z":"a"}` || got.Text+c.shown != "" || got.Reasoning != "Hm." {
			t.Errorf("got %+v, and showed %q", got, c.shown)
		}
		c.Tools = nil
		if got := c.step(); got.Calls != nil {
			t.Errorf("a summary made calls: %+v", got)
		}
		lacks(t, s.request(1).body, "cache_control", `"tools"`, "```")
	})
}

func TestAModelWithNoToolsCallsThemInText(t *testing.T) {
	const call = "<tool_call>\n{\"name\": \"view\", \"arguments\": {\"z\":\"a\"}}\n</tool_call>"
	s := newSite(t, says(reply{text: "Let me look.\n" + call + "\n" + call}), done)
	s.pages["/api/show"] = `{"capabilities":["completion"]}`
	c := newTalk(t, s.speak("ollama"))
	if got := c.step(); len(got.Calls) != 2 || got.Text != "Let me look." || c.shown != got.Text {
		t.Fatalf("got %+v, and showed %q", got, c.shown)
	}
	c.step()
	var sent struct {
		Tools    []any
		Messages []struct{ Role, Content string }
	}
	must(t, json.Unmarshal([]byte(s.request(1).body), &sent))
	if len(sent.Messages) != 4 || sent.Tools != nil || sent.Messages[3].Role != "user" {
		t.Fatalf("sent %+v", sent)
	}
	holds(t, sent.Messages[0].Content, "Be brief.", "<tool_call>", "view: Shows a file.", string(c.Tools[0].Schema))
	holds(t, sent.Messages[2].Content, "Let me look.", call, call)
	holds(t, sent.Messages[3].Content, "result of made_1_0", "result of made_1_1")

	c.add(models.Message{Role: models.User, Text: "more"})
	c.add(models.Message{Role: models.Assistant})
	c.add(models.Message{Role: models.User, Text: "well?"})
	c.step()
	holds(t, s.request(2).body, "more", `"assistant"`, "well?")
}

func TestImages(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		s := newSite(t, says(twoCalls))
		c := newTalk(t, s.speak(api))
		vector, lost := picture("vector"), picture("lost")
		vector.MediaType = "image/svg+xml"
		c.Blob = func(_ context.Context, hash string) ([]byte, error) {
			return []byte(hash), map[string]error{"lost": errors.New("gone")}[hash]
		}
		c.add(models.Message{Role: models.User, Text: "see", Images: []events.Image{picture("attached"), vector, lost}})
		c.step(picture("returned"))
		c.step()
		holds(t, s.request(1).body, "only PNG", "could not be read", encoded("attached"), encoded("returned"), encoded("returned"))
		lacks(t, s.request(1).body, encoded("vector"))
		if api == "chat" { // nothing may come between the results
			holds(t, s.request(1).body, "result of c1", encoded("returned"), encoded("returned"))
		}

		s.configure("[providers.openai]\nimages = false\n[providers.anthropic]\nimages = false")
		s.pages["/api/show"] = `{"capabilities":["completion","tools"]}`
		c.model = s.speak(api)
		c.step()
		holds(t, s.request(-1).body, "shot.png (image/png, 8 bytes) is not shown: this model cannot see it")
		lacks(t, s.request(-1).body, encoded("attached"), encoded("returned"))
	})
}

func TestAnAwkwardHistoryIsMadeAcceptable(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		s := newSite(t, done)
		c := newTalk(t, s.speak(api))
		call := models.NewCall("c0", "functions.view file", "")
		c.add(models.Message{Role: models.Assistant, Text: " \n"})
		c.add(models.Message{Role: models.User, Text: "again"})
		c.add(models.Message{Role: models.Assistant, Calls: []events.Call{call}})
		c.add(models.Message{Role: models.Tool, Answers: call, Failed: true})
		c.step()
		body := s.request(0).body
		holds(t, body, "again", "functions_view_file", "(no output)")
		lacks(t, body, `"text":""`, `" \n"`, "functions.view")
		if before, _, _ := strings.Cut(body, "again"); strings.Contains(before, "assistant") {
			t.Errorf("an empty reply was sent back: %s", body)
		}
	})
}

func TestEffort(t *testing.T) {
	for _, test := range []struct{ api, model, effort, want, not string }{
		{"chat", "m", "", "", "reasoning_effort"},
		{"chat", "m", "high", `"reasoning_effort":"high"`, ""},
		{"chat", "gpt-4o", "high", "", "reasoning_effort"},
		{"responses", "gpt-5.5", "max", `"reasoning":{"effort":"xhigh","summary":"auto"}`, ""},
		{"responses", "gpt-5", "none", `"effort":"minimal"`, ""},
		{"responses", "gpt-6-sol", "", `"include":["reasoning.encrypted_content"]`, `"effort"`},
		{"responses", "gpt-4.1", "low", "", "reasoning"},
		{"anthropic", "m", "", "", "thinking"},
		{"anthropic", "claude-opus-5", "", `"thinking":{"type":"adaptive","display":"summarized"}`, "output_config"},
		{"anthropic", "claude-opus-5", "none", `"thinking":{"type":"disabled"}`, "output_config"},
		{"anthropic", "claude-opus-5-5", "none", `"output_config":{"effort":"low"}`, "disabled"},
		{"anthropic", "claude-haiku-4-5-20251001", "medium", `"budget_tokens":8192`, "output_config"},
		{"ollama", "m", "", "", `"think"`},
		{"ollama", "m", "high", `"think":true`, ""},
		{"ollama", "m", "none", `"think":false`, ""},
		{"ollama", "levels", "max", `"think":"high"`, ""},
	} {
		s := newSite(t, done)
		if test.model == "levels" {
			s.pages["/api/show"] = `{"capabilities":["tools","thinking"],"thinking":{"values":["low","high"],"default":"low"}}`
		}
		c := newTalk(t, s.speak(test.api, test.model))
		c.Effort = test.effort
		c.step()
		if body := s.request(0).body; !strings.Contains(body, test.want) || test.not != "" && strings.Contains(body, test.not) {
			t.Errorf("%+v sent %s", test, body)
		}
	}
}

func TestCost(t *testing.T) {
	s := newSite(t, done)
	s.configure("[prices.\"Anthropic/m\"]\ninput = 2\noutput = 10\ncache-read = 0.5")
	if got, want := *newTalk(t, s.speak("anthropic")).step().CostUSD, (30*2+60*0.5+10*2+10*10)/1e6; math.Abs(got-want) > 1e-12 {
		t.Errorf("it cost %g, want %g", got, want)
	}
	if got := newTalk(t, s.speak("ollama")).step().CostUSD; got == nil || *got != 0 {
		t.Errorf("a local model cost %v", got)
	}
	s.pages["/api/show"] = `{"remote_host":"https://ollama.example"}`
	for api, name := range map[string]string{"chat": "m", "responses": "gpt-5", "ollama": "cloud"} {
		model := s.speak(api, name)
		if got := newTalk(t, model).step().CostUSD; got != nil || model.Info().Priced {
			t.Errorf("%s has a price through a server of unknown rates", name)
		}
	}
}

func TestMissingUsageIsEstimated(t *testing.T) {
	s := newSite(t, raw(delta(object{"content": strings.Repeat("word ", 80)}), "data: [DONE]\n\n"))
	if u := newTalk(t, s.speak("chat")).step().Usage; !u.Estimated || u.InputTokens < 20 || u.OutputTokens != 101 {
		t.Errorf("the usage is %+v", u)
	}
}

func TestARefusalRunsNothing(t *testing.T) {
	s := newSite(t, raw(callPiece(0, "a", "view", "{}"), finish("content_filter")))
	if got := newTalk(t, s.speak("chat")).step(); got.Stop != events.StopRefusal || got.Calls != nil {
		t.Errorf("got %+v", got)
	}
}

// BenchmarkStep is one request and its reply, server included, on a history of 400 KB.
func BenchmarkStep(b *testing.B) {
	for _, api := range apis {
		b.Run(api, func(b *testing.B) {
			s := newSite(b)
			s.quick = says(reply{arguments: []string{`{"z":"a"}`}})
			c := newTalk(b, s.speak(api))
			for i := range 200 {
				call := models.NewCall(fmt.Sprint("c", i), "view", `{"z":"a"}`)
				c.add(models.Message{Role: models.Assistant, Calls: []events.Call{call}})
				c.add(models.Message{Role: models.Tool, Answers: call, Text: strings.Repeat("a line of the file.\n", 100)})
			}
			b.ReportAllocs()
			for b.Loop() {
				_, err := c.try(b.Context())
				must(b, err)
			}
		})
	}
}

func TestASmallModelIsShownExamplesAndNoTags(t *testing.T) {
	const small = `{"capabilities":["completion"],"model_info":{"general.parameter_count":1711376384}`
	s := newSite(t, says(reply{text: `{"name":"grep","arguments":{"pattern":"x"}}`}), says(reply{text: "Result of grep:\nmade up"}),
		says(reply{text: `{"name":"answer","arguments":{"text":"It is in a.go."}}`}))
	s.pages["/api/show"] = small + "}"
	c := newTalk(t, s.open("ollama/m"))
	c.Tools = []events.ToolSchema{{Name: "grep", Description: "Search. It skips binaries.", Schema: []byte(`{"required":["pattern"]}`)}}
	if got := c.step(); summary(got.Calls) != `grep{"pattern":"x"}` {
		t.Errorf("got %+v", got)
	}
	if got := c.step(); got.Flaw != events.FlawInventedResult {
		t.Errorf("got %+v", got)
	}
	if got := c.step(); got.Text != "It is in a.go." || len(got.Calls) > 0 || !strings.HasSuffix(c.shown, got.Text) {
		t.Errorf("got %+v, after showing %q", got, c.shown)
	}
	holds(t, s.request(1).body, `"temperature":0.2`, "- grep(pattern): Search.", "Which file sets the theme?", `Result of grep:\nresult of`)
	lacks(t, s.request(1).body, "tool_result", "tool_call", "junk.log")

	s.pages["/api/show"] = small + `,"parameters":"temperature 0.6"}`
	newTalk(t, s.open("ollama/m")).step()
	lacks(t, s.request(3).body, "temperature")
}

func counting(usage object) answer {
	return raw(delta(object{"content": "ok"}), finish("stop"), data(object{"usage": usage}), "data: [DONE]\n\n")
}

func TestCachedTokensThatAGatewayLeavesOutOfTheInputAreCounted(t *testing.T) {
	s := newSite(t, counting(object{
		"prompt_tokens": 5, "completion_tokens": 1, "prompt_tokens_details": object{"cached_tokens": 900, "cache_write_tokens": 95},
	}))
	if u := newTalk(t, s.speak("chat")).step().Usage; u.InputTokens != 1000 || u.OutputTokens != 1 {
		t.Errorf("the usage is %+v", u)
	}
}

func TestOpenRoutersCostIncludesWhatTheUsersOwnKeyPays(t *testing.T) {
	for ownKey, want := range map[bool]float64{false: 0.25, true: 5.25} {
		usage := object{"prompt_tokens": 5, "cost": 0.25, "is_byok": ownKey, "cost_details": object{"upstream_inference_cost": 5}}
		s := standingIn(t, "openrouter", 400, func(string) string { return "" }, counting(usage))
		if got := *newTalk(t, s.open("openrouter/anthropic/claude-sonnet-5.6")).step().CostUSD; got != want {
			t.Errorf("with its own key %t it cost %g, want %g", ownKey, got, want)
		}
	}
}
