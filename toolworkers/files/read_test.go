package files_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/toolworkers/files"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const ok, failed = events.StatusOK, events.StatusError

func rows(count int) string {
	var text strings.Builder
	for n := range count {
		fmt.Fprintf(&text, "row%d.\n", n+1)
	}
	return text.String()
}

func TestView(t *testing.T) {
	k := start(t)
	k.Put("n.txt", rows(3000))
	want := "📄 n.txt (lines 101-102 of 3000)\n\n   101│ row101.\n   102│ row102.\n\n(File has more lines. " +
		"Use offset=102 to continue)"
	for _, input := range []any{"n.txt:100:2", "\ufeffn.txt:100:2\r\n", args{"path": k.Path("n.txt"), "offset": "100", "limit": 2}} {
		if got := k.Tool("view", input).Output; got != want {
			t.Errorf("%v gave:\n%s", input, got)
		}
	}
	expect(t, k.Tool("view", "n.txt"), ok, "lines 1-2000 of 3000", "offset=2000", "!row2001.")
	expect(t, k.Tool("read", "n.txt:2999"), ok, "lines 3000-3000 of 3000", "!more lines")
	expect(t, k.Tool("view", "n.txt:3000"), failed, "ends at line 3000")
	expect(t, k.Tool("view", "n.txt:-1"), failed, "offset")
	expect(t, k.Tool("view", args{"file_path": "n.txt", "offset": 1 << 62, "limit": 1 << 62}), failed, "ends at line 3000")
	k.Put("empty", "")
	expect(t, k.Tool("view", "empty"), ok, "empty is empty")
}

func TestViewLimits(t *testing.T) {
	k := start(t)
	k.Put("wide", strings.Repeat("é", 2000)+"\n"+strings.Repeat("😀", 30_000)+"\n"+strings.Repeat("x", 1990)+key+"\n")
	expect(t, k.Tool("view", "wide"), ok, "é\n", "│ "+strings.Repeat("😀", 2000)+"...\n", "file_read gives them whole", "!sk-test")
	k.Put("big", rows(40_000))
	expect(t, k.Tool("view", "big"), failed, "250 KB", "offset and limit")
	expect(t, k.Tool("view", args{"file_path": "big", "offset": 0}), ok, "lines 1-2000 of 40000")
	expect(t, k.Tool("read", "big"), ok, "lines 1-2000 of 40000")

	k.Put("huge", strings.Repeat("filler, filler, filler\n", 500_000)+"last")
	expect(t, k.Tool("view", "huge:10:1"), ok, "lines 11-11 of a 10 MB file", "offset=11")
	expect(t, k.Tool("view", "huge:500000"), ok, "of 500001)", "500001│ last", "!more lines")
	expect(t, k.Tool("file_read", "huge"), failed, "10 MB", "view")
	expect(t, k.Tool("file_info", "huge"), ok, "lines: 500001")
}

func TestAPageFitsTheReader(t *testing.T) {
	site := newSite(t)
	site.Put("f", strings.Repeat(strings.Repeat("x", 99)+"\n", 2000))
	shown := results(site, step{tool: "view", input: `{"file_path":"f"}`})[0]
	expect(t, shown, ok, "!Clipped")
	next, _ := strconv.Atoi(regexp.MustCompile(`offset=(\d+)`).FindStringSubmatch(shown.Output)[1])
	if lines := strings.Count(shown.Output, "│"); lines != next || lines < 100 {
		t.Errorf("%d lines were shown, and the next page skips %d", lines, next)
	}
}

func TestEncodingsReadAlike(t *testing.T) {
	k := start(t)
	for _, content := range []string{"é\nb", "\ufeffé\r\nb\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00", "\xfe\xff\x00\xe9\x00\n\x00b"} {
		k.Put("f", content)
		expect(t, k.Tool("view", "f"), ok, "of 2)\n\n     1│ é\n     2│ b\n")
		expect(t, k.Tool("read_file", "f"), ok, "\n\né\nb\n")
		expect(t, k.Tool("file_read", "f"), ok, "é", "!\ufeff")
	}
}

func TestWhatCannotBeRead(t *testing.T) {
	k := start(t)
	k.Put("dir/binary", "a\x00b")
	kamajitest.Must(t, syscall.Mkfifo(k.Path("pipe"), 0o644))
	for _, name := range []string{"view", "read", "file_read", "read_file"} {
		for path, why := range map[string]string{
			"dir": "is a directory", "dir/binary": "binary", "pipe": "FIFO",
			"": "empty", "dir/binary/x": "is a file", "no": "does not exist",
		} {
			expect(t, k.Tool(name, args{"path": path}), failed, why)
		}
	}
	expect(t, k.Tool("file_info", "pipe"), ok, "FIFO", "!lines")
	expect(t, k.Tool("file_info", "dir"), ok, "type: directory")
	expect(t, k.Tool("file_info", "dir/binary"), ok, "size: 3 bytes", "encoding: binary", "!lines")
}

func TestAPDFIsNeverShownAsText(t *testing.T) {
	k := start(t)
	const pdf = "%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\n"
	k.Put("plain", pdf)
	k.Put("late.PDF", "Content-Type: application/pdf\n\n"+pdf)
	for _, name := range []string{"view", "read", "file_read", "read_file"} {
		for _, path := range []string{"plain", "late.PDF"} {
			expect(t, k.Tool(name, path), failed, "is a PDF", "pdftotext", "!Catalog")
		}
	}
	expect(t, k.Tool("grep", args{"pattern": "Catalog", "path": "plain"}), failed, "pdftotext")
	expect(t, k.Tool("grep", args{"pattern": "obj", "include": "plain"}), ok, "No matches")
	expect(t, k.Tool("edit", args{"path": "plain", "old": "Catalogue", "new": "x"}), failed, "!obj")
	k.Put("sniff.py", "MAGIC = b'%PDF-'\n")
	expect(t, k.Tool("view", "sniff.py"), ok, "MAGIC")
}

func TestANameIsFoundAsItLooks(t *testing.T) {
	site := newSite(t)
	const real, typed = "Re\u0301sume\u0301s/at 9.15\u202fAM.txt", "R\u00e9sum\u00e9s/at 9.15 AM.txt"
	site.Put(real, "one\n")
	site.Put("top\u00a0secret", "hunter2")
	site.Put("a\u00a0b", "")
	site.Put("a\u202fb", "")
	site.Flags["deny"] = []string{"read(top\u00a0secret)"}
	k := site.Start(app.Services{})
	expect(t, k.Tool("view", typed), ok, "one")
	expect(t, k.Tool("glob", "**/*9.15 AM*"), ok, real)
	expect(t, k.Tool("grep", args{"pattern": "one", "path": typed}), ok, "1 match")
	expect(t, k.Tool("edit", args{"path": typed, "old": "one", "new": "two"}), ok)
	expectFile(t, site, real, "two\n")
	expect(t, k.Tool("view", "top secret"), events.StatusDenied, "!hunter2")
	expect(t, k.Tool("view", "a b"), failed, `"a\u00a0b" or "a\u202fb"`)
}

func TestSuggestions(t *testing.T) {
	k := start(t)
	for _, name := range []string{"src/main.go", "src/README.md", "src/zebra.c"} {
		k.Put(name, "")
	}
	for given, want := range map[string]string{
		"src/mian.go": "src/main.go?", "src/readme": "src/README.md?", "scr/main.go": "mean src?", "src/other.py": "glob",
	} {
		expect(t, k.Tool("view", given), failed, want, "!zebra")
	}
}

func TestSuggestionsLeaveOutWhatMayNotBeRead(t *testing.T) {
	site := newSite(t)
	site.Flags["deny"] = []string{"read(plan.secret)"}
	site.Put("plan.secret", "")
	site.Put("plan.md", "")
	expect(t, site.Start(app.Services{}).Tool("view", "plan.txt"), failed, "plan.md", "!secret")
}

func TestImages(t *testing.T) {
	k := start(t)
	picture := func(width int) string {
		var encoded bytes.Buffer
		kamajitest.Must(t, png.Encode(&encoded, image.NewGray(image.Rect(0, 0, width, 2))))
		return encoded.String()
	}
	for name, c := range map[string]struct {
		content, says string
		images        int
	}{
		"a.png":        {picture(3), "PNG, " + fmt.Sprint(len(picture(3))) + " bytes, 3×2 pixels", 1},
		"misnamed.JPG": {picture(3), "PNG", 1},
		"wide.png":     {picture(9000), "scaled to 2000×1", 1},
		"cut.png":      {picture(3)[:12], "damaged", 0},
		"short.png":    {picture(3)[:45], "damaged", 0},
		"a.bmp":        {"BM\x00", "BMP", 0},
		"a.svg":        {"<svg/>", "SVG", 0},
	} {
		k.Put(name, c.content)
		result := k.Tool("read_image", name)
		expect(t, result, ok, c.says)
		if len(result.Images) != c.images || c.images == 1 && result.Images[0].MediaType != "image/png" {
			t.Errorf("%s gave %+v", name, result.Images)
		}
	}
	expect(t, k.Tool("view", "a.svg:0"), ok, "<svg/>")
}

func TestReadFile(t *testing.T) {
	k := start(t)
	k.Put("n.txt", rows(3000))
	expect(t, k.Tool("read_file", args{"path": "n.txt", "start_line": 2, "end_line": 3}),
		ok, "n.txt (lines 2-3 of 3000)\n\nrow2.\nrow3.\n", "!row4.")
	expect(t, k.Tool("read_file", args{"path": "n.txt", "start_line": 3000, "end_line": 3005, "show_line_numbers": true}),
		ok, "3000│ row3000.", "asked for 3000-3005")
	expect(t, k.Tool("read_file", args{"path": "n.txt", "start_line": 1001}), ok, "lines 1001-3000")
	expect(t, k.Tool("read_file", args{"path": "n.txt", "startLine": 11}), ok, "lines 11-510")
	expect(t, k.Tool("read_file", args{"path": "n.txt", "startLine": 11, "limit": 1}), ok, "lines 11-11")
	expect(t, k.Tool("read_file", args{"path": "n.txt", "start_line": 1000}), ok, "Not read", "start_line=1000 end_line=2999", "!row")
	expect(t, k.Tool("read_file", args{"path": "n.txt", "start_line": 5, "end_line": 4}), failed, "before")
	expect(t, k.Tool("read_file", args{"path": "n.txt", "start_line": -1}), failed, "start_line")
	expect(t, k.Tool("read_file", args{"path": "n.txt", "start_line": 3001}), failed, "ends at line 3000")

	k.Put("wide", strings.Repeat(strings.Repeat("é", 999)+"\n", 120))
	refused := k.Tool("read_file", "wide")
	expect(t, refused, ok, "lines: 120", "start_line=1 end_line=50", "start_line=101 end_line=120")
	if refused.Seen != nil {
		t.Error("a file that was not shown counts as seen")
	}
	expect(t, k.Tool("read_file", args{"path": "wide", "end_line": 50}), ok, "lines 1-50 of 120")
}

func TestOneLongLine(t *testing.T) {
	site := newSite(t)
	site.Put("min.js", "start"+strings.Repeat("é", 350_000)+"finish")
	got := results(site, step{tool: "file_read", input: `{"path":"min.js"}`}, step{tool: "read_file", input: `{"path":"min.js"}`})
	expect(t, got[0], ok, "start", "finish", "!\uFFFD")
	if len(got[0].Output) > 61_000 || got[0].Full.Size != 700_011 {
		t.Errorf("%d bytes were shown, and %d kept", len(got[0].Output), got[0].Full.Size)
	}
	expect(t, got[1], ok, "Line 1 alone", "file_read")
}

func view(b *testing.B, tools []*tool.Tool, root string, input any) string {
	bound, err := bind(b, tools, &tool.Call{Workspace: root}, "view", input)
	kamajitest.Must(b, err)
	result, err := bound.Run(b.Context())
	kamajitest.Must(b, err)
	return result.Output
}

func BenchmarkView2KB(b *testing.B) {
	site, tools := kamajitest.NewSite(b), files.Tools()
	site.Put("src/f.go", strings.Repeat("a line of forty bytes, give or take one\n", 50))
	b.ReportAllocs()
	for b.Loop() {
		view(b, tools, site.Workspace, args{"file_path": "src/f.go"})
	}
}

// BenchmarkView1GB views pages all through a file, and a line of 256 MB at its
// end. MB-allocated counts all that nine pages allocate, freed or not, and so
// bounds the extra memory.
func BenchmarkView1GB(b *testing.B) {
	site, tools := kamajitest.NewSite(b), files.Tools()
	file, err := os.Create(site.Path("big.log"))
	kamajitest.Must(b, err)
	const perBlock, blocks = 1 << 14, 768
	block := []byte(strings.Repeat(strings.Repeat("x", 63)+"\n", perBlock))
	for n := range 1024 {
		if n == blocks {
			block = bytes.Repeat([]byte("y"), len(block))
		}
		_, err := file.Write(block)
		kamajitest.Must(b, err)
	}
	kamajitest.Must(b, file.Close())
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for b.Loop() {
		for offset := 0; offset <= perBlock*blocks; offset += perBlock * blocks / 8 {
			if !strings.Contains(view(b, tools, site.Workspace, args{"file_path": "big.log", "offset": offset}),
				fmt.Sprint(offset+1, "│")) {
				b.Fatalf("the page at %d is wrong", offset)
			}
		}
	}
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N<<20), "MB-allocated")
}
