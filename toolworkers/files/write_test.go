package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/toolworkers/files"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

func TestWriteForms(t *testing.T) {
	k := start(t)
	expect(t, k.Tool("file_write", "deep/er/a.txt||| one|||two\n"), ok, "Wrote 11 bytes to deep/er/a.txt")
	expect(t, k.Tool("file_append", "deep/er/a.txt|||é"), ok, "Appended 2 bytes")
	result := k.Tool("write_file",
		args{"path": "deep/er/a.txt", "content": "end", "append": true, "leading_newline": true, "trailing_newline": true})
	expectFile(t, k.Site, "deep/er/a.txt", " one|||two\né\nend\n")
	if want := `"characters":5,"append":true,"leading_newline":true,"trailing_newline":true`; !strings.Contains(string(result.Metadata),
		want) {
		t.Errorf("metadata %s", result.Metadata)
	}
	expect(t, k.Tool("write", args{"filePath": "-rf $(x)", "content": "{}"}), ok)
	expectFile(t, k.Site, "-rf $(x)", "{}")
	expect(t, k.Tool("file_append", "new/log|||a"), ok)
	expectFile(t, k.Site, "new/log", "a")
	expect(t, k.Tool("file_write", "empty\n"), ok, "0 bytes")
	if !k.Has("empty") {
		t.Error("a path alone made no file")
	}
}

func TestBadWritesChangeNothing(t *testing.T) {
	k := start(t)
	k.Put("dir/f", "kept")
	kamajitest.Must(t, syscall.Mkfifo(k.Path("dir/pipe"), 0o644))
	for input, why := range map[string]string{
		`{"file_path":"dir/f"}`: "content", `{"file_path":"dir/f","content":"cut`: "JSON",
		`{"file_path":"dir/f","content":"x","append":true}`: "append",
		"dir/g\nsome content":                               "|||", "|||x": "empty", "dir|||x": "directory",
		"dir/new/|||x": "directory", "dir/pipe|||x": "FIFO", "dir/f/under|||x": "is a file",
	} {
		expect(t, k.Tool("file_write", input), failed, why)
	}
	if left, _ := os.ReadDir(k.Path("dir")); len(left) != 2 || k.Get("dir/f") != "kept" {
		t.Errorf("the folder holds %v", left)
	}
}

func TestChangesKeepTheFilesForm(t *testing.T) {
	k := start(t)
	wide := func(text string) (encoded string) {
		for _, r := range text {
			encoded += string([]byte{byte(r), 0})
		}
		return "\xff\xfe" + encoded
	}
	for form, encode := range map[string]func(string) string{
		"plain":        func(text string) string { return text },
		"BOM and CRLF": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16":       func(text string) string { return wide(strings.ReplaceAll(text, "\n", "\r\n")) },
		"Latin-1":      func(text string) string { return strings.ReplaceAll(text, "é", "\xe9") },
	} {
		k.Put(form, encode("café\nend"))
		kamajitest.Must(t, os.Chmod(k.Path(form), 0o755))
		kamajitest.Must(t, os.Symlink(form, k.Path(form+".soft")))
		if form != "plain" {
			kamajitest.Must(t, os.Link(k.Path(form), k.Path(form+".hard")))
		}
		for _, c := range []struct {
			tool  string
			input args
			want  string
		}{
			{"replace_in_file", args{"oldText": "café\n", "newText": "thé\ntwo\n"}, "thé\ntwo\nend"},
			{"file_write", args{"content": "é\nend\n"}, "é\nend"},
			{"file_append", args{"content": "\né\n"}, "é\nend\né\n"},
		} {
			c.input["path"] = form + ".soft"
			if form == "Latin-1" {
				c.input["encoding"] = form
			}
			expect(t, k.Tool(c.tool, c.input), ok)
			expectFile(t, k.Site, form, encode(c.want))
		}
		if info, _ := os.Stat(k.Path(form)); info.Mode() != 0o755 || form != "plain" && k.Get(form+".hard") != k.Get(form) {
			t.Errorf("%s lost its mode, %v, or its hard link", form, info.Mode())
		}
	}
}

func TestEdits(t *testing.T) {
	k := start(t)
	k.Put("f", "x x y\n\tindented\n")
	expect(t, k.Tool("replace_in_file", args{"path": "f", "oldText": "x", "newText": "z"}), failed, "not unique", "2 times")
	expect(t, k.Tool("replace_in_file", args{"path": "f", "oldText": "x", "newText": "x"}), failed, "same")
	expect(t, k.Tool("replace_in_file", args{"path": "f", "oldText": "", "newText": "x"}), failed, "empty")
	expect(t, k.Tool("replace_in_file", args{"path": "f", "oldText": "y"}), failed, "new_string")
	expect(t, k.Tool("replace_in_file", args{"path": "f", "oldText": "\tindentd", "newText": "z"}), failed, "not found", "2│ \tindented")
	expect(t, k.Tool("replace_in_file", args{"path": "f", "oldText": "     1│ x x y", "newText": "z"}), failed, "line numbers")
	expect(t, k.Tool("replace_in_file", args{"path": "f", "oldText": "gone", "newText": "x x y\n\tindented"}), failed, "already")
	expect(t, k.Tool("replace_in_file", args{"path": "g", "oldText": "x", "newText": "z"}), failed, "does not exist")
	expectFile(t, k.Site, "f", "x x y\n\tindented\n")
	expect(t, k.Tool("edit", args{"file": "f", "old": "x", "new": "w"}), ok, "2 replacements", "-x x y\n+w w y\n")
	expect(t, k.Tool("edit_file", args{"file_path": "f", "old_string": "w ", "new_string": "", "replace_all": true}), ok)
	expect(t, k.Tool("replace_in_file", args{"path": "f", "oldText": "    indented", "newText": "    moved"}), ok, "own indentation")
	expectFile(t, k.Site, "f", "y\n\tmoved\n")

	k.Put("binary", "x\x00")
	expect(t, k.Tool("edit", args{"file": "binary", "old": "x", "new": "y"}), failed, "binary")
}

func TestMultiedit(t *testing.T) {
	k := start(t)
	multiedit := func(pairs ...string) events.ToolFinished {
		edits := []args{}
		for ; len(pairs) > 0; pairs = pairs[2:] {
			edits = append(edits, args{"old_string": pairs[0], "new_string": pairs[1]})
		}
		return k.Tool("multiedit", args{"file_path": "new/f", "edits": edits})
	}
	expect(t, multiedit("", "a\n", "b", "c"), failed, "edit 2 of 2")
	if k.Has("new") {
		t.Error("a failed edit left a folder")
	}
	expect(t, multiedit("", "a b\n", "a", "c"), ok, "Created")
	expect(t, multiedit(), failed, "edits")
	expect(t, multiedit("", "again"), failed, "already exists")
	expect(t, multiedit("b", "d", "", "x"), failed, "first")
	expect(t, multiedit("b", "c", "c", "d"), failed, "not unique")
	expect(t, multiedit("b", "d", "d", "e"), ok, "2 replacements")
	expectFile(t, k.Site, "new/f", "c e\n")
}

func TestBackups(t *testing.T) {
	k := start(t)
	k.Put("f", "0")
	kamajitest.Must(t, os.Chmod(k.Path("f"), 0o600))
	expect(t, k.Tool("edit", args{"file": "f", "old": "absent", "new": "x", "backup": true}), failed)
	for n := range 2 {
		kamajitest.Must(t, os.Chtimes(k.Path("f"), time.Time{}, time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)))
		expect(t, k.Tool("edit", args{"file": "f", "old": fmt.Sprint(n), "new": fmt.Sprint(n + 1), "backup": true}),
			ok, "Backup: f.backup.20260102-030405")
	}
	expectFile(t, k.Site, "f.backup.20260102-030405", "0")
	expectFile(t, k.Site, "f.backup.20260102-030405-2", "1")
	if info, _ := os.Stat(k.Path("f.backup.20260102-030405")); info.Mode() != 0o600 {
		t.Errorf("the backup has mode %v", info.Mode())
	}
}

func TestALargeFile(t *testing.T) {
	site, content := newSite(t), strings.Repeat("filler, filler, filler\r\n", 450_000)
	site.Put("f", content)
	view, write := step{
		tool: "view", input: `{"file_path":"f","limit":1}`,
	}, step{tool: "file_write", input: `{"file_path":"f","content":"small\n"}`}
	got := results(site,
		step{tool: "edit", input: `{"file":"f","old":"filler","new":"x"}`},
		step{tool: "file_append", input: `{"file_path":"f","content":"end\n"}`},
		step{meanwhile: func() { expectFile(t, site, "f", content+"end\r\n") }},
		view, step{meanwhile: func() { site.Put("f", content) }}, write, view, write)
	expect(t, got[0], failed, "10 MB")
	expect(t, got[3], failed, "has changed")
	expectFile(t, site, "f", "small\r\n")
}

func TestPlansCarryHashesAndResultsDiffs(t *testing.T) {
	site := newSite(t)
	site.Put("f", "\ufeffa\r\n")
	recorded := runSteps(site,
		step{tool: "replace_in_file", input: `{"path":"f","oldText":"a","newText":"b"}`},
		step{tool: "file_append", input: `{"file_path":"f","content":"c"}`},
		step{tool: "file_write", input: `{"file_path":"g","content":""}`})
	hash := func(content string) string { return events.ContentHash([]byte(content)) }
	started := kamajitest.Of[events.ToolStarted](recorded)
	for i, want := range []events.Edit{
		{Path: "f", Before: hash("\ufeffa\r\n"), After: hash("\ufeffb\r\n")},
		{Path: "f", Before: hash("\ufeffb\r\n"), After: hash(site.Get("f"))},
		{Path: "g", After: hash("")},
	} {
		if got := started[i].Edits; len(got) != 1 || got[0] != want {
			t.Errorf("call %d plans %+v, want %+v", i, got, want)
		}
	}
	if diff := kamajitest.Of[events.ToolFinished](recorded)[0].Diff; diff != "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\r\n+b\r\n" {
		t.Errorf("the diff is %q", diff)
	}
}

func TestStaleOverwrites(t *testing.T) {
	view, write := step{
		tool: "view", input: `{"file_path":"f"}`,
	}, step{tool: "file_write", input: `{"file_path":"./f","content":"agent\n"}`}
	edit := step{tool: "replace_in_file", input: `{"path":"f","oldText":"first","newText":"second"}`}
	for name, c := range map[string]struct {
		steps   string
		refused bool
	}{
		"changed": {"view meddle write", true}, "tried twice": {"view meddle write write", true},
		"edited since":          {"view meddle edit write", true},
		"changed since written": {"view write meddle write", true},
		"read again":            {"view meddle view write", false},
		"own edit":              {"view edit write", false}, "touched": {"view touch write", false},
		"written before": {"remove write touch write", false}, "removed": {"view remove write", false},
	} {
		t.Run(name, func(t *testing.T) {
			site := newSite(t)
			site.Put("f", "first\n")
			known := map[string]step{
				"view": view, "write": write, "edit": edit,
				"meddle": {meanwhile: func() { site.Put("f", "first\nthe user's\n") }},
				"touch":  {meanwhile: func() { _ = os.Chtimes(site.Path("f"), time.Time{}, time.Now().Add(time.Hour)) }},
				"remove": {meanwhile: func() { _ = os.Remove(site.Path("f")) }},
			}
			var steps []step
			for word := range strings.FieldsSeq(c.steps) {
				steps = append(steps, known[word])
			}
			got := results(site, steps...)
			if !c.refused {
				expectFile(t, site, "f", "agent\n")
				return
			}
			expect(t, got[len(got)-1], failed, "has changed", "+the user's")
			if !strings.Contains(site.Get("f"), "the user's") {
				t.Error("the user's edit is lost")
			}
		})
	}
}

func TestNobodyIsAskedToApproveAStaleOverwrite(t *testing.T) {
	site := newSite(t)
	site.Flags["profile"] = []string{"ask"}
	site.Put("f", "first\n")
	got := results(site, step{tool: "view", input: `{"file_path":"f"}`}, step{meanwhile: func() { site.Put("f", "the user's\n") }},
		step{tool: "file_write", input: `{"file_path":"f","content":"agent\n"}`})
	expect(t, got[1], failed, "has changed", "+the user's") // a question would have ended as denied
}

func TestAFileThatWasNeverReadIsNotOverwritten(t *testing.T) {
	for _, profile := range []string{"ask", "dev"} {
		t.Run(profile, func(t *testing.T) {
			site := newSite(t)
			site.Flags["profile"] = []string{profile}
			site.Put("f", "mine\n")
			site.Put("g", "other\n")
			for _, result := range results(site,
				step{tool: "file_write", input: `{"path":"f","content":"x"}`},
				step{tool: "write_file", input: `{"path":"f","content":""}`},
				step{tool: "apply_patch", input: `{"input":"*** Begin Patch\n*** Add File: f\n+x\n*** End Patch"}`},
				step{tool: "apply_patch", input: `{"input":"*** Begin Patch\n*** Delete File: f\n*** Add File: f\n+x\n*** End Patch"}`},
				step{tool: "apply_patch", input: `{"input":"*** Begin Patch\n*** Update File: g\n*** Move to: f\n*** End Patch"}`},
			) {
				expect(t, result, failed, "have not read it") // a question would have ended as denied
			}
			expectFile(t, site, "f", "mine\n")
		})
	}
}

func TestAnOverwriteNeedsAReadOnlyIfSomethingIsLost(t *testing.T) {
	site := newSite(t)
	site.Put("empty", "")
	site.Put("same", "x")
	site.Put("edited", "a\nb\n")
	got := results(site,
		step{tool: "file_write", input: `{"path":"empty","content":"x"}`},
		step{tool: "file_write", input: `{"path":"same","content":"x"}`},
		step{tool: "replace_in_file", input: `{"path":"edited","old_string":"a","new_string":"c"}`},
		step{tool: "file_write", input: `{"path":"edited","content":"c"}`})
	for i, status := range []events.Status{ok, ok, ok, failed} {
		expect(t, got[i], status)
	}
}

func TestAnOverwriteOfAFileThatWasReadIsAskedAbout(t *testing.T) {
	site := newSite(t)
	site.Flags["profile"] = []string{"ask"}
	site.Put("f", "first\n")
	got := results(site, step{tool: "view", input: `{"path":"f"}`}, step{tool: "file_write", input: `{"path":"f","content":"x"}`})
	expect(t, got[1], events.StatusDenied)
}

func TestACommentNeverTakesThePlaceOfCode(t *testing.T) {
	k := start(t)
	const code = "def a():\n    return 1\n\ndef b():\n    return 2\n"
	k.Put("f.py", code)
	expect(t, k.Tool("file_write", "f.py|||def a():\n    return 3\n\n# ... rest unchanged ...\n"), failed, "rest unchanged", "in full")
	expect(t, k.Tool("edit", args{"path": "f.py", "old": "def b():\n    return 2", "new": "# (existing code)"}), failed, "in full")
	expect(t, k.Tool("apply_patch", patch("*** Update File: f.py", "-def b():", "-    return 2", "+# ...")), failed, "in full")
	expectFile(t, k.Site, "f.py", code)
}

func TestHowManyMatchesAnEditTakes(t *testing.T) {
	k := start(t)
	for _, c := range []struct {
		input args
		want  string
	}{
		{args{"old": "a", "new": "b"}, "b b"},
		{args{"old": "a", "new": "b", "replace_all": false}, "a a"},
		{args{"old_string": "a", "new_string": "b"}, "a a"},
		{args{"oldString": "a", "newString": "b"}, "a a"},
		{args{"oldText": "a", "newText": "b"}, "a a"},
		{args{"old_string": "a", "new_string": "b", "replaceAll": "True"}, "b b"},
		{args{"old_string": "a", "new_string": "b", "expected_replacements": 2}, "b b"},
		{args{"old_string": "a", "new_string": "b", "expected_replacements": 3}, "a a"},
	} {
		k.Put("f", "a a")
		c.input["file"] = "f"
		if result := k.Tool("edit", c.input); k.Get("f") != c.want || (result.Status == ok) != (c.want == "b b") {
			t.Errorf("%v left %q: %s", c.input, k.Get("f"), result.Output)
		}
	}
}

func TestAnOverwriteIsOfWhatWasApproved(t *testing.T) {
	site := newSite(t)
	call := &tool.Call{Workspace: site.Workspace, Scripted: true}
	bound, err := bind(t, files.Tools(), call, "file_write", "f|||agent")
	kamajitest.Must(t, err)
	preview, err := bound.Preview(t.Context())
	kamajitest.Must(t, err)
	call.Planned = preview.Edits
	site.Put("f", "made while the question was open")
	if _, err := bound.Run(t.Context()); err == nil || site.Get("f") == "agent" {
		t.Errorf("got %v", err)
	}
}

func TestAMaskIsNeverWritten(t *testing.T) {
	k := start(t)
	const mask = "[masked:OPENAI_API_KEY]"
	k.Put("f", "key="+key+"\ndebug=1\n")
	expect(t, k.Tool("view", "f"), ok, mask)
	expect(t, k.Tool("file_write", "f|||key="+mask+"\ndebug=0\n"), failed, "secret")
	expect(t, k.Tool("file_append", "g|||"+mask), failed, "secret")
	expect(t, k.Tool("edit", args{"file": "f", "old": "debug=1", "new": mask}), failed, "secret")
	expect(t, k.Tool("edit", args{"file": "f", "old": "key=" + mask, "new": "x"}), failed, "mask of a secret", "!sk-test")
	expect(t, k.Tool("edit", args{"file": "f", "old": "debug=1", "new": "debug=0"}), ok, "!sk-test")
	expectFile(t, k.Site, "f", "key="+key+"\ndebug=0\n")

	k.Put("notes", "It shows as "+mask+".\n")
	expect(t, k.Tool("edit", args{"file": "notes", "old": "shows", "new": "appears"}), ok)
}

func TestALinkToNothingIsJudgedByItsTarget(t *testing.T) {
	site := newSite(t)
	site.Flags["profile"] = []string{"ask"}
	site.Flags["allow"] = []string{"write(**)"}
	outside := filepath.Join(filepath.Dir(site.Workspace), "outside")
	kamajitest.Must(t, os.Symlink(outside, site.Path("link")))
	expect(t, site.Start(app.Services{}).Tool("file_write", "link|||x"), events.StatusDenied)
	if site.Has(outside) {
		t.Error("the write escaped")
	}
}

func TestPermissionToWriteIsNotPermissionToRead(t *testing.T) {
	site := newSite(t)
	site.Flags["deny"] = []string{"read(f)"}
	site.Put("f", "hunter2\n")
	got := results(site,
		step{tool: "replace_in_file", input: `{"path":"f","oldText":"hunter","newText":"x"}`},
		step{tool: "file_write", input: `{"file_path":"f","content":"new\n"}`})
	k := site.Start(app.Services{})
	got = append(got, k.Tool("apply_patch", patch("*** Update File: f", "*** Move to: g")),
		k.Tool("file_write", "f|||hunter3"), k.Tool("apply_patch", patch("*** Delete File: f")))
	for i, status := range []events.Status{events.StatusDenied, failed, events.StatusDenied, ok, ok} {
		expect(t, got[i], status, "!hunter")
		if got[i].Diff != "" {
			t.Errorf("call %d shows %s", i, got[i].Diff)
		}
	}
}

func TestEditsAtOnceAllLand(t *testing.T) {
	k := start(t)
	k.Put("f", rows(12))
	var all sync.WaitGroup
	for n := range 12 {
		all.Go(func() {
			expect(t, k.Tool("replace_in_file", args{"path": "f", "oldText": fmt.Sprintf("row%d.", n+1), "newText": "done"}), ok)
		})
	}
	all.Wait()
	expectFile(t, k.Site, "f", strings.Repeat("done\n", 12))
}

func BenchmarkPlanAnEdit(b *testing.B) {
	site, tools := kamajitest.NewSite(b), files.Tools()
	site.Put("f", strings.ReplaceAll(rows(700_000), "\n", "\r\n"))
	for name, old := range map[string]string{
		"once": "row350000.", "everywhere": "row", "loosely": "  row350000.\n  row350001.", "miss": "row350000.\nrwo",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				bound, err := bind(b, tools, &tool.Call{Workspace: site.Workspace}, "edit", args{"file": "f", "old": old, "new": "  new"})
				kamajitest.Must(b, err)
				if _, err := bound.Preview(b.Context()); (err != nil) != (name == "miss") {
					b.Fatal(err)
				}
			}
		})
	}
}
