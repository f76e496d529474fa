// Package trust lets a workspace's own files only add restrictions, until
// the user has accepted their exact content.
package trust

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/atomicfile"
	"github.com/kamaji/kamaji/internal/userfile"
)

// What needs trust, relative to the workspace.
const (
	ConfigFile  = ".kamaji/config.toml"
	ServersFile = ".mcp.json"
	ToolsFolder = ".kamaji/tools"
	// These need it only to name a model, or to replace another of the same name.
	PersonasFolder  = ".kamaji/agents"
	WorkflowsFolder = ".kamaji/workflows"
	// ClaudeAgentsFolder needs it only to replace another persona.
	ClaudeAgentsFolder = ".claude/agents"
)

const MaxFileSize = 1 << 20

const formatVersion = 1

// ErrUntrusted reports a file that is new or has changed since it was trusted.
var ErrUntrusted = errors.New("it is not trusted; review it, then run `kamaji trust`")

// Store is what the user has trusted in one workspace.
type Store struct {
	StateDir  string
	Workspace string // absolute, with links resolved
	// ConfigDir and Home, if set, are where the user's own hooks are.
	ConfigDir, Home string
}

// record is the stored form. Files maps each trusted file to its content hash.
type record struct {
	Version   int               `json:"version"`
	Workspace string            `json:"workspace"`
	Files     map[string]string `json:"files"`
	Config    []byte            `json:"config,omitempty"` // the content of ConfigFile
}

func (s Store) path() string {
	return filepath.Join(s.StateDir, "trust", fmt.Sprintf("%x.json", sha256.Sum256([]byte(s.Workspace))))
}

// trusted returns the record. One that cannot be read, or is from a later release, trusts nothing.
func (s Store) trusted() record {
	var stored record
	content, err := os.ReadFile(s.path())
	if err != nil || json.Unmarshal(content, &stored) != nil || stored.Version != formatVersion {
		return record{}
	}
	return stored
}

// LastConfig returns the workspace's config as it was when it was last trusted, or nil.
func (s Store) LastConfig() []byte { return s.trusted().Config }

type Status string

const (
	Trusted    Status = "trusted"
	New        Status = "new"
	Changed    Status = "changed"
	Unreadable Status = "unreadable"
)

// File is one that needs trust, as it was when it was read.
type File struct {
	Name    string `json:"name"`
	Status  Status `json:"status"`
	Problem string `json:"problem,omitempty"` // why it is unreadable
	Content []byte `json:"-"`
	// Hooks is set if Content is only the file's hooks.
	Hooks bool `json:"hooks,omitempty"`
}

// Effect tells what a file does while it is not trusted.
func (f File) Effect() string {
	switch path.Dir(f.Name) {
	case PersonasFolder:
		return "replaces no persona and names no model"
	case WorkflowsFolder:
		return "replaces no workflow"
	}
	if strings.HasPrefix(f.Name, ClaudeAgentsFolder+"/") {
		return "replaces no persona"
	}
	if f.Hooks {
		return "its hooks do not run"
	}
	if f.Name == ConfigFile {
		return "ignored except for its restrictions"
	}
	return "ignored"
}

// Read returns a file's content if it is trusted. What was checked is what is
// returned, so use these bytes and do not open the file again: to run a script,
// run a private copy of them. The error is [fs.ErrNotExist] or [ErrUntrusted].
func (s Store) Read(name string) ([]byte, error) {
	file, found := s.inspect(name)
	switch {
	case !found:
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	case file.Status != Trusted:
		return nil, fmt.Errorf("%s: %w", name, ErrUntrusted)
	}
	return file.Content, nil
}

func (s Store) inspect(name string) (_ File, found bool) {
	content, err := userfile.ReadBytes(filepath.Join(s.Workspace, name), MaxFileSize)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return File{}, false
	}
	if err != nil {
		return File{Name: name, Status: Unreadable, Problem: err.Error()}, true
	}
	return File{Name: name, Status: s.statusOf(name, content), Content: content}, true
}

func (s Store) statusOf(name string, content []byte) Status {
	switch hash, known := s.trusted().Files[name]; {
	case hash == events.ContentHash(content):
		return Trusted
	case known:
		return Changed
	}
	return New
}

// maxTools bounds what a clone can make every start read.
const maxTools = 256

func (s Store) Files() []File {
	files := append(s.Settings(), HookSections(s.HookFiles())...)
	for _, folder := range []string{PersonasFolder, WorkflowsFolder} {
		entries, _ := os.ReadDir(filepath.Join(s.Workspace, folder)) // what cannot be listed is never trusted
		for _, entry := range entries {
			if file, found := s.inspect(folder + "/" + entry.Name()); found && file.Status != Unreadable && entry.Name()[0] != '.' {
				files = append(files, file)
			}
		}
	}
	agents, _ := userfile.MarkdownFiles(filepath.Join(s.Workspace, ClaudeAgentsFolder))
	for _, name := range agents {
		if file, found := s.inspect(ClaudeAgentsFolder + "/" + name); found && file.Status != Unreadable {
			files = append(files, file)
		}
	}
	return append(files, s.otherServers()...)
}

func (s Store) Trusts(name string, content []byte) bool {
	return s.trusted().Files[name] == events.ContentHash(content)
}

// Settings returns the config, the MCP servers and the tools.
func (s Store) Settings() []File {
	names := []string{ConfigFile, ServersFile}
	_ = fs.WalkDir(os.DirFS(s.Workspace), ToolsFolder, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // what cannot be listed is never trusted
		case len(names) >= maxTools:
			return fs.SkipAll
		case entry.IsDir() && (path.Base(name) == "node_modules" || path.Base(name) == "__pycache__"):
			return fs.SkipDir
		case !entry.IsDir():
			names = append(names, name)
		}
		return nil
	})
	var files []File
	for _, name := range names {
		if file, found := s.inspect(name); found {
			files = append(files, file)
		}
	}
	return files
}

// Accept trusts these files and no others, with the content that they have here:
// what the user was shown, whatever is on disk by now.
func (s Store) Accept(files []File) error {
	stored := record{Version: formatVersion, Workspace: s.Workspace, Files: map[string]string{}}
	for _, file := range files {
		if file.Status != Unreadable {
			stored.Files[file.Name] = events.ContentHash(file.Content)
		}
		if file.Name == ConfigFile {
			stored.Config = file.Content
		}
	}
	content, err := json.Marshal(stored)
	if err == nil {
		err = atomicfile.Write(s.path(), content)
	}
	if err != nil {
		return fmt.Errorf("cannot record the trust: %w", err)
	}
	return nil
}
