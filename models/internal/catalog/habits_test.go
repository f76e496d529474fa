package catalog

import "testing"

func TestWhichModelsKnowPatches(t *testing.T) {
	for name, want := range map[string]bool{
		"gpt-6.2-sol": true, "openai/gpt-5": true, "GPT-4.1-mini": true, "gpt-oss:20b": true, "codex-mini": true, "o3": true,
		"gpt-4o": false, "gpt-35-turbo": false, "gpt-3.5-turbo": false, "claude-opus-5-5": false, "qwen3": false, "gpt-": false,
	} {
		if Patches(name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}
