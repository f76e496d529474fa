// Package gitconfig finds the settings that make git run other programs while it
// only reads, and gives values that turn them off.
package gitconfig

import (
	"cmp"
	"slices"
	"strings"
)

// Override is a setting and the value that makes it harmless.
type Override struct {
	Key, Value string
	// Local is set if the repository made the setting, and not the user.
	Local bool
}

// ListArguments make git print what [Overrides] takes.
func ListArguments() []string { return []string{"config", "--list", "--show-scope", "-z"} }

// plainDiff stands in for an external diff program, since no value turns one off.
const plainDiff = `f() { [ $# -lt 7 ] || diff -u -L "a/$1" -L "b/${8:-$1}" -- "$2" "$5"; [ $? -le 1 ]; }; f`

// Overrides returns one for each setting in a listed config that runs a program. The
// user's own filters and signature programs stay, since results depend on them, as with LFS.
func Overrides(listed string) (overrides []Override) {
	users := map[string]string{}
	for pair := range slices.Chunk(strings.Split(strings.TrimSuffix(listed, "\x00"), "\x00"), 2) {
		key, value, _ := strings.Cut(pair[len(pair)-1], "\n")
		local := !slices.Contains([]string{"system", "global", "command"}, pair[0])
		if !local {
			users[key] = value
		}
		switch harmless, runs := harmlessValue(key, users[key], local); {
		case strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, ".promisor"):
			overrides = append(overrides, Override{key, value, local}) // it takes [NoFetch] to turn this off
		case key == "core.fsmonitor" && (value == "true" || value == "false"): // git's own monitor, or none
		case runs && value != harmless:
			overrides = append(overrides, Override{key, harmless, local})
		}
	}
	return overrides
}

func harmlessValue(key, users string, local bool) (value string, runs bool) {
	section, _, _ := strings.Cut(key, ".")
	switch section + "." + key[strings.LastIndexByte(key, '.')+1:] {
	case "core.fsmonitor":
		return "", true
	case "diff.external", "diff.command":
		return plainDiff, true
	case "diff.textconv":
		return "cat", true
	case "diff.cachetextconv", "merge.driver", "log.showsignature":
		return "false", true
	case "core.alternaterefscommand":
		return "true", true
	case "filter.clean", "filter.smudge", "filter.process", "filter.required":
		return users, local
	case "gpg.program":
		usual := map[string]string{"gpg.ssh.program": "ssh-keygen", "gpg.x509.program": "gpgsm"}
		return cmp.Or(users, usual[key], "gpg"), local
	}
	return "", false
}

// NoFetch holds the variables that keep a partial clone from fetching what it lacks,
// which it would do through a program of its config's choice.
func NoFetch() []string { return []string{"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL="} }

// Variable returns the environment entry that applies overrides to every git that
// inherits it, in submodules too.
func Variable(overrides []Override) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	pairs := make([]string, len(overrides))
	for i, override := range overrides {
		pairs[i] = quote(override.Key) + "=" + quote(override.Value)
	}
	return "GIT_CONFIG_PARAMETERS=" + strings.Join(pairs, " ")
}
