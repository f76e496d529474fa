package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/workspace/secrets"
)

// Secrets finds the keys of every provider, and the other secrets in the environment.
func (c *Config) Secrets() secrets.Set {
	var names []string
	environ := slices.Clip(c.Environ)
	for _, provider := range c.Providers {
		if provider.KeyEnv != "" {
			names = append(names, provider.KeyEnv)
		}
		if strings.ContainsAny(provider.BaseURL, "@?") { // it may hold a password or a key, as an address in a variable may
			environ = append(environ, "BASE_URL="+provider.BaseURL)
		}
	}
	set := secrets.Collect(c.Getenv, names...)
	for _, provider := range append(slices.Sorted(maps.Keys(c.Providers)), "anthropic") {
		headers, _ := c.Headers(provider)
		for _, header := range headers {
			set = set.WithHeader(header.Name, header.Value)
		}
	}
	_, _ = c.StoredKeys() // a failure is reported when a key is needed
	return set.WithVariables(environ, c.Workspace, c.StateDir, c.Model).Following(c.lateKeys)
}

// MaskKey adds a provider's key to every set that [Config.Secrets] has returned or will return.
func (c *Config) MaskKey(provider, key string) {
	if c.lateKeys != nil && key != "" {
		c.lateKeys.Add(strings.ToUpper(strings.Join(strings.Fields(provider), "_"))+"_KEY", key)
	}
}

// Header is an HTTP header.
type Header struct{ Name, Value string }

// Headers returns those that a provider's requests carry, with each ${VARIABLE} filled in. A later one
// replaces an earlier one of its name. unset is the first variable that has no value.
func (c *Config) Headers(provider string) (headers []Header, unset string) {
	for name, settings := range c.Providers {
		if !strings.EqualFold(name, provider) {
			continue
		}
		for _, header := range slices.Sorted(maps.Keys(settings.Headers)) {
			value, missing := c.expand(settings.Headers[header])
			headers, unset = append(headers, Header{strings.TrimSpace(header), strings.TrimSpace(value)}), cmp.Or(unset, missing)
		}
	}
	if strings.EqualFold(provider, "anthropic") {
		for line := range strings.Lines(c.Getenv("ANTHROPIC_CUSTOM_HEADERS")) {
			if name, value, ok := strings.Cut(line, ":"); ok {
				headers = append(headers, Header{strings.TrimSpace(name), strings.TrimSpace(value)})
			}
		}
	}
	return headers, unset
}

// expand leaves any other dollar sign alone, which [os.Expand] would not.
func (c *Config) expand(written string) (text, unset string) {
	before, rest, _ := strings.Cut(written, "${")
	name, rest, closed := strings.Cut(rest, "}")
	if !closed {
		return written, ""
	}
	value := strings.TrimSpace(c.Getenv(name))
	rest, unset = c.expand(rest)
	if value == "" {
		unset = name
	}
	return before + value + rest, unset
}
