package providers_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
)

type sentMessage struct {
	Role      string
	CallID    string                `json:"tool_call_id"`
	Reasoning *string               `json:"reasoning_content"`
	Calls     []struct{ ID string } `json:"tool_calls"`
}

// enforcing returns a Chat Completions conversation, with one call and then a message of the user's,
// whose server refuses any request for which rule gives a message.
func enforcing(t *testing.T, status int, rule func(before, message sentMessage) string) *chat {
	var s *site
	s = newSite(t, func(w http.ResponseWriter, r *http.Request, api string) {
		var sent struct{ Messages []sentMessage }
		must(t, json.Unmarshal([]byte(s.request(-1).body), &sent))
		for i, message := range sent.Messages[1:] {
			if why := rule(sent.Messages[i], message); why != "" {
				refuses(status, "invalid_request_error", why)(w, r, api)
				return
			}
		}
		done(w, r, api)
	})
	c := newTalk(t, s.speak("chat"))
	call := events.Call{ID: "call_made_by_kamaji", Name: "view", Input: json.RawMessage("{}")}
	c.add(models.Message{Role: models.Assistant, Calls: []events.Call{call}})
	c.add(models.Message{Role: models.Tool, Text: "a picture", Answers: call, Images: []events.Image{{MediaType: "image/png"}}})
	c.add(models.Message{Role: models.User, Text: "do something else"})
	return c
}

func TestAServerThatWantsTheRolesToTakeTurns(t *testing.T) {
	for status, why := range map[int]string{400: "Unexpected role 'user' after role 'tool'", 500: "conversation roles must alternate"} {
		c := enforcing(t, status, func(before, message sentMessage) string {
			if message.Role == "user" && (before.Role == "user" || before.Role == "tool") {
				return why
			}
			return ""
		})
		c.fails(passing, "roles taking turns")
		c.step()
	}
}

func TestAServerThatWantsShortCallIDs(t *testing.T) {
	c := enforcing(t, 400, func(before, message sentMessage) string {
		if message.Role == "tool" &&
			(message.CallID != before.Calls[0].ID || !regexp.MustCompile(`^[a-zA-Z0-9]{9}$`).MatchString(message.CallID)) {
			return "Tool call id was " + message.CallID + " but must be a-z, A-Z, 0-9, with a length of 9."
		}
		return ""
	})
	c.fails(passing, "nine characters")
	c.step()
}

func TestAServerThatWantsReasoningWithEveryCall(t *testing.T) {
	c := enforcing(t, 400, func(_, message sentMessage) string {
		if len(message.Calls) > 0 && message.Reasoning == nil {
			return "The `reasoning_content` in the thinking mode must be passed back to the API."
		}
		return ""
	})
	c.fails(passing, "empty reasoning")
	c.step()
}

func TestAModelThatTakesToolsOnlyOnResponses(t *testing.T) {
	s := newSite(t, refuses(400, "x", "Function tools are not supported in /v1/chat/completions. Use /v1/responses."), done)
	c := newTalk(t, s.speak("chat"))
	c.fails(passing, "Responses API")
	c.step()
	if last := s.request(-1); last.api != "responses" {
		t.Errorf("the retry went to %s", last.api)
	}
	holds(t, s.request(-1).body, `"tools"`, `"view"`)
}

func TestRefusalsThatTheirStatusMisdescribes(t *testing.T) {
	newTalk(t, newSite(t, refuses(402, "in_flight_budget_exhausted", "y", "Retry-After", "1")).speak("chat")).fails(passing)
	newTalk(t, newSite(t, refuses(400, "x", "anthropic-workspace-id is required")).speak("anthropic")).fails(permanent, "CUSTOM_HEADERS")
	for _, stop := range []answer{
		refuses(403, "misalignment_policy_violation", "y"), refuses(403, "x", "m requires moderation. Your input was flagged"),
		raw(data(errorBody("chat", "bio_policy", "y"))), raw(data(errorBody("chat", "other_policy_violation", "y"))),
	} {
		lacks(t, newTalk(t, newSite(t, stop).speak("chat")).fails(permanent, "policy").Message, "_API_KEY")
	}
}

func TestAnthropicGetsCustomHeadersAndOneCredential(t *testing.T) {
	for variable, header := range map[string]string{"ANTHROPIC_API_KEY": "X-Api-Key", "ANTHROPIC_AUTH_TOKEN": "Authorization"} {
		s := newSite(t, done)
		delete(s.env, "ANTHROPIC_API_KEY")
		s.env[variable], s.env["ANTHROPIC_CUSTOM_HEADERS"] = key, "anthropic-workspace-id: w-1\r\n\nX-Other:a:b"
		newTalk(t, s.speak("anthropic")).step()
		sent := s.request(-1).header
		both := sent.Get("X-Api-Key") != "" && sent.Get("Authorization") != ""
		if both || sent.Get(header) == "" || sent.Get("Anthropic-Workspace-Id") != "w-1" || sent.Get("X-Other") != "a:b" {
			t.Errorf("with %s it sent %v", variable, sent)
		}
	}
}

func streaming(t *testing.T, deltas ...object) *chat {
	var frames []string
	for _, delta := range deltas {
		frames = append(frames, data(object{"choices": []object{{"delta": delta}}}))
	}
	frames = append(frames, data(object{"choices": []object{{"finish_reason": "stop"}}}), "data: [DONE]\n\n")
	return newTalk(t, newSite(t, raw(frames...)).speak("chat"))
}

func TestNoPartOfAReplyIsDroppedInSilence(t *testing.T) {
	blocks := []object{{"type": "thinking", "thinking": []object{{"type": "text", "text": "Hmm."}}}, {"type": "text", "text": "Do not"}}
	if reply := streaming(t, object{"content": blocks}, object{"content": " delete it."}).step(); reply.Text+
		reply.Reasoning != "Do not delete it.Hmm." {
		t.Errorf("got %+v", reply)
	}
	for _, unreadable := range []object{{"content": 7}, {"content": []object{{"type": "audio"}}}, {"tool_calls": "view"}} {
		streaming(t, unreadable, object{"content": "delete it."}).fails(passing, "garbled")
	}
}

func TestReasoningWithOnlyAClosingTagIsNotTheAnswer(t *testing.T) {
	for text, want := range map[string]string{
		"Perhaps 41.\n</think>\n\n42": "42", "Perhaps 41.</think>42": "42",
		"Perhaps 41. </think> 42": "42", "Escape the ` first.\n</think>\n42": "42", "I will say \"42\"</think>42": "42",
		"Split at \"</think>\".":  "",
		"Strip `</think>` first.": "", "The </think> tag ends it.": "", "```\n</think>\n```": "",
	} {
		if got := streaming(t, object{"content": text}).step().Text; got != cmp.Or(want, text) {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func TestAServerThatWantsThinkingWhichACompactionRemoved(t *testing.T) {
	const why = "When `thinking` is enabled, a final `assistant` message must start with a thinking block"
	s := newSite(t, refuses(400, "invalid_request_error", why), done)
	c := withPast(newTalk(t, s.speak("anthropic", "claude-haiku-4-5")))
	c.Effort = "high"
	c.fails(passing, "own effort")
	c.step()
	lacks(t, s.request(-1).body, "budget_tokens")
}

func TestAReplyThatEndsAbnormallyIsNotTakenForWhole(t *testing.T) {
	ending := func(reason string) *chat {
		return newTalk(t, newSite(t, raw(delta(object{"content": "Delete"}), finish(reason), "data: [DONE]\n\n")).speak("chat"))
	}
	for reason, want := range map[string]events.Stop{
		"MAX_TOKENS": events.StopLength, "content_filter: RECITATION": events.StopRefusal, "sensitive": events.StopRefusal,
		"eos": events.StopEnd,
	} {
		if got := ending(reason).step().Stop; got != want {
			t.Errorf("%s gives %s", reason, got)
		}
	}
	for _, reason := range []string{"function_call_filter: MALFORMED_FUNCTION_CALL", "network_error"} {
		ending(reason).fails(passing, reason)
	}
}
