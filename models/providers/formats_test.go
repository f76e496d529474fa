package providers_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// reply is what a model says, which each API writes in its own way. Every reply
// counts 100 tokens in, of which 60 were cached, and 10 out.
type reply struct {
	thinking, text string
	arguments      []string // of calls to view
	cutOff         bool     // at the output limit
}

func (r reply) frames(api string) []string {
	return map[string]func() []string{"chat": r.chat, "responses": r.responses, "anthropic": r.anthropic, "ollama": r.ollama}[api]()
}

func says(r reply) answer {
	return func(w http.ResponseWriter, request *http.Request, api string) { raw(r.frames(api)...)(w, request, api) }
}

func raw(frames ...string) answer {
	return func(w http.ResponseWriter, _ *http.Request, _ string) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, frame := range frames {
			fmt.Fprint(w, frame)
			w.(http.Flusher).Flush()
		}
	}
}

func errorBody(api, code, message string) object {
	if api == "ollama" {
		return object{"error": message + " (" + code + ")"}
	}
	return object{"type": "error", "error": object{"type": code, "message": message}}
}

func refuses(status int, code, message string, header ...string) answer {
	return func(w http.ResponseWriter, _ *http.Request, api string) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, line(errorBody(api, code, message)))
	}
}

func line(value object) string {
	encoded, _ := json.Marshal(value)
	return string(encoded) + "\n"
}

func data(value object) string { return "data: " + line(value) + "\n" }

func event(kind string, value object) string {
	value["type"] = kind
	return "event: " + kind + "\n" + data(value)
}

func pieces(text string) []string {
	var all []string
	for runes := []rune(text); len(runes) > 0; runes = runes[min(3, len(runes)):] {
		all = append(all, string(runes[:min(3, len(runes))]))
	}
	return all
}

func choose(second bool, one, other string) string {
	if second {
		return other
	}
	return one
}

func delta(value object) string { return data(object{"choices": []object{{"delta": value}}}) }

func finish(reason string) string {
	return data(object{"choices": []object{{"delta": object{}, "finish_reason": reason}}})
}

func callPiece(index int, id, name string, arguments any) string {
	return delta(object{"tool_calls": []object{{"index": index, "id": id, "function": object{"name": name, "arguments": arguments}}}})
}

func (r reply) chat() []string {
	frames := []string{": waiting\n\n"}
	for _, piece := range pieces(r.thinking) {
		frames = append(frames, delta(object{"reasoning_content": piece, "content": nil}))
	}
	for _, piece := range pieces(r.text) {
		frames = append(frames, delta(object{"content": piece}))
	}
	for i, arguments := range r.arguments {
		frames = append(frames, callPiece(i, fmt.Sprint("c", i), "view", ""))
		for _, piece := range pieces(arguments) {
			frames = append(frames, callPiece(i, "", "", piece))
		}
	}
	usage := object{"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": object{"cached_tokens": 60}}
	return append(frames, finish(choose(r.cutOff, "stop", "length"))+data(object{"choices": []object{}, "usage": usage})+"data: [DONE]\n\n")
}

func (r reply) responses() []string {
	frames, output := []string{event("response.created", object{"response": object{"error": nil}})}, []object{}
	item := func(kind, text string, done object) {
		for _, piece := range pieces(text) {
			frames = append(frames, event("response."+kind+".delta", object{"delta": piece}))
		}
		frames, output = append(frames, event("response.output_item.done", object{"item": done})), append(output, done)
	}
	if r.thinking != "" {
		item("reasoning_summary_text", r.thinking, object{
			"type": "reasoning", "id": "rs_1", "encrypted_content": signature,
			"summary": []object{{"type": "summary_text", "text": r.thinking}},
		})
	}
	if r.text != "" {
		item("output_text", r.text, object{"type": "message", "phase": "commentary",
			"content": []object{{"type": "output_text", "text": r.text}}})
	}
	for i, arguments := range r.arguments {
		item("function_call_arguments", arguments,
			object{"type": "function_call", "call_id": fmt.Sprint("c", i), "name": "view", "arguments": arguments})
	}
	if r.cutOff {
		frames = frames[:len(frames)-1]
	}
	usage := object{"input_tokens": 100, "output_tokens": 10, "input_tokens_details": object{"cached_tokens": 60}}
	return append(frames, event(choose(r.cutOff, "response.completed", "response.incomplete"),
		object{"response": object{"output": output, "usage": usage}}))
}

func (r reply) anthropic() []string {
	usage := object{"input_tokens": 30, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 10, "output_tokens": 1}
	frames, index := []string{event("message_start", object{"message": object{"usage": usage}}), event("ping", object{})}, 0
	block := func(start object, kind, field, text string) {
		frames = append(frames, event("content_block_start", object{"index": index, "content_block": start}))
		for _, piece := range pieces(text) {
			frames = append(frames, event("content_block_delta", object{"index": index, "delta": object{"type": kind, field: piece}}))
		}
		if field == "thinking" {
			frames = append(frames, event("content_block_delta",
				object{"index": index, "delta": object{"type": "signature_delta", "signature": signature}}))
		}
		frames = append(frames, event("content_block_stop", object{"index": index}))
		index++
	}
	if r.thinking != "" {
		block(object{"type": "thinking"}, "thinking_delta", "thinking", r.thinking)
	}
	if r.text != "" {
		block(object{"type": "text"}, "text_delta", "text", r.text)
	}
	for i, arguments := range r.arguments {
		block(object{"type": "tool_use", "id": fmt.Sprint("c", i), "name": "view", "input": object{}}, "input_json_delta",
			"partial_json", arguments)
	}
	stop := object{"delta": object{"stop_reason": choose(r.cutOff, "end_turn", "max_tokens")}, "usage": object{"output_tokens": 10}}
	return append(frames, event("message_delta", stop), event("message_stop", object{}))
}

func (r reply) ollama() []string {
	var frames []string
	for _, piece := range pieces(r.thinking) {
		frames = append(frames, line(object{"message": object{"thinking": piece}}))
	}
	for _, piece := range pieces(r.text) {
		frames = append(frames, line(object{"message": object{"content": piece}}))
	}
	for _, arguments := range r.arguments {
		var sent any = json.RawMessage(arguments)
		if !strings.HasSuffix(arguments, "}") {
			sent = arguments
		}
		frames = append(frames, line(object{"message": object{"tool_calls": []object{{"function": object{"name": "view",
			"arguments": sent}}}}}))
	}
	return append(frames, line(object{
		"done": true, "done_reason": choose(r.cutOff, "stop", "length"), "prompt_eval_count": 100, "prompt_eval_cached_count": 60,
		"eval_count": 10,
	}))
}
