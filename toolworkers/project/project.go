// Package project reads what users have written for the agents of a workspace.
package project

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/trust"
	"github.com/kamaji/kamaji/toolworkers/skills/skill"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/filelinks"
	"github.com/kamaji/kamaji/workspace/secrets"
)

const maxPersonaSize = 64 << 10

// Read gathers a workspace's files, and the user's own from the library's folders.
func Read(library skill.Library, store trust.Store) protocol.Project {
	found := PersonasOf(library, store)
	found.Instructions = ReadInstructions(library, store.Workspace).Files
	found.Skills = library.Load(store.Workspace).Listing()
	found.System = runtime.GOOS
	return found
}

// PersonasOf reads just the user's personas, then the project's. In each scope, Kamaji's come after Claude Code's.
func PersonasOf(library skill.Library, store trust.Store) protocol.Project {
	p := personas{store: store}
	if filepath.IsAbs(library.Home) {
		p.addClaudes(library.Home)
	}
	users, own := filepath.Join(library.ConfigDir, "agents"), filepath.Join(store.Workspace, trust.PersonasFolder)
	p.addOwn(users)
	folders := userfile.FromRoot(store.Workspace)
	p.repository = folders[0]
	for _, folder := range folders {
		if folder != filepath.Clean(library.Home) {
			p.addClaudes(folder)
		}
	}
	if own != users {
		p.addOwn(own)
	}
	return p.Project
}

type personas struct {
	protocol.Project
	store      trust.Store
	repository string // empty while the user's own are read
}

func (p *personas) addOwn(folder string) {
	files, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		p.Unlisted = append(p.Unlisted, err.Error())
	}
	for _, file := range files {
		if strings.EqualFold(filepath.Ext(file.Name()), ".md") && !strings.HasPrefix(file.Name(), ".") {
			p.add(filepath.Join(folder, file.Name()), "")
		}
	}
}

func (p *personas) addClaudes(parent string) {
	folder := filepath.Join(parent, trust.ClaudeAgentsFolder)
	names, err := userfile.MarkdownFiles(folder)
	if err != nil {
		p.Unlisted = append(p.Unlisted, err.Error())
	}
	for _, name := range names {
		if !slices.Contains([]string{"readme.md", "claude.md", "agents.md"}, strings.ToLower(filepath.Base(name))) {
			p.add(filepath.Join(folder, name), protocol.FormatClaude)
		}
	}
}

func (p *personas) add(path string, format protocol.Format) {
	content, err := secrets.ReadForModel(path, maxPersonaSize)
	if err == nil && format != "" && p.repository != "" && !userfile.Within(p.repository, path) {
		err = errors.New("it is a link that leads out of the repository; copy the file in")
	}
	persona := fileOf(path, userfile.Decode(content), err)
	persona.Format = format
	if p.repository != "" {
		persona.Untrusted = !p.store.Trusts(workspace.Rel(p.store.Workspace, path), content)
		if target, linked := filelinks.Target(path); linked {
			persona.Target = target
		}
	}
	p.Personas = append(p.Personas, persona)
}

func fileOf(path, content string, err error) protocol.File {
	if err != nil {
		return protocol.File{Path: path, Problem: err.Error()}
	}
	return protocol.File{Path: path, Text: content}
}

const maxNamed = 3

// NamedFiles returns the first few of a workspace's files that a prompt names. Those with an @ are [Attachments].
func NamedFiles(root, prompt string, hidden func(path string) bool) (named []protocol.NamedFile) {
	separates := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`,;:?!()[]<>", r) }
	for word := range strings.FieldsFuncSeq(prompt, separates) {
		word = strings.TrimRight(word, ".")
		if !strings.ContainsAny(word, "./") || len(named) == maxNamed {
			continue
		}
		path, err := workspace.Resolve(root, word)
		if err != nil || !filepath.IsLocal(path) || hidden(path) {
			continue
		}
		if info, err := os.Stat(filepath.Join(root, path)); err == nil && info.Mode().IsRegular() {
			if file := (protocol.NamedFile{Path: path, Size: info.Size()}); !slices.Contains(named, file) {
				named = append(named, file)
			}
		}
	}
	return named
}
