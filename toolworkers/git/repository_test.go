package git_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
)

const (
	ok     = events.StatusOK
	failed = events.StatusError
	denied = events.StatusDenied
)

// repository is a site whose workspace is a git repository.
type repository struct {
	*kt.Site
	// bin is first on PATH. Its gh is always a mock, so that no test reaches GitHub.
	bin string
}

func newRepository(t *testing.T) repository {
	t.Parallel()
	r := repository{Site: kt.NewSite(t)}
	r.bin = filepath.Join(r.Env["HOME"], "bin")
	r.Env["PATH"] = r.bin + ":" + r.Env["PATH"]
	r.Env["GIT_CEILING_DIRECTORIES"] = filepath.Dir(r.Workspace)
	r.Env["GIT_AUTHOR_DATE"] = "2024-03-01T12:00:00Z"
	r.Put(filepath.Join(r.Env["HOME"], ".gitconfig"), "[user]\nname = Tester\nemail = tester@example.com\n[maintenance]\nauto = false\n")
	r.script(filepath.Join(r.bin, "gh"), "exit 1")
	r.git("init", "-q", "-b", "main")
	return r
}

func (r repository) start() *kt.Kamaji { return r.Start(app.Services{}) }

// script writes through a shell. A file that this process had open for writing
// could still be open in a child of a parallel test, and then it cannot be run.
func (r repository) script(path, body string) {
	r.T.Helper()
	const write = `mkdir -p "${1%/*}" && printf '#!/bin/sh\n%s\n' "$2" > "$1" && chmod +x "$1"`
	kt.Must(r.T, exec.Command("/bin/sh", "-c", write, "sh", r.Path(path), body).Run())
}

func (r repository) try(args ...string) (string, error) {
	command := exec.Command("git", args...)
	command.Dir, command.Env = r.Workspace, r.Environ()
	output, err := command.CombinedOutput()
	return string(output), err
}

func (r repository) git(args ...string) string {
	r.T.Helper()
	output, err := r.try(args...)
	if err != nil {
		r.T.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return output
}

// files holds contents by name. An empty one stands for no file.
type files map[string]string

func (r repository) change(contents files) {
	r.T.Helper()
	for name, content := range contents {
		r.Put(name, content)
		if content == "" {
			kt.Must(r.T, os.Remove(r.Path(name)))
		}
	}
}

func (r repository) commit(message string, contents files) {
	r.T.Helper()
	r.change(contents)
	r.git("add", "-A")
	r.git("commit", "-q", "-m", message)
}

// merge leaves the repository in a merge with conflicts.
func (r repository) merge(base, ours, theirs files) {
	r.T.Helper()
	r.commit("base", base)
	r.git("checkout", "-q", "-b", "topic")
	r.commit("theirs", theirs)
	r.git("checkout", "-q", "main")
	r.commit("ours", ours)
	if output, err := r.try("merge", "topic"); err == nil {
		r.T.Fatalf("the merge had no conflict:\n%s", output)
	}
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
