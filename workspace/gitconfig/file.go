package gitconfig

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// MaxIncludeDepth is git's own limit, and ends a loop of includes.
const MaxIncludeDepth = 10

// Entry is one setting of a config file. Section and Key are in lower case.
type Entry struct {
	Section, Subsection, Key string
	Value                    string // "true" for a key that stands alone
}

// Name returns the setting's name, as git config takes it.
func (e Entry) Name() string {
	if e.Subsection == "" {
		return e.Section + "." + e.Key
	}
	return e.Section + "." + e.Subsection + "." + e.Key
}

// Includes reports whether the value names another config file.
func (e Entry) Includes() bool {
	return e.Key == "path" && (e.Section == "include" || e.Section == "includeif")
}

// Path returns the value as an absolute path.
func (e Entry) Path(folder, home string) string {
	if rest, inHome := strings.CutPrefix(e.Value, "~/"); inHome {
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(e.Value) {
		return filepath.Clean(e.Value)
	}
	return filepath.Join(folder, e.Value)
}

// Text returns a config or ignore file as git reads it: byte for byte, after a leading UTF-8 byte-order mark.
// userfile.Decode would disagree with git on UTF-16, on a lone CR, and on names that are not UTF-8.
func Text(content []byte) string { return strings.TrimPrefix(string(content), "\ufeff") }

// Parse reads a config file. Starting git for that would cost more than most tool calls.
func Parse(content []byte) (entries []Entry) {
	var section, subsection string
	for line := range strings.Lines(strings.NewReplacer("\\\r\n", "", "\\\n", "").Replace(Text(content))) {
		line = strings.TrimSpace(line)
		if header, ok := strings.CutPrefix(line, "["); ok {
			section, subsection, line = parseHeader(header)
		}
		key, value, hasValue := strings.Cut(line, "=")
		if !hasValue {
			value = "true"
		}
		key = strings.ToLower(unquote(key))
		if key != "" {
			entries = append(entries, Entry{section, subsection, key, unquote(value)})
		}
	}
	return entries
}

// Format is the inverse of [Parse].
func Format(entries []Entry) []byte {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var out []byte
	for i, e := range entries {
		if i == 0 || e.Section != entries[i-1].Section || e.Subsection != entries[i-1].Subsection {
			header := e.Section
			if e.Subsection != "" {
				header += ` "` + escape(e.Subsection) + `"`
			}
			out = append(out, "["+header+"]\n"...)
		}
		out = append(out, "\t"+e.Key+` = "`+escape(e.Value)+"\"\n"...)
	}
	return out
}

// UserFiles lists the config files that apply to every repository, in git's order.
func UserFiles(getenv func(string) string) (files []string) {
	if !IsTrue(getenv("GIT_CONFIG_NOSYSTEM")) {
		files = append(files, cmp.Or(getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"))
	}
	if global := getenv("GIT_CONFIG_GLOBAL"); global != "" {
		return append(files, global)
	}
	return append(files, filepath.Join(UserFolder(getenv), "config"), getenv("HOME")+"/.gitconfig")
}

// UserFolder returns where the user's ignore and attributes files are by default.
func UserFolder(getenv func(string) string) string {
	return filepath.Join(cmp.Or(getenv("XDG_CONFIG_HOME"), getenv("HOME")+"/.config"), "git")
}

// IsTrue reads a value as a boolean.
func IsTrue(value string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
}

// parseHeader reads what follows the "[" of `[section "subsection"] rest`.
func parseHeader(header string) (section, subsection, rest string) {
	section, rest, _ = strings.Cut(header, "]")
	if name, quoted, ok := strings.Cut(header, `"`); ok && len(name) < len(section) {
		section = name
		subsection, rest, _ = strings.Cut(quoted, `"]`)
	}
	return strings.ToLower(strings.TrimSpace(section)), subsection, rest
}

// unquote returns a value without its quotes, escapes and comment.
func unquote(raw string) string {
	var value []byte
	quoted, end := false, 0
	raw = strings.TrimSpace(raw)
	for i := 0; i < len(raw) && (quoted || raw[i] != '#' && raw[i] != ';'); i++ {
		if raw[i] == '"' {
			quoted = !quoted
			continue
		}
		char := raw[i]
		if char == '\\' && i+1 < len(raw) {
			i++
			char = cmp.Or(map[byte]byte{'n': '\n', 't': '\t', 'b': '\b'}[raw[i]], raw[i])
		}
		value = append(value, char)
		if quoted || raw[i] > ' ' {
			end = len(value)
		}
	}
	return string(value[:end])
}
