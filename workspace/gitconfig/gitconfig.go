// Package gitconfig reads git's config files. It also finds the settings that make a read-only git command run other
// programs, and gives values that turn them off.
package gitconfig

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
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

// plainDiff replaces an external diff program, since no value turns one off.
const plainDiff = `f() { [ $# -lt 7 ] || diff -u -L "a/$1" -L "b/${8:-$1}" -- "$2" "$5"; [ $? -le 1 ]; }; f`

// Overrides returns an override for each listed setting that runs a program. The user's own filters and signature
// programs stay, since results depend on them, as with LFS.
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
			overrides = append(overrides, Override{key, value, local}) // only [NoFetch] turns this off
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

// NoFetch returns the variables that stop a partial clone from fetching objects, which runs a program that its config
// names.
func NoFetch() []string { return []string{"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL="} }

// Variable returns the environment entry that applies overrides to every git that inherits it, in submodules too.
func Variable(overrides []Override) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	pairs := make([]string, len(overrides))
	for i, override := range overrides {
		pairs[i] = quote(override.Key) + "=" + quote(override.Value)
	}
	return "GIT_CONFIG_PARAMETERS=" + strings.Join(pairs, " ")
}

// maxDepth bounds the submodules within submodules that are followed.
const maxDepth = 8

// Find returns the overrides for the repository that a folder is in, and for its
// submodules, which git status enters. It runs nothing that they name.
func Find(ctx context.Context, folder string) []Override { return find(ctx, folder, maxDepth) }

func find(ctx context.Context, folder string, depth int) []Override {
	git := func(arguments ...string) string {
		command := exec.CommandContext(ctx, "git", append([]string{"-C", folder}, arguments...)...)
		command.Env = slices.DeleteFunc(append(os.Environ(), NoFetch()...), func(entry string) bool {
			return strings.HasPrefix(entry, "GIT_CONFIG=") // which only git config obeys
		})
		output, _ := command.Output() // where this fails, so does the command that is being checked
		return string(output)
	}
	overrides := Overrides(git(ListArguments()...))
	// git status and git diff run this hook when they refresh the index.
	hook := strings.TrimSuffix(git("rev-parse", "--git-path", "hooks/post-index-change"), "\n")
	if hook == "" {
		return overrides // no repository
	}
	if !filepath.IsAbs(hook) {
		hook = folder + "/" + hook
	}
	if exists(hook) {
		overrides = append(overrides, Override{Key: "core.hooksPath", Value: os.DevNull, Local: true})
	}
	for entry := range strings.SplitSeq(git("-c", "core.fsmonitor=", "ls-files", "-z", "--stage", ":/"), "\x00") {
		const submoduleMode = "160000 "
		_, name, _ := strings.Cut(entry, "\t")
		if strings.HasPrefix(entry, submoduleMode) && depth > 0 && exists(folder+"/"+name+"/.git") {
			overrides = append(overrides, find(ctx, folder+"/"+name, depth-1)...)
		}
	}
	return overrides
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}
