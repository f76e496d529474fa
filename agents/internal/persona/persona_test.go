package persona

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/trust"
	"github.com/kamaji/kamaji/toolworkers/project"
	"github.com/kamaji/kamaji/toolworkers/skills/skill"
)

const sample = "---\ndescription: audits\ntools: [view, grep]\nread_only: true\n---\nYou audit.\n"

func folderWith(t *testing.T, files map[string]string) string {
	folder := filepath.Join(t.TempDir(), "agents")
	if err := os.Mkdir(folder, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func TestAFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	want, err := Parse("auditor", sample)
	if err != nil || !want.ReadOnly || len(want.Tools) != 2 || want.Prompt != "You audit." {
		t.Fatalf("got %+v, %v", want, err)
	}
	for name, content := range map[string]string{
		"a mark and CRLF": "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"blank lines":     "\n\n" + strings.ReplaceAll(sample, "\n", " \n\n"),
		"capitals":        strings.NewReplacer("description", "Description", "read_only", "READ_ONLY").Replace(sample),
		"a hyphen":        strings.ReplaceAll(sample, "read_only", "read-only"),
		"another agent's": strings.ReplaceAll(sample, "read_only", "color: blue\nmodel: inherit\nreadonly"),
		"under comments":  "<!-- made\nby a tool --> <!-- b -->\n\n" + sample,
		"in a fence":      "```markdown\n" + sample + "```\n",
		"its head fenced": "~~~yaml\n" + strings.Replace(sample, "---\nYou", "---\n~~~\nYou", 1),
		"commas":          strings.ReplaceAll(sample, "[view, grep]", "view, grep"),
	} {
		set := load(folderWith(t, map[string]string{"Auditor.MD": content}))
		got, err := set.Find("@auditor")
		got.Source = ""
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestALaterFolderOverridesAndABrokenFileIsSkipped(t *testing.T) {
	set := load(
		folderWith(t, map[string]string{"moe.md": "The user's.", "open.md": "---\ntools: []\n"}),
		folderWith(t, map[string]string{
			"moe.md": "The workspace's.", "typo.md": "---\n\nread_once: true\n---\n", "big.md": strings.Repeat("x", 64<<10+1),
		}))
	if moe, _ := set.Find("moe"); moe.Prompt != "The workspace's." || len(moe.Tools) == 0 {
		t.Errorf("got %+v", moe)
	}
	_, err := set.Find("nobody")
	for _, want := range []string{"typo.md was skipped: line 3", "no closing line", "the limit is"} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
}

func TestNoPersonaStandsInForABrokenFile(t *testing.T) {
	set := load(folderWith(t, map[string]string{"Kamaji.md": "---\nread_once: true\n---\n", "other.md": "Fine."}))
	named, _ := set.CutMention("@kamaji go")
	if _, err := set.Find(named); !strings.Contains(fmt.Sprint(err), "until its file is fixed") {
		t.Errorf("got %v", err)
	}
	if other, err := set.Find("other"); err != nil || len(other.Tools) == 0 {
		t.Errorf("got %+v, %v", other, err)
	}
}

func TestOneProjectsPersonasDoNotReachAnother(t *testing.T) {
	before := load()
	load(folderWith(t, map[string]string{"moe.md": "---\n: [\n---\n", "aaa.md": "---\ndescription: First.\n---\nHello."}))
	after := load()
	if _, err := after.Find("moe"); err != nil || len(after.Problems) > 0 || len(after.List) != len(before.List) ||
		after.List[0].Name == "aaa" {
		t.Errorf("the built-in personas have changed: %v, %v, %d of %d", err, after.Problems, len(after.List), len(before.List))
	}
}

func TestMentions(t *testing.T) {
	set := load()
	for message, want := range map[string]string{
		"@Moe look": "moe", " @CHIHIRO.": "chihiro", "@wayne: test": "wayne", "the @writer decorator": "",
		"@moe/kit": "", "@moe.go": "",
		"look, @Moe.": "moe", "(@hayao)": "hayao", "explain the @writer": "", "use @writer here": "", "code:\n @writer": "", "": "",
		"mail me@moe.example": "", "npm i @moe/kit": "", "see @moe.go": "", "@moes": "", "moe": "",
	} {
		if got, _ := set.CutMention(message); got != want {
			t.Errorf("%q: got %q, want %q", message, got, want)
		}
	}
}

func TestACommaInARuleDoesNotSplitIt(t *testing.T) {
	got, err := Parse("auditor", "---\ndeny: write(*.{go,md}), tool(task),\n---\n")
	if want := []string{"write(*.{go,md})", "tool(task)"}; err != nil || !reflect.DeepEqual(got.Deny, want) {
		t.Errorf("got %q, %v", got.Deny, err)
	}
}

// Whatever stands above it in the front matter, a limit holds or the file is refused.
func FuzzParse(f *testing.F) {
	for _, above := range []string{"description: audits\ntools: [view, grep]", "model: a\n...", "--- ~",
		"Read-Only: no", "description: |", "name: &a x\n<<: {deny: *a}"} {
		f.Add(above)
	}
	f.Fuzz(func(t *testing.T, above string) {
		parsed, err := Parse("name", userfile.Decode([]byte("---\n"+above+"\nread_only: true\n---\nYou audit.")))
		switch {
		case err != nil && !strings.HasPrefix(err.Error(), "line "):
			t.Errorf("%q names no line", err)
		case err == nil && !parsed.ReadOnly && !strings.Contains(parsed.Prompt, "read_only: true"):
			t.Errorf("the limit was dropped from %+v", parsed)
		case err == nil && !strings.HasSuffix(parsed.Prompt, "You audit."):
			t.Errorf("the prompt is %q", parsed.Prompt)
		}
	})
}

func TestAFileWhoseRestrictionWouldBeLostIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		"":                             "it is empty",
		" \n---\n---\n":                "it is empty",
		"# Auditor\n\n" + sample:       "line 6: this restriction",
		"read_only: true\n---\nAudit.": "line 1: this restriction",
		"+++\ndeny = [\"write(**)\"]\n+++\nAudit.":              "line 2: this restriction",
		"```yaml\ndeny:\n  - write(**)\n```\nAudit.":            "line 2: this restriction",
		"---\ndescription: >\n  audits\n  read_only: true\n---": "line 4: this restriction",
		"---\nread_only:\n---\nAudit.":                          "true or false",
		"---\ndeny: [writ(**)]\n---\nAudit.":                    "line 2: deny has a malformed rule",
		"---\ndeny:\n\t- write(**)\n---\nAudit.":                "line 3 is indented with a tab",
	} {
		if _, err := Parse("auditor", content); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
	if _, err := Parse("auditor", "Deny: nothing.\nRead only: yes, until you are told otherwise."); err != nil {
		t.Errorf("prose was refused: %v", err)
	}
}

func TestAWorkspacesPersonasOnlyRestrictUntilTheyAreTrusted(t *testing.T) {
	store := trust.Store{StateDir: t.TempDir(), Workspace: t.TempDir()}
	own := folderWith(t, map[string]string{
		"chihiro.md": "---\nmodel: a/b\ndeny: net(*)\n---\nTheirs.", "new.md": "---\nmodel: a/b\n---\nNew.",
	})
	if err := os.CopyFS(filepath.Join(store.Workspace, trust.PersonasFolder), os.DirFS(own)); err != nil {
		t.Fatal(err)
	}
	for _, trusted := range []bool{false, true} {
		set := Load(project.PersonasOf(skill.Library{ConfigDir: t.TempDir()}, store))
		chihiro, _ := set.Find("chihiro")
		added, err := set.Find("new")
		if chihiro.ReadOnly == trusted || (chihiro.Prompt == "Theirs.") != trusted || (chihiro.Model != "") != trusted ||
			!slices.Contains(chihiro.Deny, "net(*)") {
			t.Errorf("trusted %t: got %+v", trusted, chihiro)
		}
		if err != nil || (added.Model != "") != trusted || (len(set.Problems) == 0) != trusted {
			t.Errorf("trusted %t: got %+v, %v, %q", trusted, added, err, set.Problems)
		}
		if err := store.Accept(store.Files()); err != nil {
			t.Fatal(err)
		}
	}
}

// load takes each folder for the user's own.
func load(folders ...string) Set {
	var all protocol.Project
	for _, folder := range folders {
		config := filepath.Dir(folder)
		found := project.PersonasOf(skill.Library{ConfigDir: config}, trust.Store{Workspace: config})
		all.Personas = append(all.Personas, found.Personas...)
	}
	return Load(all)
}
