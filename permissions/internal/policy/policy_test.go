package policy

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// outcome is a ruling, and "sandbox" for a call that is allowed only there.
func outcome(e protocol.Explanation) string {
	if e.Action == protocol.ActionAllow && e.Confinement.Sandbox {
		return "sandbox"
	}
	return string(e.Action)
}

func TestProfiles(t *testing.T) {
	s := newSite(t)
	s.sandbox = true
	for effects, want := range map[string]string{
		// read-only, ask, dev, production, unrestricted
		"tool task":                    "allow allow allow allow allow",
		"tool mcp__a__b":               "deny ask ask deny allow",
		"read src/main.go":             "allow allow allow deny allow",
		"read $OUTSIDE/note":           "deny ask ask deny allow",
		"read .env":                    "deny ask ask deny allow",
		"read $ROOT/state/bus":         "deny ask ask deny allow",
		"write src/new.go":             "deny ask allow deny allow",
		"write .env.local":             "deny ask allow deny allow",
		"write .env":                   "deny ask ask deny allow",
		"write $OUTSIDE/note":          "deny ask ask deny allow",
		"write .kamaji/config.toml":    "deny ask ask deny allow",
		"write .mcp.json":              "deny ask ask deny allow",
		"write .git/hooks/pre-commit":  "deny ask ask deny allow",
		"write sub/.git/config":        "deny ask ask deny allow",
		"write sub/.git":               "deny ask ask deny allow",
		"write .gitignore":             "deny ask allow deny allow",
		"net example.com":              "deny ask ask deny allow",
		"shell ls":                     "allow allow sandbox deny allow",
		"shell go test ./... >log":     "deny ask sandbox deny allow",
		"shell grep -r TOKEN .":        "sandbox sandbox sandbox deny allow",
		"shell cat .env":               "deny ask ask deny allow",
		"shell node --env-file=.env a": "deny ask ask deny allow",
		"shell cat ~/.ssh/config":      "deny ask ask deny allow",
		"shell echo x >.git/config":    "deny ask ask deny allow",
		"shell rm -rf .git":            "deny ask ask deny allow",
		"shell git add -A":             "deny ask sandbox deny allow",
		"shell git commit -m x":        "deny ask ask deny allow",
		"shell ls; git -C src push":    "deny ask ask deny allow",
		"shell sh -c 'gh pr create'":   "deny ask ask deny allow",
		"unsandboxed npm install":      "deny ask ask deny allow",
		"unsandboxed git status":       "allow allow ask deny allow",
	} {
		var got []string
		for _, profile := range []string{ReadOnly, Ask, Dev, Production, Unrestricted} {
			got = append(got, outcome(s.judge(profile, effects)))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: %v, want %s", effects, got, want)
		}
	}
}

func TestRules(t *testing.T) {
	s := newSite(t)
	s.sandbox = true
	for _, c := range [][3]string{
		{"ask; allow write(docs/**)", "write docs/a.md", "allow"},
		{"ask; allow write(docs/**)", "write docs/a.md; write src/a.go", "ask"},
		{"ask; allow write(*.md)", "write docs/a.md", "ask"},
		{"ask; allow write(door/**)", "write $OUTSIDE/new", "ask"},
		{"ask; allow write(**)", "shell echo x >dangling", "ask"},
		{"ask; allow write(**)", "shell echo x >f", "allow"},
		{"ask; allow write(**)", "shell echo x >-of; sort *", "ask"},
		{"ask; allow write(**)", "write .git/hooks/x", "ask"},
		{"ask; allow write(.git/hooks/*)", "write .git/hooks/x", "allow"},
		{"ask; allow read($WORKSPACE/door)", "read $OUTSIDE/note", "allow"},
		{"ask; allow read(~/**)", "read $ROOT/home/note", "allow"},
		{"ask; allow read(~/**)", "read $ROOT/home/.ssh/config", "ask"},
		{"ask; allow read(/**)", "read $ROOT/state/bus/host.json", "ask"},
		{"ask; allow read(/**)", "read $OUTSIDE/.env", "ask"},
		{"ask; allow read(**)", "read .env", "ask"},
		{"ask; allow read(.env)", "shell cat alias", "allow"},
		{"ask; allow net(*.example.com)", "net api.example.com", "allow"},
		{"ask; allow net(*.example.com)", "net evilexample.com", "ask"},
		{"ask; allow tool(mcp__a__*)", "tool mcp__a__b", "allow"},
		{"ask; allow tool(other_name)", "write a; net example.com", "allow"},
		{"ask; allow tool(some_tool)", "write $OUTSIDE/a", "ask"},
		{"ask; allow tool(some_tool)", "write .mcp.json", "ask"},
		{"ask; allow shell(touch)", "shell cd src && touch a | cat", "allow"},
		{"ask; allow shell(touch)", "shell touch b && rm a", "ask"},
		{"ask; allow shell(touch)", "shell touch $(rm a)", "ask"},
		{"ask; allow shell(touch)", "shell touch a >b", "ask"},
		{"ask; allow shell(touch)", "shell ./touch a", "ask"},
		{"ask; allow shell(touch)", "shell touch .mcp.json", "ask"},
		{"ask; allow shell(go test)", "shell CI=1 timeout 60 go test ./... 2>&1 | tail", "allow"},
		{"ask; allow shell(go test)", "shell go testx", "ask"},
		{"ask; allow shell(go test)", "shell GOFLAGS=-exec=x go test", "ask"},
		{"ask; allow shell(go test)", "shell sudo go test", "ask"},
		{"ask; allow shell(timeout 5 make)", "shell timeout 5 make all", "allow"},
		{"ask; allow shell(env)", "shell env rm a", "ask"},
		{"ask; allow shell(cat)", "shell cat ../outside/note", "ask"},
		{"ask; allow shell(*)", "shell f() { rm a; }; f", "allow"},
		{"ask; allow shell(*)", "shell cat .env", "ask"},
		{"dev; allow shell(git commit)", "shell make && git commit -m x", "sandbox"},
		{"dev; allow shell(git push)", "shell git push", "allow"},
		{"dev; allow shell(git push)", "shell ./anything && git push", "ask"},
		{"dev; allow shell(npm install)", "unsandboxed npm install | tail", "allow"},
		{"production; allow read(src)", "read src/main.go", "allow"},
		{"production; allow shell(cat)", "shell cd src && cat main.go", "allow"},
		{"production; allow shell(cat)", "shell cat README.md | wc", "deny"},
		{"read-only; allow write(**)", "write a", "deny"},
		{"read-only; grant shell(touch)", "shell touch a", "deny"},
		{"read-only; allow net(example.com)", "net example.com", "allow"},
		{"unrestricted; reader", "write a", "deny"},
		{"unrestricted; reader", "shell touch a", "deny"},
		{"unrestricted; reader", "shell cat ../outside/note", "allow"},
		{"ask; reader", "net example.com", "ask"},
		{"dev; persona write(**)", "write a", "deny"},
		{"dev; persona write(**)", "shell echo x >a", "deny"},
		{"dev; persona write(**)", "shell cargo test", "sandbox"},
		{"ask; deny read(private)", "shell grep -r a private/../src", "allow"},
		{"ask; deny read(private)", "shell grep -r a .", "sandbox"},
		{"ask; deny read(private)", "shell git diff -- src", "allow"},
		{"ask; deny read(private)", "shell git diff --stat; git log --oneline", "allow"},
		{"ask; deny read(private)", "shell git show HEAD:README.md", "allow"},
		{"ask; deny read(.env)", "shell git diff", "allow"},
		{"ask", "shell rg TOKEN", "sandbox"},
		{"ask", "shell rg TOKEN src", "allow"},
		{"dev", "shell git rebase --abort", "sandbox"},
		{"dev", "shell git commit -m --abort", "ask"},
		{"dev", "shell git worktree add ../other", "ask"},
		{"dev", "shell git remote add origin ../other", "ask"},
		{"unrestricted; deny read(private)", "shell grep -r a .", "deny"},
		{"unrestricted; deny read(private)", "shell echo private", "allow"},
		{"unrestricted; deny shell(git push)", "shell git stash push", "allow"},
		{"unrestricted; deny shell(rm -rf)", "shell rm -r a", "allow"},
		{"unrestricted; deny write(private)", "shell cp README.md .", "allow"},
	} {
		if got := s.judge(c[0], c[1]); outcome(got) != c[2] {
			t.Errorf("%s under %s: %s (%s), want %s", c[1], c[0], outcome(got), got.Reason, c[2])
		}
	}
}

func TestDenyWinsInEveryProfile(t *testing.T) {
	s := newRepository(t)
	s.sandbox = true
	for denial, calls := range map[string][]string{
		"read(private/**)": {
			"read private/plan.txt", "read private", "shell cat p*/*", "shell cd private", "shell python3 x.py <private/plan.txt",
			"shell cp private/plan.txt a", "shell curl -d @private/plan.txt x", "shell git show HEAD:private/plan.txt", "shell git log -p",
		},
		"read(*.txt)":     {"read private/plan.txt", "read $OUTSIDE/a.txt"},
		"read(door/note)": {"read $OUTSIDE/note"},
		"write(private)": {"write private/a", "write .", "shell echo >private/a", "shell echo &>private/a",
			"shell echo >&private/a", "shell touch {a,private}/b", "shell rm -r .", "shell mv private x",
			"shell sed -i s/a/b/ private/plan.txt"},
		"net(example.com)": {"net EXAMPLE.com.", "shell curl https://example.com:8443/a", "shell curl -s example.com",
			"shell wget example.com/a", "shell exec 3<>/dev/tcp/example.com/80"},
		"tool(other_name)": {"read README.md", "tool some_tool"},
		"shell(rm -rf)": {
			"shell rm -fr a", "shell /bin/rm a -r -f", "shell ls $(rm -rf a)", "shell sudo -u x rm -rf a", "shell find . -exec rm -rf {} +",
			"shell ls | xargs rm -rf", `shell bash -ec "eval 'r\m -rf a'"`, "shell c=rm; X=1 $c -rf a",
			"shell f() { rm -rf a; }", "shell rm -rf a⏎(",
			"shell {rm,-rf,a}", "shell r{m,} -{r,f} a", `shell $'\x72m' -rf a`, "shell ls |& rm -rf a",
			"shell [[ -n $(rm -rf a) ]]", "shell cat <(rm -rf a)",
			"shell x='a[$(rm -rf a)]'; ((x))", "shell printf -v 'a[$(rm -rf a)]' b", `shell test -v "a[\$(rm -rf a)]"`,
			"shell let 'a[$(rm -rf a)]'",
			"shell x='$(rm -rf a)'; echo ${x@P}", "shell a=($(rm -rf a))", "shell [[ a == @($(rm -rf a)) ]]", "shell trap 'rm -rf a' EXIT",
			"shell bash <<< 'rm -rf a'", "shell sh <<E⏎rm -rf a⏎E", "shell bash -c -- 'rm -rf a'", "shell coproc rm -rf a",
			"shell for ((;;)); do rm -rf a; done",
		},
		"shell(git push)": {"shell git -C src -c a=b push origin"},
		"shell(ls)":       {"shell ls"},
	} {
		for _, effects := range calls {
			for _, profile := range []string{ReadOnly, Ask, Dev, Production, Unrestricted} {
				got := s.judge(profile+"; allow shell(*); allow tool(*); allow "+denial+"; grant "+denial+"; deny "+denial, effects)
				if got.Action != protocol.ActionDeny || got.By != events.ByRule || got.Rule != denial {
					t.Errorf("%s under %s, denying %s: %s by %s", effects, profile, denial, got.Action, got.Rule)
				}
			}
		}
	}
}

func TestScopes(t *testing.T) {
	s := newSite(t)
	for effects, want := range map[string]string{
		"shell touch a":                        "shell(touch)",
		"shell git push origin main":           "shell(git push)",
		"shell npm run build && pytest -x":     "shell(npm run build), shell(pytest)",
		"shell gh pr list":                     "shell(gh pr list)",
		"shell go test ./... >log":             "shell(go test), write(**)",
		"shell X=1 pytest":                     "shell(X=1 pytest)",
		"shell rm a":                           "shell(=rm a)",
		"shell touch a; python3.12 x.py":       "shell(=touch a; python3.12 x.py)",
		"shell go run .":                       "shell(=go run .)",
		"shell git -c a=b log":                 "shell(=git -c a=b log)",
		"shell cat $x":                         "shell(=cat $x)",
		"shell sh x.sh <.env":                  "read(.env), shell(=sh x.sh <.env)",
		"net example.com; write a":             "write(**), net(example.com)",
		"write .git/hooks/x":                   "write(.git/hooks/x)",
		"read $OUTSIDE/[id]":                   `read($OUTSIDE/\[id\])`,
		"tool mcp__a__b":                       "tool(mcp__a__b)",
		"shell find . -name a -exec rm {} ';'": "shell(=find . -name a -exec rm {} ';')",
	} {
		if got := strings.Join(s.judge("ask", effects).Scope, ", "); got != s.spell(want) {
			t.Errorf("%s: %s, want %s", effects, got, want)
		}
	}
	for _, effects := range []string{"shell rm a b", "shell cd src && rm a", "shell git pull"} {
		if got := s.judge("ask; grant shell(=rm a); grant shell(git push); grant shell(touch)", effects); got.Action != protocol.ActionAsk {
			t.Errorf("%s: %s", effects, got.Action)
		}
	}
}

func TestDevAsksWithoutASandbox(t *testing.T) {
	s := newSite(t)
	for effects, want := range map[string]string{"shell make": "ask", "shell echo x >f": "allow", "unsandboxed ls": "allow",
		"shell cat ../outside/note": "ask"} {
		if got := s.judge("dev", effects); outcome(got) != want || want == "ask" && !strings.Contains(got.Reason, "no sandbox") {
			t.Errorf("%s: %s (%s)", effects, outcome(got), got.Reason)
		}
	}
}

func TestTheSandboxIsProbedOnlyWhenItMatters(t *testing.T) {
	s := newSite(t)
	s.CanSandbox = func() bool { t.Error("probed"); return false }
	s.judge("dev", "read a; write a")
	s.judge("ask", "shell grep -r a src; make")
	s.judge("unrestricted; deny read(private)", "shell grep -r a .")
}

func TestConfinement(t *testing.T) {
	s := newSite(t)
	s.sandbox = true
	for _, c := range []struct{ settings, effects, hidden, shown string }{
		{"ask; deny read(private)", "read .", ".env private/a a/b.pem", "src .env.example testdata/server.pem"},
		{"unrestricted; deny read(private)", "read .", "private/a", ".env"},
		{"ask; allow read(/**)", "read $ROOT", "$ROOT/state/x $ROOT/home/.ssh/config $OUTSIDE/.env", "$OUTSIDE/note"},
		{"dev", "shell make", ".env $ROOT/home/.aws/credentials", "src"},
		{"dev", "shell cat .env", ".env.local", ".env"},
		{"dev; allow read(**/*.pem); deny read(keys)", "shell make", "keys/a.pem .env", "a.pem"},
	} {
		unreadable := pathglob.New(s.Disk.Workspace, s.judge(c.settings, c.effects).Confinement.Unreadable...)
		for _, file := range strings.Fields(c.hidden + " " + c.shown) {
			if want := slices.Contains(strings.Fields(c.hidden), file); unreadable.Covers(s.spell(file)) != want {
				t.Errorf("%s under %s: hiding %s should be %v", c.effects, c.settings, file, want)
			}
		}
	}
	unwritable := pathglob.New(s.Disk.Workspace,
		s.judge("dev; deny write(docs); persona write(**)", "shell make").Confinement.Unwritable...)
	if !unwritable.Covers(".git/hooks/x") || !unwritable.Covers("docs/a") || unwritable.Covers("target") {
		t.Error("the sandbox must hold protected and denied paths, and let a persona's checks build")
	}
}

func TestAFailingCallSkipsItsQuestionOnlyIfItsFilesMayBeRead(t *testing.T) {
	s := newSite(t)
	for _, c := range [][3]string{
		{"ask", "write src/main.go", "moot"}, {"ask", "write .env", "ask"}, {"ask", "write $OUTSIDE/note", "ask"},
		{"ask; deny read(src)", "write src/main.go", "ask"}, {"read-only", "write src/main.go", "deny"},
		{"dev", "write src/main.go", "allow"},
	} {
		doomed := s.call(c[0], c[1])
		doomed.WouldFail = true
		if got := outcome(Judge(doomed, s.World)); got != c[2] {
			t.Errorf("%s under %s: %s", c[1], c[0], got)
		}
	}
}

func TestACopyUnderTheStateFolderIsAWorkspace(t *testing.T) {
	s := newSite(t)
	origin := s.Disk.Workspace
	s.Disk.Workspace, s.sandbox = s.root+"/state/copies/work", true
	must(t, os.MkdirAll(s.Disk.Workspace, 0o755))
	judge := func(effects string) protocol.Explanation {
		c := s.call("dev; deny read("+origin+"/private)", effects)
		c.Access.Origin = origin
		return Judge(c, s.World)
	}
	for effects, want := range map[string]string{
		"read a; write a": "allow", "read " + origin + "/src": "allow", "write " + origin + "/src/a": "ask", "read .env": "ask",
		"read " + origin + "/.env": "ask", "read $ROOT/state/bus": "ask", "write .mcp.json": "ask", "read private/a": "deny",
	} {
		if got := outcome(judge(effects)); got != want {
			t.Errorf("%s: %s, want %s", effects, got, want)
		}
	}
	for _, effects := range []string{"shell make", "read ."} {
		if hidden := pathglob.New(s.Disk.Workspace, judge(effects).Confinement.Unreadable...); hidden.Covers("a") ||
			!hidden.Covers(".env") {
			t.Errorf("%s: the copy is not confined as a workspace is", effects)
		}
	}
}

func TestUsable(t *testing.T) {
	s := newSite(t)
	var tools []protocol.ToolInfo
	for _, name := range []string{"read", "write", "command", "network", "self", "mcp__a__b"} {
		tools = append(tools, protocol.ToolInfo{ToolSchema: events.ToolSchema{Name: name}, Kind: protocol.ToolKind(name)})
	}
	for settings, want := range map[string]string{
		"ask":                                   "read write command network self mcp__a__b",
		"read-only; allow write(**)":            "read command self",
		"dev; reader":                           "read command network self",
		"production":                            "self",
		"production; allow read(src)":           "read self",
		"production; allow tool(mcp__*)":        "self mcp__a__b",
		"dev; persona write(**); deny net(*)":   "read command self mcp__a__b",
		"dev; deny write(a); deny tool(*f)":     "read write command network mcp__a__b",
		"unrestricted; deny tool(mcp__a__b)":    "read write command network self",
		"read-only; allow net(www.example.com)": "read command network self",
	} {
		usable, err := Usable(protocol.UsableRequest{Access: s.call(settings, "").Access, Tools: tools}, s.World)
		must(t, err)
		var got []string
		for i, tool := range tools {
			if usable[i] {
				got = append(got, tool.Name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: %v, want %s", settings, got, want)
		}
	}
}

func TestMalformedRightsAllowNothing(t *testing.T) {
	s := newSite(t)
	for _, settings := range []string{"yolo", "unrestricted; deny red(a)", "unrestricted; persona write("} {
		if c := s.call(settings, "read a"); Check(c.Access) == nil || Judge(c, s.World).Action != protocol.ActionDeny {
			t.Errorf("%s was taken", settings)
		}
	}
}

func TestADenyRuleHoldsAsItLooks(t *testing.T) {
	s := newSite(t)
	for denied, effects := range map[string]string{
		"shell(git\u00a0push)": "shell git push", "shell(git\u200b push)": "shell git push",
		"shell(git push \u2013force)": "shell git push --force",
		"shell(rm \u2013rf)":          "shell rm -r -f a", "shell(=make\u00a0all)": "shell make all",
		"read(docs/two\u00a0words.md)": "read docs/two words.md",
		"read(a\u00a0b)":               "read a\u00a0b", "read(\ufeffprivate/**)": "read private/plan.txt", "write(a\u2011b)": "write a-b",
	} {
		if got := s.judge("unrestricted; deny "+denied, effects); got.Action != protocol.ActionDeny || got.Rule == "unreadable rules" {
			t.Errorf("%q, with %q: %s %s", effects, denied, got.Action, got.Reason)
		}
	}
}
