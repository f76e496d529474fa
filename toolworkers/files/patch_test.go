package files_test

import (
	"os"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
)

func patch(lines ...string) string {
	return "*** Begin Patch\n" + strings.Join(lines, "\n") + "\n*** End Patch\n"
}

func TestChunks(t *testing.T) {
	k := start(t)
	const twice = "class A:\n  def f():\n    x\nclass B:\n  def f():\n    x\n"
	for name, c := range map[string]struct{ before, chunks, after string }{
		"the first match":       {"x\nx\n", "-x\n+y", "y\nx\n"},
		"the end of the file":   {"x\nx\n", "-x\n+y\n*** End of File", "x\ny\n"},
		"nested anchors":        {twice, "@@ class B:\n@@ def f\n-    x\n+    y", strings.TrimSuffix(twice, "x\n") + "y\n"},
		"an anchor as context":  {twice, "@@ class B:\n class B:\n+  z", strings.Replace(twice, "B:\n", "B:\n  z\n", 1)},
		"one anchor twice":      {"f\na\nb\n", "@@ f\n-a\n+c\n@@ f\n-b\n+d", "f\nc\nd\n"},
		"shared context":        {"a\nb\nc\n", "-a\n+x\n b\n@@\n b\n-c\n+y", "x\nb\ny\n"},
		"after an anchor":       {"a\nb\n", "@@ a\n+x", "a\nx\nb\n"},
		"no context":            {"a\n", "@@\n+x", "a\nx\n"},
		"line numbers":          {"a\nb\n", "@@ -7,2 +7,2 @@\n a\n-b\n+c", "a\nc\n"},
		"a bare empty line":     {"a\n\nb\n", " a\n\n-b\n+c\n", "a\n\nc\n"},
		"exact before trimmed":  {" a\na\n", "-a\n+b", " a\nb\n"},
		"context keeps spaces":  {"a  \nb\n", " a\n-b\n+c", "a  \nc\n"},
		"curly quotes":          {"“a” – b\nc\n", " \"a\" - b\n-c\n+d", "“a” – b\nd\n"},
		"the file's tabs":       {"f {\n\ta\n}\n", " f {\n-    a\n+    b\n+        c\n }", "f {\n\tb\n\t\tc\n}\n"},
		"a marker as context":   {"*** End Patch\na\n", " *** End Patch\n-a\n+b", "*** End Patch\nb\n"},
		"mixed line ends":       {"\ufeffa\r\nb\nc\r\n", "-a\n+x\n+y\n b\n+z", "\ufeffx\r\ny\r\nb\nz\nc\r\n"},
		"no final newline":      {"a\r\nb", " b\n+c", "a\r\nb\r\nc"},
		"every line":            {"a\n", "-a", ""},
		"UTF-16":                {"\xff\xfea\x00\n\x00", "-a\n+é", "\xff\xfe\xe9\x00\n\x00"},
		"an unknown encoding":   {"\x8c\x76\nv\n", "-v\n+w", "\x8c\x76\nw\n"},
		"one file, two updates": {"a\nb\n", "-b\n+c\n*** Update File: f\n-a\n+d", "d\nc\n"},
	} {
		k.Put("f", c.before)
		if result := k.Tool("apply_patch", args{"input": patch("*** Update File: f", c.chunks)}); k.Get("f") != c.after {
			t.Errorf("%s: got %q: %s", name, k.Get("f"), result.Output)
		}
	}
}

func TestAPatchAddsMovesAndDeletes(t *testing.T) {
	k := start(t)
	k.Put("run.sh", "a\r\n")
	k.Put("logo", "\x00\xff")
	k.Put("gone", "x\n")
	k.Put("again", "x\r\ny\r\n")
	kamajitest.Must(t, os.Chmod(k.Path("run.sh"), 0o755))
	result := k.Tool("apply_patch", "apply_patch <<'EOF'\n"+patch(
		"*** Add File: new/f", "+$one", "", "+two", "", "*** Add File: empty",
		"*** Update File: run.sh", "*** Move to: bin/run", "-a", "+b",
		"*** Update File: logo", "*** Move to: logo.bin",
		"*** Delete File: gone", "*** Delete File: again", "*** Add File: again", "+z")+"EOF\n")
	expect(t, result, ok, "Added new/f", "Moved run.sh to bin/run", "Deleted gone", "Updated again")
	for name, want := range map[string]string{
		"new/f": "$one\n\ntwo\n", "empty": "", "bin/run": "b\r\n", "logo.bin": "\x00\xff", "again": "z\r\n",
	} {
		expectFile(t, k.Site, name, want)
	}
	if info, err := os.Stat(k.Path("bin/run")); err != nil || info.Mode() != 0o755 || k.Has("run.sh") || k.Has("logo") || k.Has("gone") {
		t.Errorf("a mode is lost, or a file is left: %v, %v", info, err)
	}
	for _, part := range []string{"rename to bin/run\n", "-a\r\n+b\r\n", "--- a/gone\n+++ /dev/null\n"} {
		if !strings.Contains(result.Diff, part) {
			t.Errorf("the diff lacks %q:\n%s", part, result.Diff)
		}
	}
}

func TestABadPatchChangesNothing(t *testing.T) {
	k := start(t)
	k.Put("first", "a\n")
	k.Put("f", "one\ntwo\n")
	kamajitest.Must(t, os.Symlink("f", k.Path("link")))
	const good = "*** Update File: first\n-a\n+b\n*** Add File: new/deep/file\n+x"
	for input, why := range map[string]string{
		patch(good, "*** Update File: f", "-twe", "+x"):                       "2│ two",
		patch(good, "*** Update File: f", "@@ three", "-two"):                 "anchor",
		patch(good, "*** Update File: f", "-two", "@@", "-one"):               "order",
		patch(good, "*** Update File: f", " one"):                             "changes nothing",
		patch(good, "*** Update File: f", "one"):                              "line 8 of the patch",
		patch(good, "*** Update File: f", "-one", "+[masked:OPENAI_API_KEY]"): "secret",
		patch(good, "*** Update File: absent", "+x"):                          "does not exist",
		patch(good, "*** Delete File: absent"):                                "does not exist",
		patch(good, "*** Update File: absent", "*** Move to: g"):              "does not exist",
		patch(good, "*** Delete File: link"):                                  "symbolic link",
		patch(good, "*** Update File: f", "*** Move to: first"):               "patch of its own",
		patch(good, "*** Add File: g", "x"):                                   "starts with +",
		patch(good, "*** Add File: new/deep/file/under",
			"+x"): "No file was changed", // it fails only once the others are written
		"*** Begin Patch\n" + good:                        "cut off",
		"--- a/first\n+++ b/first\n@@ -1 +1 @@\n-a\n+b\n": "Begin Patch",
	} {
		expect(t, k.Tool("apply_patch", input), failed, why)
		if k.Get("first") != "a\n" || k.Get("f") != "one\ntwo\n" || k.Has("new") {
			t.Fatalf("this changed a file:\n%s", input)
		}
	}
}

func TestEveryPathOfAPatchIsJudged(t *testing.T) {
	site := newSite(t)
	site.Flags["deny"] = []string{"write(locked)"}
	site.Put("f", "a\n")
	site.Put("locked", "a\n")
	k := site.Start(app.Services{})
	for _, section := range []string{
		"*** Update File: f\n*** Move to: locked", "*** Update File: locked\n*** Move to: g",
		"*** Delete File: locked", "*** Add File: locked",
	} {
		expect(t, k.Tool("apply_patch", patch("*** Add File: new", section)), events.StatusDenied)
	}
	expect(t, k.Tool("bash", "apply_patch <<EOF\n"+patch("*** Delete File: locked")+"EOF"), events.StatusDenied)
}

func TestAPatchDeletesNothingThatChangedSinceItWasRead(t *testing.T) {
	site := newSite(t)
	site.Put("f", "first\n")
	got := results(site, step{tool: "view", input: `{"path":"f"}`}, step{meanwhile: func() { site.Put("f", "the user's\n") }},
		step{tool: "apply_patch", input: `{"input":"*** Begin Patch\n*** Delete File: f\n*** End Patch"}`})
	expect(t, got[1], failed, "has changed")
	expectFile(t, site, "f", "the user's\n")
}
