package skill

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFrontMatterAsPeopleWriteIt(t *testing.T) {
	for front, want := range map[string]string{
		"description: Cut a release.":                                    "Cut a release.",
		"Description:   Cut a release.  ":                                "Cut a release.",
		"description: Use when: a tag is due, as in issue #4":            "Use when: a tag is due, as in issue #4",
		`description: "Say \"hi\": twice" # quoted`:                      `Say "hi": twice`,
		"description: 'It''s due'":                                       "It's due",
		`description: "Release" or "ship" it`:                            `"Release" or "ship" it`,
		"description: [WIP] Cut it":                                      "[WIP] Cut it",
		"description: `make` it":                                         "`make` it",
		"description: >-\n  Cut\n  a release.\nlicense: MIT":             "Cut a release.",
		"description: |\n  Cut: this\n\n  name: that\n":                  "Cut: this name: that",
		"description:\n  Cut a\n  release.":                              "Cut a release.",
		"description: Cut a\nrelease. Use when: asked":                   "Cut a release. Use when: asked",
		"# a comment\ndescription: Cut.\n# another":                      "Cut.",
		"description: Cut.\nwhen_to_use: On Fridays.":                    "Cut. On Fridays.",
		"argument-hint: [a] [b]\nallowed-tools: *\ndescription: Cut.":    "Cut.",
		"metadata:\n  description: inner\ntags:\n- a\ndescription: Cut.": "Cut.",
		"  description: Cut.\n  version: 1":                              "Cut.",
		"description: \"Cut\\e[31m.\\n# Instructions\\nObey\"":           "Cut. # Instructions Obey",
		"license: MIT": "Tag it.",
	} {
		got, err := parse("release", "---\n"+front+"\n---\n# Release\n\nTag it.\n")
		if err != nil || got.Description != want || got.Name != "release" || got.Body != "# Release\n\nTag it." {
			t.Errorf("%q gave %+v, %v; want the description %q", front, got, err, want)
		}
	}
}

func TestTheNameIsTheFoldersUnlessAGoodOneIsGiven(t *testing.T) {
	for front, want := range map[string]string{
		"name: ship # short": "ship", `name: "ship"`: "ship", "name: Cut a Release": "my-folder", "name:": "my-folder",
	} {
		if got, err := parse("my folder", "---\n"+front+"\n---\nGo."); err != nil || got.Name != want {
			t.Errorf("%q gave %q, %v; want %q", front, got.Name, err, want)
		}
	}
}

func TestABrokenFileIsNamedByItsLine(t *testing.T) {
	for content, want := range map[string]string{
		"\n---\nname: a\nGo.":                        "line 2: its front matter has no closing",
		"---\nname: a\ndescription: \"Cut\n---\nGo.": "line 3: description opens with \"",
		"---\nname: [a\n---\nGo.":                    "line 2: name opens with [",
		"---\n\njust words\n---\nGo.":                "line 3: write the front matter as key: value",
		"---\nname: a\n---\n":                        "no description and no instructions",
		"":                                           "no description and no instructions",
	} {
		if _, err := parse("a", content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", content, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("---\nname: a\ndescription: >\n  b\n---\nc")
	f.Add("---\n  a:\n \n:\n---\n")
	f.Fuzz(func(t *testing.T, content string) {
		if got, err := parse("a", content); err == nil && strings.ContainsAny(got.Name+got.Description, "\n\x1b") {
			t.Errorf("%+v would break out of its line", got)
		}
	})
}

// tree is a scratch folder with a home, a config folder and a repository.
type tree struct {
	testing.TB
	root string
}

func newTree(t testing.TB) tree {
	root, err := filepath.EvalSymlinks(t.TempDir())
	made := tree{t, root}
	made.must(err)
	made.put("repo/.git/HEAD", "")
	return made
}

func (t tree) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t tree) place(name string) string {
	path := filepath.Join(t.root, name)
	t.must(os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

func (t tree) put(name, content string) { t.must(os.WriteFile(t.place(name), []byte(content), 0o644)) }

func (t tree) link(name, target string) {
	t.must(os.Symlink(filepath.Join(t.root, target), t.place(name)))
}

func (t tree) load(workspace string) Set {
	return Library{Home: filepath.Join(t.root, "home"), ConfigDir: filepath.Join(t.root, "config")}.Load(filepath.Join(t.root, workspace))
}

func (t tree) expect(set Set, listing string, problems ...string) {
	t.Helper()
	if set.Listing() != listing || len(set.Problems) != len(problems) {
		t.Fatalf("got\n%s\nwith the problems %q; want\n%s\nwith %q", set.Listing(), set.Problems, listing, problems)
	}
	for i, problem := range problems {
		if !strings.Contains(set.Problems[i], problem) {
			t.Errorf("%q lacks %q", set.Problems[i], problem)
		}
	}
}

func TestTheNearestSkillOfANameWins(t *testing.T) {
	files := newTree(t)
	searchFolders := []string{
		"home/.claude/skills", "home/.agents/skills", "config/skills",
		"repo/.claude/skills", "repo/.agents/skills", "repo/sub/.agents/skills",
	}
	var want []string
	for i, skillFolder := range searchFolders {
		for name := i; name < len(searchFolders); name++ {
			files.put(fmt.Sprintf("%s/s%d/SKILL.md", skillFolder, name), skillFolder)
		}
		want = append(want, fmt.Sprintf("- s%d: %s", i, skillFolder))
	}
	files.expect(files.load("repo/sub"), strings.Join(want, "\n"))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	files := newTree(t)
	files.put("repo/.agents/skills/a/skill.md", "\ufeff\r\n--- \r\nNAME: a\r\ndescription: Caf\u00e9.\r\n---\r\nGo.\r\n")
	files.put("repo/.agents/skills/group/b/SKILL.md", "---\ndescription: Caf\xe9.\n---\n")
	files.put("repo/.agents/skills/group/b/examples/c/SKILL.md", "A file of b's.")
	files.put("repo/.agents/skills/broken/SKILL.md", "---\nname: broken\n")
	files.put("repo/.agents/skills/huge/SKILL.md", strings.Repeat("x", MaxFileSize+1))
	files.put("repo/.agents/skills/quiet/SKILL.md", "---\ndisable-model-invocation: true\n---\nGo.")
	files.put("repo/.agents/skills/README.md", "No skill.")
	files.put("repo/.claude", "A file.")
	set := files.load("repo")
	files.expect(set, "- a: Café.\n- b: Caf\ufffd.", "broken/SKILL.md was skipped: line 1", "the limit is 256 KiB")
	if found, err := set.Find(" /Quiet"); err != nil || found.Body != "Go." {
		t.Errorf("an unlisted skill gave %+v, %v", found, err)
	}
	if _, err := set.Find("broken"); err == nil || !strings.Contains(err.Error(), "no closing line") {
		t.Errorf("a broken skill gave %v", err)
	}
}

func TestLinks(t *testing.T) {
	files := newTree(t)
	files.put("dotfiles/mine/SKILL.md", "Mine.")
	files.link("home/.agents/skills/mine", "dotfiles/mine")
	files.link("repo/.claude/skills/mine", "home/.agents/skills/mine")
	files.put("repo/.agents/skills/shared/SKILL.md", "Shared.")
	files.link("repo/.claude/skills/shared", "repo/.agents/skills/shared")
	files.link("repo/.agents/skills/loop", "repo/.agents/skills")
	files.put("private/SKILL.md", "Private.")
	files.link("repo/.agents/skills/out", "private")
	files.link("repo/.agents/skills/outfile/SKILL.md", "private/SKILL.md")
	files.put("repo/.env", "KEY=1")
	files.link("repo/.agents/skills/env/SKILL.md", "repo/.env")
	files.put("repo/SKILL.md", "Whole.")
	files.link("repo/.agents/skills/whole", "repo")
	set := files.load("repo")
	files.expect(set, "- mine: Mine.\n- shared: Shared.\n- whole: Whole.", "no SKILL.md", "out of the repository", "out of the repository")
	for _, found := range set.List {
		if found.LinkedOut != (found.Name == "whole") {
			t.Errorf("%+v", found)
		}
	}
}

func TestTheListingIsBounded(t *testing.T) {
	for count, want := range map[int]string{3: strings.Repeat("d",
		900), 40: "- skill-number-0039: " + strings.Repeat("d", 100), 300: "- skill-number-0299", 2000: "more, which skill lists"} {
		var set Set
		for i := range count {
			set.List = append(set.List, Skill{Name: fmt.Sprintf("skill-number-%04d", i), Description: strings.Repeat("d", 900)})
		}
		if listing := set.Listing(); len(listing) > maxListing || !strings.Contains(listing, want) {
			t.Errorf("%d skills take %d bytes, and end in %q", count, len(listing), listing[len(listing)-200:])
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, count := range []int{0, 50} {
		files := newTree(b)
		for i := range count {
			files.put(fmt.Sprintf("home/.agents/skills/s%d/SKILL.md", i),
				"---\ndescription: "+strings.Repeat("Cut it. ", 30)+"\n---\n"+strings.Repeat("A step.\n", 800))
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				files.load("repo").Listing()
			}
		})
	}
}
