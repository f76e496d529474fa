package workspace_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func scratch(t testing.TB) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return root
}

func put(t testing.TB, root, name, content string) string {
	t.Helper()
	path := filepath.Join(root, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func expectContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func TestResolve(t *testing.T) {
	top := scratch(t)
	root := filepath.Join(top, "work")
	put(t, root, "a/b/file", "")
	put(t, top, "work2/secret", "")
	for link, target := range map[string]string{
		"in": "a/b", "out": "../work2", "dangling": top + "/work2/new", "loop": "loop", "chain": "in/file",
	} {
		must(t, os.Symlink(target, filepath.Join(root, link)))
	}
	for given, want := range map[string]string{
		"": ".", "./a//b/": "a/b", root + "/a": "a", "in/file": "a/b/file", "chain": "a/b/file",
		"in/..": "a", "in/new/deep": "a/b/new/deep", "missing/../out/secret": top + "/work2/secret",
		"dangling": top + "/work2/new", "out/../work/a": "a", "..": top, "a/b/file/under": "a/b/file/under", "/": "/",
	} {
		if got, err := workspace.Resolve(root, given); got != want || err != nil {
			t.Errorf("Resolve(%q) = %q, %v; want %q", given, got, err, want)
		}
	}
	for _, bad := range []string{"loop", "a\x00b", strings.Repeat("n", 5000)} {
		if got, err := workspace.Resolve(root, bad); err == nil {
			t.Errorf("Resolve(%.20q) = %q, want an error", bad, got)
		}
	}
}

func TestALinkSwappedInLaterLeadsNowhere(t *testing.T) {
	root := scratch(t)
	secret := put(t, root, "private/key", "secret")
	must(t, os.Symlink("private", filepath.Join(root, "folder")))
	must(t, os.Symlink("private/key", filepath.Join(root, "file")))
	for _, path := range []string{"folder/key", "file", root + "/folder/key"} {
		_, readErr := workspace.ReadFile(root, path, 100)
		_, hashErr := workspace.Hash(root, path)
		for _, err := range []error{readErr, hashErr, workspace.WriteFile(root, path, nil)} {
			if !errors.Is(err, workspace.ErrLink) {
				t.Errorf("%s: got %v", path, err)
			}
		}
	}
	if err := (workspace.Walker{}).Walk(t.Context(), root, "folder", nil); !errors.Is(err, workspace.ErrLink) {
		t.Errorf("walk: got %v", err)
	}
	if _, err := workspace.ReadFile(filepath.Join(root, "private"), "../private/key", 100); err == nil {
		t.Error("read through an unresolved ..")
	}
	expectContent(t, secret, "secret")
}

func TestRefusals(t *testing.T) {
	root := scratch(t)
	put(t, root, "dir/big", "12345")
	must(t, unix.Mkfifo(filepath.Join(root, "pipe"), 0o644))
	for path, want := range map[string]error{
		"pipe": workspace.ErrSpecial, "dir": workspace.ErrFolder, ".": workspace.ErrFolder,
		"dir/big": workspace.ErrTooLarge, "no/such": fs.ErrNotExist,
	} {
		if _, err := workspace.ReadFile(root, path, 4); !errors.Is(err, want) || !strings.HasPrefix(err.Error(), path) {
			t.Errorf("reading %s: got %v, want %v", path, err, want)
		}
	}
	if err := workspace.WriteFile(root, "pipe", nil); !errors.Is(err, workspace.ErrSpecial) {
		t.Errorf("writing a FIFO: got %v", err)
	}
	if hash, err := workspace.Hash(root, "dir/big"); hash != events.ContentHash([]byte("12345")) {
		t.Errorf("hash %q, %v", hash, err)
	}
}

func TestWriteChangesOnlyContent(t *testing.T) {
	root := scratch(t)
	path := put(t, root, "run.sh", "old")
	if os.Getuid() == 0 {
		must(t, os.Chown(path, 1234, 5678))
	}
	must(t, os.Chmod(path, 0o751))
	hasAttribute := unix.Setxattr(path, "user.note", []byte("kept"), 0) == nil
	var before, after unix.Stat_t
	must(t, unix.Stat(path, &before))
	must(t, workspace.WriteFile(root, "run.sh", []byte("new")))
	must(t, unix.Stat(path, &after))
	expectContent(t, path, "new")
	if before.Mode != after.Mode || before.Uid != after.Uid || before.Gid != after.Gid || before.Ino == after.Ino {
		t.Errorf("before %+v, after %+v", before, after)
	}
	if n, err := unix.Getxattr(path, "user.note", make([]byte, 9)); hasAttribute && n != 4 {
		t.Errorf("the attribute is lost: %v", err)
	}
}

func TestWriteKeepsHardLinks(t *testing.T) {
	root := scratch(t)
	must(t, os.Link(put(t, root, "a", "middling"), filepath.Join(root, "b")))
	for _, content := range []string{"a good deal longer", "short", ""} {
		must(t, workspace.WriteFile(root, "a", []byte(content)))
		expectContent(t, filepath.Join(root, "b"), content)
	}
	if left, _ := os.ReadDir(root); len(left) != 2 {
		t.Errorf("left behind: %v", left)
	}
}

func TestAFailedSourceChangesNothing(t *testing.T) {
	root := scratch(t)
	put(t, root, "plain", "old")
	must(t, os.Link(put(t, root, "linked", "old"), filepath.Join(root, "other")))
	broken := errors.New("broken")
	for _, name := range []string{"plain", "linked", "new"} {
		source := io.MultiReader(strings.NewReader("part"), iotest.ErrReader(broken))
		if err := workspace.Write(root, name, source); !errors.Is(err, broken) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	expectContent(t, filepath.Join(root, "plain"), "old")
	expectContent(t, filepath.Join(root, "linked"), "old")
	if left, _ := os.ReadDir(root); len(left) != 3 {
		t.Errorf("left behind: %v", left)
	}
}

func TestATempFileIsRemovedOnlyOnceAbandoned(t *testing.T) {
	root := scratch(t)
	source, feed := io.Pipe()
	slow := make(chan error)
	go func() { slow <- workspace.Write(root, "f", source) }()
	_, err := feed.Write([]byte("slow"))
	must(t, err)
	temps, _ := os.ReadDir(root)
	if len(temps) != 1 || !workspace.IsTempFile(temps[0].Name()) {
		t.Fatalf("the folder holds %v", temps)
	}
	must(t, workspace.WriteFile(root, "f", []byte("quick")))
	must(t, feed.Close())
	must(t, <-slow)
	expectContent(t, filepath.Join(root, "f"), "slow")

	put(t, root, temps[0].Name(), "left by a crash")
	must(t, workspace.WriteFile(root, "f", []byte("again")))
	if left, _ := os.ReadDir(root); len(left) != 1 {
		t.Errorf("left behind: %v", left)
	}
}

func TestAppendKeepsAnotherWritersPlace(t *testing.T) {
	root := scratch(t)
	must(t, workspace.Append(root, "logs/a", []byte("1")))
	other, err := os.OpenFile(filepath.Join(root, "logs/a"), os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer other.Close()
	must(t, workspace.Append(root, "logs/a", []byte("2")))
	want := "12"
	if long := strings.Repeat("x", 10_000); runtime.GOOS == "linux" {
		must(t, workspace.Append(root, "logs/a", []byte(long)))
		want += long
	}
	_, err = other.WriteString("3")
	must(t, err)
	expectContent(t, other.Name(), want+"3")
}

func TestALongAppendIsNeverSeenInPart(t *testing.T) {
	root, long := scratch(t), strings.Repeat("x", 10_000)
	path := put(t, root, "f", "old")
	must(t, os.Chmod(path, 0o750))
	reader, err := os.Open(path)
	must(t, err)
	defer reader.Close()
	must(t, workspace.Append(root, "f", []byte(long)))
	expectContent(t, path, "old"+long)
	was, err := reader.Stat()
	must(t, err)
	if now, err := os.Stat(path); err != nil || now.Mode() != 0o750 || was.Size() != 3 {
		t.Errorf("the file was written in place, or lost its mode: %v, %v", now, err)
	}
}

func TestWriteObeysPermissions(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root may write anything")
	}
	root := scratch(t)
	locked := put(t, root, "locked", "old")
	must(t, os.Chmod(locked, 0o444))
	if err := workspace.WriteFile(root, "locked", nil); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
	expectContent(t, locked, "old")

	inner := put(t, root, "sealed/file", "old")
	must(t, os.Chmod(filepath.Dir(inner), 0o555))
	t.Cleanup(func() { _ = os.Chmod(filepath.Dir(inner), 0o755) })
	must(t, workspace.WriteFile(root, "sealed/file", []byte("newer")))
	expectContent(t, inner, "newer")
}

func TestRemoveTreeRemovesReadOnlyFoldersAndFollowsNoSymlink(t *testing.T) {
	root := scratch(t)
	kept := put(t, root, "outside/file", "kept")
	put(t, root, "tree/a/b/file", "")
	must(t, os.Symlink("../../outside", filepath.Join(root, "tree/a/link")))
	for _, folder := range []string{"tree/a/b", "tree/a", "tree"} {
		must(t, os.Chmod(filepath.Join(root, folder), 0))
	}
	must(t, workspace.RemoveTree(filepath.Join(root, "tree")))
	if _, err := os.Lstat(filepath.Join(root, "tree")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the tree is still there: %v", err)
	}
	expectContent(t, kept, "kept")
}

func TestPutSymlinkAndRemove(t *testing.T) {
	root := scratch(t)
	target := put(t, root, "target", "kept")
	must(t, workspace.Symlink(root, "d/x", "../target"))
	if got, err := workspace.Readlink(root, "d/x"); got != "../target" {
		t.Errorf("the link leads to %q, %v", got, err)
	}
	for _, mode := range []fs.FileMode{0o444, 0o755, 0o600} {
		must(t, workspace.Put(root, "d/x", strings.NewReader(mode.String()), mode))
		expectContent(t, filepath.Join(root, "d/x"), mode.String())
		if info, _ := workspace.Stat(root, "d/x"); info.Mode != mode {
			t.Errorf("mode %v, want %v", info.Mode, mode)
		}
	}
	if workspace.Remove(root, "d") == nil {
		t.Error("removed a folder that is not empty")
	}
	must(t, workspace.Remove(root, "d/x"))
	must(t, workspace.Remove(root, "d"))
	expectContent(t, target, "kept")
}
