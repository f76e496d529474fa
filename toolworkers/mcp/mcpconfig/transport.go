package mcpconfig

import (
	"errors"
	"strings"

	"github.com/kamaji/kamaji/internal/config"
)

// WithTarget completes an entry with what a user gave to `mcp add`: an address or a command.
func (e Entry) WithTarget(c *config.Config, name, target string) (Entry, error) {
	isAddress := strings.Contains(target, "://") && !strings.Contains(target, " ")
	switch {
	case isAddress && len(e.Args)+len(e.Env) > 0, !isAddress && len(e.Headers) > 0:
		return e, errors.New("an address takes --header, and a command takes arguments and --env")
	case !isAddress:
		e.Command = target
		return e, nil
	}
	e.URL = target
	// Other agents need the transport spelled out. An entry that does not resolve is refused when it is added.
	if resolved, err := e.Resolve(c, name, ""); err == nil || errors.Is(err, ErrUnset) {
		e.Type = resolved.Type
	}
	return e, nil
}
