package catalog

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
)

func TestOnlyAModelsOwnNameFindsIt(t *testing.T) {
	for name, want := range map[string]bool{
		"gpt-5": true, "gpt-5-2025-08-07": true, "gpt-5-pro": false, "gpt-5.9": false, "gpt-4o-2024-05-13": false, "": false,
		"gpt-5 272000": false,
	} {
		if _, found := Find("openai", name); found != want {
			t.Errorf("%q is found: %v", name, found)
		}
	}
}

func TestEveryLineGivesAUsableModel(t *testing.T) {
	if _, err := time.Parse(time.DateOnly, Date()); err != nil {
		t.Error(err)
	}
	for line := range strings.Lines(table) {
		provider, name, _ := strings.Cut(strings.Fields(line)[0], "/")
		if provider == "#" {
			continue
		}
		traits, found := Find(provider, name)
		if !found || traits.Window < 2000 || traits.MaxOutput <= 0 {
			t.Errorf("%s gives %+v", line, traits)
		}
		for p := traits.Price; p != nil; p = p.Long {
			if min(p.Input, p.Output, p.CacheRead, p.CacheWrite) <= 0 && !strings.HasSuffix(name, ":free") {
				t.Errorf("%s costs %+v", line, p)
			}
		}
	}
}

func TestACloudsNameForAModel(t *testing.T) {
	for name, want := range map[string]string{
		"us.anthropic.claude-opus-5": "anthropic/claude-opus-5", "claude-opus-4-5@20251101": "anthropic/claude-opus-4-5",
		"google/gemini-3.8-flash": "gemini/gemini-3.8-flash", "models/gemini-4-argon": "gemini/gemini-4-argon",
		"gpt-6-sol": "openai/gpt-6-sol", "openai/gpt-oss-20b": "/", "qwen3": "/",
	} {
		if provider, own := Maker(name); provider+"/"+own != want {
			t.Errorf("%s is %s/%s, want %s", name, provider, own, want)
		}
	}
}

func TestALongRequestIsDearerAsAWhole(t *testing.T) {
	traits, _ := Find("anthropic", "claude-haiku-5-5")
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

func BenchmarkFindTheLastModel(b *testing.B) {
	for b.Loop() {
		if _, found := Find("xai", "grok-4.7"); !found {
			b.Fatal("it is not in the catalog")
		}
	}
}
