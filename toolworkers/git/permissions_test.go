package git_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kamaji/kamaji/events"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
)

// under starts a Kamaji with a profile, and one rule if flag is not empty.
func (r repository) under(profile, flag, rule string) *kt.Kamaji {
	r.Flags = map[string][]string{"profile": {profile}}
	if flag != "" {
		r.Flags[flag] = []string{rule}
	}
	return r.start()
}

func TestRulesHoldForAToolAsForItsCommand(t *testing.T) {
	r := newRepository(t)
	r.gh("echo []")
	r.Put("f", "x")
	for _, c := range []struct {
		tool, rule string
		input      any
		freeInDev  bool
	}{
		{"git_add", "shell(git add)", "f", true},
		{"git_commit", "shell(git commit)", "it's $(done) && more", false},
		{"git_pr_create", "shell(gh pr create)", kt.Input{"title": "a; b"}, false},
		{"git_pr_list", "shell(gh pr list)", "", false},
	} {
		kt.Expect(t, r.under("unrestricted", "deny", c.rule).Tool(c.tool, c.input), denied)
		kt.Expect(t, r.under("ask", "", "").Tool(c.tool, c.input), denied)
		kt.Expect(t, r.under("read-only", "", "").Tool(c.tool, c.input), denied)
		if !c.freeInDev {
			kt.Expect(t, r.under("dev", "", "").Tool(c.tool, c.input), denied)
		}
		kt.Expect(t, r.under("dev", "allow", c.rule).Tool(c.tool, c.input), ok)
	}
	same(t, r.git("log", "--format=%s"), "it's $(done) && more\n")
}

func TestWhatMayNotBeReadIsLeftOut(t *testing.T) {
	r := newRepository(t)
	const odd = "private/a b/\"q\"\té"
	side := func(word string) files { return files{"private/clash": "hunter " + word + "\n"} }
	base := side("b")
	for _, name := range []string{".env", odd, "private/a b/x", "public"} {
		base[name] = "old\n"
	}
	base["private/moved"] = "1\n2\n3\n4\n5\n6\n7\n8\n9\nhunter\n"
	r.merge(base, side("o"), side("t"))
	r.git("mv", "private/moved", "moved")
	r.change(files{"moved": "1\n2\n3\n4\n5\n6\n7\n8\n9\n"})
	r.git("add", "moved")
	r.change(files{".env": "hunter\n", odd: "hunter\n", "private/a b/x": "hunter\n", "public": "diff --git a/x b/x\nshown\n"})
	kt.Must(t, os.Symlink(".env", r.Path("link")))
	k := r.under("read-only", "deny", "read(private/**)")

	kt.Expect(t, k.Tool("git_diff", ""), ok, "+shown", "Left out")
	kt.Expect(t, k.Tool("git_status", ""), ok, " M public", "Left out")
	for _, result := range []events.ToolFinished{
		k.Tool("git_diff", ""), k.Tool("git_diff", kt.Input{"staged": true}), k.Tool("git_diff", kt.Input{"base": "topic"}),
		k.Tool("git_status", ""), k.Tool("git_conflict_list", ""),
	} {
		kt.Expect(t, result, ok, "Left out")
		kt.Lacks(t, result, "hunter", "private", ".env")
	}
	for _, path := range []string{".env", "link", "private/clash"} {
		kt.Expect(t, k.Tool("git_blame", path), denied)
	}
	kt.Expect(t, k.Tool("git_diff", "private"), denied)
	kt.Expect(t, r.under("ask", "allow", "read(.env)").Tool("git_diff", ".env"), ok, "+hunter")
}

func TestAddingAllPassesOverSecrets(t *testing.T) {
	r := newRepository(t)
	r.commit("first", files{"kept.pem": "old", ".env": "old", ".gitignore": "ignored.pem\n"})
	r.change(files{".env": "new", "sub/.env": "new", "sub/code": "new", "ignored.pem": "x"})
	for _, profile := range []string{"ask", "dev"} {
		k := r.under(profile, "allow", "shell(git add)")
		kt.Expect(t, k.Tool("git_add", "."), ok, "Staged 1 file", "Left out: 2 files")
		kt.Expect(t, k.Tool("git_add", ".env"), denied)
		same(t, r.git("status", "--porcelain"), " M .env\nA  sub/code\n?? sub/.env\n")
		r.git("reset", "-q")
	}
}

func TestResolvingIsJudgedByTheFilesThatChange(t *testing.T) {
	r := newRepository(t)
	side := func(word string) files { return files{"docs/a": word + "\n", "src/b": word + "\n"} }
	r.merge(side("b"), side("o"), side("t"))
	parsedFile := r.Get("src/b")
	kt.Expect(t, r.under("dev", "deny", "write(src/**)").Tool("git_resolve_conflicts", ""), denied)
	k := r.under("ask", "allow", "write(docs/**)")
	kt.Expect(t, k.Tool("git_resolve_conflicts", ""), denied)
	kt.Expect(t, k.Tool("git_conflict_resolve", "docs/a"), ok)
	same(t, r.Get("src/b"), parsedFile)
	kt.Expect(t, r.under("dev", "", "").Tool("git_resolve_conflicts", ""), ok)
	same(t, r.Get("src/b"), "o\nt\n")
}

func TestALinkedWorktreeIsNotSandboxedAwayFromItsRepository(t *testing.T) {
	r := newRepository(t)
	r.commit("first", files{"f": "old"})
	linked := filepath.Join(filepath.Dir(r.Workspace), "linked")
	r.git("worktree", "add", "-q", linked)
	r.Workspace = linked
	r.Put("f", "new")
	kt.Expect(t, r.under("dev", "", "").Tool("git_add", "f"), denied)
	kt.Expect(t, r.under("dev", "allow", "shell(git add)").Tool("git_add", "f"), ok, "M  f")
}
