package userfile

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func TestAnInvalidByteMattersOnlyInAValue(t *testing.T) {
	for saved, want := range map[string]string{
		"# caf\xe9\nname: é # \xff\nDescription: caf\xe9\n": "",
		"\ufeff# \xe9\nname: caf\xe9\n":                     "line 2: it has a byte that is not UTF-8",
		"steps:\n  - run: |\n      ls\n      cat caf\xe9\n": "line 4: it has a byte that is not UTF-8",
	} {
		_, err := ParseYAML(Decode([]byte(saved)), "description")
		if (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v", saved, err)
		}
	}
}

func TestDecode(t *testing.T) {
	for _, saved := range []string{"é\nx", "\ufeffé\r\nx", "é\rx", "\xff\xfe\xe9\x00\r\x00\n\x00x\x00", "\xfe\xff\x00\xe9\x00\n\x00x"} {
		if got := Decode([]byte(saved)); got != "é\nx" {
			t.Errorf("%q: got %q", saved, got)
		}
	}
}

func TestReadRefusesWhatCouldBlockOrSwamp(t *testing.T) {
	folder := t.TempDir()
	if os.WriteFile(filepath.Join(folder, "big"), []byte("12345"), 0o644) != nil ||
		syscall.Mkfifo(filepath.Join(folder, "pipe"), 0o644) != nil {
		t.Fatal("cannot make the files")
	}
	for name, want := range map[string]string{"big": "the limit is 4", "pipe": "not a regular file", ".": "not a regular file"} {
		if _, err := Read(filepath.Join(folder, name), 4); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSplitFrontMatter(t *testing.T) {
	for content, want := range map[string][2]string{
		"\n--- \nName: Moe\n  Inner: Kept\n---\nBody\n---\n": {"\n\nname: Moe\n  Inner: Kept\n", "Body\n---\n"},
		"Body\n---\na: b\n---\n":                             {"", "Body\n---\na: b\n---\n"},
		"---\n---":                                           {"\n", ""},
	} {
		if head, body, err := SplitFrontMatter(content); [2]string{head, body} != want || err != nil {
			t.Errorf("%q: got %q, %q, %v", content, head, body, err)
		}
	}
}

func FuzzSplitFrontMatter(f *testing.F) {
	for _, seed := range []string{"\n--- \nName: Moe\n---\nBody\n---\n", "---", " ---\n ---\n---", "Body", "---\nÉİ: x\n---\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, saved string) {
		content := Decode([]byte(saved))
		head, body, err := SplitFrontMatter(content)
		if err != nil {
			return
		}
		front, kept := strings.CutSuffix(content, body)
		if !kept || (front == "") != (head == "") {
			t.Fatalf("%q was split into %q and %q", content, head, body)
		}
		written := strings.Split(front, "\n")
		for i, line := range strings.Split(head, "\n") {
			if line != "" && line != written[i] && !strings.HasPrefix(strings.ToLower(written[i]), strings.ToLower(line)) {
				t.Fatalf("line %d is %q, and was read as %q", i+1, written[i], line)
			}
		}
	})
}

// However a text is saved, it reads as the clean one.
func FuzzDecode(f *testing.F) {
	f.Add("é\n\n世界 🔥")
	f.Fuzz(func(t *testing.T, text string) {
		clean := Decode([]byte(text))
		windows := "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")
		wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(windows)))
		for _, saved := range []string{clean, windows, string(wide)} {
			if got := Decode([]byte(saved)); got != clean || !utf8.ValidString(got) {
				t.Fatalf("%q reads as %q, not %q", saved, got, clean)
			}
		}
	})
}

func TestAYAMLFileHoldsOneDocument(t *testing.T) {
	for content, want := range map[string]string{
		"": "<nil>", "---\n---\na: b\n---\n": "<nil>", "a: b\n---\n---\nc: d": "line 3: a second", "a: b: c": "line 1: ",
		"a: b\n...\nc: d": "line ",
	} {
		if _, err := ParseYAML(content); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v", content, err)
		}
	}
}
