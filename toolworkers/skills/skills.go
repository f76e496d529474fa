// Package skills declares the tool that loads a skill.
package skills

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
	"github.com/kamaji/kamaji/toolworkers/skills/skill"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

// maxListed bounds the bundled files that a result names.
const maxListed = 50

type input struct {
	Name string `json:"name,omitempty" jsonschema:"empty lists them all"`
	File string `json:"file,omitempty" jsonschema:"one of its bundled files"`
}

// Tools returns the family's tools.
func Tools(library skill.Library) []*tool.Tool {
	return []*tool.Tool{tool.Define(tool.Definition[input]{
		Name: protocol.ToolSkill, Family: "kamaji", Kind: tool.Self,
		Description: "Load a skill's instructions, or a file that comes with it.",
		Synonyms:    map[string]string{"skill": "name", "path": "file"},
		FromText:    func(name string) (input, error) { return input{Name: strings.TrimSpace(name)}, nil },
		Subject:     func(in input) string { return in.Name + " " + in.File },
		Run: func(ctx context.Context, call *tool.Call, in input) (tool.Result, error) {
			set := library.Load(call.Request.Access.Project())
			if in == (input{}) {
				return tool.Result{Output: set.Describe()}, nil
			}
			found, err := set.Find(in.Name)
			if err != nil {
				return tool.Result{}, err
			}
			output, err := bundle{found, call}.load(ctx, in.File)
			return tool.Result{Output: output, Metadata: protocol.SkillLoaded{Name: found.Name, Folder: found.Folder, File: in.File}}, err
		},
	})}
}

// bundle is a skill as one call may see it.
type bundle struct {
	skill.Skill
	call *tool.Call
}

func (b bundle) load(ctx context.Context, file string) (string, error) {
	if file != "" {
		return b.read(ctx, file)
	}
	if own := b.rulePath(filepath.Base(b.Source)); !b.call.Host.Permits(ctx, events.Effects{Reads: []string{own}}, readRule(own)) {
		return "", fmt.Errorf("a deny rule covers %s", b.Source)
	}
	output := fmt.Sprintf("The skill %s. Follow it for this task.\n\n%s", b.Name, b.Body)
	if files := b.files(ctx); len(files) > 0 {
		output += fmt.Sprintf("\n\n[Its paths are relative to %s. %s {\"name\":%q,\"file\":FILE} reads a bundled file:\n%s]",
			b.rulePath("."), protocol.ToolSkill, b.Name, strings.Join(files, "\n"))
	}
	return output, nil
}

// rulePath returns a bundled file's path in the form that rules use.
func (b bundle) rulePath(file string) string {
	return workspace.Rel(b.call.Workspace, filepath.Join(b.Folder, file))
}

func readRule(path string) string { return rule.ForPath(rule.Read, path).String() }

// mayRead treats the skill's folder as allowed in every profile. Deny rules and
// the protection of secret files still hold there.
func (b bundle) mayRead(ctx context.Context, file string) bool {
	if b.LinkedOut {
		return paths.MayRead(ctx, b.call, b.rulePath(file))
	}
	return b.call.Host.Permits(ctx, events.Effects{Reads: []string{b.rulePath(file)}}, readRule(b.rulePath(".")))
}

func (b bundle) files(ctx context.Context) (names []string) {
	count := 0
	_ = fs.WalkDir(os.DirFS(b.Folder), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, name == ".", strings.EqualFold(name, filepath.Base(b.Source)): // what cannot be listed is left out
		case entry.IsDir():
			if skill.IsSkipped(entry.Name()) {
				return fs.SkipDir
			}
		case count == maxListed:
			names = append(names, "and more")
			return fs.SkipAll
		case !skill.IsSkipped(entry.Name()):
			count++
			if _, err := b.locate(ctx, name); err == nil {
				names = append(names, paths.Show(name))
			}
		}
		return nil
	})
	return names
}

// locate resolves a file's links, and fails unless it is the skill's own.
func (b bundle) locate(ctx context.Context, file string) (string, error) {
	resolved, err := workspace.Locate(b.Folder, file)
	switch {
	case err != nil || !filepath.IsLocal(resolved):
		return "", fmt.Errorf("%s is not in the skill's folder; view reads other files", paths.Show(file))
	case !b.mayRead(ctx, resolved):
		return "", fmt.Errorf("%s may not be read without permission: it may hold secrets, or a rule or the profile withholds it",
			paths.Show(file))
	}
	return resolved, nil
}

func (b bundle) read(ctx context.Context, file string) (string, error) {
	resolved, err := b.locate(ctx, file)
	if err != nil {
		return "", err
	}
	content, err := userfile.ReadIn(b.Folder, resolved, skill.MaxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("the skill %s has no file %s; it has: %s", b.Name, paths.Show(file), strings.Join(b.files(ctx), ", "))
	}
	if err != nil {
		return "", err
	}
	if textfile.Sniff(content) == textfile.PDF {
		return "", fmt.Errorf("%s is a PDF, not text; %s. Its path is %s", paths.Show(file), textfile.PDFAdvice, b.rulePath(resolved))
	}
	if decoded := userfile.Decode(content); !strings.Contains(decoded, "\x00") {
		return decoded, nil
	}
	return "", fmt.Errorf("%s is not text; its path is %s", paths.Show(file), b.rulePath(resolved))
}
