package mcpconfig

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/internal/config"
)

func put(t *testing.T, c *config.Config, name, content string) {
	path := filepath.Join(c.Workspace, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

func TestOtherAgentsFilesAreReadOnceTrusted(t *testing.T) {
	const local, remote = `{"type":"stdio","command":"npx","args":["x"],"env":{"TOKEN":"token-0123456789"}}`,
		`{"type":"http","url":"https://h","headers":{"Authorization":"Bearer token-0123456789"}`
	for _, c := range []struct{ file, content, want, named string }{
		{
			".vscode/mcp.json", `{"inputs":[],"servers":{"a":{"command":"npx","args":["x"],"env":{"TOKEN":"${env:TOKEN}"}},
				"b":{"command":"${input:key}"}}}`, local, `mcp.json:2: the server "b" is skipped: Kamaji cannot fill in ${input:key}`,
		},
		{
			".cursor/mcp.json", `{"mcpServers":{"a":{"url":"https://h","auth":{"CLIENT_ID":"c","scopes":["s"]},"cwd":"x"}}}`,
			`{"type":"http","url":"https://h","oauth":{"clientId":"c","scopes":["s"]}}`, `has "cwd" (it has no effect with http)`,
		},
		{
			"opencode.jsonc", "{\"model\":1,\n// mine\n\"mcp\":{\n" +
				`"a":{"type":"local","command":["npx","x"],"environment":{"TOKEN":"{env:TOKEN}"},"color":1}}}`,
			local, `opencode.jsonc:4: the server "a" has "color", which Kamaji ignores`,
		},
		{
			"opencode.json", `{"mcp":{"servers":{"a":{"type":"remote","url":"https://h","oauth":false,
				"headers":{"Authorization":"Bearer {env:TOKEN}"}}}}}`, remote + `,"oauth":{"disabled":true}}`, "",
		},
		{
			".codex/config.toml", "\ufeffmodel = 'm'\r\n\r\n[mcp_servers.a]\r\ncommand = 'npx'\r\nargs = ['x']\r\n" +
				"env_vars = ['TOKEN']\r\nenabled_tools = []", local, `config.toml:3: the server "a" has "enabled_tools"`,
		},
		{
			".codex/config.toml", "[mcp_servers.a]\nurl = 'https://h'\nbearer_token_env_var = 'TOKEN'\ntool_timeout_sec = 5",
			remote + `,"timeoutSeconds":5}`, "",
		},
		{".codex/config.toml", "[mcp_servers.a]\n\nurl = ", "", "config.toml:3: "},
	} {
		site := withFile(t, "")
		put(t, site, c.file, c.content)
		if l := Read(site); len(l.Servers) > 0 || len(l.Ignored) != 1 || !strings.Contains(l.Ignored[0], "kamaji trust") {
			t.Errorf("untrusted, %s gave %+v", c.file, l)
		}
		must(t, site.Trust().Accept(site.OwnFiles()))
		l, got := Read(site), []byte(nil)
		for _, server := range l.Servers {
			server.Dir = ""
			got, _ = json.Marshal(server.Entry)
		}
		if said := strings.Join(append(l.Problems, l.Ignored...), "\n"); string(got) != c.want || !strings.Contains(said, c.named) {
			t.Errorf("%s gave %s\n%s", c.file, got, said)
		}
	}
}

func TestEnvFile(t *testing.T) {
	c := withFile(t, `{"mcpServers":{"a":{"command":"a","envFile":"${workspaceFolder}/a.env","env":{"SET":"entry"}}}}`)
	put(t, c, "a.env", "\ufeff# keys\r\nexport KEY = key-0123456789 # mine\r\n\r\nSET=file\n"+
		"A='$B # c'\nB=\"1\\n\\\"\n2\"\nC=\nD=a#b\nLD_PRELOAD=x")
	l := Read(c)
	want := map[string]string{"KEY": "key-0123456789", "SET": "entry", "A": "$B # c", "B": "1\n\"\n2", "C": "", "D": "a#b"}
	if len(l.Servers) != 1 || !maps.Equal(l.Servers[0].Env, want) || len(l.Ignored) != 1 || !strings.Contains(l.Ignored[0], "LD_PRELOAD") {
		t.Fatalf("it gave %+v", l)
	}
	if masked := l.Servers[0].Masks().Mask("key-0123456789"); masked != "[masked:KEY]" {
		t.Errorf("the key is shown as %s", masked)
	}
	for _, broken := range []string{"A=1\nhunter2", "A=1\nB='hunter2\n"} {
		put(t, c, "a.env", broken)
		if said := strings.Join(Read(c).Problems, ""); !strings.Contains(said, "a.env:2: ") || strings.Contains(said, "hunter2") {
			t.Errorf("%q gave %q", broken, said)
		}
	}
}
