package outcome

import (
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/internal/text"
)

// searchLimit is how much of the output's two ends is searched for patterns.
const searchLimit = 64 << 10

const askOutside = `If it is needed, run the command again with "unsandboxed": true, which asks the user.`

type hint struct {
	// patterns are in lower case. One match is enough, and the parts between stars must be on one line.
	patterns []string
	network  bool // it does not apply if a refusal names the cause
	// evenOnSuccess is for errors that a later part of a script often hides by
	// succeeding, and that seldom appear in a printed file.
	evenOnSuccess bool
	advice        string
}

var generalHints = []hint{{
	patterns: []string{
		"! [rejected]*fetch first", "! [rejected]*non-fast-forward",
		"updates were rejected because the*remote", "updates were rejected because the tip",
	},
	advice: "💡 HINT: Push was rejected. Try:\n1. Run 'git pull' to fetch remote changes\n" +
		"2. If conflicts occur, use git_resolve_conflicts tool\n3. Then 'git push' again",
}, {
	patterns: []string{"conflict (*merge conflict in", "automatic merge failed"},
	advice:   "🔧 MERGE CONFLICTS DETECTED!\nUse git_resolve_conflicts tool to auto-resolve conflicts",
}, {
	patterns: []string{
		"/dev/tty", "not a tty", "not a terminal", "not to a terminal", "not from a terminal", "a terminal is required", "no tty present",
		"terminal prompts disabled", "inappropriate ioctl for device", "error opening terminal", "eoferror", "failed tty get",
		"host key verification failed",
	},
	advice: "[Commands get no terminal and no input, so nothing can prompt, page or edit. " +
		"Use the program's non-interactive flags, pipe the answer in, or ask the user to run it.]",
}, {
	patterns: []string{
		"sh: *[[: not found", "sh: *source: not found", `sh: *syntax error: "(" unexpected`, "sh: *redirection unexpected",
		"illegal option -o pipefail",
	},
	advice: "[sh does not take bash's syntax. Run the script with bash, or write it for a POSIX shell.]",
}}

var sandboxHints = []hint{{
	patterns: []string{"failed to sign the data", "couldn't load public key", "fatal: failed to write commit object"},
	advice:   "[Sandbox: the keys that sign commits are hidden. Do not turn signing off. " + askOutside + "]",
}, {
	patterns: []string{"read-only file system*site-packages", "read-only file system*/.local"},
	advice: "[Sandbox: the user's own Python is read-only. " +
		"Install into a virtual environment in the workspace: python3 -m venv .venv]",
}, {
	evenOnSuccess: true,
	patterns: []string{
		": read-only file system", "erofs:", "[errno 30]", ": device or resource busy", ": operation not permitted",
		": permission denied", "[errno 13]", "eacces:",
	},
	advice: "[Sandbox: this may be its doing. Commands write only to the workspace, /tmp and build caches; secrets are hidden; " +
		"git's hooks and config and Kamaji's are read-only. " + askOutside + "]",
}, {
	network: true,
	patterns: []string{
		"network is unreachable", "could not resolve", "temporary failure in name resolution", "temporary failure resolving",
		"name or service not known", "nodename nor servname", "no such host", " enotfound", "'enotfound", "eai_again", "enetunreach",
		"econnrefused", "connection refused", "failed to connect", "couldn't connect", "cannot connect",
		"failed to establish a new connection", "dial tcp", "dial udp", "dns error",
	},
	advice: "[Sandbox: only programs that use HTTPS_PROXY reach other hosts, " +
		"and a server on this machine needs a rule such as net(localhost:5432). " + askOutside + "]",
}, {
	patterns: []string{"/tmp/*no such file", "no such file*/tmp/", "no new privileges", "sudo: "},
	advice:   "[Sandbox: it has a /tmp of its own, and nothing in it can gain privileges. " + askOutside + "]",
}}

func (o Outcome) advice(hints []hint) (advice string) {
	failed := o.Code != 0 || o.TimedOut || len(o.PipeFailures) > 0
	output := sync.OnceValue(func() string { return strings.ToLower(text.Clip(o.Output, 2*searchLimit)) })
	for _, h := range hints {
		applies := (o.RefusedHosts == nil || !h.network) && (failed || h.evenOnSuccess)
		if applies && slices.ContainsFunc(h.patterns, func(pattern string) bool { return matches(output(), pattern) }) {
			advice = Append(advice, h.advice)
		}
	}
	return advice
}

func matches(output, pattern string) bool {
	parts := strings.Split(pattern, "*")
	for {
		_, after, found := strings.Cut(output, parts[0])
		if !found {
			return false
		}
		var line string
		line, output, _ = strings.Cut(after, "\n")
		if !slices.ContainsFunc(parts[1:], func(part string) bool { return !strings.Contains(line, part) }) {
			return true
		}
	}
}
