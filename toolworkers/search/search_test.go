package search_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/toolworkers/search"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const key = "sk-test-0123456789abcdef"

type args = map[string]any

type project struct {
	*kamajitest.Kamaji
	t *testing.T
}

// newProject makes files that each hold "needle", each older than the one before.
func newProject(t *testing.T, names ...string) project {
	t.Parallel()
	site := kamajitest.NewSite(t)
	site.Env["OPENAI_API_KEY"] = key
	site.Flags["deny"] = []string{"read(private/**)", "read(**/*.key)"}
	for age, name := range names {
		site.Put(name, "needle\n")
		kamajitest.Must(t, os.Chtimes(site.Path(name), time.Time{}, time.Unix(int64(1e9-age), 0)))
	}
	return project{site.Play(scripted.Use("tree", "{}"), scripted.Say("done")), t}
}

func (p project) output(name string, input any) string {
	p.t.Helper()
	result := p.Tool(name, input)
	if result.Status != events.StatusOK {
		p.t.Errorf("%s %v: %s", name, input, result.Output)
	}
	return result.Output
}

func (p project) expect(name string, input any, want string) {
	p.t.Helper()
	if got := p.output(name, input); got != want {
		p.t.Errorf("%s %v gave:\n%.2000s\nwant:\n%s", name, input, got, want)
	}
}

func (p project) refuses(name string, input any, why string) {
	p.t.Helper()
	if result := p.Tool(name, input); result.Status != events.StatusError || !strings.Contains(result.Output, why) {
		p.t.Errorf("%s %v ended as %s: %s", name, input, result.Status, result.Output)
	}
}

// greps checks which files a search finds "needle" in, and their order.
func (p project) greps(input args, want ...string) {
	p.t.Helper()
	input["pattern"] = "needle"
	var got []string
	for line := range strings.Lines(p.output("grep", input)) {
		if name, ok := strings.CutSuffix(line, ":\n"); ok {
			got = append(got, name)
		}
	}
	if !slices.Equal(got, want) {
		p.t.Errorf("grep %v found %q, want %q", input, got, want)
	}
}

func TestGrepLines(t *testing.T) {
	p := newProject(t)
	p.Put("f", "\ufeffone\r\ntwo\r\né (two)\r\nfour\r\nfive\r\nsix\r\nseven two")
	p.expect("grep", "^one$\n", "Found 1 match\n\nf:\n  Line 1, Char 1: one")
	p.expect("grep", args{"pattern": "(two", "literal_text": true}, "Found 1 match\n\nf:\n  Line 3, Char 3: é (two)")
	p.expect("grep", args{"pattern": "(?i)TWO", "context": 1},
		"Found 3 matches\n\nf:\n  Line 1- one\n  Line 2, Char 1: two\n  Line 3, Char 4: "+
			"é (two)\n  Line 4- four\n  Line 6- six\n  Line 7, Char 7: seven two")
	p.expect("grep", "--files", "No matches found")
	p.Put("f", "\xff\xfew\x00i\x00d\x00e\x00")
	p.expect("grep", "wide", "Found 1 match\n\nf:\n  Line 1, Char 1: wide")
	p.Put("f", "caf\xe9 \x1b[2J")
	const label = "\n\n(Not UTF-8, so only ASCII is found and shown rightly, unless grep is given their \"encoding\": f)"
	p.expect("grep", "caf", "Found 1 match\n\nf:\n  Line 1, Char 1: caf\ufffd \\x1b[2J"+label)
	p.expect("grep", "café", "No matches found"+label)
	p.expect("grep", args{"pattern": "(?i)CAFÉ", "encoding": "cp1252"}, "Found 1 match\n\nf:\n  Line 1, Char 1: café \\x1b[2J")
	p.refuses("grep", "(two", "literal_text")
	p.refuses("grep", "", "empty")
	p.refuses("grep", "a\nb", "several lines")
	p.refuses("grep", args{"pattern": "a", "include": "*.{go"}, "not closed")
	p.refuses("grep", args{"pattern": "a", "path": "g"}, "does not exist")
}

func TestGrepTakesOtherAgentsFlags(t *testing.T) {
	p := newProject(t)
	p.Put("a.py", "one\r\nTwo\r\nthree twofold\r\nfour\r\n")
	p.Put("b.rs", "two\n")
	kamajitest.Must(t, os.Chtimes(p.Path("b.rs"), time.Time{}, time.Unix(1e9, 0)))
	const truncated = "\n\n(Results are truncated to 1 matches. Consider using a more specific path or pattern.)"
	for input, want := range map[string]string{
		`{"pattern":"two","-i":true,"-n":true,"-w":true,"type":"py","-B":1}`: "Found 1 match\n\n" +
			"a.py:\n  Line 1- one\n  Line 2, Char 1: Two",
		`{"pattern":"Two","-A":"1","output_mode":"content"}`: "Found 1 match\n" +
			"\na.py:\n  Line 2, Char 1: Two\n  Line 3- three twofold",
		`{"pattern":"two","ignoreCase":"True","output_mode":"count"}`:                "Files with matches: 2\na.py:2\nb.rs:1",
		`{"pattern":"two","output_mode":"files_with_matches","glob":["*.rs","*.c"]}`: "Files with matches: 1\nb.rs",
		`{"pattern":"two","-l":true,"exclude":"*.rs"}`:                               "Files with matches: 1\na.py",
		`{"pattern":"two","case_sensitive":false,"head_limit":1,"offset":1}`: "Found 3 matches\n\n" +
			"a.py:\n  Line 3, Char 7: three twofold" + truncated,
		`{"pattern":"two","-i":true,"offset":2}`: "Found 3 matches\n\nb.rs:\n  Line 1, Char 1: two",
		`{"pattern":"wo\\n.*?fold$","multiline":true}`: "Found 2 matches\n" +
			"\na.py:\n  Line 2, Char 2: Two\n  Line 3, Char 1: three twofold",
		`{"pattern":"one\\nTwo"}`: "No matches found\n\n(Lines are searched one by one; set multiline to match across them)",
	} {
		p.expect("grep", input, want)
	}
	p.refuses("grep", `{"pattern":"two","-v":true}`, `no argument "-v"`)
}

func TestHiddenFilesAreFoundIfGitTracksThem(t *testing.T) {
	p := newProject(t, ".github/workflows/ci.yml", "src/.eslintrc", ".env", ".ssh.key", ".venv/lib.py", ".untracked")
	for _, arguments := range [][]string{{"init", "-q"}, {"add", "-f", ".github", "src", ".env", ".ssh.key"}} {
		kamajitest.Must(t, exec.Command("git", append([]string{"-C", p.Workspace}, arguments...)...).Run())
	}
	p.Flags["profile"] = []string{"ask"}
	p.Kamaji = p.Start(app.Services{})
	p.greps(args{}, ".github/workflows/ci.yml", "src/.eslintrc")
	p.greps(args{"path": "src"}, "src/.eslintrc")
	p.expect("glob", "**/*", ".github/workflows/ci.yml\nsrc/.eslintrc")
	p.expect("search_files", "needle", ".github/workflows/ci.yml:1:needle\nsrc/.eslintrc:1:needle")
}

func TestWhatIsSearched(t *testing.T) {
	p := newProject(t, "src/b.tsx", "src/a.ts", "c.go", "built/d.ts", "cache/e.ts", ".github/f.yml", ".rc", "x.log")
	p.Put(".gitignore", "built/\ncache/*\n*.log\n")
	p.Put("binary", "needle\x00")
	kamajitest.Must(t, syscall.Mkfifo(p.Path("pipe"), 0o644))
	kamajitest.Must(t, os.Symlink(".", p.Path("loop")))
	p.greps(args{}, "src/b.tsx", "src/a.ts", "c.go")
	p.greps(args{"include": "*.{ts,tsx}"}, "src/b.tsx", "src/a.ts")
	p.greps(args{"include": "src/*.ts"}, "src/a.ts")
	p.greps(args{"include": "!*.ts*"}, "c.go")
	p.greps(args{"include": ".rc"}, ".rc")
	p.greps(args{"all": true}, "src/b.tsx", "src/a.ts", "c.go", "built/d.ts", "cache/e.ts", ".github/f.yml", ".rc", "x.log")
	for path, want := range map[string]string{
		"built": "built/d.ts", "cache": "cache/e.ts", ".github": ".github/f.yml", "x.log": "x.log", "binary": "binary",
	} {
		p.greps(args{"path": path}, want)
	}
	p.refuses("grep", args{"pattern": "a", "path": "pipe"}, "FIFO")
}

func TestGrepLimits(t *testing.T) {
	p := newProject(t, "older")
	p.Put("many", strings.Repeat("needle\n", 150))
	p.Put("large", strings.Repeat("filler\n", 150_000)+"needle")
	got := p.output("grep", "needle")
	if !strings.HasPrefix(got, "Found 151 matches") || strings.Count(got, "Line") != 100 ||
		!strings.Contains(got, "truncated to 100") || !strings.HasSuffix(got, "search it: large)") {
		t.Errorf("got:\n%s", got)
	}
	p.expect("grep", args{"pattern": "needle", "path": "large"}, "Found 1 match\n\nlarge:\n  Line 150001, Char 1: needle")
	p.expect("grep", args{"pattern": "needle", "path": "older"}, "Found 1 match\n\nolder:\n  Line 1, Char 1: needle")

	p.Put("min.js", strings.Repeat("h", 50)+key+strings.Repeat("é", 175_000)+"pin"+strings.Repeat("é", 175_000)+"tail")
	got = p.output("grep", args{"pattern": "pin", "include": "*.js"})
	if len(got) > 600 || !strings.Contains(got, "hh[masked") || !strings.Contains(got, "épiné") ||
		!strings.HasSuffix(got, "étail") || strings.Contains(got, "\uFFFD") {
		t.Errorf("got:\n%.2000s", got)
	}
}

func TestSearchFiles(t *testing.T) {
	p := newProject(t, "b", "a", "node_modules/m/i.js")
	p.expect("search_files", "ne+dle", "a:1:needle\nb:1:needle")
	p.expect("search_files", args{"query": "needle", "includeNodeModules": true}, "a:1:needle\nb:1:needle\nnode_modules/m/i.js:1:needle")
	p.expect("search_files", "absent", "No matches found.")
	p.Put("c", "x[0].f(y)\n"+strings.Repeat("row\n", 53))
	p.expect("search_files", "x[0].f(y)", "c:1:x[0].f(y)")
	p.expect("search_files", "f(", "c:1:x[0].f(y)")
	if got := p.output("search_files", "row"); !strings.HasSuffix(got, "c:51:row\n... (and 3 more matches)") {
		t.Errorf("got:\n%s", got)
	}
}

func TestGlob(t *testing.T) {
	p := newProject(t, "z.go", "in/deep/b.go", "in/a.rs", "test_1.go", ".github/ci.yml", "in/.rc", "built/c.go", "x.log", "two\nlines.txt")
	p.Put(".gitignore", "built/\n*.log\n")
	for pattern, want := range map[string]string{
		"*.go": "z.go test_1.go", "./**/*.go": "z.go in/deep/b.go test_1.go",
		"in/**/*.{go,rs}": "in/deep/b.go in/a.rs", "test_?.go": "test_1.go",
		"[xyz].*": "z.go", "*/*": "in/a.rs", "in/": "in/a.rs", "{in/deep,built}/*.go": "in/deep/b.go", p.Path("in/*.rs"): "in/a.rs",
		"**/.rc": "in/.rc", ".github/**": ".github/ci.yml", "**/.git*/*.yml": ".github/ci.yml",
		"built/*": "built/c.go", "x.log": "x.log", "*.txt": `"two\nlines.txt"`,
	} {
		p.expect("glob", pattern, strings.ReplaceAll(want, " ", "\n"))
	}
	p.expect("glob", args{"pattern": "deep/*", "path": "in"}, "in/deep/b.go")
	p.expect("glob", args{"pattern": "**/*.{yml,log}", "all": true}, ".github/ci.yml\nx.log")
	const hiddenFilesHint = "\n\n(Hidden and ignored files were left out; set all to take them too)"
	p.expect("glob", "**/*.yml", "No files found"+hiddenFilesHint)
	p.expect("grep", "built", "No matches found"+hiddenFilesHint)
	p.expect("glob", "*.rs", "No files found. **/*.rs looks in subdirectories too"+hiddenFilesHint)
	p.expect("glob", "inn/*", "No files found: inn does not exist. Did you mean in?")
	p.refuses("glob", "[a", "not closed")
	p.refuses("glob", args{"pattern": "*", "path": "z.go"}, "not a directory")
}

func TestAMistakeInAPatternGetsAHint(t *testing.T) {
	p := newProject(t, "app/[id]/page.tsx", "app/i/page.tsx", "app/lib/a.ts", "my notes.md", "notes.md.old")
	for _, include := range []string{"*.ts,*.md", "*.ts, *.md", "*.{ts,go} *.md", "*.ts|*.md"} {
		p.greps(args{"include": include}, "app/lib/a.ts", "my notes.md")
	}
	p.greps(args{"include": "my notes.md*"}, "my notes.md")
	p.greps(args{"include": "app/**.ts"}, "app/lib/a.ts")
	p.expect("glob", "app/[id]/*.tsx", "app/[id]/page.tsx\napp/i/page.tsx")
	p.expect("glob", "**.ts", "app/lib/a.ts")
	p.expect("glob", "**/lib", "No files found\n\n(Only directories match, which ls_tree lists: app/lib)")
	for want, input := range map[string]args{
		"nothing was searched": {"pattern": "needle", "include": ".ts"}, "Write a|b": {"pattern": `pin\|needle`},
	} {
		if got := p.output("grep", input); !strings.Contains(got, want) {
			t.Errorf("grep %v gave %q", input, got)
		}
	}
}

func TestListings(t *testing.T) {
	p := newProject(t, "README.md", "go.mod", "cmd/main.go", "cmd/a/b/deep.rs", "x.pyc", ".git/config", "built/out")
	p.Put(".gitignore", "built\n")
	kamajitest.Must(t, os.Symlink("cmd", p.Path("link")))
	p.expect("file_list", "", "DIR  .git/\nDIR  built/\nDIR  cmd/\nFILE .gitignore (6 bytes)\n"+
		"FILE go.mod (7 bytes)\nLINK link -> cmd\nFILE README.md (7 bytes)\nFILE x.pyc (7 bytes)")
	p.expect("list_files", args{"path": "link"}, "a/\nmain.go")
	p.expect("get_current_directory", args{"input": "ignored"}, "Current directory: "+p.Workspace)
	p.expect("ls_tree", args{"ignore": []string{"*.pyc", "link", "cmd/main.go"}},
		"📁 "+p.Workspace+
			"\n├── 📁 cmd/\n│   └── 📁 a/\n│       └── 📁 b/\n├── 📄 go.mod\n└── 📄 README.md")
	p.expect("tree", args{"path": "cmd", "max_depth": 1},
		"📁 "+p.Path("cmd")+"\n├── 📁 \x1b[34ma\x1b[0m\n└── 🐹 \x1b[36mmain.go\x1b[0m")
	if got := text.Clean(p.output("tree", args{"show_hidden": true, "max_depth": 4})); !strings.Contains(got, ".gitignore") ||
		!strings.Contains(got, "🦀 deep.rs") {
		t.Errorf("got:\n%s", got)
	}
	session, _ := p.Run("look")
	if got := kamajitest.Of[events.ToolFinished](p.Events(session))[0].Output; !strings.Contains(got, "├── ⚙️ go.mod\n") ||
		strings.Contains(got, "\x1b") {
		t.Errorf("a model got:\n%q", got)
	}
	p.refuses("file_list", "go.mod", "not a directory")
	p.refuses("ls_tree", "cdm", "Did you mean cmd?")
	p.refuses("tree", args{"max_depth": -1}, "max_depth")
}

func TestListingLimits(t *testing.T) {
	p := newProject(t, "z/last")
	for n := range 1010 {
		p.Put(fmt.Sprint("a/", n), "")
	}
	if got := p.output("ls_tree", ""); strings.Count(got, "── ") != 1000 ||
		!strings.Contains(got, "z/") || !strings.Contains(got, "1000 of 1013") {
		t.Errorf("ls_tree ends: %s", text.Tail(got, 300))
	}
	if got := p.output("glob", "**"); strings.Count(got, "a/") != 100 ||
		!strings.HasSuffix(got, "truncated to 100 files. Consider using a more specific pattern.)") {
		t.Errorf("glob ends: %s", text.Tail(got, 300))
	}
}

func TestWhatMayNotBeReadIsLeftOut(t *testing.T) {
	p := newProject(t, "open", "private/plans", "hush.key")
	p.Put("large.key", strings.Repeat("x", 2<<20))
	for name, input := range map[string]any{
		"grep": args{
			"pattern": "needle", "all": true,
		}, "search_files": "needle", "glob": "**/*", "file_list": "", "list_files": "", "ls_tree": "", "tree": "",
	} {
		if got := p.output(name, input); !strings.Contains(got, "open") || strings.Contains(got, "plans") || strings.Contains(got, ".key") {
			t.Errorf("%s gave:\n%s", name, got)
		}
	}
}

func TestAPatternThatLeavesTheWorkspaceIsJudged(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	site.Flags["profile"] = []string{"ask"}
	site.Put("../outside/file", "needle")
	site.Put("in/file", "")
	kamajitest.Must(t, os.Symlink("../outside", site.Path("link")))
	p := project{site.Start(app.Services{}), t}
	for _, pattern := range []string{"../outside/*", "link/*", filepath.Dir(site.Workspace) + "/**"} {
		if result := p.Tool("glob", pattern); result.Status != events.StatusDenied {
			t.Errorf("%s gave %s", pattern, result.Output)
		}
	}
	p.expect("glob", "*/../../outside/*", "No files found")
	p.expect("grep", "needle", "No matches found")
}

// FuzzTextForms runs every tool on any text, in a workspace that it stays within.
func FuzzTextForms(f *testing.F) {
	for _, seed := range []string{"", "d", "\x01", "**/{a,.b}", `\`, "(?i)a|", `\Qa`, "d/../*", "[^", ".{a", `{"path":"d"}`} {
		f.Add(seed)
	}
	site := kamajitest.NewSite(f)
	site.Put("d/.b", "")
	site.Put("d/a", "a\xff\n"+strings.Repeat("é", 300)+"a")
	tools := search.Tools(func(name string) string { return site.Env[name] })
	f.Fuzz(func(t *testing.T, input string) {
		raw, _ := json.Marshal(input)
		for _, candidate := range tools {
			call := &tool.Call{Workspace: site.Workspace}
			bound, err := candidate.Bind(call, raw)
			if err != nil || slices.ContainsFunc(bound.Plan.Effects.Reads, func(path string) bool {
				return filepath.IsAbs(path) || !site.Has(path)
			}) {
				continue
			}
			call.Approved = bound.Plan.Effects
			if result, err := bound.Run(t.Context()); err == nil && (result.Output == "" || text.Clean(result.Output) != result.Output) {
				t.Fatalf("%s gave %q", candidate.Name, result.Output)
			}
		}
	})
}
