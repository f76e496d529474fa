package snapshot

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func noise(seed byte, size int64) io.Reader {
	return io.LimitReader(rand.NewChaCha8([32]byte{seed}), size)
}

func noiseBytes(seed byte, size int) []byte {
	content, _ := io.ReadAll(noise(seed, int64(size)))
	return content
}

func (r *rig) put(name string, content []byte) {
	must(r, os.WriteFile(filepath.Join(r.Root, name), content, 0o644))
}

func (r *rig) holds(want []byte) {
	r.Helper()
	if got, err := r.Store.Content(sha256.Sum256(want)); err != nil || !bytes.Equal(got, want) {
		r.Fatalf("got %d bytes of %d: %v", len(got), len(want), err)
	}
}

func (r *rig) flip(offsets ...int) {
	pack := r.pack()
	for _, offset := range offsets {
		pack[offset] ^= 1
	}
	must(r, os.WriteFile(r.packPath(), pack, 0o600))
}

func TestAnyContentComesBackAndAChangeStoresLittle(t *testing.T) {
	r, random := newRig(t, ""), rand.New(rand.NewPCG(1, 1))
	r.locked(func() {
		for _, size := range []int{0, 1, MaxChunk, MaxChunk + 1, 2 * MaxChunk, 6 << 20} {
			for _, content := range [][]byte{noiseBytes(1, size), make([]byte, size), bytes.Repeat([]byte("a line\n"), size/7)} {
				for version := range 4 {
					before := r.Store.Size()
					_, kept, err := r.Store.Keep(bytes.NewReader(content))
					must(t, errors.Join(err, r.Store.Flush()))
					r.holds(content)
					if grown := r.Store.Size() - before; kept != int64(len(content)) || version > 0 && grown > 4*MaxChunk {
						t.Fatalf("version %d of %d bytes kept %d, and took %d", version, size, kept, grown)
					}
					content = slices.Insert(content, random.IntN(len(content)+1), []byte("a change")...)
				}
			}
		}
	})
}

// watched notes the most memory that was in use while it was read.
type watched struct {
	io.Reader
	reads int
	peak  uint64
}

func (w *watched) Read(buffer []byte) (int, error) {
	w.reads++
	if w.reads%100 == 0 {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		w.peak = max(w.peak, memory.HeapAlloc)
	}
	return w.Reader.Read(buffer)
}

func TestLargeContentIsNeverHeldInMemory(t *testing.T) {
	const size = 40 << 20
	r := newRig(t, "")
	r.locked(func() {
		in := &watched{Reader: noise(1, size)}
		hash, _, err := r.Store.Keep(in)
		must(t, err)
		opened, sum := r.Store.Open(hash), sha256.New()
		defer opened.Close()
		out := &watched{Reader: opened}
		_, err = io.Copy(sum, out)
		must(t, err)
		if Hash(sum.Sum(nil)) != hash || max(in.peak, out.peak) > size/4 {
			t.Fatalf("keeping held %d bytes, and reading %d", in.peak, out.peak)
		}
	})
}

func TestNoDamagedByteIsReadAndAllIsRepaired(t *testing.T) {
	small, large := []byte("small\n"), noiseBytes(1, 3*MaxChunk)
	for _, part := range []float64{0, 0.0001, 0.0002, 0.1, 0.5, 0.99, 0.9985, 0.99999} {
		r := newRig(t, "")
		r.put("small", small)
		r.put("large", large)
		r.clock = aged
		r.scan()
		r.flip(int(part * float64(len(r.pack()))))
		r = r.restarted()
		r.clock = aged
		r.locked(func() {
			for _, want := range [][]byte{small, large} {
				if got, err := r.Store.Content(sha256.Sum256(want)); err == nil && !bytes.Equal(got, want) {
					t.Fatalf("damage at %v was read", part)
				}
			}
		})
		r.expect("", "")
		r.locked(func() {
			r.holds(small)
			r.holds(large)
			_, err := r.Store.Load(r.last.ID())
			must(t, err)
		})
	}
}

func TestAFileAboutToBeEditedIsRepairedFirst(t *testing.T) {
	r, content := newRig(t, ""), noiseBytes(1, 8*MaxChunk)
	r.put("f", content)
	r.clock = aged
	r.scan()
	r.flip(100, 6*MaxChunk)
	r.expect("", "", "f")
	r.expect("rm f", "f", "f")
	r.locked(func() { r.holds(content) })
}

func TestVerifyRepairsWhatTheWorkspaceStillHas(t *testing.T) {
	r, stays := newRig(t, ""), noiseBytes(2, 3*MaxChunk)
	r.put("goes", noiseBytes(1, 1000))
	r.clock = aged
	r.scan() // on its own, so that it is stored first
	r.put("stays", stays)
	r.scan()
	r.sh("echo other > goes")
	r.flip(500, 2000, 2*MaxChunk+2000)
	r = r.restarted()
	r.locked(func() {
		for _, want := range []int{2, 0} {
			if got, err := r.Verify(t.Context()); got != want || err != nil || r.Store.Losses().Objects != 1 {
				t.Fatalf("%d, %+v, %v", got, r.Store.Losses(), err)
			}
		}
		r.holds(stays)
	})
}

func TestPlainContentOfTheFirstReleaseIsChecked(t *testing.T) {
	r := newRig(t, "")
	r.Store.Unmask = strings.NewReplacer("[masked:KEY]", "secret").Replace
	r.locked(func() {
		for exact, stored := range map[string]string{
			"plain": "plain", "a secret": "a [masked:KEY]", "another": "[masked:OTHER]", "sound": "s0und",
		} {
			must(t, r.Store.put(sha256.Sum256([]byte(exact)), []byte(stored)))
		}
		r.holds([]byte("plain"))
		r.holds([]byte("a secret"))
		for exact, want := range map[string]error{"another": errMasked, "sound": ErrDamaged} {
			if _, err := r.Store.Content(sha256.Sum256([]byte(exact))); !errors.Is(err, want) {
				t.Errorf("%s: %v", exact, err)
			}
		}
	})
}

func TestAStoreOfTheFirstReleaseOpensAndIsSwept(t *testing.T) {
	r := newRig(t, "")
	must(t, os.CopyFS(r.Store.Dir, os.DirFS("testdata/first-release")))
	r.Store.Unmask = strings.NewReplacer("[masked:OPENAI_API_KEY]", "sk-test-0123456789abcdef").Replace
	r.locked(func() {
		marks := r.Store.NewMarks()
		marks.Add(r.Latest())
		must(t, r.Store.Sweep(marks))
		tree, err := r.Store.Load(r.Latest())
		must(t, err)
		if len(Compare(&Tree{}, tree).Changes) != 4 {
			t.Fatal(Compare(&Tree{}, tree))
		}
		r.holds([]byte("plain\n"))
		r.holds([]byte("K=sk-test-0123456789abcdef\n"))
		known := r.Store.Losses().Objects
		if healed, err := r.Verify(t.Context()); healed != 0 || err != nil || r.Store.Losses().Objects != known {
			t.Fatal(healed, r.Store.Losses(), err)
		}
	})
}

func TestASweepThatIsInterruptedLosesNothing(t *testing.T) {
	r, first, second := newRig(t, ""), noiseBytes(1, 5*MaxChunk), noiseBytes(2, 5*MaxChunk)
	r.put("first", first)
	r.scan()
	other := r.restarted()
	other.locked(func() { // as far as a sweep has come after its first batch
		other.Store.drop(Hash{})
		must(t, errors.Join(other.Store.Flush(), other.Store.packs.startNext(), other.Store.move([]Hash{sha256.Sum256(first)})))
	})
	r.put("second", second)
	r.scan()
	other.locked(func() {
		other.holds(first)
		marks := other.Store.NewMarks()
		marks.Add(r.last.ID())
		must(t, other.Store.Sweep(marks))
	})
	r.locked(func() {
		r.holds(first)
		r.holds(second)
	})
	r.packPath()
}

func BenchmarkKeep(b *testing.B) {
	const size = 32 << 20
	r, content := newRig(b, ""), noiseBytes(1, size)
	r.locked(func() {
		b.SetBytes(size)
		for n := 0; b.Loop(); n++ {
			_, _, err := r.Store.Keep(io.MultiReader(bytes.NewReader(content), strings.NewReader(fmt.Sprint(n))))
			must(b, errors.Join(err, r.Store.Flush()))
		}
	})
}
