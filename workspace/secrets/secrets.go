// Package secrets knows which values and files are secret, and masks the values in text.
package secrets

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Local servers take any word as a key. Masking "x" or "ollama" would garble
// ordinary text and protect nothing.
const minLength = 12

var wellKnown = []string{
	"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "AZURE_OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN",
	"OLLAMA_API_KEY", "OPENROUTER_API_KEY", "GEMINI_API_KEY", "KIRO_API_KEY", "SRC_ACCESS_TOKEN",
	"KAMAJI_NATS_PASSWORD", "KAMAJI_NATS_TOKEN",
}

// placement tells where a value is masked.
type placement int

const (
	everywhere placement = iota
	afterName            // as in NAME=value or "NAME": "value"
	inOwnURL             // as in user:value@
	inAnyURL             // stands for the password of any URL, so it has no value
)

type secret struct {
	placement
	value, mask string
	anchor      string // the text that a match starts with
}

// Set is the secrets of one process. The zero Set holds none.
type Set struct {
	keyNames []string // of the variables that hold providers' keys
	keys     []string
	secrets  []secret
	index    *index
}

// Collect finds the well-known keys, and those in the named variables.
func Collect(getenv func(string) string, names ...string) Set {
	set := Set{keyNames: slices.Concat(wellKnown, names)}
	for _, name := range set.keyNames {
		if value := strings.TrimSpace(getenv(name)); len(value) >= minLength {
			set.keys = append(set.keys, value)
			set.add(name, secret{value: value, anchor: value})
		}
	}
	return set.indexed()
}

// add gives each distinct value its own mask, so that Unmask can tell them apart.
func (s *Set) add(name string, added secret) {
	taken := 0
	for _, known := range s.secrets {
		if known.value == added.value && (known.placement == everywhere || known.anchor == added.anchor) {
			return
		}
		if rest, ok := strings.CutPrefix(known.mask[len(MaskPrefix):], name); ok && (rest == "]" || rest[0] == '#') {
			taken++
		}
	}
	added.mask = MaskPrefix + name + "]"
	if taken > 0 {
		added.mask = fmt.Sprintf("%s%s#%d]", MaskPrefix, name, taken+1)
	}
	s.secrets = append(s.secrets, added)
}

func (s Set) indexed() Set {
	// One value may start with another.
	slices.SortStableFunc(s.secrets, func(a, b secret) int { return cmp.Compare(len(b.anchor), len(a.anchor)) })
	s.index = newIndex(s.secrets)
	return s
}

// Unambiguous returns the set without the values that are masked only beside their
// name or in a URL. It is for text that a model wrote: such a value may be its own
// choice, as "postgres" is, and a mask would break the call.
func (s Set) Unambiguous() Set {
	s.secrets = slices.DeleteFunc(slices.Clone(s.secrets), func(known secret) bool { return known.placement != everywhere })
	return s.indexed()
}

// Scrub returns an environment without the providers' keys, under whatever name.
// Other secrets stay, because commands need them.
func (s Set) Scrub(environ []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return slices.Contains(s.keyNames, name) || strings.HasPrefix(name, "KAMAJI_NATS_") ||
			slices.ContainsFunc(s.keys, func(key string) bool { return strings.Contains(value, key) })
	})
}
