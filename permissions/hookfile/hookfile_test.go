package hookfile

import (
	"strings"
	"testing"
)

var settings = Source{Path: "settings.json", Claude: true, InWorkspace: true, Root: "."}

func rulesOf(f File) string {
	var rules []string
	for _, entry := range f.Deny {
		rules = append(rules, entry.Rule.String())
	}
	return strings.Join(rules, " ")
}

func TestDenyRulesAreTranslatedOrNamed(t *testing.T) {
	for denied, want := range map[string]string{
		"Bash": "shell(*)", "Bash(*)": "shell(*)", "Bash(git push:*)": "shell(git push)", "Bash(rm -rf *)": "shell(rm -rf)",
		"Bash(git push)": "shell(=git push)", "Bash(git * main)": "shell(*=git * main)", "Bash(sudo*)": "shell(*=sudo*)",
		"Bash(curl http://a.test/:*)": "shell(*=curl http://a.test/*)", "Bash(curl * | sh)": "shell(*=curl * | sh)",
		"Read(./.env)": "read(./**/.env)", "Read(secrets/**)": "read(./**/secrets/**)", "Read(config/a.json)": "read(./config/a.json)",
		"Read(//etc/x)": "read(/etc/x)", "Read(~/.aws/**)": "read(~/.aws/**)", "Edit(/src/**)": "write(./src/**)",
		"Write(*.lock)": "write(./**/*.lock)", "WebFetch(domain:a.test)": "net(a.test)", "WebFetch": "tool(fetch) tool(download)",
		"mcp__git": "tool(mcp__git__*)", "mcp__git__push": "tool(mcp__git__push)", "mcp__*": "tool(mcp__*)",
		"Agent(Explore)": "", "Teleport": "", "Read(!a)": "", "Read(a[)": "", "Bash(ls": "", "WebFetch(a.test)": "",
	} {
		f := Parse(settings, "{\"permissions\": {\n\"deny\": [\n\""+denied+"\"]}}")
		named := len(f.Problems) == 1 && strings.HasPrefix(f.Problems[0], "settings.json:3: the deny rule \""+denied)
		if got := rulesOf(f); got != want || named != (want == "") {
			t.Errorf("%s: got %q and %q, want %q", denied, got, f.Problems, want)
		}
	}
}

func TestABrokenFileKeepsItsDenyRules(t *testing.T) {
	f := Parse(settings, "{\"permissions\": {\"deny\": [\n\"Read(a[1])\",\n// \"Read(b)\"\n\"Bash(rm:*)\",\n], \"allow\": [\"Bash\"]}}")
	if !f.Broken || !strings.HasPrefix(f.Problems[0], "settings.json:3: ") || rulesOf(f) != "read(./**/a[1]) shell(rm)" {
		t.Errorf("got %q and %q", rulesOf(f), f.Problems)
	}
}

func TestBadHooksAreNamedAndTheRestKept(t *testing.T) {
	f := Parse(settings, `{"hooks": {
		"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "good"},
			{"type": "prompt", "prompt": "?"},
			{"type": "command", "command": "a", "timeout": "5"}]},
			{"matcher": "(", "hooks": []},
			{"command": "flat"}],
		"Setup": []}}`)
	if len(f.Hooks) != 1 || f.Hooks[0].Command != "good" || len(f.Problems) != 5 {
		t.Fatalf("got %v and %q", f.Hooks, f.Problems)
	}
	for i, want := range []string{":3: a PreToolUse hook was skipped: Kamaji does not support the type", ":4: ", ":5: ", ":6: ", ":7: "} {
		if !strings.Contains(f.Problems[i], want) {
			t.Errorf("got %q, want %q", f.Problems[i], want)
		}
	}
}
