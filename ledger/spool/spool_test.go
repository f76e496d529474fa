package spool

import (
	"strings"
	"testing"

	"github.com/kamaji/kamaji/workspace/secrets"
)

func TestKeysAndEscapesAreCaughtHoweverOutputIsSplit(t *testing.T) {
	const key = "sk-test-0123456789abcdef"
	keys := secrets.Collect(func(name string) string { return map[string]string{"OPENAI_API_KEY": key}[name] })
	const written, want = "é \x1b[31m" + key + "\x1b[0m end\n", "é [masked:OPENAI_API_KEY] end\n"
	folder := Folder(t.TempDir())
	for cut := range len(written) {
		output := folder.Open("session", "../call", keys, func(string) {})
		_, _ = output.Write([]byte(written[:cut]))
		_, _ = output.Write([]byte(written[cut:]))
		if text, kept := output.Text(), folder.Read("session", "../call"); text != want || kept != want {
			t.Fatalf("cut at %d: %q in memory, %q on disk", cut, text, kept)
		}
		output.Close()
	}
	folder.Remove("session", "../call")
	if kept := folder.Read("session", "../call"); kept != "" {
		t.Fatal(kept)
	}
}

func TestAFloodKeepsBothEndsAndShowsItsEnd(t *testing.T) {
	folder, live := Folder(t.TempDir()), make(chan string, 1<<16)
	output := folder.Open("session", "call", secrets.Set{}, func(text string) { live <- text })
	defer output.Close()
	_, _ = output.Write([]byte("first\n"))
	for range 3*keptAtEachEnd>>20 + 2 {
		_, _ = output.Write([]byte(strings.Repeat("x", 1<<20)))
	}
	_, _ = output.Write([]byte("last\n"))
	text := output.Text()
	if !strings.HasPrefix(text, "first\n") || !strings.HasSuffix(text, "last\n") ||
		!strings.Contains(text, "were not kept") || len(text) > 3*keptAtEachEnd {
		t.Fatalf("%d bytes were kept", len(text))
	}
	if folder.Read("session", "call") != text {
		t.Fatal("the file differs from the result")
	}
	for shown := ""; !strings.HasSuffix(shown, "last\n"); {
		shown = <-live
		if len(shown) > maxLive {
			t.Fatalf("%d bytes were shown at once", len(shown))
		}
	}
}

func TestAFolderThatCannotBeWrittenFailsNoCommand(t *testing.T) {
	output := Folder("/dev/null/spool").Open("session", "call", secrets.Set{}, func(string) {})
	defer output.Close()
	if n, err := output.Write([]byte("text")); n != 4 || err != nil || output.Text() != "text" {
		t.Fatal(n, err, output.Text())
	}
}
