package snapshot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type rig struct {
	testing.TB
	*Scanner
	last *Tree
}

func newRig(t testing.TB, script string) *rig {
	state := t.TempDir()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	store := NewStore(Options{Dir: state, KeyFile: filepath.Join(t.TempDir(), "key")})
	scanner := &Scanner{Store: store, Root: root, Head: filepath.Join(state, "head"), Getenv: func(string) string { return "" }}
	r := &rig{TB: t, Scanner: scanner}
	r.sh(script)
	return r
}

// restarted is another process on the same folders.
func (r *rig) restarted() *rig {
	return &rig{TB: r.TB, last: r.last, Scanner: &Scanner{Store: NewStore(r.Store.Options), Root: r.Root, Head: r.Head, Getenv: r.Getenv}}
}

func (r *rig) sh(script string) {
	r.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = r.Root
	if output, err := command.CombinedOutput(); err != nil {
		r.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func (r *rig) locked(use func()) {
	r.Helper()
	must(r, r.Store.Lock(context.Background()))
	defer r.Store.Unlock()
	use()
}

// scan returns what differs from the last scan: a path, or !path if it is left out.
func (r *rig) scan(focus ...string) string {
	r.Helper()
	var found []string
	r.locked(func() {
		tree, err := r.Scan(context.Background(), Focus{Paths: focus})
		must(r, err)
		if r.last == nil {
			r.last = &Tree{}
		}
		difference := Compare(r.last, tree)
		for _, change := range difference.Changes {
			found = append(found, change.Path)
		}
		for _, left := range difference.LeftOut {
			found = append(found, "!"+left.Path)
		}
		r.last = tree
	})
	return strings.Join(found, " ")
}

func (r *rig) expect(script, want string, focus ...string) {
	r.Helper()
	r.sh(script)
	if got := r.scan(focus...); got != want {
		r.Fatalf("after %q the scan found %q, want %q", script, got, want)
	}
}

// aged makes every stamp look old, so that nothing is read again for being racy.
func aged(stamp int64) int64 { return stamp - int64(time.Hour) }

func TestScanFindsEachKindOfChange(t *testing.T) {
	r := newRig(t, "mkdir d; echo a > d/a; echo b > b")
	r.expect("", "b d d/a")
	r.expect("touch b d/a d", "")
	r.expect("cp -p d/a was; echo A > d/a; touch -r was d/a; rm was", "d/a")
	r.expect("chmod 755 b; chmod 700 d", "b d")
	r.expect("ln -s d link; mkdir empty", "empty link")
	r.expect("ln -sfn nowhere link", "link")
	r.expect("rm -r d; echo file > d", "d d/a")
	r.expect("rm d; mkdir -p d/e; mv b d/e/b", "b d d/e d/e/b")
	r.expect("mkfifo pipe; dd if=/dev/null of=huge bs=1048576 seek=17 2>/dev/null", "huge !pipe")
	r.expect("rm link pipe", "link !pipe")
}

func TestIgnoredFilesAreNamedAndNotKept(t *testing.T) {
	r := newRig(t, "mkdir -p out src .git/info; echo 1 > out/x; echo 1 > src/a.log; echo out/ > .gitignore")
	r.expect("", ".gitignore src src/a.log !.git !out")
	r.expect("echo '*.log' > src/.gitignore", "src/.gitignore")
	r.expect("echo 22 > src/a.log", "!src/a.log")
	// What was there all along is not new, or an undo would delete it.
	r.expect(": > .gitignore; rm src/.gitignore", ".gitignore src/.gitignore")
	r.expect("echo 2 > out/x", "out/x")
	r.expect("echo out > .git/info/exclude", "")
	r.expect("echo 3 > out/x", "")
	r.expect("", "", "out/x")
	r.expect("echo 4 > out/x; echo 4 > out/y", "out/x !out/y", "out/x")
	if r.last.Covers("out/x") || !r.last.Covers("src/absent") {
		t.Fatal("Covers is wrong")
	}
}

func TestACoarseClockHidesNoChange(t *testing.T) {
	r := newRig(t, "mkdir d; echo 0 > d/f")
	frozen := time.Now().Add(time.Hour).Truncate(time.Second).UnixNano()
	r.clock = func(int64) int64 { return frozen }
	r.scan()
	for n := 1; n < 5; n++ {
		r.expect(fmt.Sprintf("echo %d > d/f; touch d/new%[1]d", n), fmt.Sprintf("d/f d/new%d", n))
	}
	// The same clock does hide it from a stamp that is trusted.
	r.clock = func(int64) int64 { return aged(aged(frozen)) }
	r.scan()
	r.expect("echo 9 > d/f", "")
}

func TestRacy(t *testing.T) {
	const now = int64(1_000_500 * time.Millisecond)
	ago := func(d time.Duration) stamp { return stamp{modified: now - int64(d), changed: now - int64(d)} }
	for s, want := range map[stamp]bool{
		ago(5 * time.Millisecond): true, ago(100 * time.Millisecond): false,
		ago(1500 * time.Millisecond): true, ago(3500 * time.Millisecond): false,
		{modified: now + int64(time.Hour) + 1, changed: 1}: false, {modified: now - 1, changed: 1}: true,
	} {
		if racy(s, now) != want {
			t.Errorf("racy(%+v) is not %t", s, want)
		}
	}
}

func TestTheAllowanceKeepsTheTopLevelAndIsStable(t *testing.T) {
	r := newRig(t, "echo top > top; mkdir -p a/deep z/deep; touch a/1 z/1 a/deep/1 a/deep/2 z/deep/1 z/deep/2; seq 1000 > zz")
	r.allowance, r.clock = allowance{Entries: 4, Bytes: 3*minCost + 100}, aged
	r.expect("", "a a/1 top z z/1 !a/deep !z/deep !zz")
	r.expect("echo x > a/deep/1", "")
	r.expect("mkdir made; touch made/1", "made made/1")
	r.expect("", "", "z/deep/1")
	r.expect("echo x > z/deep/1", "z/deep/1", "z/deep/1")
}

func TestTrackedFilesAreKeptWhateverIgnoresOrCrowdsThem(t *testing.T) {
	r := newRig(t, `git init -q; mkdir -p dist/deep src/app; for f in config dist/deep/app dist/junk src/app/main late; do echo 1 > $f; done
		git add config dist/deep src; printf 'config\ndist/\nlate\n' > .gitignore; git add .gitignore`)
	r.allowance, r.clock = allowance{Entries: 1, Bytes: 1}, aged
	r.expect("", ".gitignore config dist dist/deep dist/deep/app src src/app src/app/main !.git !dist/junk !late")
	r.expect("for f in config dist/deep/app dist/junk dist/deep/new src/app/main; do echo 22 > $f; done",
		"config dist/deep/app src/app/main !dist/deep/new !dist/junk")
	r.expect("git add -f late", "")
	r.expect("echo 22 > late", "late")
}

func TestBulkNeitherPushesSourceOutNorKeepsItOut(t *testing.T) {
	const source = "mkdir -p src/app/deep; echo 1 > src/app/deep/main; "
	for name, bulk := range map[string]string{
		"many files":  "mkdir data; cd data; seq 300 | xargs touch",
		"large files": "mkdir data; for n in 1 2 3 4; do head -c 204800 /dev/zero > data/$n; done",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, source+bulk)
			r.allowance, r.clock = allowance{Entries: 300, Bytes: 400 * minCost}, aged
			r.scan()
			r.expect("echo 22 > src/app/deep/main", "src/app/deep/main")
		})
	}
	r := newRig(t, "mkdir -p data src/app; (cd data; seq 10 | xargs touch); (cd src/app; seq 6 | xargs touch); "+
		"head -c 30000 /dev/zero > big")
	r.allowance, r.clock = allowance{Entries: 12, Bytes: 22 * minCost}, aged
	if found := r.scan(); !strings.HasSuffix(found, "!big !src/app") {
		t.Fatal(found)
	}
	r.sh("rm -r data")
	r.scan()
	r.expect("echo 1 > src/app/1", "src/app/1")
	r.expect("rm big", "big")
}

func (r *rig) packPath() string {
	packs, _ := filepath.Glob(filepath.Join(r.Store.Dir, packPrefix+"*"))
	if len(packs) != 1 {
		r.Fatalf("packs: %v", packs)
	}
	return packs[0]
}

func (r *rig) pack() []byte {
	content, err := os.ReadFile(r.packPath())
	must(r, err)
	return content
}

func TestContentIsStoredOnceAndAStepStoresLittle(t *testing.T) {
	r := newRig(t, "")
	for n := range 2000 {
		must(t, os.WriteFile(filepath.Join(r.Root, fmt.Sprint("f", n)), []byte("the same words"), 0o644))
	}
	r.clock = aged
	r.scan()
	before := r.pack()
	r = r.restarted()
	r.clock = aged
	r.expect("echo more >> f1000", "f1000")
	grown := len(r.pack()) - len(before)
	if bytes.Count(before, []byte(encryptedPrefix)) != 1 || bytes.Contains(before, []byte("the same words")) || grown > len(before)/5 {
		t.Fatalf("the pack of %d bytes grew by %d", len(before), grown)
	}
}

func TestTheStoreSurvivesAnyTruncation(t *testing.T) {
	for name, damage := range map[string]func(index, pack string) error{
		"a torn record": func(index, _ string) error { return os.Truncate(index, int64(headerSize+recordSize+7)) },
		"a torn header": func(index, _ string) error { return os.Truncate(index, 3) },
		"a short pack":  func(_, pack string) error { return os.Truncate(pack, 3) },
		"no pack":       func(_, pack string) error { return os.Remove(pack) },
		"another key": func(index, _ string) error {
			return os.WriteFile(filepath.Join(filepath.Dir(index), keyIDFile), make([]byte, sha256.Size), 0o600)
		},
		"no store": func(index, _ string) error { return os.RemoveAll(filepath.Dir(index)) },
		"a foreign head": func(index, _ string) error {
			return os.WriteFile(filepath.Join(filepath.Dir(index), "head"), []byte("?"), 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "echo first > a; echo second > b")
			r.clock = aged
			r.scan()
			must(t, damage(filepath.Join(r.Store.Dir, indexFile), r.packPath()))
			r = r.restarted()
			r.clock = aged
			r.expect("echo third > c", "c")
			r.locked(func() {
				_, err := r.Store.Load(r.last.ID())
				must(t, err)
				if got, err := r.Store.Content(sha256.Sum256([]byte("second\n"))); err != nil || string(got) != "second\n" {
					t.Fatalf("%q, %v", got, err)
				}
			})
		})
	}
}

func TestSweepErasesUnderAnotherProcess(t *testing.T) {
	one := newRig(t, "mkdir d; echo stays > d/a")
	one.clock = aged
	one.scan()
	kept := one.last.ID()
	one.expect("echo private > d/b", "d/b")
	other := one.restarted()
	other.locked(func() {
		marks := other.Store.NewMarks()
		marks.Add(kept, "no snapshot")
		must(t, other.Store.Sweep(marks))
		_, err := other.Store.Load(kept)
		must(t, err)
		if _, err := other.Store.Load(one.last.ID()); !errors.Is(err, ErrMissing) {
			t.Fatal(err)
		}
	})
	if pack := one.pack(); bytes.Count(pack, []byte(encryptedPrefix)) != 1 {
		t.Fatalf("the pack holds %q", pack)
	}
	one.expect("", "")
	other.locked(func() {
		tree, err := other.Store.Load(one.last.ID())
		must(t, err)
		var paths []string
		tree.Walk(func(path string, _ *Entry) { paths = append(paths, path) })
		if !slices.Equal(paths, []string{"d", "d/a", "d/b"}) {
			t.Fatal(paths)
		}
	})
}

func TestLockWaitsForAnotherProcess(t *testing.T) {
	one := newRig(t, "")
	one.locked(func() {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if err := one.restarted().Store.Lock(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
	})
	one.restarted().scan()
}
