package mcpconfig

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/workspace/secrets"
)

// Masks returns what hides the server's secrets in text.
func (s Server) Masks() secrets.Set {
	return secrets.Collect(func(name string) string { return s.Secrets[name] }, slices.Sorted(maps.Keys(s.Secrets))...)
}

func (s *Server) findSecrets() {
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		keepSecret(s.Secrets, name, s.Env[name])
	}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		if words := strings.Fields(s.Headers[name]); len(words) > 0 && !slices.Contains([]string{"accept", "contenttype", "useragent"}, fold(name)) {
			keepSecret(s.Secrets, name, words[len(words)-1]) // without a scheme such as Bearer
		}
	}
	for i, argument := range s.Args {
		flag, value, joined := strings.Cut(argument, "=")
		if !joined && i > 0 && !strings.Contains(s.Args[i-1], "=") {
			flag, value = s.Args[i-1], argument
		}
		if strings.HasPrefix(flag, "-") && soundsSecret(flag) {
			keepSecret(s.Secrets, strings.TrimLeft(flag, "-"), value)
		}
		keepFromAddress(s.Secrets, argument)
	}
	keepFromAddress(s.Secrets, s.URL)
}

func soundsSecret(name string) bool {
	return slices.ContainsFunc([]string{"key", "token", "secret", "pass", "auth"}, func(part string) bool { return strings.Contains(fold(name), part) })
}

// keepSecret takes any value for a secret but a path or a bare host, which the
// server's results are likely to be full of.
func keepSecret(found map[string]string, name, value string) {
	address, err := url.Parse(value)
	bareHost := err == nil && address.Host != "" && strings.TrimSuffix(value, "/") == address.Scheme+"://"+address.Host
	if value == "" || bareHost || strings.HasPrefix(value, "/") && !soundsSecret(name) {
		return
	}
	add(found, name, value)
	keepFromAddress(found, value)
}

func keepFromAddress(found map[string]string, written string) {
	address, err := url.Parse(written)
	if err != nil || address.Host == "" {
		return
	}
	if password, ok := address.User.Password(); ok {
		add(found, "password", password)
	}
	query := address.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		add(found, name, query.Get(name))
	}
}

// add also keeps the forms that a value takes inside an address and inside JSON.
func add(found map[string]string, name, value string) {
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value)
	for _, form := range []string{value, url.QueryEscape(value), quoted} {
		if slices.Contains(slices.Collect(maps.Values(found)), form) {
			continue
		}
		for found[name] != "" {
			name += "'"
		}
		found[name] = form
	}
}
