package shell

import (
	"path"
	"slices"
	"strings"
)

const (
	// withSubcommands are the programs of which each subcommand is allowed by itself.
	withSubcommands = `git gh glab go cargo rustup npm pnpm yarn bun deno pip pip3 uv poetry conda make just task mise gradle gradlew mvn
		dotnet bundle gem composer mix swift docker podman kubectl helm terraform aws gcloud az apt apt-get dnf brew systemctl kamaji`
	// unbounded are the interpreters and destructive programs, of which only the
	// exact command is allowed.
	unbounded = `sh bash dash zsh ksh fish python pypy node tsx ts-node ruby perl php lua java Rscript osascript pwsh awk gawk mawk sed
		psql mysql sqlite redis-cli npx bunx uvx pipx eval source . exec env xargs sudo doas su watch setsid flock chroot unshare strace
		busybox timeout nice nohup time command builtin stdbuf trap alias jobs complete bind history vi vim nvim ex ed emacs
		rm rmdir unlink shred dd mv cp ln tee install truncate chmod chown chgrp kill pkill killall mkfs mount umount crontab tar
		rimraf trash srm wipefs fdisk parted dropdb dropuser userdel mongo mongosh
		curl wget ssh scp rsync nc ncat socat`
)

// Scope returns the leading words that allowing a command for the session covers.
// It returns none if only the exact command line should be.
func (c Command) Scope() []string {
	words := c.Words
	name := path.Base(words[0])
	switch {
	case c.Loss.Word > 0:
		return nil
	case oneOf(name, withSubcommands):
		words = subcommandOf(name, words)
	case isUnbounded(name), c.Why != unlisted:
		return nil // a reader with uncertain arguments could be given anything next time
	default:
		words = words[:1]
	}
	if c.Altered && words != nil {
		words = slices.Concat(c.Prefix, words)
	}
	if slices.ContainsFunc(words, func(w string) bool { return strings.Contains(w, Unknown) }) {
		return nil
	}
	return words
}

func isUnbounded(name string) bool {
	stem, _, _ := strings.Cut(name, ".") // python3.12, mkfs.ext4
	return oneOf(name, unbounded) || oneOf(strings.TrimRight(stem, "0123456789"), unbounded)
}

func subcommandOf(name string, words []string) []string {
	length := 2
	if len(words) > 1 && (oneOf(name, "gh glab aws gcloud az") ||
		words[1] == "run" && oneOf(name, "npm pnpm yarn bun") || oneOf(words[1], "compose mod")) {
		length = 3
	}
	if len(words) < length || slices.ContainsFunc(words[1:length], func(w string) bool { return strings.HasPrefix(w, "-") }) ||
		oneOf(words[length-1], "run exec eval x dlx shell tool api config") {
		return nil
	}
	return words[:length]
}
