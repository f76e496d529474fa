package sandbox_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

// outside runs a script as the user would.
func (s *fixture) outside(script, want string) {
	s.t.Helper()
	s.scope.Confinement.Sandbox = false
	s.works(script, want)
	s.scope.Confinement.Sandbox = true
}

// newClone has a branch, topic, that only its remote has checked out.
func newClone(t *testing.T) *fixture {
	s := newFixture(t)
	must(t, os.RemoveAll(s.path("work/.git")))
	s.put("home/.gitconfig", "[user]\nname = a\nemail = a@example.com\n[init]\ndefaultBranch = main\n")
	s.put("remote/.gitignore", ".env\nbuild/\n*.log\n")
	s.put("remote/top", "main\n")
	s.put("remote/app/f", "main\n")
	s.outside(`cd ../remote && git init -q && git add . && git commit -qm one && git checkout -qb topic && echo topic | tee top >app/f &&
		git commit -qam two && git checkout -q main && git clone -q . ../work`, "")
	return s
}

func (s *fixture) discards(script string, want sandbox.Discarded) {
	s.t.Helper()
	output, exit := s.run(script)
	if exit.Code != 0 || !slices.Equal(exit.Discarded.Changed, want.Changed) || !slices.Equal(exit.Discarded.Created, want.Created) {
		s.t.Errorf("%s: got %q, code %d and %+v", script, output, exit.Code, exit.Discarded)
	}
}

func (s *fixture) await(name string) {
	for _, err := os.Stat(s.path(name)); err != nil; _, err = os.Stat(s.path(name)) {
		time.Sleep(10 * time.Millisecond)
	}
}

func TestGitWorksInEveryKindOfWorkspace(t *testing.T) {
	for _, place := range []struct{ name, workspace, top string }{
		{"root", "work", "work"}, {"subfolder", "work/app", "work"}, {"linked", "home/linked", "home/linked"},
		{"subfolder of linked", "home/linked/app", "home/linked"},
	} {
		t.Run(place.name, func(t *testing.T) {
			s := newClone(t)
			s.outside("git worktree add -q ../home/linked", "")
			s.put(place.workspace+"/.env", "secret")
			s.scope.Workspace, s.scope.Confinement.Git = s.path(place.workspace), events.GitBranches
			s.works("echo x >new && git add . && git branch side && git commit -qm three && git status --short && "+
				"git log -1 --format=%s", "three\n")
			s.scope.Confinement.Git = events.GitCheckout
			s.works("git checkout -q topic && git status --short && git rev-parse --abbrev-ref @{u}", "origin/topic\n")
			s.outside("git rev-parse --abbrev-ref @{u}", "origin/topic\n")
			s.expectFile(place.top+"/top", "topic\n")

			s.discards("git config core.fsmonitor x && git config branch.topic.remote ext::x",
				sandbox.Discarded{Changed: []string{"git's setting branch.topic.remote", "git's setting core.fsmonitor"}})
			s.outside("git config core.fsmonitor; git config branch.topic.remote", "origin\n")
			s.scope.Confinement.Git = ""
			s.fails("git config core.fsmonitor x", `touch "$(git rev-parse --git-path hooks)/pre-commit"`)
		})
	}
}

func TestHiddenWorkTreesAreNotPruned(t *testing.T) {
	s := newClone(t)
	s.outside("git worktree add -q ../home/linked", "")
	s.works("git worktree prune -v; ls -A ~/linked", ".git\n")
	s.outside("git -C ../home/linked status --short", "")
}

func TestTheUsersLinkedHooksRun(t *testing.T) {
	s := newClone(t)
	s.putProgram("home/dotfiles/scan", "echo scanned")
	s.outside("ln -s ~/dotfiles/scan .git/hooks/pre-commit", "")
	s.works("git commit -q --allow-empty -m three", "scanned\n")
}

func TestTheHooksOfOtherRepositoriesInTheWorkspaceAreReadOnly(t *testing.T) {
	s := newClone(t)
	s.scope.Confinement.Unwritable = []string{"**/.git/{config,hooks}"}
	s.outside(`git init -q nested && mkdir nested/tools && git -C nested config core.hooksPath tools &&
		git clone -q --bare . project/.bare && echo gitdir: ./.bare >project/.git`, "")
	s.fails("touch nested/tools/pre-commit", "touch project/.bare/hooks/pre-commit")
	s.scope.Workspace = s.path("work/project")
	s.fails("touch .bare/hooks/pre-commit", "echo >>.bare/config")
}

func TestOnlyGitRemovesHistory(t *testing.T) {
	s := newClone(t)
	s.scope.Confinement.Unwritable = []string{"**/.git/{config,hooks}"}
	s.outside("git clone -q . nested", "")
	for _, script := range []string{"git clean -ffdx", "find . -mindepth 1 -delete", `rm -rf "$PWD"`, "mv .git/objects o", ": >.git/HEAD"} {
		if _, exit := s.run(script); len(exit.RefusedWrites) == 0 {
			t.Errorf("%s was not refused", script)
		}
	}
	s.works("touch .git/index.lock && rm .git/index.lock && git gc -q && git log --format=%s && git -C nested log --format=%s",
		"one\none\n")
}

func TestAPointerDoesNotOpenAnotherProjectsRepository(t *testing.T) {
	s := newClone(t)
	s.outside("git clone -q ../remote ../home/other && mkdir ../home/mine && echo gitdir: ../other/.git >../home/mine/.git", "")
	s.scope.Workspace = s.path("home/mine")
	s.fails("git log", "ls ../other/.git")
}

func TestAboveTheWorkspaceOnlyIgnoredOutputIsKept(t *testing.T) {
	s := newClone(t)
	s.put("work/a/b/c/d/.env", "secret")
	s.scope.Workspace = s.path("work/app")
	s.put("work/.env.example", "example")
	s.fails("cat ../a/b/c/d/.env") // git would commit one that read as empty
	s.works("cat ../.env.example", "example")
	s.discards("mkdir -p ../build/x && echo built | tee ../build/x/out ../run.log ../top ../new >f",
		sandbox.Discarded{Changed: []string{"../top"}, Created: []string{"../new"}})
	s.put("work/.git/info/exclude", "data\n")
	s.put("work/data/set", "rows")
	s.discards("rm -r ../data", sandbox.Discarded{Changed: []string{"../data"}})
	s.put("work/.git/info/exclude", "local.test\n")
	s.put("work/local.test", "mine")
	s.discards("echo lost > ../local.test", sandbox.Discarded{Changed: []string{"../local.test"}})
	for name, want := range map[string]string{
		"local.test": "mine", "data/set": "rows", "build/x/out": "built\n", "run.log": "built\n",
		"app/f": "built\n", "top": "main\n", "new": "",
	} {
		s.expectFile("work/"+name, want)
	}
}

func TestOutputOnly(t *testing.T) {
	s := newClone(t)
	s.put("work/build/old", "old")
	s.put("work/kept.log", "tracked")
	s.outside("git add -f kept.log", "")
	s.scope.Confinement.OutputOnly = true
	s.discards("rm -r build app && mkdir build && echo x | tee build/new top kept.log >note && "+
		"cp .gitignore /tmp/same && cat /tmp/same >.gitignore",
		sandbox.Discarded{Changed: []string{"app", "kept.log", "top"}, Created: []string{"note"}})
	for name, want := range map[string]string{
		"build/old": "", "build/new": "x\n", "top": "main\n", "app/f": "main\n", "kept.log": "tracked", "note": "",
	} {
		s.expectFile("work/"+name, want)
	}
	s.discards("echo '*' >.gitignore && echo x >new.go", sandbox.Discarded{Changed: []string{".gitignore"}, Created: []string{"new.go"}})
	s.fails("git rm -q --cached top", "echo top >>.git/info/exclude")
}

func TestTheHooksThatGitRunsAreReadOnly(t *testing.T) {
	s := newClone(t)
	s.put("work/tools/hooks/pre-commit", "pre-commit hook-impl --config=.pre-commit-config.yaml")
	s.put("work/.pre-commit-config.yaml", "repos")
	s.put("work/scripts/push", "script")
	s.put("work/settings.git", "")
	s.outside("git config core.hooksPath tools/hooks && git config include.path ../settings.git && "+
		"ln -s ../../scripts/push .git/hooks/pre-push", "")
	s.fails("echo x >tools/hooks/pre-commit", "touch tools/hooks/post-merge", "mv tools old", "echo x >scripts/push", "mv scripts old",
		"echo x >.pre-commit-config.yaml", "echo x >settings.git")

	s.outside("git config core.hooksPath later/hooks", "")
	s.fails("mkdir -p later/hooks && touch later/hooks/pre-commit")
}

func TestWhatIsLeftRunningCannotChangeWhatGitRuns(t *testing.T) {
	s := newClone(t)
	s.outside("ln -s ../../missing .git/hooks/pre-push", "")
	s.works(`(until [ -e go ]; do sleep 0.01; done; echo x >.git/commondir; echo "[job]" >>.git/config; `+
		`echo x >missing; touch done; sleep 600) >/dev/null 2>&1 &`, "")
	s.outside("git config user.name b && touch go .mcp.json", "") // which replaces the file that was protected
	s.await("work/done")
	s.await("work/missing.blocked")
	s.outside("grep -c job .git/config; ls -d .git/commondir missing .mcp.json 2>/dev/null; :", "0\n.mcp.json\n")
}
