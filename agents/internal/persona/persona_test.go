package persona

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/internal/project"

	"github.com/kamaji/kamaji/internal/userfile"
)

const sample = "---\ndescription: audits\ntools: [view, grep]\nread_only: true\n---\nYou audit.\n"

func folderWith(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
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
		"commas":          strings.ReplaceAll(sample, "[view, grep]", "view, grep"),
	} {
		set := load(folderWith(t, map[string]string{"Auditor.MD": content}))
		got, err := set.Find("@auditor")
		if got.Source = ""; err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestALaterFolderOverridesAndABrokenFileIsSkipped(t *testing.T) {
	set := load(
		folderWith(t, map[string]string{"moe.md": "The user's.", "open.md": "---\ntools: []\n"}),
		folderWith(t, map[string]string{"moe.md": "The workspace's.", "typo.md": "---\n\nread_once: true\n---\n", "big.md": strings.Repeat("x", 64<<10+1)}))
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
	if _, err := set.Find(set.Mentioned("@kamaji go")); !strings.Contains(fmt.Sprint(err), "until its file is mended") {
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
	if _, err := after.Find("moe"); err != nil || len(after.Problems) > 0 || len(after.List) != len(before.List) || after.List[0].Name == "aaa" {
		t.Errorf("the built-in personas have changed: %v, %v, %d of %d", err, after.Problems, len(after.List), len(before.List))
	}
}

func TestMentions(t *testing.T) {
	set := load()
	for message, want := range map[string]string{
		"@Moe look": "moe", "look, @CHIHIRO.": "chihiro", "@nobody @wayne: test": "wayne", "(@hayao)": "hayao",
		"mail me@moe.example": "", "npm i @moe/kit": "", "see @moe.go": "", "@moes": "", "moe": "",
	} {
		if got := set.Mentioned(message); got != want {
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
	for _, above := range []string{"description: audits\ntools: [view, grep]", "model: a\n...", "--- ~", "Read-Only: no", "description: |", "name: &a x\n<<: {deny: *a}"} {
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

func load(folders ...string) Set { return Load(project.Personas(folders...)) }
