package providers_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/models"
)

// Opening these asks no server, and the proxy of TestMain would refuse one that did.
func TestEachHostedProviderWorksFromItsUsualVariable(t *testing.T) {
	for provider, variable := range map[string]string{
		"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY", "openrouter": "OPENROUTER_API_KEY", "gemini": "GEMINI_API_KEY",
		"deepseek": "DEEPSEEK_API_KEY", "mistral": "MISTRAL_API_KEY", "xai": "XAI_API_KEY", "groq": "GROQ_API_KEY",
		"cerebras": "CEREBRAS_API_KEY", "moonshot": "MOONSHOT_API_KEY", "together": "TOGETHER_API_KEY", "fireworks": "FIREWORKS_API_KEY",
	} {
		s := bare(t)
		s.env["OLLAMA_HOST"], s.env[variable] = nobodyAt(), key
		if got := s.open("").Info(); !strings.HasPrefix(got.Name, provider+"/") || !got.Priced || !got.Paid || got.Window <= 128_000 {
			t.Errorf("%s gives %+v", variable, got)
		}
		c, err := config.Load(t.TempDir(), func(name string) string { return s.env[name] }, nil)
		must(t, err)
		if secrets := c.Secrets(); secrets.Mask(key) == key || len(secrets.Scrub([]string{variable + "=x"})) > 0 {
			t.Errorf("%s is not secret", variable)
		}
	}
}

func TestAServerThatIsOnlyNamedAfterAMakerDoesNotGetItsKey(t *testing.T) {
	for settings, want := range map[string]string{
		`base-url = "$URL/v1"`:                               "",
		`base-url = "$URL/v1", key-env = "DEEPSEEK_API_KEY"`: "DEEPSEEK_API_KEY",
		`base-url = "https://api.deepseek.com/beta"`:         "DEEPSEEK_API_KEY",
	} {
		s := bare(t)
		s.env["DEEPSEEK_API_KEY"] = key
		s.configure("providers.deepseek = {" + settings + "}")
		if account, err := s.set().Account("deepseek"); err != nil || account.KeyFrom != want {
			t.Errorf("with %s the key is from %q, want %q: %v", settings, account.KeyFrom, want, err)
		}
	}
}

func TestALocalModelIsPreferredToAKeyThatMayBeForOtherWork(t *testing.T) {
	s := bare(t)
	s.env["GROQ_API_KEY"] = key
	if got := s.open("").Info().Name; got != "ollama/m" {
		t.Errorf("chose %s", got)
	}
}

func TestWhichModelsArePricedAndPaid(t *testing.T) {
	s := bare(t)
	s.env["ANTHROPIC_API_KEY"], s.env["GEMINI_API_KEY"] = key, key
	s.configure(`providers.box = {base-url = "$URL/v1"}
		providers.cloud = {api = "anthropic", base-url = "https://cloud.test"}
		providers.mine = {base-url = "https://api.deepseek.com/v1"}`)
	for name, want := range map[string]models.Info{
		"anthropic/claude-sonnet-5-6":      {Window: 1_000_000, Priced: true, Paid: true},
		"anthropic/claude-opus-5-6":        {Window: 1_000_000, Priced: true, Paid: true},
		"gemini/models/gemini-3.8-flash":   {Window: 1_048_576, Priced: true, Paid: true},
		"mine/deepseek-flash":              {Window: 1_000_000, Priced: true, Paid: true},
		"cloud/us.anthropic.claude-opus-5": {Window: 1_000_000, Paid: true},
		"box/google/gemini-9":              {Window: 1_048_576},
		"box/m":                            {Window: 32_768},
		"ollama/m":                         {Window: 40_960, Priced: true},
	} {
		want.Name = name
		if got := s.open(name).Info(); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

// standingIn returns a site that is a built-in provider, and refuses any request for which rule gives a message.
func standingIn(t *testing.T, provider string, status int, rule func(body string) string, then answer) *site {
	var s *site
	s = newSite(t, func(w http.ResponseWriter, r *http.Request, api string) {
		if why := rule(s.request(-1).body); why != "" {
			refuses(status, "invalid_request_error", why)(w, r, api)
		} else {
			then(w, r, api)
		}
	})
	s.configure(fmt.Sprintf("[providers.%s]\nbase-url = \"$URL/v1\"", provider))
	return s
}

// withPast adds a call with no reasoning, as after a compaction, and the roles that interrupts and notices leave.
func withPast(c *chat) *chat {
	call := events.Call{ID: "call_made_by_kamaji", Name: "view", Input: json.RawMessage("{}")}
	c.add(models.Message{Role: models.User, Text: "and this"})
	c.add(models.Message{Role: models.Assistant, Text: "Cut off"})
	c.add(models.Message{Role: models.Assistant, Text: "Going on."})
	c.add(models.Message{Role: models.User, Text: "look"})
	c.add(models.Message{Role: models.Assistant, Calls: []events.Call{call}})
	c.add(models.Message{Role: models.Tool, Text: "interrupted", Answers: call})
	c.add(models.Message{Role: models.User, Text: "do something else"})
	return c
}

func messagesOf(t *testing.T, body string) []sentMessage {
	var sent struct{ Messages []sentMessage }
	must(t, json.Unmarshal([]byte(body), &sent))
	return sent.Messages
}

func TestMistralIsNeverRefused(t *testing.T) {
	s := standingIn(t, "mistral", 400, func(body string) string {
		if strings.Contains(body, "stream_options") { // its SDK's request has no such field
			return "Extra inputs are not permitted"
		}
		turns, previous := 0, ""
		for _, message := range messagesOf(t, body)[1:] {
			switch {
			case message.Role == "user" && previous == "tool":
				return "Unexpected role 'user' after role 'tool'"
			case message.Role == "tool" && len(message.CallID) != 9:
				return "Tool call id must be a-z, A-Z, 0-9, with a length of 9."
			case message.Role == "tool" || len(message.Calls) > 0: // Devstral's template counts all the others
			case (message.Role == "user") != (turns%2 == 0):
				return "conversation roles must alternate user and assistant roles except for tool calls and results"
			default:
				turns++
			}
			previous = message.Role
		}
		return ""
	}, done)
	withPast(newTalk(t, s.open("mistral/mistral-large-latest"))).step()
}

func TestDeepSeekIsNeverRefused(t *testing.T) {
	s := standingIn(t, "deepseek", 400, func(body string) string {
		if slices.ContainsFunc(messagesOf(t, body), func(m sentMessage) bool { return m.Role == "assistant" && m.Reasoning == nil }) {
			return "The `reasoning_content` in the thinking mode must be passed back to the API."
		}
		return ""
	}, says(reply{thinking: "Hmm.", arguments: []string{"{}"}}))
	c := withPast(newTalk(t, s.open("deepseek/deepseek-v4-pro")))
	c.step()
	c.step()
	holds(t, s.request(-1).body, `"reasoning_content":""`, `"reasoning_content":"Hmm."`)
}

func TestOpenRouterIsToldHowMuchCreditToHold(t *testing.T) {
	s := standingIn(t, "openrouter", 402, func(body string) string {
		var sent struct {
			MaxTokens int `json:"max_tokens"`
		}
		if json.Unmarshal([]byte(body), &sent) != nil || sent.MaxTokens <= 0 || sent.MaxTokens > 40_000 {
			return "This request requires more credits, or fewer max_tokens. You requested up to 128000 tokens, but can only afford 40000."
		}
		return ""
	}, done)
	for _, name := range []string{"anthropic/claude-sonnet-5.6", "not/in-the-catalog"} {
		newTalk(t, s.open("openrouter/"+name)).step()
	}
	holds(t, s.request(0).body, `"cache_control"`)
	const held = "This request would exceed your available credits given your current in-flight requests."
	newTalk(t, newSite(t, refuses(402, "402", held)).speak("chat")).fails(passing)
}

// hasOpenObject looks through a request for what Gemini refuses.
func hasOpenObject(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, hasOpenObject)
	case object:
		if properties, _ := value["properties"].(object); len(properties) == 0 && strings.Contains(fmt.Sprint(value["type"]), "object") {
			return true
		}
		for _, field := range value {
			if hasOpenObject(field) {
				return true
			}
		}
	}
	return false
}

func TestGeminiGetsNoObjectWithoutProperties(t *testing.T) {
	const written = `{"input":"{\"n\": 12345678901234567890}","list":["{}",{"a":1}],"maybe":"{\"b\":2}","text":"{}"}`
	for provider, retries := range map[string]int{"gemini": 0, "box": 1} {
		s := standingIn(t, provider, 400, func(body string) string {
			var sent any
			if json.Unmarshal([]byte(body), &sent) != nil || hasOpenObject(sent) {
				return "* tools[0].function_declarations[0].parameters.properties: should be non-empty for OBJECT type"
			}
			return ""
		}, says(reply{arguments: []string{written}}))
		c := newTalk(t, s.open(provider+"/m"))
		c.Tools = []events.ToolSchema{
			{Name: "now", Schema: json.RawMessage(`{"type":"object","properties":{}}`)},
			{Name: "view", Schema: json.RawMessage(`{"type":"object","$defs":{"any":{"type":["object","null"]}},"properties":{
				"input":{"type":"object","additionalProperties":true},"list":{"type":"array","items":{"$ref":"#/$defs/any"}},
				"maybe":{"anyOf":[{"type":"null"},{"type":"object"}]},"text":{"type":"string"}}}`)},
		}
		for range retries {
			c.fails(passing, "no properties")
		}
		const want = `view{"input":{"n":12345678901234567890},"list":[{},{"a":1}],"maybe":{"b":2},"text":"{}"}`
		if got := summary(c.step().Calls); got != want {
			t.Errorf("%s called %s", provider, got)
		}
	}
}

func TestGeminisModelsAreListedAsTheyAreNamed(t *testing.T) {
	s := standingIn(t, "gemini", 0, nil, done)
	s.pages["/v1/models"] = `{"data":[{"id":"models/gemini-3.8-flash"},{"id":"models/imagen-5"},{"id":"models/gemini-9"}]}`
	if got := fmt.Sprint(s.set().List(t.Context())[0].Models); got !=
		"[{gemini/gemini-3.8-flash 1048576 <nil> <nil>} {gemini/gemini-9 1048576 <nil> <nil>}]" {
		t.Errorf("got %s", got)
	}
}

func TestVertexTakesTheModelInThePathAndTheVersionInTheBody(t *testing.T) {

	s := newSite(t, done)
	s.configure("[providers.vertex]\napi = \"anthropic\"\nbase-url = \"$URL" + vertexBase + "\"\nkey-command = \"echo " + key + "\"")
	newTalk(t, s.open("vertex/claude-opus-5")).step()
	sent := s.request(0)
	holds(t, sent.body, `"anthropic_version":"`)
	lacks(t, sent.body+fmt.Sprint(sent.header), `"model"`, "Anthropic-Version", "X-Api-Key")
	holds(t, sent.header.Get("Authorization"), "Bearer "+key)
}

func TestASafetyStopIsNotTakenForARefusedFeature(t *testing.T) {
	stop := event("response.failed", object{"response": object{"error": object{"code": "bio_policy", "message": "effort stopped"}}})
	newTalk(t, newSite(t, raw(stop)).speak("responses")).fails(permanent, "policy")
}

func TestNoFormatDropsAPartOfAReplyInSilence(t *testing.T) {
	opened := event("content_block_start", object{"index": 0, "content_block": object{"type": "text"}})
	for _, test := range []struct{ api, frame string }{
		{"anthropic", event("content_block_start", object{"index": 0, "content_block": object{"type": "new", "text": "Do not"}})},
		{"anthropic", event("content_block_delta", object{"index": 7, "delta": object{"text": "Do not"}})},
		{"anthropic", opened + event("content_block_delta", object{"index": 0, "delta": object{"text": []string{"Do not"}}})},
		{"responses", event("response.output_item.done", object{"item": object{"type": "custom_tool_call"}})},
		{"responses", event("response.output_text.delta", object{"delta": "delete it."}) + event("response.output_item.done",
			object{"item": object{"type": "message", "content": []object{{"text": "Do not delete it."}}}})},
		{"chat", `data: {"object":7,"choices":[{"delta":{"tool_calls":"view"}}]}` + "\n\n"},
		{"chat", finish("stop") + delta(object{"content": 7})},
		{"ollama", `{"eval_count":"x","message":{"content":["Do not"]}}` + "\n"},
	} {
		frames := append([]string{test.frame}, reply{text: "delete it."}.frames(test.api)...)
		newTalk(t, newSite(t, raw(frames...)).speak(test.api)).fails(passing, "garbled")
	}
	message := object{"content": "Do not", "function_call": object{"name": "view"}}
	whole := data(object{"choices": []object{{"delta": object{}, "message": message}}})
	got := newTalk(t, newSite(t, raw(strings.ReplaceAll(whole, "\n", "\r\n"), "data:[DONE]")).speak("chat")).step()
	if got.Text != "Do not" || summary(got.Calls) != "view{}" {
		t.Errorf("got %+v", got)
	}
}

func TestKirosEngineIsPinnedIfItHasAChoice(t *testing.T) {
	const old = `case "$*" in *--v2*) echo "error: unexpected argument '--v2' found" >&2; exit 2;; esac; `
	for script, want := range map[string]bool{"": true, old: false} {
		s := newSite(t)
		left := s.install("kiro-cli", script+`echo "$@" >"$OUT/arguments"; echo '> Done.'`)
		newTalk(t, s.open("q")).step()
		if strings.Contains(left("arguments"), "--v2") != want {
			t.Errorf("it ran with %s", left("arguments"))
		}
	}
	s := newSite(t)
	s.install("kiro-cli", `echo "[warn] failed to set model 'big': Method not found" >&2; echo '> From another model.'`)
	newTalk(t, s.open("q/big")).fails(permanent, "could not select")
}
