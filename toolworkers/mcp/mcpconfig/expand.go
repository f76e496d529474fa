package mcpconfig

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"github.com/kamaji/kamaji/internal/config"
)

// Split reads words and quotes as a shell does, and leaves variables as they are.
func Split(line string) ([]string, error) {
	// Unicode noncharacters temporarily replace the characters that a shell would expand.
	words, err := shell.Fields(strings.NewReplacer("$", "\ufdd0", "~", "\ufdd1").Replace(line), func(string) string { return "" })
	for i := range words {
		words[i] = strings.NewReplacer("\ufdd0", "$", "\ufdd1", "~").Replace(words[i])
	}
	return words, err
}

// expander fills in ${NAME} and ${NAME:-default}.
type expander struct {
	config  *config.Config
	secrets map[string]string
	unset   string // the first variable that had no value
}

func (x *expander) text(written string) string {
	var out strings.Builder
	for {
		before, prependComments, opened := strings.Cut(written, "${")
		inside, rest, closed := strings.Cut(prependComments, "}")
		if !opened || !closed {
			return out.String() + written
		}
		name, fallback, optional := strings.Cut(strings.TrimPrefix(inside, "env:"), ":-")
		value := x.config.Getenv(name)
		if name == "workspaceFolder" {
			value = x.config.Workspace
		}
		if value == "" && !optional {
			x.unset = cmp.Or(x.unset, name)
		}
		keepSecret(x.secrets, name, value)
		out.WriteString(before + cmp.Or(value, fallback))
		written = rest
	}
}

// path also fills in the home folder.
func (x *expander) path(written string) string {
	if written == "~" || strings.HasPrefix(written, "~/") {
		written = "${HOME}" + written[1:]
	}
	return x.text(written)
}

func (x *expander) table(written map[string]string) map[string]string {
	filled := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		filled[name] = x.text(written[name])
	}
	return filled
}
