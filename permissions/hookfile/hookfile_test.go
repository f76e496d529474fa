package hookfile

import (
	"slices"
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
		"Bash(npm run db:*)": "shell(npm run db) shell(*=npm run db:*)", "bash(rm:*)": "shell(rm)", "BASH": "shell(*)",
		"Write":          "tool(file_write) tool(write_file) tool(file_append) tool(apply_patch) tool(download)",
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

func TestInASubfolderTheRootsPathsHoldAndItsHooksAreNamed(t *testing.T) {
	above := Source{Path: "settings.json", Claude: true, InWorkspace: true, Root: "/repo", Above: true}
	f := Parse(above, `{"Permissions": {"deny": ["Read(./web/key)", "Edit(gen/**)", "Read(~/a)"], "ask": ["Bash"]},
		"hooks": {"Stop": [{"hooks": [{"command": "true"}]}]}}`)
	if want := "read(./web/key) read(/repo/web/key) write(./**/gen/**) write(/repo/**/gen/**) read(~/a)"; rulesOf(f) != want {
		t.Errorf("got %q, want %q", rulesOf(f), want)
	}
	if f.Hooks != nil || f.AskRules != 1 || len(f.Problems) != 1 || !strings.Contains(f.Problems[0], ":2: its hooks do not run") {
		t.Errorf("got %v, %d and %q", f.Hooks, f.AskRules, f.Problems)
	}
}

func TestAScriptThatDoesNotExistYetIsFound(t *testing.T) {
	for command, want := range map[string]string{
		`[ -x ./lint ] && ./lint src/a`: "lint", `if test -f a.py; then python3 "$CLAUDE_PROJECT_DIR"/a.py; fi`: "a.py",
		"node_modules/.bin/prettier -w": "node_modules/.bin/prettier", "~/bin/a; $HOME/b; /bin/c; jq .a/b >log/x; go vet ./...": "",
	} {
		var paths []string
		for _, script := range (Hook{Command: command}).Scripts(t.TempDir()) {
			paths = append(paths, script.Path)
		}
		if got := strings.Join(paths, " "); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestTheUsersInlinePythonImportsNothingFromTheWorkspace(t *testing.T) {
	for command, want := range map[string]bool{
		`python3 -c "import json"`: true, "x=$(python3.12 -m json.tool)": true, "python3 guard.py": false, "python -m pytest": false,
	} {
		if slices.Contains(Hook{Command: command}.Env("/w"), "PYTHONSAFEPATH=1") != want {
			t.Errorf("%s: want %v", command, want)
		}
	}
}
