package project

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/skills/skill"
)

func TestImportsNestAndStayInTheRepository(t *testing.T) {
	files := map[string]string{
		"home/.claude/CLAUDE.md": "@~/notes.md", "home/notes.md": "", "outside.md": "", "repo/.git/config": "", "repo/.env": "",
		"repo/CLAUDE.md": "See @docs/a_b.md, **@bold.md#part**, me@no.md and @types/node.\n" +
			"`x @no.md`\n\n```\n@no.md\n```\n<!-- @no.md -->\n@../outside.md\n@link.md\n@.env\n@.git/config\n@gone.md\n@binary\n@0.md",
		"repo/docs/a_b.md": "@c.md @../CLAUDE.md", "repo/docs/c.md": "@a_b.md", "repo/bold.md": "", "repo/no.md": "",
		"repo/link.md": "->../outside.md", "repo/binary": "\x00", "repo/CLAUDE.local.md": "mine",
	}
	for i := range maxImportDepth + 1 {
		files[fmt.Sprintf("repo/%d.md", i)] = fmt.Sprintf("@%d.md", i+1)
	}
	root := writeFiles(t, files)
	found := ReadInstructions(skill.Library{Home: root + "/home"}, root+"/repo")
	var read []string
	for _, file := range found.Files {
		read = append(read, strings.TrimPrefix(strings.TrimPrefix(file.Path, root+"/"), "repo/"))
	}
	const want = "home/.claude/CLAUDE.md home/notes.md CLAUDE.md docs/a_b.md docs/c.md bold.md 0.md 1.md 2.md 3.md 4.md CLAUDE.local.md"
	if got := strings.Join(read, " "); got != want {
		t.Errorf("read %s", got)
	}
	causes := []string{"line 8:", "outside the repository", "secrets", "secrets", "no file gone.md", "not text", "imports deep"}
	if len(found.Skipped) != len(causes) {
		t.Fatalf("skipped %q", found.Skipped)
	}
	for i, cause := range causes {
		if !strings.Contains(found.Skipped[i], cause) {
			t.Errorf("%q lacks %q", found.Skipped[i], cause)
		}
	}
}

func TestACommandReachesTheFoldersThatItNames(t *testing.T) {
	root := writeFiles(t, map[string]string{
		"AGENTS.md": "", "a/AGENTS.md": "", "a/CLAUDE.md": "", "a/b/CLAUDE.md": "", "c/d/AGENTS.md": "", "my dir/AGENTS.md": "",
		"docs/agents.md": "", "node_modules/x/AGENTS.md": "",
	})
	for command, want := range map[string]string{
		"echo x >a/b/new/file":                 "a/AGENTS.md,a/b/CLAUDE.md",
		"cd c && sed -i s/x/y/ d/*.go":         "c/d/AGENTS.md",
		`python -c "open('a/x','w')"`:          "a/AGENTS.md",
		`touch "my dir/x" ` + root + "/c/d/x":  "c/d/AGENTS.md,my dir/AGENTS.md",
		"rm docs/x node_modules/x/y ../a/x c/": "",
	} {
		if got := strings.Join(InstructionsAlong(root, Reached(root, events.Effects{Command: command}, nil)), ","); got != want {
			t.Errorf("%s reaches %q, want %q", command, got, want)
		}
	}
}
