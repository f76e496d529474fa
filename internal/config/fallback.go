package config

import (
	"fmt"
	"slices"
	"strings"
)

const (
	fallbackKey  = "fallback"
	maxFallbacks = 16
)

// setFallback replaces the list of a lower layer, so that a flag or a workspace can keep the code from going elsewhere.
func (c *Config) setFallback(entries []string, source string) error {
	if !slices.Contains(c.Sources[fallbackKey], source) {
		c.Fallback, c.Sources[fallbackKey] = nil, []string{source}
	}
	for name := range strings.SplitSeq(strings.Join(entries, ","), ",") {
		if name = strings.TrimSpace(name); name != "" {
			c.Fallback = append(c.Fallback, name)
		}
	}
	if len(c.Fallback) > maxFallbacks {
		return fmt.Errorf("it lists %d models; keep %d at most", len(c.Fallback), maxFallbacks)
	}
	return nil
}
