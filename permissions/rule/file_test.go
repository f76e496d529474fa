package rule

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func saved(t *testing.T, content string) File {
	file := UserFile(t.TempDir())
	must(t, os.MkdirAll(filepath.Dir(file.Path), 0o700))
	must(t, os.WriteFile(file.Path, []byte(content), 0o600))
	return file
}

func listed(t *testing.T, file File) string {
	t.Helper()
	entries, err := file.Entries()
	must(t, err)
	var lines []string
	for _, entry := range entries {
		lines = append(lines, fmt.Sprint(entry.Action, " ", entry.Rule))
	}
	return strings.Join(lines, "; ")
}

func TestAFileReadsAsPeopleSaveIt(t *testing.T) {
	file := saved(t, "\ufeff# mine\r\n\r\n  ALLOW\tshell(go test)  \r\nDeny \"read(a b)\"")
	if got := listed(t, file); got != "allow shell(go test); deny read(a b)" {
		t.Error(got)
	}
}

func TestAChangeKeepsCommentsAndLinks(t *testing.T) {
	dotfile := saved(t, "# mine\ndeny read(a)\n")
	file := File{Path: filepath.Join(t.TempDir(), "linked.rules")}
	must(t, os.Symlink(dotfile.Path, file.Path))
	twoLines := ForCommand("sh <<END\nallow shell(*)\nEND")
	must(t, file.Add(Allow, twoLines, twoLines))
	removed, err := file.Remove(parse(t, "READ(a)"))
	must(t, err)
	content, err := os.ReadFile(dotfile.Path)
	must(t, err)
	if got := listed(t, dotfile); len(removed) != 1 || got != "allow "+twoLines.String() ||
		!strings.HasPrefix(string(content), "# mine\n") {
		t.Errorf("removed %v, and left:\n%s", removed, content)
	}
}

func TestABrokenFileGivesNoRulesAndIsLeftAlone(t *testing.T) {
	for content, position := range map[string]string{
		"allow shell(*)\n deny read(a\n": ":2:13: ", "allow shell(*)\nforbid read(a)": ":2:1: ",
		"version 2\nallow shell(*)": ":1:9: ", "deny": ":1:5: ",
	} {
		file := saved(t, content)
		entries, err := Stored(filepath.Dir(filepath.Dir(file.Path)), "/w")
		if err == nil || entries != nil || !strings.Contains(err.Error(), file.Path+position) {
			t.Errorf("%q: %v, %v", content, entries, err)
		}
		err = file.Add(Allow, parse(t, "read(b)"))
		if after, _ := os.ReadFile(file.Path); err == nil || string(after) != content {
			t.Errorf("%q was overwritten", content)
		}
	}
	dangling := File{Path: filepath.Join(t.TempDir(), "linked.rules")}
	must(t, os.Symlink("gone", dangling.Path))
	if _, err := dangling.Entries(); err == nil {
		t.Error("a link to missing rules read as no rules")
	}
}

// Each Add opens the lock anew, so goroutines exclude one another as processes do.
func TestNoWriterLosesAnothersRule(t *testing.T) {
	file := WorkspaceFile(t.TempDir(), "/w")
	var writers sync.WaitGroup
	for i := range 12 {
		writers.Go(func() {
			if err := file.Add(Allow, ForWords(fmt.Sprint("program", i))); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if got := listed(t, file); strings.Count(got, "allow") != 12 {
		t.Error(got)
	}
}

// Adding a rule and revoking it again changes no other rule, whatever the file holds.
func FuzzFile(f *testing.F) {
	f.Add("# mine\r\nversion 1\r\nALLOW shell(go test)\r\n\tdeny \"shell(=a\\nb)\"", "shell(=a\n'b')")
	f.Add("\xff\xfe#\x00", "read(\u00a0é)")
	f.Fuzz(func(t *testing.T, content, written string) {
		file := saved(t, content)
		rule, err := Parse(written)
		if _, broken := file.Entries(); broken != nil || err != nil {
			return
		}
		_, err = file.Remove(rule)
		must(t, err)
		before := listed(t, file)
		must(t, file.Add(Deny, rule))
		removed, err := file.Remove(rule)
		must(t, err)
		if len(removed) != 1 || removed[0].Action != Deny || listed(t, file) != before {
			t.Fatalf("%s came back as %+v, and left %q of %q", rule, removed, listed(t, file), before)
		}
	})
}

func TestAnInvalidByteMattersOnlyInARule(t *testing.T) {
	if entries, err := saved(t, "# caf\xe9\ndeny read(a)\n").Entries(); err != nil || len(entries) != 1 {
		t.Errorf("got %v, %v", entries, err)
	}
	if _, err := saved(t, "\ndeny read(caf\xe9)\n").Entries(); err == nil ||
		!strings.Contains(err.Error(), ":2:1: it has a byte that is not UTF-8") {
		t.Errorf("got %v", err)
	}
}
