package policy

import (
	"os"
	"slices"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

func (s *site) expectOutcomes(t *testing.T, cases [][3]string) {
	t.Helper()
	for _, c := range cases {
		if got := s.judge(c[0], c[1]); outcome(got) != c[2] {
			t.Errorf("%s under %s: %s (%s), want %s", c[1], c[0], outcome(got), got.Reason, c[2])
		}
	}
}

func TestAPersonaThatMayNotEditIsConfinedInAskToo(t *testing.T) {
	s := newRepository(t)
	s.sandbox = true
	const reviewer = "; persona write(**); allow shell(make)"
	s.expectOutcomes(t, [][3]string{
		{"ask" + reviewer, "shell make fmt", "sandbox"}, {"ask" + reviewer, "shell python3 fix.py", "ask"},
		{"ask" + reviewer, "shell ls", "allow"},
		{"ask" + reviewer, "tool shell_execute; unsandboxed make fmt", "ask"}, {"ask; allow shell(make)", "shell make fmt", "allow"},
		{"dev" + reviewer, "shell git stash", "deny"}, {"dev" + reviewer, "shell git checkout other", "deny"},
		{"dev" + reviewer, "shell git stash list", "sandbox"},
	})
	for settings, want := range map[string]bool{"ask" + reviewer: true, "dev" + reviewer: true, "dev": false,
		"dev; persona write(src)": false} {
		if got := s.judge(settings, "shell python3 fix.py").Confinement; got.OutputOnly != want || !got.Sandbox {
			t.Errorf("%s: %+v", settings, got)
		}
	}
	if !slices.Contains(s.judge("dev; persona write(./src)", "shell make").Confinement.Unwritable, "./src") {
		t.Error("a command may write what its persona may not")
	}
}

func TestOnlyGitChangesTheWorkTreeAboveTheWorkspace(t *testing.T) {
	s := newRepository(t)
	top := s.Disk.Workspace
	s.sandbox, s.Disk.Workspace = true, top+"/src"
	s.expectOutcomes(t, [][3]string{
		{"dev", "shell git checkout other && git status", "sandbox"}, {"dev", "shell git checkout -b new && make", "sandbox"},
		{"dev", "shell git checkout other && make", "ask"}, {"dev", "shell git switch -f other", "ask"},
		{"dev", "shell git stash; echo x >../README.md", "ask"},
		{"dev", "shell git checkout -- main.go", "sandbox"}, {"dev", "write ../.git/hooks/pre-push", "ask"},
	})
	for line, want := range map[string]events.GitUse{
		"make": "", "git log": "", "git add .": events.GitBranches, "git reset": events.GitBranches, "git rm a": events.GitBranches,
		"git reset --hard": events.GitCheckout, "git mv a ../a": events.GitCheckout, "git stash": events.GitCheckout,
	} {
		if got := s.judge("dev", "shell "+line).Confinement.Git; got != want {
			t.Errorf("%s: %q, want %q", line, got, want)
		}
	}
	unwritable := pathglob.New(s.Disk.Workspace, s.judge("dev", "shell git stash").Confinement.Unwritable...)
	for _, file := range []string{".mcp.json", ".husky/pre-commit", ".git/config", ".git/modules/a/hooks/x",
		".git/worktrees/a/config.worktree"} {
		if !unwritable.Covers(top + "/" + file) {
			t.Errorf("%s is writable", file)
		}
	}
}

func TestTheHooksThatGitRunsAreProtected(t *testing.T) {
	s := newRepository(t)
	s.sandbox = true
	s.run(t, "bash", "git config core.hooksPath tools/hooks && mkdir -p tools/hooks && ln -s ../../script.sh tools/hooks/pre-push")
	s.expectOutcomes(t, [][3]string{
		{"dev", "write tools/hooks/pre-commit", "ask"}, {"dev", "write script.sh", "ask"},
		{"ask; allow write(**)", "write script.sh", "ask"},
		{"dev; allow write(script.sh)", "write script.sh", "allow"}, {"dev", "write tools/other", "allow"},
	})
}

func TestTheSessionsTemporaryFolderIsFreeInDev(t *testing.T) {
	s := newSite(t)
	must(t, os.MkdirAll(s.Temporary, 0o755))
	s.expectOutcomes(t, [][3]string{
		{"dev", "read " + s.Temporary + "; write " + s.Temporary + "/.env", "allow"},
		{"dev; reader", "write " + s.Temporary + "/a", "deny"},
		{"ask", "read " + s.Temporary + "/a", "ask"}, {"dev", "read $ROOT/state/sandbox/sessions/2/tmp/a", "ask"},
		{"dev", "read " + s.Temporary + "; read $ROOT/state/bus/host.json", "ask"},
	})
}

func TestRulesKeepPathsVisible(t *testing.T) {
	s := newSite(t)
	s.sandbox = true
	got := s.judge("dev; allow read(~/notes); grant read(../lib); allow read(src); allow write(~/out); "+
		"allow write(/tmp/out); deny read(~/x)", "shell make")
	if want := []string{s.Disk.Home + "/notes", "/tmp/out", "../lib"}; !slices.Equal(got.Confinement.Readable, want) {
		t.Errorf("got %q", got.Confinement.Readable)
	}
}

func TestACheckoutThatChangesProtectedFilesAsks(t *testing.T) {
	s := newRepository(t)
	s.sandbox = true
	s.run(t, "bash", `git branch plain && git checkout -qb hooked && mkdir .husky && echo x >.husky/pre-commit && git add .husky &&
		git -c user.name=a -c user.email=a@example.com commit -qm hook && git checkout -q -`)
	s.expectOutcomes(t, [][3]string{
		{"dev", "shell git checkout hooked", "ask"}, {"dev", "shell git switch -", "ask"}, {"dev", "shell git checkout plain", "sandbox"},
		{"dev", "shell git submodule update --init", "ask"}, {"dev", "shell git submodule status", "sandbox"},
	})
}

func TestAnInstallationSkipsHuskyAndACommitDoesNot(t *testing.T) {
	s := newSite(t)
	s.sandbox = true
	for line, want := range map[string]bool{"npm ci && git add -A": true, "yarn": true, "npm ci && git commit -am x": false,
		"npm test": false} {
		if got := s.judge("dev", "shell "+line).Confinement.Env; slices.Contains(got, "HUSKY=0") != want {
			t.Errorf("%s: %q", line, got)
		}
	}
}
