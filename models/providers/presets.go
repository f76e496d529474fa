package providers

import (
	"net/url"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/models/internal/openai"
	"github.com/kamaji/kamaji/models/internal/wire"
)

// preset is what is known of a built-in provider. Its keyEnv must be among those that the package secrets knows.
type preset struct {
	name, api, url, urlEnv, keyEnv, model string
	// lacks is what its Chat Completions server is known not to do, which spares a refused request.
	lacks   wire.Features
	keyPage string
}

// presets are in the order of preference. Those after q come last because people hold their keys for
// other work, and a key alone should not take the code away from a local model.
var presets = []preset{
	{"anthropic", apiAnthropic, "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "claude-sonnet-5-5",
		0, "https://platform.claude.com/settings/keys"},
	{"openai", apiResponses, "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY", "gpt-6.2-sol",
		0, "https://platform.openai.com/api-keys"},
	{openai.Router, apiChat, "https://openrouter.ai/api/v1", "", "OPENROUTER_API_KEY", "anthropic/claude-sonnet-5.5",
		wire.OwnOutputLimit, "https://openrouter.ai/keys"},
	{openai.Gemini, apiChat, "https://generativelanguage.googleapis.com/v1beta/openai", "", "GEMINI_API_KEY", "gemini-3.8-flash",
		wire.OpenObjects, "https://aistudio.google.com/apikey"},
	{"ollama", apiOllama, "http://127.0.0.1:11434", "OLLAMA_HOST", "OLLAMA_API_KEY", "", 0, ""},
	{"q", apiQ, "", "", "KIRO_API_KEY", "", 0, ""},
	{"deepseek", apiChat, "https://api.deepseek.com", "", "DEEPSEEK_API_KEY", "deepseek-v4-pro",
		wire.OwnOutputLimit | wire.BareCalls, "https://platform.deepseek.com"},
	{"mistral", apiChat, "https://api.mistral.ai/v1", "", "MISTRAL_API_KEY", "mistral-large-latest",
		wire.AnyRoleOrder | wire.AnyCallID | wire.StreamedUsage, "https://console.mistral.ai"},
	{"xai", apiResponses, "https://api.x.ai/v1", "", "XAI_API_KEY", "grok-4.7", 0, "https://console.x.ai"},
	{"groq", apiChat, "https://api.groq.com/openai/v1", "", "GROQ_API_KEY", "openai/gpt-oss-120b", 0, "https://console.groq.com/keys"},
	{"cerebras", apiChat, "https://api.cerebras.ai/v1", "", "CEREBRAS_API_KEY", "gpt-oss-120b", 0, "https://cloud.cerebras.ai"},
	{"moonshot", apiChat, "https://api.moonshot.ai/v1", "", "MOONSHOT_API_KEY", "kimi-k3",
		wire.OwnOutputLimit, "https://platform.moonshot.ai"},
	{"together", apiChat, "https://api.together.ai/v1", "", "TOGETHER_API_KEY", "zai-org/GLM-5.3",
		wire.OwnOutputLimit, "https://api.together.ai"},
	{"fireworks", apiChat, "https://api.fireworks.ai/inference/v1", "", "FIREWORKS_API_KEY", "accounts/fireworks/models/glm-5p3",
		wire.OwnOutputLimit, "https://fireworks.ai"},
}

// sendsKeyTo reports whether the preset's key variable applies at an address that the user gave. A table
// named after one of the presets after q is often a server of the user's own that runs that maker's models.
func (p preset) sendsKeyTo(address string) bool {
	position := func(name string) int {
		return slices.IndexFunc(presets, func(known preset) bool { return known.name == name })
	}
	if position(p.name) <= position("q") {
		return true
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	owner, _ := presetAt(parsed.Hostname())
	return owner.name == p.name
}

func presetNamed(name string) preset {
	for _, known := range presets {
		if known.name == name {
			return known
		}
	}
	return preset{api: apiChat}
}

// presetAt returns the hosted provider whose own server a host is.
func presetAt(host string) (preset, bool) {
	for _, known := range presets {
		if rest, hosted := strings.CutPrefix(known.url, "https://"); hosted && strings.HasPrefix(rest+"/", strings.ToLower(host)+"/") {
			return known, true
		}
	}
	return preset{}, false
}
