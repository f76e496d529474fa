package conflict

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// marked writes markers as single characters, and line ends as spaces.
func marked(short string) string {
	markers := map[string]string{"<": "<<<<<<< HEAD", "|": "||||||| base", "=": "=======", ">": ">>>>>>> topic", ")": ">>>>>>> example"}
	var out strings.Builder
	for word := range strings.FieldsSeq(short) {
		out.WriteString(cmp.Or(markers[word], word) + "\n")
	}
	return out.String()
}

func TestResolve(t *testing.T) {
	for name, c := range map[string]struct{ file, base, ours, theirs, both string }{
		"plain":                   {"a < o = t > z", "a b z", "a o z", "a t z", "a o t z"},
		"diff3":                   {"< o | b = t >", "b", "o", "t", "o t"},
		"two, one side empty":     {"< o = > m < = t >", "b m c", "o m", "m t", "o m t"},
		"an underline outside":    {"H = < o = t > I =", "H = b I =", "H = o I =", "H = t I =", "H = o t I ="},
		"underlines inside":       {"< O = o = T = t >", "b", "O = o", "T = t", "O = o T = t"},
		"an underline in base":    {"< o | B = b = t >", "B = b", "o", "t", "o t"},
		"an example outside":      {"< x = y > < o = t >", "< x = y > b", "< x = y > o", "< x = y > t", "< x = y > o t"},
		"an example inside":       {"< o = t < x = y ) u >", "b", "o", "t < x = y ) u", "o t < x = y ) u"},
		"a lone opening marker":   {"< m < o = t >", "< m b", "< m o", "< m t", "< m o t"},
		"a lone closing marker":   {"< o = t > m >", "b m >", "o m >", "t m >", "o t m >"},
		"look-alikes of a length": {"< o ======== = t >", "b", "o ========", "t", "o ======== t"},
	} {
		versions := Versions{Base: marked(c.base), Ours: marked(c.ours), Theirs: marked(c.theirs)}
		for _, ends := range []string{"\n", "\r\n"} {
			checkedOut := strings.NewReplacer("\n", ends).Replace
			file, err := Parse(checkedOut(marked(c.file)), DefaultSize, versions)
			for strategy, want := range map[Strategy]string{Both: c.both, Ours: c.ours, Theirs: c.theirs} {
				if got := file.Resolve(strategy, file.Conflicts...); err != nil || got != checkedOut(marked(want)) {
					t.Errorf("%s, %s: got %q, %v; want %s", name, strategy, got, err, want)
				}
			}
		}
	}
}

func TestTheEndsOfAFileAreKept(t *testing.T) {
	const mark = byteOrderMark
	for _, c := range []struct {
		file, ours, theirs string
		strategy           Strategy
		want               string
	}{
		{marked("< o = t >"), "o", "t\n", Ours, "o"},
		{marked("< o = t >"), "o", "t\n", Both, "o\nt\n"},
		{marked("< o = t >"), "o\n", "t", Both, "o\nt"},
		{marked("< " + mark + "o = " + mark + "t >"), mark + "o\n", mark + "t\n", Both, mark + "o\nt\n"},
		{marked("< " + mark + "o = " + mark + "t >"), mark + "o\n", mark + "t\n", Theirs, mark + "t\n"},
		{mark + marked("< o = t >"), "o\n", "t\n", Theirs, mark + "t\n"},
	} {
		file, err := Parse(c.file, DefaultSize, Versions{Ours: c.ours, Theirs: c.theirs})
		if got := file.Resolve(c.strategy, file.Conflicts...); err != nil || got != c.want {
			t.Errorf("%q, %s: got %q, %v; want %q", c.file, c.strategy, got, err, c.want)
		}
	}
}

func TestAConflictEditedByHand(t *testing.T) {
	file, err := Parse(marked("H = < edited = t >"), DefaultSize, Versions{Ours: marked("H = o"), Theirs: marked("H = t")})
	if got := file.Resolve(Both, file.Conflicts...); err != nil || got != marked("H = edited t") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnExampleThatBothSidesChanged(t *testing.T) {
	file, err := Parse(marked("< X = Y >"), DefaultSize,
		Versions{Base: marked("< x = y >"), Ours: marked("< X = y >"), Theirs: marked("< x = Y >")})
	if err != nil || len(file.Conflicts) > 0 {
		t.Errorf("got %v, %v", file.Conflicts, err)
	}
}

func TestItNeverGuesses(t *testing.T) {
	for _, content := range []string{"a < o = t", "a < o t >", "a < x = y = z >", "a < < o = t > = u >"} {
		if _, err := Parse(marked(content), DefaultSize, Versions{}); err == nil || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%s: got %v", content, err)
		}
	}
}

// Git itself can resolve a merge each way, which is what the markers must yield.
func TestAgreesWithGit(t *testing.T) {
	random, folder := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	merge := func(flag string) string {
		command := exec.Command("git", "merge-file", "-p", flag, "-L", "HEAD", "-L", "base", "-L", "topic", "ours", "base", "theirs")
		command.Dir, command.Env = folder, []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, err := command.Output()
		if err != nil && !errors.As(err, new(*exec.ExitError)) { // it exits with the number of conflicts
			t.Fatal(err)
		}
		return string(out)
	}
	words := strings.Fields("a b c d e f g h i j k l m n o p = = < ) |")
	change := func(lines []string, edits int) []string {
		lines = slices.Clone(lines)
		for range edits {
			at := random.IntN(len(lines) + 1)
			lines = slices.Replace(lines, at, min(at+random.IntN(2), len(lines)), words[random.IntN(len(words))])
		}
		return lines
	}
	conflicts, refused := 0, 0
	for range 100 {
		base := change(nil, 20)
		versions := Versions{
			marked(strings.Join(base, " ")), marked(strings.Join(change(base, 4), " ")), marked(strings.Join(change(base, 4), " ")),
		}
		for name, content := range map[string]string{"base": versions.Base, "ours": versions.Ours, "theirs": versions.Theirs} {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		content := merge("--quiet")
		file, err := Parse(content, DefaultSize, versions)
		conflicts += len(file.Conflicts)
		if err != nil {
			refused++ // look-alikes as dense as these often allow two readings
			continue
		}
		for strategy, flag := range map[Strategy]string{Both: "--union", Ours: "--ours", Theirs: "--theirs"} {
			if got, want := file.Resolve(strategy, file.Conflicts...), merge(flag); got != want {
				t.Fatalf("%s of\n%s\ngot\n%s\nwant\n%s\n%q", strategy, content, got, want, versions)
			}
		}
	}
	if conflicts < 60 || refused > 30 {
		t.Errorf("%d conflicts were resolved, and %d files refused", conflicts, refused)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(marked("a < o | b = t > z"), marked("a o z"), marked("a t z"))
	f.Add(byteOrderMark+marked("< O = o = T = t > < ="), marked("O = o < ="), "T\r\n=======\r\nt")
	f.Fuzz(func(t *testing.T, content, ours, theirs string) {
		file, err := Parse(content, DefaultSize, Versions{Ours: ours, Theirs: theirs})
		if err != nil {
			return
		}
		if got := file.Resolve(Both); got != content {
			t.Fatalf("resolving nothing gave %q", got)
		}
		lines, next := slices.Collect(strings.Lines(content)), 0
		for _, c := range file.Conflicts {
			if c.Open < next || c.base <= c.Open || c.split < c.base || c.Close <= c.split {
				t.Fatalf("%+v is out of order", c)
			}
			next = c.Close + 1
			before, after := strings.Join(lines[:c.Open], ""), strings.Join(lines[next:], "")
			for _, strategy := range []Strategy{Both, Ours, Theirs} {
				if got := file.Resolve(strategy, c); !strings.HasPrefix(got, before) ||
					!strings.HasSuffix(got, after) || len(got) >= len(content) {
					t.Fatalf("%s changed what is outside %+v: %q", strategy, c, got)
				}
			}
		}
	})
}
