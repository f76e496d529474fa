package mcpconfig

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/config"
)

// expander fills in ${NAME} and ${NAME:-default}.
type expander struct {
	config  *config.Config
	secrets map[string]string
	unset   string // the first variable that had no value
}

func (x *expander) text(written string) string {
	var out strings.Builder
	for {
		before, after, opened := strings.Cut(written, "${")
		inside, rest, closed := strings.Cut(after, "}")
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
