package config

import (
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/permissions/trust"
)

// PendingTrust picks the files that are not trusted yet. It fails if one cannot be read or is a
// malformed config, since the user could not tell what they would be trusting.
func (c *Config) PendingTrust(files []trust.File) (pending []trust.File, _ error) {
	for _, file := range files {
		switch {
		case file.Status == trust.Trusted:
			continue
		case file.Status == trust.Unreadable:
			return nil, bus.Invalid("nothing was trusted, because %s cannot be read: %s", file.Name, file.Problem)
		case file.Name == trust.ConfigFile:
			if err := Check(c.WorkspaceFile(), file.Content); err != nil {
				return nil, bus.Invalid("nothing was trusted: %w", err)
			}
		}
		pending = append(pending, file)
	}
	return pending, nil
}
