package trust

import (
	"bytes"
	"strings"
)

// OtherServersFiles are where VS Code, Cursor, OpenCode and Codex keep a workspace's MCP servers.
func OtherServersFiles() []string {
	return strings.Fields(`.vscode/mcp.json .cursor/mcp.json opencode.json opencode.jsonc .opencode/opencode.json .opencode/opencode.jsonc
		.codex/config.toml`)
}

// ListsServers reports whether one of [OtherServersFiles] may hold a server, and so needs trust.
func (s Store) ListsServers(name string) bool {
	file, _ := s.inspect(name)
	return file.listsServers()
}

func (f File) listsServers() bool {
	return strings.HasSuffix(f.Name, "/mcp.json") || bytes.Contains(f.Content, []byte(`"mcp"`)) ||
		bytes.Contains(f.Content, []byte("mcp_servers"))
}

func (s Store) otherServers() (files []File) {
	for _, name := range OtherServersFiles() {
		if file, _ := s.inspect(name); file.listsServers() {
			files = append(files, file)
		}
	}
	return files
}
