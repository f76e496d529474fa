package settings

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/workspace/gitconfig"
)

func lazily(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var (
	// login is what comes before a URL's host, but for SSH's user name. The others are
	// tokens in a URL's path, as conda's, and in its query.
	login     = lazily(`(?i)(\b(?:https?|socks5h?|ftp)://)[^/\s"'<>]*@|(://)[^/\s"'<>:]*:[^\s"'<>,@]*[^\s"'<>,@/]@`)
	pathToken = lazily(`/t/[\w-]{8,}|(?i)[?&][\w-]*(?:token|key|secret|password|sig)[\w-]*=[^\s"'<&]*`)
	address   = lazily(`://[^\s"'<>]+`)
	// longName is a part of a URL's path that could be a token, as Gemfury's and Cloudsmith's are.
	longName   = lazily(`/\w{16,}`)
	assignment = lazily(`^\s*((?://|@)\S*?:\w+|"[^"]*"|[^=:\s]+)\s*[=:\s]\s*(.*)`)
	authority  = lazily(`(?im)^\s*(?:cafile|cainfo|cert|sslcainfo|ssl_verify|httpscafilepath)\s*[=:]\s*` +
		`["']?((?:~/|/)[^"'\r\n]*?)["']?\s*$`)
	element   = lazily(`(?s)<([\w.:-]+)>(?:[^<]|<!\[CDATA\[.*?\]\]>)*</[\w.:-]+>`)
	xmlBlocks = lazily(`(?s)<!--.*?-->|<servers\b.*?</servers>`)
)

var secretWords = strings.Fields("token pass pwd secret credential auth key cookie header bearer login")

// isSecret goes by a setting's name. Bundler names a credential after its host.
func isSecret(name string) bool {
	name = strings.ToLower(strings.Trim(name, `"' `))
	if strings.HasSuffix(name, ":registry") { // of an npm scope, whose name may be any
		return false
	}
	return strings.HasPrefix(name, "bundle_") && strings.Contains(name, "__") && !strings.HasPrefix(name, "bundle_mirror__") ||
		strings.HasSuffix(name, "_pat") || strings.HasSuffix(name, ".pat") ||
		slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(name, word) })
}

// isProxy matches the settings that would replace the sandbox's proxy with an unreachable one.
func isProxy(name string) bool {
	name = strings.ToLower(name)
	return name != "goproxy" && name != "gonoproxy" && strings.HasSuffix(name, "proxy")
}

func withheld(name string) bool { return isSecret(name) || isProxy(name) }

func scrubURLs(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	text = pathToken().ReplaceAllString(login().ReplaceAllString(text, "$1$2"), "")
	return address().ReplaceAllStringFunc(text, func(url string) string {
		host, path, hasPath := strings.Cut(url[len("://"):], "/")
		if !hasPath {
			return url
		}
		return "://" + host + longName().ReplaceAllStringFunc("/"+path, func(name string) string {
			if strings.ContainsAny(name, "0123456789") || name != strings.ToLower(name) {
				return ""
			}
			return name
		})
	})
}

// scrubLines takes INI, properties and simple YAML. Comments go too, since old
// credentials are often left in them, and so do the further lines of a withheld value.
func scrubLines(content []byte) []byte {
	var out []byte
	dropping, depth, continued := false, 0, false
	for line := range strings.Lines(userfile.Decode(content)) {
		bare := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		if !dropping || !continued && indent <= depth {
			match := assignment().FindStringSubmatch(line)
			dropping, depth = match != nil && holdsSecret(match[1], strings.TrimSpace(match[2])), indent
		}
		continued = strings.HasSuffix(bare, `\`)
		if !dropping && !strings.HasPrefix(bare, "#") && !strings.HasPrefix(bare, ";") {
			out = append(out, scrubURLs(line)...)
		}
	}
	return out
}

// holdsSecret also looks among a value's flags and fields, as in -Dpassword=x and {token: x}.
// A name with no value of its own starts a section, and may be any, such as a scope's.
func holdsSecret(name, value string) bool {
	endsIn := func(word string) bool { return strings.HasSuffix(strings.TrimRight(strings.ToLower(name), `s"`), word) }
	if value == "" {
		return slices.ContainsFunc(strings.Fields("token password secret header credential ident proxy proxy_server"), endsIn)
	}
	return withheld(name) || slices.ContainsFunc(strings.Fields(value), func(word string) bool {
		flag, _, sets := strings.Cut(word, "=")
		return sets && strings.HasPrefix(flag, "-") && isSecret(flag) || value[0] == '{' && strings.HasSuffix(word, ":") && isSecret(word)
	})
}

// scrubTOML leaves nothing of a file that is malformed, in which a credential could be anywhere.
func scrubTOML(content []byte) []byte {
	var document any
	if toml.Unmarshal(content, &document) != nil {
		return nil
	}
	clean, _ := toml.Marshal(scrubValue(document)) // it was just decoded
	return clean
}

func scrubValue(value any) any {
	switch value := value.(type) {
	case string:
		return scrubURLs(value)
	case []any:
		for i := range value {
			value[i] = scrubValue(value[i])
		}
	case map[string]any:
		for name, inner := range value {
			if name == "tools" { // mise's, whose names are those of programs
				continue
			}
			value[name] = scrubValue(inner)
			if table, isTable := inner.(map[string]any); !isTable && withheld(name) || isSecret(name) && table["value"] != nil {
				delete(value, name)
			}
		}
	}
	return value
}

func scrubMaven(content []byte) []byte {
	return element().ReplaceAllFunc(xmlBlocks().ReplaceAll(content, nil), func(whole []byte) []byte {
		if isSecret(string(element().FindSubmatch(whole)[1])) {
			return nil
		}
		return []byte(scrubURLs(string(whole)))
	})
}

func scrubGit(content []byte) []byte {
	entries := gitconfig.Parse(content)
	var kept []gitconfig.Entry
	for _, e := range entries {
		secret := e.Section == "credential" || withheld(e.Key) && e.Section != "alias" && e.Section != "user"
		// A URL rewrite rule is dropped whole, since without its login it would mean something else.
		if !secret && scrubURLs(e.Subsection) == e.Subsection {
			e.Value = scrubURLs(e.Value)
			kept = append(kept, e)
		}
	}
	if slices.Equal(kept, entries) && !strings.ContainsAny(string(content), "#;") {
		return content
	}
	return gitconfig.Format(kept)
}
