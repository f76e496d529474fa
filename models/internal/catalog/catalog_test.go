package catalog

import (
	"math"
	"testing"

	"github.com/kamaji/kamaji/events"
)

func TestOnlyAModelsOwnNameFindsIt(t *testing.T) {
	for name, want := range map[string]bool{
		"gpt-5": true, "gpt-5-2025-08-07": true, "gpt-5-pro": false, "gpt-5.9": false, "gpt-4o-2024-05-13": false, "": false,
	} {
		if _, found := OpenAI(name); found != want {
			t.Errorf("%q is found: %v", name, found)
		}
	}
}

func TestALongRequestIsDearerAsAWhole(t *testing.T) {
	traits, _ := Anthropic("claude-haiku-5-5")
	for input, want := range map[int]float64{100_000: 0.0055 + 0.0005, 100_002: 0.027501 + 0.0025} {
		got := traits.Price.Cost(events.Usage{InputTokens: input, CacheReadTokens: 50_000, OutputTokens: 1000})
		if math.Abs(got-want) > 1e-9 {
			t.Errorf("%d tokens cost %g, want %g", input, got, want)
		}
	}
}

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
