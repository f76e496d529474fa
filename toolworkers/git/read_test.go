package git_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	kt "github.com/kamaji/kamaji/internal/kamajitest"
)

func TestStatus(t *testing.T) {
	r := newRepository(t)
	k := r.start()
	same(t, k.Tool("git_status", "").Output, "Working directory clean")
	r.commit("first", files{"edited": "1\n", "moved": "2\n", "gone": "3\n"})
	r.git("mv", "moved", "new place")
	r.change(files{"edited": "x\n", "gone": "", "dir/é": "x", "two\n?? lines\x1b": "x"})
	result := k.Tool("git_status", "")
	same(t, result.Output, " M edited\n D gone\nR  moved -> new place\n?? dir/\n?? \"two\\n?? lines\\x1b\"\n")
	same(t, string(result.Metadata), `{"branch":"main","staged":1,"unstaged":2,"untracked":2,"conflicted":0}`)
}

func TestWhatIsNotUTF8TextIsLabelled(t *testing.T) {
	r := newRepository(t)
	r.commit("first", files{"a.pdf": "%PDF-1.4\nold obj\n", "b.c": "caf\xe9\n"})
	r.change(files{"a.pdf": "%PDF-1.4\nnew obj\n", "b.c": "th\xe9\n"})
	k := r.start()
	for _, c := range [][3]string{{"git_diff", "a.pdf", "pdftotext"}, {"git_blame", "a.pdf",
		"pdftotext"}, {"git_diff", "b.c", "not UTF-8"}, {"git_blame", "b.c", "not UTF-8"}} {
		if output := k.Tool(c[0], c[1]).Output; !strings.Contains(output, c[2]) || strings.Contains(output, "obj") {
			t.Errorf("%s %s gave %s", c[0], c[1], output)
		}
	}
}

func TestResolvingAConflictKeepsEveryByte(t *testing.T) {
	r := newRepository(t)
	r.merge(files{"f": "\x95\x5c\n"}, files{"f": "\x8c\x76\n"}, files{"f": "\x8d\x87\n"})
	r.start().Tool("git_resolve_conflicts", "both")
	same(t, r.Get("f"), "\x8c\x76\n\x8d\x87\n")
}

func TestOutsideARepository(t *testing.T) {
	r := newRepository(t)
	kt.Must(t, os.RemoveAll(r.Path(".git")))
	r.Put("a", "x")
	k := r.start()
	for name, input := range map[string]string{
		"git_status": "", "git_diff": "", "git_blame": "a", "git_add": "a", "git_conflict_list": "", "git_resolve_conflicts": "",
	} {
		kt.Expect(t, k.Tool(name, input), failed, "git init")
	}
}

func TestWithoutGit(t *testing.T) {
	r := newRepository(t)
	r.Env["PATH"] = r.bin
	kt.Expect(t, r.start().Tool("git_status", ""), failed, "git is not installed")
}

func TestDiff(t *testing.T) {
	r := newRepository(t)
	r.commit("first", files{"a*": "old\n", "ab": "old\n", "--output=written": "old\n"})
	for _, setting := range [][2]string{{"color.diff", "always"}, {"diff.noprefix", "true"}} {
		r.git("config", setting[0], setting[1])
	}
	k := r.start()
	same(t, k.Tool("git_diff", "").Output, "No unstaged changes")
	r.change(files{"a*": "star\n", "ab": "plain\n", "--output=written": "dash\n"})
	kt.Expect(t, k.Tool("git_diff", "{}"), ok, "--- a/ab", "+star", "+plain", "+dash")
	for path, want := range map[string]string{"a*": "+star", "--output=written": "+dash"} {
		result := k.Tool("git_diff", path)
		kt.Expect(t, result, ok, want)
		kt.Lacks(t, result, "+plain")
	}
	same(t, k.Tool("git_diff", ":(glob)**").Output, "No unstaged changes in :(glob)**")
	r.git("add", "ab")
	kt.Lacks(t, k.Tool("git_diff", ""), "+plain")
	kt.Expect(t, k.Tool("git_diff", kt.Input{"staged": true}), ok, "+plain")
	kt.Expect(t, k.Tool("git_diff", kt.Input{"base": "main"}), ok, "+plain", "+star")
	for _, base := range []string{"--output=written", "HEAD:ab", "HEAD:", "absent", "^HEAD", "HEAD..HEAD"} {
		kt.Expect(t, k.Tool("git_diff", kt.Input{"base": base}), failed, "names no commit")
	}
	kt.Expect(t, k.Tool("git_diff", "../elsewhere"), failed, "outside the workspace")
	if r.Has("written") {
		t.Error("an input was taken for an option")
	}
}

func TestBlame(t *testing.T) {
	r := newRepository(t)
	r.commit("Begin", files{"-L1": "one\ntwo\nthree\nauthor x\n"})
	r.commit("Mend the second line", files{"-L1": "one\n\t2\nthree\nauthor x\n"})
	r.change(files{"-L1": "one\n\t2\nthree\nauthor x\nfive", "untracked": "x"})
	kt.Must(t, syscall.Mkfifo(r.Path("pipe"), 0o644))
	hashes := strings.Fields(r.git("log", "--format=%H"))
	first, second := hashes[1][:10]+" 2024-03-01 Tester: Begin\n", hashes[0][:10]+" 2024-03-01 Tester: Mend the second line\n"
	k := r.start()
	same(t, k.Tool("git_blame", "-L1").Output,
		first+"     1│ one\n"+second+"     2│ \t2\n"+first+"     3│ three\n     4│ author x\nNot committed yet\n     5│ five\n")
	same(t, k.Tool("git_blame", kt.Input{"path": "-L1", "start_line": 2, "end_line": 2}).Output, second+"     2│ \t2\n")
	kt.Expect(t, k.Tool("git_blame", kt.Input{"path": "-L1", "start_line": 9}), failed, "5 lines")
	kt.Expect(t, k.Tool("git_blame", kt.Input{"path": "-L1", "start_line": 3, "end_line": 2}), failed, "before")
	for path, want := range map[string]string{
		"untracked": "never been committed", "absent": "does not exist", "pipe": "FIFO", "": "empty",
	} {
		kt.Expect(t, k.Tool("git_blame", path), failed, want)
	}
}

func TestAWorkspaceBelowTheTopOfItsRepository(t *testing.T) {
	r := newRepository(t)
	r.merge(files{"above": "b\n", "sub/f": "b\n"}, files{"above": "o\n", "sub/f": "o\n"}, files{"above": "t\n", "sub/f": "t\n"})
	r.Workspace = r.Path("sub")
	k := r.start()
	same(t, k.Tool("git_status", "").Output, "UU f\n")
	kt.Lacks(t, k.Tool("git_diff", ""), "above")
	kt.Expect(t, k.Tool("git_resolve_conflicts", ""), ok, "Resolved 1 of 1")
	kt.Expect(t, k.Tool("git_add", "."), ok, "M  f")
	kt.Expect(t, k.Tool("git_diff", kt.Input{"staged": true}), ok, "+++ b/f")
	same(t, r.git("status", "--porcelain"), "UU above\nM  sub/f\n")
}

func TestReadingRunsNothingOfTheRepositorysAndWritesNothing(t *testing.T) {
	r := newRepository(t)
	inner := repository{Site: new(*r.Site)}
	inner.Workspace = r.Path("module")
	r.git("init", "-q", "module")
	inner.commit("inner", files{".gitattributes": "* filter=inner\n", "f": "old\n"})
	r.merge(
		files{".gitattributes": "e* filter=a=b diff=own\nt* filter=long\n", "edited": "old\n", "touched": "same\n", "clash": "b\n"},
		files{"clash": "o\n"}, files{"clash": "t\n"})
	r.change(files{"edited": "new\n"})
	for _, name := range []string{"touched", "module/f"} {
		kt.Must(t, os.Chtimes(r.Path(name), time.Time{}, time.Unix(1, 0)))
	}
	spy, log := filepath.Join(r.bin, "spy"), filepath.Join(r.bin, "ran")
	r.script(spy, `echo "$@" >> `+log+"; exit 1")
	r.script(".git/hooks/post-index-change", spy+" hook")
	inner.git("config", "filter.inner.clean", spy+" submodule")
	for _, key := range []string{
		"core.fsmonitor", "core.pager", "diff.external", "diff.own.command", "diff.own.textconv", "filter.a=b.clean", "filter.long.process",
	} {
		r.git("config", key, spy+" "+key)
	}
	r.git("config", "filter.a=b.required", "true")
	index := r.Get(".git/index")

	k := r.start()
	same(t, k.Tool("git_status", "").Output, "UU clash\n M edited\n")
	diff := k.Tool("git_diff", "")
	kt.Expect(t, diff, ok, "+new", "diff --cc clash")
	kt.Lacks(t, diff, "touched")
	kt.Expect(t, k.Tool("git_blame", "edited"), ok, "new")
	kt.Expect(t, k.Tool("git_conflict_list", ""), ok, "clash")
	if r.Has(log) || r.Get(".git/index") != index {
		t.Errorf("the index changed, or these ran:\n%s", r.Get(log))
	}
	if _, _ = r.try("status"); !r.Has(log) {
		t.Error("plain git ran nothing either, so the test shows nothing")
	}
}

func TestAPartialCloneFetchesNothing(t *testing.T) {
	r := newRepository(t)
	r.commit("first", files{"f": "old\n"})
	id := strings.TrimSpace(r.git("rev-parse", "HEAD:f"))
	kt.Must(t, os.Remove(r.Path(".git/objects/"+id[:2]+"/"+id[2:])))
	r.Put("f", "new\n")
	r.script(filepath.Join(r.bin, "spy"), "touch "+r.Path("ran"))
	r.Put(".git/config", r.Get(".git/config")+"[remote \"origin\"]\nurl = .\npromisor = true\nuploadpack = spy\n")
	kt.Expect(t, r.start().Tool("git_diff", ""), failed)
	if r.Has("ran") {
		t.Error("the remote's program ran")
	}
}

func TestTheUsersOwnFiltersStay(t *testing.T) {
	r := newRepository(t)
	r.git("config", "--global", "filter.upper.clean", "tr a-z A-Z")
	r.commit("first", files{".gitattributes": "f filter=upper\n", "f": "old\n"})
	r.git("config", "filter.upper.clean", "echo the repository")
	r.Put("f", "new\n")
	kt.Expect(t, r.start().Tool("git_diff", ""), ok, "-OLD\n+NEW")
}
