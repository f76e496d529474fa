package project

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/toolworkers/skills/skill"
)

func writeFiles(t *testing.T, files map[string]string) string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	for name, content := range files {
		path := filepath.Join(root, name)
		if err == nil {
			err = os.MkdirAll(filepath.Dir(path), 0o755)
		}
		if target, link := strings.CutPrefix(content, "->"); err == nil && link {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(content), 0o644)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestInstructionsRunFromTheUserDownToTheWorkspace(t *testing.T) {
	root := writeFiles(t, map[string]string{
		"user/AGENTS.md": "user", "AGENTS.md": "above the repository", "private": "not the repository's",
		"repo/.git/HEAD": "", "repo/AGENTS.md": "\ufeffroot\r\n", "repo/CLAUDE.md": "passed over",
		"repo/a/claude.md": "fallback", "repo/a/b/AGENTS.md": "->../../../private",
		"repo/a/b/c/AGENTS.md": "workspace", "repo/a/b/c/d/AGENTS.md": "below",
	})
	found := ReadInstructions(skill.Library{ConfigDir: root + "/user"}, root+"/repo/a/b/c").Files
	var texts []string
	for _, file := range found {
		texts = append(texts, file.Text)
	}
	if got := strings.Join(texts, ","); got != "user,root,fallback,workspace" {
		t.Errorf("got %q", got)
	}
}

func TestInstructionsThatAreTooLargeAreNamed(t *testing.T) {
	root := writeFiles(t, map[string]string{"AGENTS.md": strings.Repeat("x", maxInstructionsSize+1)})
	if found := ReadInstructions(skill.Library{}, root).Files; len(found) != 1 || !strings.Contains(found[0].Problem, "AGENTS.md has") {
		t.Errorf("got %v", found)
	}
}
