package alias

import (
	"strings"
	"testing"
)

func TestAModelNeverLeavesItsProviderOrMaker(t *testing.T) {
	const sonnet = "anthropic/claude-sonnet-4-6"
	for _, c := range [][3]string{ // the current model, the wanted one, and how the result starts
		{sonnet, "sonnet", sonnet},
		{sonnet, "inherit", sonnet},
		{sonnet, "Opus[1m]", "anthropic/claude-opus-5"},
		{sonnet, "claude-haiku-4-5", "anthropic/claude-haiku-4-5"},
		{sonnet, "anthropic/claude-3-5-haiku-20241022", "anthropic/claude-haiku-5"},
		{sonnet, "openai/gpt-6.2-sol", sonnet},
		{"openrouter/anthropic/claude-sonnet-5.5", "haiku", "openrouter/anthropic/claude-haiku-5"},
		{"openrouter/anthropic/claude-sonnet-5.5", "openrouter/openai/gpt-6.2-sol", "openrouter/anthropic/claude-sonnet-5.5"},
		{"openrouter/openai/gpt-6.2-sol", "opus", "openrouter/openai/gpt-6.2-sol"},
		{"bedrock/anthropic.claude-sonnet-4-6", "opus", "bedrock/anthropic.claude-sonnet-4-6"},
		{"ollama/qwen3", "sonnet", "ollama/qwen3"},
		{"ollama/qwen3", "ollama/gpt-oss:120b-cloud", "ollama/qwen3"},
	} {
		if got := Resolve(c[0], c[1]); !strings.HasPrefix(got, c[2]) || strings.Contains(got, ":") {
			t.Errorf("%s on %s gives %s, want %s", c[1], c[0], got, c[2])
		}
	}
}
