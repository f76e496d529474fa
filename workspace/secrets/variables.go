package secrets

import (
	"net/url"
	"slices"
	"strings"
)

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
		if key, held, _ := strings.Cut(setting, "="); held != "" && !strings.Contains(key, ":") && isSecretName(key) {
			c.addNamed(variable, key, strings.Trim(held, `"'`))
		}
	}
}
