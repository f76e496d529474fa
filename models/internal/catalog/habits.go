package catalog

import (
	"path"
	"strconv"
	"strings"
)

// Patches reports whether a model was trained to edit with apply_patch: OpenAI's from
// GPT-4.1 on. Only the name counts, so it holds behind a gateway too.
func Patches(name string) bool {
	name = strings.ToLower(path.Base(name))
	if strings.Contains(name, "codex") || strings.HasPrefix(name, "o3") || strings.HasPrefix(name, "o4") {
		return true
	}
	_, version, isGPT := strings.Cut(name, "gpt-")
	digits := version[:len(version)-len(strings.TrimLeft(version, "0123456789."))]
	number, _ := strconv.ParseFloat(digits, 64)
	// Azure writes GPT-3.5 as gpt-35.
	return isGPT && (strings.HasPrefix(version, "oss") || number >= 4.1 && number != 35)
}
