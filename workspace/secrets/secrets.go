// Package secrets knows which values and files are secret, and masks the values in text.
package secrets

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
)

// Local servers take any word as a key. Masking "x" or "ollama" would garble
// ordinary text and protect nothing.
const minLength = 12

var wellKnown = []string{
	"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "AZURE_OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN",
	"OLLAMA_API_KEY", "OPENROUTER_API_KEY", "GEMINI_API_KEY", "KIRO_API_KEY", "SRC_ACCESS_TOKEN",
	"DEEPSEEK_API_KEY", "MISTRAL_API_KEY", "GROQ_API_KEY", "XAI_API_KEY", "CEREBRAS_API_KEY", "MOONSHOT_API_KEY",
	"TOGETHER_API_KEY", "FIREWORKS_API_KEY",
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

	late   *Late
	merged *atomic.Pointer[merged] // set with late
}

// Collect finds the well-known keys, and those in the named variables.
func Collect(getenv func(string) string, names ...string) Set {
	set := Set{keyNames: slices.Concat(wellKnown, names)}
	for _, name := range set.keyNames {
		set.addKey(name, TrimKey(getenv(name)))
	}
	return set.indexed()
}

// TrimKey removes what surrounds a key that was pasted, printed as JSON, or set by a file that no shell has read.
func TrimKey(written string) string {
	return strings.Trim(written, "\ufeff\u00a0\u200b\"'“”‘’` \t\r\n")
}

// WithHeader adds the credential in an HTTP header as a provider's key, if the header is named as secrets are.
func (s Set) WithHeader(name, value string) Set {
	words := strings.Fields(value) // a scheme may come first
	if len(words) == 0 || !isSecretName(name) {
		return s
	}
	s.keys, s.secrets = slices.Clone(s.keys), slices.Clone(s.secrets)
	s.addKey(name, words[len(words)-1])
	return s.indexed()
}

func (s *Set) addKey(name, value string) {
	if len(value) >= minLength {
		s.keys = append(s.keys, value)
		s.add(name, secret{value: value, anchor: value})
	}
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
	if s.late != nil {
		s.merged = &atomic.Pointer[merged]{}
	}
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
	s = s.current()
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return slices.Contains(s.keyNames, name) || strings.HasPrefix(name, "KAMAJI_NATS_") ||
			slices.ContainsFunc(s.keys, func(key string) bool { return strings.Contains(value, key) })
	})
}

// WithVariables adds the values of an environment's secret-looking variables, and the
// passwords in URLs. A value that is part of a public text, such as the workspace's
// path, is masked only beside its name.
func (s Set) WithVariables(environ []string, public ...string) Set {
	s.secrets = slices.Clone(s.secrets)
	c := collector{Set: &s, public: strings.Join(public, "\n")}
	for _, entry := range slices.Sorted(slices.Values(environ)) {
		name, value, _ := strings.Cut(entry, "=")
		value = strings.TrimSpace(value)
		if isSecretName(name) {
			c.addNamed(name, name, value)
		} else if mayBeSecretName(name) && len(value) >= minToken {
			c.addDistinctive(name, value)
		}
		c.addPasswords(name, value)
		c.addSettings(name, value)
	}
	s.add("URL_PASSWORD", secret{placement: inAnyURL, anchor: schemeEnd})
	return s.indexed()
}

type collector struct {
	*Set
	public string
}

// addNamed adds a value that a variable holds under a label: its own name, or a key inside it.
func (c collector) addNamed(variable, label, value string) {
	if scheme, credential, _ := strings.Cut(value, " "); slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(scheme)) {
		c.addDistinctive(variable, credential)
	}
	if isSwitch(value) || c.addDistinctive(variable, value) {
		return
	}
	if len(label) >= minAnchor {
		c.add(variable, secret{placement: afterName, value: value, anchor: label})
	}
}

// addDistinctive adds a value, in the forms that programs print it in, unless it could be ordinary text.
func (c collector) addDistinctive(variable, value string) bool {
	if isOrdinary(value) || strings.Contains(c.public, value) || strings.Contains(variable, value) {
		return false
	}
	forms := []string{value, url.QueryEscape(value)}
	if strings.ContainsAny(value, "\\\"'`$\n\r\t") {
		forms = append(forms,
			strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`).Replace(value), // JSON
			strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace(value),              // export -p
			strings.ReplaceAll(value, "'", `'\''`),                                                       // set
		)
	}
	// Tools show a private key line by line, a credential without its scheme, and JSON by its fields.
	for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(" \t\r\n\",", r) }) {
		if len(part) >= minToken && looksRandom(part) {
			forms = append(forms, part)
		}
	}
	for _, form := range forms {
		c.add(variable, secret{value: form, anchor: form})
	}
	return true
}

// addPasswords adds the passwords of the URLs in a value.
func (c collector) addPasswords(variable, value string) {
	if !strings.Contains(value, "@") {
		return
	}
	addresses := strings.Split(value, schemeEnd)
	if !strings.Contains(value, "@tcp(") { // MySQL's DSN has no scheme
		addresses = addresses[1:]
	}
	for _, address := range addresses {
		address, _, _ = strings.Cut(address, " ")
		// People leave "@" and "/" in a password unescaped, which url.Parse refuses.
		end := strings.LastIndexByte(address, '@')
		if first := strings.IndexByte(address, '@'); first >= 0 {
			if query := strings.Index(address[first:], "?"); query >= 0 && strings.Contains(address[first:first+query], "/") {
				end = strings.LastIndexByte(address[:first+query], '@')
			}
		}
		user, password, _ := strings.Cut(address[:max(end, 0)], ":")
		port, _, hasPath := strings.Cut(password, "/")
		if strings.Contains(user, "/") || hasPath && isNumber(port) {
			continue // the "@" is in the path
		}
		if len(user) >= minToken && looksRandom(user) || password == "" && len(user) > maxWord {
			c.addDistinctive(variable, user)
		}
		if password != "" && !c.addDistinctive(variable, password) {
			c.add(variable, secret{placement: inOwnURL, value: password, anchor: user + ":" + password + "@"})
		}
		if decoded, err := url.PathUnescape(password); err == nil && decoded != password {
			c.addDistinctive(variable, decoded)
		}
	}
}

// addSettings adds the secrets in a query, a connection string or a list of options.
func (c collector) addSettings(variable, value string) {
	if !strings.Contains(value, "=") {
		return
	}
	for setting := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune("?&;, ", r) }) {
		if key, content, _ := strings.Cut(setting, "="); content != "" && !strings.Contains(key, ":") && isSecretName(key) {
			c.addNamed(variable, key, strings.Trim(content, `"'`))
		}
	}
}
