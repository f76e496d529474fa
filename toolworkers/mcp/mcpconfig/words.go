package mcpconfig

import (
	"strings"

	"mvdan.cc/sh/v3/shell"
)

// Split reads words and quotes as a shell does, and leaves variables as they are.
func Split(line string) ([]string, error) {
	// Characters that no one writes stand in for those that a shell would act on.
	words, err := shell.Fields(strings.NewReplacer("$", "\ufdd0", "~", "\ufdd1").Replace(line), func(string) string { return "" })
	for i := range words {
		words[i] = strings.NewReplacer("\ufdd0", "$", "\ufdd1", "~").Replace(words[i])
	}
	return words, err
}
