package git_test

import (
	"os"
	"testing"

	kt "github.com/kamaji/kamaji/internal/kamajitest"
)

func TestAddTakesEachPathAsItIs(t *testing.T) {
	r := newRepository(t)
	r.change(files{"-A": "x", "*": "x", ":(top)": "x", "two words": "x", "$(touch ran)": "x", "one": "x", "dir/a": "x", "bystander": "x"})
	kt.Must(t, os.Symlink("bystander", r.Path("link")))
	k := r.start()
	kt.Expect(t, k.Tool("git_add", kt.Input{"paths": []string{"-A", "*", ":(top)", "two words", "$(touch ran)"}}),
		ok, "Staged 5 files:", "A  two words")
	same(t, k.Tool("git_add", " one  dir/\n"+r.Path("link")).Output, "Staged 3 files:\nA  dir/a\nA  link\nA  one\n")
	same(t, r.git("ls-files", "--others"), "bystander\n")
	kt.Expect(t, k.Tool("git_add", "."), ok, "A  bystander")
}

func TestAddFailures(t *testing.T) {
	r := newRepository(t)
	r.commit("first", files{".gitignore": "built\n", "built": "x"})
	r.Put("a.go", "x")
	k := r.start()
	for input, want := range map[string]string{
		"": "name the files", "*.go": "not as a pattern", "a.go absent": "absent", "built": "ignored", "..": "outside",
	} {
		kt.Expect(t, k.Tool("git_add", input), failed, want)
	}
	kt.Expect(t, k.Tool("git_add", ".gitignore"), ok, "Nothing is staged")
	same(t, r.git("status", "--porcelain"), "?? a.go\n")
}

func TestCommitTakesItsMessageAsText(t *testing.T) {
	r := newRepository(t)
	r.commit("first", files{"f": "old"})
	r.git("config", "commit.cleanup", "strip")
	r.Put("f", "new")
	k := r.start()
	const message = "--amend `touch ran` $(touch ran) it's\n\n#7 is mended"
	kt.Expect(t, k.Tool("git_commit", message), failed, "git_add")
	kt.Expect(t, k.Tool("git_commit", " \n"), failed, "empty")
	r.git("add", "f")
	kt.Expect(t, k.Tool("git_commit", message+"\r\n"), ok, "[main ", "1 file changed")
	same(t, r.git("log", "--format=%B"), message+"\n\nfirst\n\n")
	if r.Has("ran") {
		t.Error("the message ran")
	}
}

func TestCommitRunsTheHooks(t *testing.T) {
	r := newRepository(t)
	r.script(".git/hooks/pre-commit", "echo lint failed; exit 1")
	r.Put("f", "x")
	r.git("add", "f")
	kt.Expect(t, r.start().Tool("git_commit", kt.Input{"message": "m"}), failed, "lint failed", "[exit code 1]")
}
