package doctor

import (
	"strings"
	"testing"

	"github.com/kamaji/kamaji/internal/kamajitest"
)

func TestOtherAgentsFilesAreListedWithTheirState(t *testing.T) {
	site := kamajitest.NewSite(t)
	for name, content := range map[string]string{
		"AGENTS.md": "@style.md", "style.md": "Style.", "CLAUDE.md": "Passed over.", "opencode.json": "{}", ".mcp.json": "{}",
		".claude/commands/fix.md": "Fix it.", ".claude/commands/bad.md": "---\nmodel: x", site.Env["HOME"] + "/.codex/config.toml": "",
		"opencode.jsonc":        `{"mcp":{"x":{"type":"local","command":["true"]}}}`,
		".claude/settings.json": `{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"true"}]}]}}`,
	} {
		site.Put(name, content)
	}
	k := site.Play()
	var listed strings.Builder
	e := &checker{config: k.Config, onFinding: func(finding Finding) { listed.WriteString(finding.Detail + "\n") }}
	e.checkOtherAgents(t.Context(), k.App)
	for _, want := range []string{
		"AGENTS.md: in use; 1 import: style.md", "CLAUDE.md: not used", "opencode.json: not used", ".codex/config.toml: not used",
		".claude/commands: in use; 1 command: /fix", "bad.md was skipped: line 1", ".mcp.json: waits for trust",
		".claude/settings.json: waits for trust", "opencode.jsonc: waits for trust",
	} {
		if !strings.Contains(listed.String(), want) {
			t.Errorf("%q is not in:\n%s", want, listed.String())
		}
	}
	if strings.Contains(listed.String(), "opencode.jsonc: not used") {
		t.Errorf("a file with servers is also called unused:\n%s", listed.String())
	}
}
