package policy

import (
	"strings"
	"testing"

	"github.com/kamaji/kamaji/workspace/pathglob"
)

func (s *site) prepare(t *testing.T, script string) {
	t.Helper()
	const commit = `commit() { git add -A && git commit -qm x; }; ` +
		`export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@b GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@b; set -e; `
	if output := s.run(t, "sh", commit+script); output != "" {
		t.Fatal(output)
	}
}

func newRepository(t *testing.T) *site {
	s := newSite(t)
	s.prepare(t, "rm -r keys bare; git init -q -b main; echo fund=false >.npmrc; commit; echo more >>README.md; commit")
	return s
}

// expect judges commands, one a line, each after its outcome.
func (s *site) expect(t *testing.T, settings, table string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(table)) {
		want, command, _ := strings.Cut(strings.TrimSpace(line), " ")
		got := s.judge(settings, "shell "+command)
		if outcome(got) != want {
			t.Errorf("%s under %s: %s (%s), want %s", command, settings, outcome(got), got.Reason, want)
		}
		if outcome(got) == "allow" && !strings.Contains(settings, "allow") && strings.Contains(s.run(t, "bash", command), secret) {
			t.Errorf("%s printed the secret", command)
		}
	}
}

func TestHistoryWithNoProtectedFileIsFree(t *testing.T) {
	newRepository(t).expect(t, "ask", `
		allow git log -p
		allow git log -p --all -m --full-history
		allow git show; git show HEAD~1 HEAD:.npmrc; git diff HEAD~1
		allow git grep a HEAD; git grep fund
		allow git show nothing-by-this-name`)
}

func TestAProtectedFileInHistoryAsks(t *testing.T) {
	s := newRepository(t)
	s.prepare(t, `git add -f .env; commit; git tag leak; git rm -q .env; commit; echo last >>src/main.go; commit
		echo `+secret+` >prod.env; git stash -qu; echo changed >>README.md`)
	blob := strings.TrimSpace(s.run(t, "sh", "git rev-parse leak:.env"))
	printing := `
		ask git log -p
		ask git log -p -2
		ask git log -pn 2
		ask git log -p -S TOKEN -1
		ask git log -p -- '*.env' src
		ask git log -L1,1:.env leak
		ask git log -p --grep x
		ask cd src && git log -p
		ask git show leak
		ask git show HEAD~1
		ask git show leak:.env README.md
		ask git show --stat leak:.env
		ask git -C src show leak:../.env
		ask git show ` + blob + `
		ask git cat-file -p ` + blob[:8] + `
		ask git cat-file blob leak:.env
		ask git diff leak
		ask git diff HEAD~3..leak
		ask git diff leak:.env HEAD:README.md
		ask git grep TOKEN leak
		ask git blame leak -- .env
		ask git stash show -pu
		ask git reflog -p
		ask git -c color.ui=never log -p
		ask git format-patch --stdout -3
		ask git archive leak
		ask git checkout -q leak && git show
		ask git show $(git rev-parse leak)`
	free := `
		allow git log -p -1
		allow git log -p -n 1 --author=a
		allow git log -p -- src
		allow git log -p -- :/ ':(top,exclude).env'
		allow git log --stat --abbrev=8; git show --stat leak; git diff --name-only leak
		allow git show; git show HEAD:README.md; git cat-file -p HEAD
		allow git diff; git diff HEAD; git diff --cached; git diff HEAD~1 HEAD; git status -vv
		allow git grep -n TOKEN; git blame -L 1,1 README.md`
	s.expect(t, "ask", printing+free)
	s.sandbox = true
	s.expect(t, "dev", printing+strings.ReplaceAll(free, "allow", "sandbox"))
	s.expect(t, "dev", "sandbox git stash push -u\nsandbox git add -A && git diff --cached")
	s.expect(t, "ask; allow read(.env)", "allow git log -p")
	s.expect(t, "unrestricted; deny read(.env)", "deny git log -p\nallow git show")

	s.Disk.Workspace += "/src"
	s.expect(t, "ask", "ask git log -p\nask git show leak:.env\nallow git log -p .")
}

func TestATrackedProtectedFile(t *testing.T) {
	s := newRepository(t)
	s.prepare(t, "git add -f .env; commit")
	s.expect(t, "ask", "allow git diff\nask git grep TOKEN\nallow git grep TOKEN src\nask git show :0:.env")
	s.expect(t, "ask; deny read(private)", "allow git diff\ndeny git log -p\nallow git log -p src")
	s.sandbox = true
	for command, wantHidden := range map[string]bool{
		"git add -A": false, "git status | head": false,
		"git grep TOKEN": true, "git status; grep -r TOKEN .": true, "git status; ./script.sh": true,
	} {
		got := s.judge("dev", "shell "+command)
		if hidden := pathglob.New(s.Disk.Workspace, got.Confinement.Unreadable...).Covers(".env"); outcome(got) != "sandbox" ||
			hidden != wantHidden {
			t.Errorf("%s: %s, and hiding .env is %v", command, outcome(got), hidden)
		}
	}
	s.expect(t, "ask", "sandbox git grep TOKEN\nask git grep --cached TOKEN")
	s.expect(t, "dev; deny read(private)", "deny git diff\nsandbox git diff src")
	s.prepare(t, "echo KEY=new >>.env; echo _authToken=x >>.npmrc")
	s.expect(t, "ask", "ask git diff -- '*.env'\nask git diff -- '.n*'\nask git status -vv\nallow git diff src\nallow git diff --stat")
	if got := s.judge("dev", "shell git add -A"); !pathglob.New(s.Disk.Workspace, got.Confinement.Unreadable...).Covers(".env") {
		t.Error("a file that holds more than git has is in sight")
	}
	s.prepare(t, "git update-index --assume-unchanged .env")
	s.expect(t, "dev", "ask git grep TOKEN")
}
