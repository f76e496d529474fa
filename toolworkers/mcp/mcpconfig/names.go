package mcpconfig

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/internal/protocol"
)

const (
	// MaxToolName is the longest name that every provider takes.
	MaxToolName   = 64
	maxServerName = 32
	tagLength     = len("_123456")
)

// Prefix starts the name of each tool of a server. No prefix starts another.
func Prefix(server string) string {
	name := strings.Join(strings.FieldsFunc(Legal(server), func(r rune) bool { return r == '_' }), "_")
	if name == "" || len(name) > maxServerName {
		name = strings.TrimLeft(tagged(name, server, maxServerName), "_")
	}
	return protocol.ExternalPrefix + name + "__"
}

// ToolName is the name under which a server's tool is known. With unique, it is
// told apart from the other tools that would get the same name.
func ToolName(server, tool string, unique bool) string {
	prefix := Prefix(server)
	if room := MaxToolName - len(prefix); unique || len(Legal(tool)) > room {
		return prefix + tagged(Legal(tool), tool, room)
	}
	return prefix + Legal(tool)
}

// Legal replaces each character that some provider refuses in a name.
func Legal(name string) string {
	return strings.Map(func(r rune) rune {
		if plain(r) {
			return r
		}
		return '_'
	}, name)
}

func plain(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-'
}

func tagged(legal, original string, room int) string {
	sum := sha256.Sum256([]byte(original))
	return fmt.Sprintf("%s_%x", strings.TrimRight(legal[:min(len(legal), room-tagLength)], "_"), sum[:tagLength/2])
}
