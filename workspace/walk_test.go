package workspace_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/kamaji/kamaji/workspace"
)

// TestMain fixes the seed, which -rapid.seed overrides.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

// user is a home folder, as both git and the walker see it.
type user struct {
	t    *testing.T
	home string
}

func (u user) getenv(name string) string {
	return map[string]string{"HOME": u.home, "GIT_CONFIG_NOSYSTEM": "1"}[name]
}

func (u user) git(folder string, args ...string) string {
	u.t.Helper()
	command := exec.Command("git", args...)
	command.Dir, command.Env = folder, []string{"HOME=" + u.home, "GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
	output, err := command.Output()
	must(u.t, err)
	return string(output)
}

func (u user) untracked(folder string) []string {
	listed := u.git(folder, "ls-files", "-z", "--others", "--exclude-standard")
	return slices.Sorted(strings.FieldsFuncSeq(listed, func(r rune) bool { return r == 0 }))
}

func (u user) walk(root, start string) []string {
	var mu sync.Mutex
	var found []string
	must(u.t, workspace.Walker{Getenv: u.getenv}.Walk(u.t.Context(), root, start, func(entry workspace.Entry) error {
		mu.Lock()
		defer mu.Unlock()
		if !entry.Type.IsDir() {
			found = append(found, entry.Path)
		}
		return nil
	}))
	slices.Sort(found)
	return found
}

func (u user) expectAgreement(root string, want ...string) {
	u.t.Helper()
	if ours, gits := u.walk(root, "."), u.untracked(root); !slices.Equal(ours, gits) || !slices.Equal(ours, want) {
		u.t.Errorf("the walk found %q, git %q; want %q", ours, gits, want)
	}
}

func ignoreFile() *rapid.Generator[string] {
	piece := rapid.SampledFrom([]string{
		"a", "b", "ab", "a.c", ".c", "A", "*", "*", "?", "[ab]", "[!a]", "[^b]", "[a-c]", "[]a]", "[a-]", "[[:upper:]]",
		"[[:alpha:].]", "[[:nope:]]", "[a/]", "[", `\*`, `\#`, `\!`, `\ `, " ", "#", "é", "??", `[\]-b]`, `\`,
	})
	// Stars are doubled only as a whole name: releases of git differ on "a**".
	name := rapid.Map(rapid.SliceOfN(piece, 1, 2), func(pieces []string) string {
		return strings.ReplaceAll(strings.Join(pieces, ""), "**", "*")
	})
	line := rapid.Custom(func(t *rapid.T) string {
		names := rapid.SliceOfN(rapid.OneOf(name, rapid.SampledFrom([]string{"**", "a", "b", "*", "***"})), 1, 3).Draw(t, "names")
		return rapid.SampledFrom([]string{"", "", "", "!", "/", "!/"}).Draw(t, "start") + strings.Join(names, "/") +
			rapid.SampledFrom([]string{"\n", "\n", "\n", "/\n", "\r\n", "  \n", "/ \r\n"}).Draw(t, "end")
	})
	return rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "mark") + strings.Join(rapid.SliceOfN(line, 0, 4).Draw(t, "lines"), "")
	})
}

func TestIgnoringAgreesWithGit(t *testing.T) {
	u, root := user{t, scratch(t)}, scratch(t)
	u.git(root, "init", "-q")
	for _, folder := range []string{"", "a", "b", "a/a", "a/b", "b/a", "a/b/a", "a/b/a/b.c"} {
		for _, name := range []string{"ab", "a.c", "b.c", "c", "C", "a ", " ", "*", "#a", "!a", "é", "]", "-", "["} {
			if path := filepath.Join(folder, name); path != "a/b/a/b.c" && name != "C" || name == "C" && folder == "b" {
				put(t, root, path, "")
			}
		}
	}
	put(t, root, "b/b", "")
	rapid.Check(t, func(rt *rapid.T) {
		for _, name := range []string{".gitignore", "a/.gitignore", "a/b/.gitignore", ".git/info/exclude"} {
			put(t, root, name, ignoreFile().Draw(rt, name))
		}
		put(t, u.home, ".config/git/ignore", ignoreFile().Draw(rt, "global"))
		gits := u.untracked(root)
		if ours := u.walk(root, "."); !slices.Equal(ours, gits) {
			rt.Fatalf("the walk found\n%q\nand git\n%q", ours, gits)
		}
	})
}

func TestIgnoreFilesAreReadAsBytesAsGitDoes(t *testing.T) {
	u, root := user{t, scratch(t)}, scratch(t)
	u.git(root, "init", "-q")
	put(t, u.home, ".gitconfig", "\ufeff[core]\nexcludesFile = ~/a\ufeffb\n")
	put(t, u.home, "a\ufeffb", "\ufeff.gitignore\nIcon\r\r\n")
	put(t, root, ".gitignore", "\xff\xfex\x00y\x00\n\x00") // UTF-16, which git does not decode
	for _, name := range []string{"Icon", "Icon\r", "xy"} {
		put(t, root, name, "")
	}
	u.expectAgreement(root, "Icon", "xy")
}

func TestWhatGitTracksIsNotIgnored(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		u, root := user{t, scratch(t)}, scratch(t)
		u.git(root, "init", "-q", "--object-format="+format)
		put(t, root, ".gitignore", "*.log\ndist\n.gitignore\n")
		long := "dist/" + strings.Repeat("n", 200)
		tracked := []string{"a.log", "dist-x.log", "dist/deep/kept", long, "z.log"}
		for _, name := range append([]string{"b.log", "dist/built", "dist/deep/built", "dist/other/built"}, tracked...) {
			put(t, root, name, "")
		}
		u.git(root, append([]string{"add", "--force"}, tracked[1:]...)...)
		for _, next := range []string{"add --force --intent-to-add a.log", "update-index --index-version=4"} {
			u.git(root, strings.Fields(next)...)
			if got := u.walk(root, "."); !slices.Equal(got, tracked) {
				t.Errorf("with %s, after %s: %q", format, next, got)
			}
		}
		index, err := os.ReadFile(filepath.Join(root, ".git/index"))
		must(t, err)
		for size := 0; size < len(index)/2; size += 7 {
			put(t, root, ".git/index", string(index[:size]))
			if got := u.walk(root, "."); len(got) > 0 {
				t.Fatalf("an index cut at %d bytes gave %q", size, got)
			}
		}
	}
}

func TestIgnoreFilesAboveTheWorkspace(t *testing.T) {
	u, top := user{t, scratch(t)}, scratch(t)
	put(t, top, ".gitignore", "*.log\n/app/gen\n")
	for _, name := range []string{"x.log", "gen/y", "z"} {
		put(t, top, "app/"+name, "")
	}
	root := filepath.Join(top, "app")
	if got := u.walk(root, "."); len(got) != 3 {
		t.Errorf("with no repository, a file above the workspace counted: %q", got)
	}
	u.git(top, "init", "-q")
	u.expectAgreement(root, "z")
	if got := u.walk(root, "gen"); !slices.Equal(got, []string{"gen/y"}) {
		t.Errorf("an ignored start gave %q", got)
	}
}

func TestGitConfiguration(t *testing.T) {
	for name, config := range map[string]string{
		"plain":       "[core]\n\texcludesFile = ~/my list\n",
		"as saved":    "\ufeff; note\r\n\r\n[Core] ExcludesFile = \"~/my list\" # mine\r\n[core \"x\"]\r\nexcludesfile = no\r\n",
		"included":    "[core]\nexcludesfile = no\n[include]\npath = more\n",
		"conditional": "[includeIf \"gitdir:project/\"]\npath = ~/more\n[includeIf \"gitdir:/elsewhere/\"]\npath = wrong\n",
	} {
		t.Run(name, func(t *testing.T) {
			u, root := user{t, scratch(t)}, filepath.Join(scratch(t), "project")
			put(t, u.home, ".gitconfig", config)
			put(t, u.home, "more", "[core]\nexcludesfile = ~/my \\\nlist\n")
			put(t, u.home, "wrong", "[core]\nexcludesfile = no\n")
			put(t, u.home, "my list", "*.tmp\n")
			put(t, root, "a.TMP", "")
			put(t, root, "b", "")
			u.git(root, "init", "-q")
			u.git(root, "config", "core.ignoreCase", "true")
			u.expectAgreement(root, "b")
		})
	}
}

func TestLinkedAndNestedRepositories(t *testing.T) {
	u, top := user{t, scratch(t)}, scratch(t)
	u.git(top, "init", "-q")
	u.git(top, "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-q", "--allow-empty", "-m", "first")
	u.git(top, "worktree", "add", "-q", "linked")
	put(t, top, ".git/info/exclude", "*.shared\n")
	put(t, top, ".gitignore", "*.outer\n")
	put(t, top, "linked/a.shared", "")
	put(t, top, "linked/b.outer", "")
	u.expectAgreement(filepath.Join(top, "linked"), "b.outer")
	if got := u.walk(top, "."); !slices.Equal(got, []string{".gitignore", "linked/b.outer"}) {
		t.Errorf("got %q", got)
	}
}

func TestWalkEntries(t *testing.T) {
	root := scratch(t)
	put(t, root, "top/.gitignore", "built/\n")
	put(t, root, "top/built/out", "123")
	put(t, root, "top/skipped/never", "")
	must(t, os.Symlink("..", filepath.Join(root, "top/up")))
	for n := range 300 {
		put(t, root, fmt.Sprint("top/wide/", n), "")
	}
	var seen sync.Map
	must(t, workspace.Walker{Ignored: true}.Walk(t.Context(), root, "top", func(entry workspace.Entry) error {
		content, _, _ := entry.Read(nil, 10)
		target, _ := entry.Readlink()
		_, twice := seen.Swap(entry.Below, fmt.Sprintf("%s %d %t %s%s", entry.Path, entry.Depth, entry.Ignored, content, target))
		if twice {
			t.Errorf("%s was visited twice", entry.Path)
		}
		if entry.Name == "skipped" {
			return fs.SkipDir
		}
		return nil
	}))
	want := map[string]any{"built/out": "top/built/out 2 true 123", "up": "top/up 1 false ..", "skipped/never": nil, "up/top": nil}
	for n := range 300 {
		want[fmt.Sprint("wide/", n)] = fmt.Sprintf("top/wide/%d 2 false ", n)
	}
	for below, description := range want {
		if got, _ := seen.Load(below); got != description {
			t.Errorf("%s: got %v, want %v", below, got, description)
		}
	}
}

func TestWalkEnds(t *testing.T) {
	root := scratch(t)
	put(t, root, "a/b", "")
	broken := errors.New("broken")
	for returned, want := range map[error]error{fs.SkipAll: nil, broken: broken} {
		err := workspace.Walker{}.Walk(t.Context(), root, ".", func(workspace.Entry) error { return returned })
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := (workspace.Walker{}).Walk(ctx, root, ".", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkStatWalk50000(b *testing.B) {
	root := scratch(b)
	put(b, root, ".gitignore", "*.o\n/build\nnode_modules/\n**/gen/*.go\n")
	for n := range 50_000 {
		put(b, root, fmt.Sprintf("d%d/e%d/f%d.go", n/1000, n/25, n), "")
	}
	b.ReportAllocs()
	for b.Loop() {
		must(b, workspace.Walker{}.Walk(b.Context(), root, ".", func(entry workspace.Entry) error {
			_, err := entry.Stat()
			return err
		}))
	}
}
