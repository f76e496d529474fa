// Package mcpconfig reads and edits the files that list MCP servers: the user's
// mcp.json, and the workspace's .mcp.json once it is trusted.
package mcpconfig

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/trust"
)

// UserFile is the path of the user's server list.
func UserFile(c *config.Config) string { return filepath.Join(c.ConfigDir, "mcp.json") }

// WorkspaceFile is the path of the workspace's own list.
func WorkspaceFile(c *config.Config) string { return filepath.Join(c.Workspace, trust.ServersFile) }

// Load returns the servers by name, and what it had to skip. A workspace's server
// replaces the user's of the same name.
func Load(c *config.Config) (servers []Server, problems []string) {
	add := func(path string, content []byte, err error) {
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, trust.ErrUntrusted) { // the config warns about an untrusted file
			return
		} else if err != nil {
			problems = append(problems, err.Error())
			return
		}
		found, skipped := parse(c, path, userfile.Decode(content))
		servers = slices.DeleteFunc(servers, func(old Server) bool { return slices.ContainsFunc(found, old.conflictsWith) })
		servers = append(servers, found...)
		problems = append(problems, skipped...)
	}
	content, err := userfile.ReadBytes(UserFile(c), trust.MaxFileSize)
	add(UserFile(c), content, err)
	content, err = c.Trust().Read(trust.ServersFile)
	add(WorkspaceFile(c), content, err)
	slices.SortFunc(servers, func(a, b Server) int { return strings.Compare(a.Name, b.Name) })
	return servers, problems
}

// conflictsWith ignores letter case, as permission rules do.
func (s Server) conflictsWith(other Server) bool {
	return strings.EqualFold(Prefix(s.Name), Prefix(other.Name))
}

func parse(c *config.Config, path, content string) (servers []Server, problems []string) {
	root, list, err := parseFile(path, content)
	if err != nil {
		return nil, []string{err.Error() + "; no server in it is used"}
	}
	if list == nil {
		if top, _ := root.Value.(*hujson.Object); len(top.Members) > 0 {
			problems = append(problems, fmt.Sprintf(`%s:1: it has no %q; put the servers in an object of that name`, path, listKey))
		}
		return nil, problems
	}
	for _, member := range list.Members {
		name := nameOf(member)
		entry, err := decodeEntry(member.Value)
		var server Server
		if err == nil {
			server, err = entry.Resolve(c, name, path)
		}
		if at := slices.IndexFunc(servers, server.conflictsWith); err == nil && at >= 0 {
			err = fmt.Errorf("its tools would be named as those of %q; rename it", servers[at].Name)
		}
		offset := member.Name.StartOffset
		if at, found := invalidAt(member); found {
			offset, err = at, userfile.ErrNotUTF8
		}
		if err != nil {
			line := 1 + strings.Count(content[:offset], "\n")
			problems = append(problems, fmt.Sprintf("%s:%d: the server %q is skipped: %v", path, line, text.Head(name, 100), err))
			continue
		}
		servers = append(servers, server)
	}
	return servers, problems
}

// invalidAt returns the offset of a server's first name or value that had an invalid byte.
func invalidAt(server hujson.ObjectMember) (offset int, found bool) {
	whole := hujson.Value{Value: &hujson.Object{Members: []hujson.ObjectMember{server}}}
	for value := range whole.All() {
		if literal, ok := value.Value.(hujson.Literal); ok && userfile.CheckValue(string(literal)) != nil {
			return value.StartOffset, true
		}
	}
	return 0, false
}

const (
	listKey = "mcpServers"
	// maxBrackets bounds the depth of the parser's stack.
	maxBrackets = 20_000
)

// parseFile accepts comments and trailing commas. The list is nil if there is none.
func parseFile(path, content string) (root hujson.Value, list *hujson.Object, err error) {
	if strings.Count(content, "[")+strings.Count(content, "{") > maxBrackets {
		return root, nil, fmt.Errorf("%s is too large for a list of servers", path)
	}
	if !strings.HasSuffix(content, "\n") {
		content += "\n" // which a last comment needs
	}
	if hujson.Extra(content).IsValid() {
		content += "{}\n"
	}
	if root, err = hujson.Parse([]byte(content)); err != nil {
		line, why, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: line "), ", ")
		return root, nil, fmt.Errorf("%s:%s: it is not JSON at %s", path, line, why)
	}
	top, ok := root.Value.(*hujson.Object)
	if !ok {
		return root, nil, fmt.Errorf("%s:1: it must be an object with %q", path, listKey)
	}
	for _, member := range top.Members {
		if key := fold(nameOf(member)); key != fold(listKey) && key != "servers" {
			continue
		}
		line := 1 + strings.Count(content[:member.Name.StartOffset], "\n")
		if list != nil {
			return root, nil, fmt.Errorf("%s:%d: it has a second list of servers, which must be joined to the first", path, line)
		}
		if list, ok = member.Value.Value.(*hujson.Object); !ok {
			return root, nil, fmt.Errorf("%s:%d: %q must be an object with a key for each server", path, line, nameOf(member))
		}
	}
	return root, list, nil
}

func nameOf(member hujson.ObjectMember) string {
	name, _ := member.Name.Value.(hujson.Literal)
	return name.String()
}

func fold(key string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(strings.TrimSpace(key)))
}

const (
	// MaxToolName is the longest name that every provider takes.
	MaxToolName   = 64
	maxServerName = 32
	hashLength    = len("_123456")
)

// Prefix starts the name of each tool of a server. No prefix starts another.
func Prefix(server string) string {
	name := strings.Join(strings.FieldsFunc(Legal(server), func(r rune) bool { return r == '_' }), "_")
	if name == "" || len(name) > maxServerName {
		name = strings.TrimLeft(withHash(name, server, maxServerName), "_")
	}
	return protocol.ExternalPrefix + name + "__"
}

// ToolName is the name under which a server's tool is known. With unique, it is
// told apart from the other tools that would get the same name.
func ToolName(server, tool string, unique bool) string {
	prefix := Prefix(server)
	if room := MaxToolName - len(prefix); unique || len(Legal(tool)) > room {
		return prefix + withHash(Legal(tool), tool, room)
	}
	return prefix + Legal(tool)
}

// Legal replaces each character that some provider refuses in a name.
func Legal(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
}

func withHash(legal, original string, room int) string {
	sum := sha256.Sum256([]byte(original))
	return fmt.Sprintf("%s_%x", strings.TrimRight(legal[:min(len(legal), room-hashLength)], "_"), sum[:hashLength/2])
}
