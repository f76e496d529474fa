package worktree

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/gitconfig"
	"github.com/kamaji/kamaji/workspace/gitrepo"
)

const (
	maxRemotes    = 4
	maxConfigFile = 1 << 20
)

func remotesOf(r gitrepo.Repository) (digests []string) {
	config, _ := workspace.ReadFile(r.Common, "config", maxConfigFile) // git does without one
	for _, entry := range gitconfig.Parse(config) {
		if entry.Section == "remote" && entry.Key == "url" && len(digests) < maxRemotes {
			digests = append(digests, addressDigest(entry.Value, r.Top))
		}
	}
	return slices.Compact(digests)
}

// addressDigest is the same for each way to reach a repository, and does not depend on a
// credential in the address. A relative path starts at top.
func addressDigest(address, top string) string {
	host, path, remote := strings.Cut(address, ":")
	if parsed, err := url.Parse(address); err == nil && strings.Contains(address, "://") {
		host, path = parsed.Hostname(), parsed.Path
	} else if remote && !strings.Contains(host, "/") { // user@host:path
		host = host[strings.LastIndex(host, "@")+1:]
	} else {
		host, path = "", workspace.Abs(top, address)
	}
	path = filepath.Join("/", strings.TrimSuffix(strings.TrimRight(path, "/"), ".git"))
	return events.ContentHash([]byte(strings.ToLower(host) + path))[:16]
}
