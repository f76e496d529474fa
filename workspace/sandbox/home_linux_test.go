package sandbox_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/workspace/sandbox"
)

func (s *fixture) putProgram(name, script string) {
	s.t.Helper()
	s.put(name, "#!/bin/sh\n"+script+"\n")
	must(s.t, os.Chmod(s.path(name), 0o755))
}

func TestTheHomeFolderIsHidden(t *testing.T) {
	s := newFixture(t)
	for _, name := range []string{
		".git-credentials", ".bash_history", "other/.env", "other/notes.txt", ".cache/huggingface/token",
		".cargo/credentials.toml", ".local/share/keyrings/a",
	} {
		s.put("home/"+name, "secret")
	}
	s.put("home/project/readme", "mine")
	must(t, os.Symlink("../other", s.path("home/project/door")))
	s.scope.Workspace = s.path("home/project")
	s.works("grep -Rs secret ~; cat ~/project/readme", "mine")
	s.fails("cat door/notes.txt", "cat ../other/notes.txt", "touch ~/new")

	_, exit := s.run(":")
	got := exit.Visibility.HiddenPaths("cat ~/other/notes.txt door/notes.txt $HOME/.bash_history ~/absent ~/project/readme ~/.ssh/id")
	if !slices.Equal(got, []string{"~/other/notes.txt", "~/.bash_history"}) {
		t.Errorf("missed %q", got)
	}

	s.put("home/project/.venv/lib/python3/site-packages/other.pth", s.path("home/other")+"\n")
	if got := exit.Visibility.HiddenPaths(exit.Visibility.LinkedPackages()); !slices.Equal(got, []string{"~/other"}) {
		t.Errorf("missed the packages %q", got)
	}

	s.scope.Confinement.Readable = []string{s.path("home/other")}
	s.works("ls ~/other", "notes.txt\n")
	s.works("cat ~/other/.env; wc -c <~/other/notes.txt", "6\n")
	s.fails("touch ~/other/new", "cat ~/.bash_history")
}

func TestToolchainsInTheHomeFolderWork(t *testing.T) {
	s := newFixture(t)
	s.putProgram("home/.pyenv/shims/snake", `exec "$HOME/.pyenv/versions/3/bin/snake"`)
	s.putProgram("home/.pyenv/versions/3/bin/snake", "echo snake")
	s.putProgram("home/opt/kit/bin/kit", `cat "$(dirname "$(readlink -f "$0")")/../lib/words"`)
	s.put("home/opt/kit/lib/words", "kit\n")
	s.put("home/opt/kit/notes", "secret")
	s.putProgram("home/bin/own", "echo own")
	must(t, os.Symlink("../opt/kit/bin/kit", s.path("home/bin/kit")))
	s.restart("PATH=" + s.path("home/.pyenv/shims") + ":" + s.path("home/bin") + ":" + os.Getenv("PATH"))
	s.works("snake && kit && own", "snake\nkit\nown\n")
	s.put("home/bin/.env", "secret")
	s.put("home/.pyenv/shims/tls/server.pem", "secret")
	s.put("home/.pyenv/ssl/cacert.pem", "roots")
	s.put("home/src/.python-version", "3")
	s.put("home/src/project/readme", "")
	s.scope.Workspace = s.path("home/src/project")
	s.works("grep -rs secret ~; cat ~/.pyenv/ssl/cacert.pem ../.python-version", "roots3")
	s.fails("cat ~/opt/kit/notes", "echo x >~/bin/own", "touch ~/.pyenv/shims/git")
}

func TestSettingsAreSeenWithoutTheirCredentials(t *testing.T) {
	s := newFixture(t)
	s.put("home/.npmrc", "registry=https://npm.test/\n//npm.test/:_authToken=secret\n")
	s.put("home/.config/pip/pip.conf", "[global]\nindex-url = https://me:secret@pypi.test/simple\n")
	s.put("home/.gitconfig", "[user]\nname = Someone\n[include]\npath = dotfiles/git\n[http]\nextraHeader = secret\n")
	s.put("home/dotfiles/git", "[alias]\nst = status\n[github]\ntoken = secret\n")
	s.works("grep -Rs secret ~; cat ~/.npmrc ~/.config/pip/pip.conf",
		"registry=https://npm.test/\n[global]\nindex-url = https://pypi.test/simple\n")
	s.works("git config user.name && git config alias.st", "Someone\nstatus\n")
	s.fails("echo x >>~/.npmrc", "git config --global core.pager x")
}

func TestBuildCachesAreSharedAndDependenciesAreNot(t *testing.T) {
	s := newFixture(t)
	s.put("home/.cargo/registry/src/lib.rs", "original")
	s.put("home/.m2/repository/a.jar", "original")
	s.put("home/.cargo/bin/cargo", "")
	s.works("echo a >~/.cache/go-build/entry", "")
	s.expectFile("home/.cache/go-build/entry", "a\n")
	s.fails("echo x >~/.cargo/bin/cargo")

	s.works("cat ~/.cargo/registry/src/lib.rs && echo changed >~/.cargo/registry/src/lib.rs && rm -r ~/.m2/repository/*", "original")
	s.works("mkdir -p ~/.cache/unknown ~/go/pkg/mod ~/.gradle/caches && "+
		"echo new | tee ~/.cache/unknown/f ~/go/pkg/mod/f >~/.gradle/caches/f", "")
	for name, want := range map[string]string{
		".cargo/registry/src/lib.rs": "original", ".m2/repository/a.jar": "original", ".cache/unknown/f": "", "go/pkg/mod/f": "",
	} {
		s.expectFile("home/"+name, want)
	}

	s.restart()
	s.scope.Session = "later"
	s.works("cat ~/.cargo/registry/src/lib.rs ~/go/pkg/mod/f", "changed\nnew\n")
	s.put("another/readme", "")
	s.scope.Workspace = s.path("another")
	s.works("cat ~/.cargo/registry/src/lib.rs && [ ! -e ~/go/pkg/mod/f ]", "original")
}

func TestTemporaryFilesLastAsLongAsTheirSession(t *testing.T) {
	s := newFixture(t)
	name := "/tmp/" + filepath.Base(s.root) + ".file"
	s.works("echo kept >"+name+" && mkdir /tmp/closed && touch /tmp/closed/f && chmod 500 /tmp/closed && "+
		"echo x >/dev/shm/f && echo $TMPDIR", "/tmp\n")
	if _, err := os.Stat(name); err == nil {
		t.Error("the file is in the system's /tmp")
	}
	temporary := s.runner.Temporary(s.scope)
	s.expectFile(strings.TrimPrefix(temporary.Real(name), s.root), "kept\n")
	if outside := s.path("outside/note"); temporary.Real(outside) != outside {
		t.Errorf("what commands see at its own place is put at %s", temporary.Real(outside))
	}
	s.restart()
	s.works("cat "+name, "kept\n")
	s.scope.Session = "two"
	s.fails("cat " + name)

	s.restart()
	must(t, sandbox.Forget(s.path("state"), []string{"one"}))
	if _, err := os.Stat(temporary.Folder); err == nil {
		t.Error("the folder outlasts its session")
	}
}
