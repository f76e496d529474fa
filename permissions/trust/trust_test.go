package trust

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s Store) put(t *testing.T, name, content string) {
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(s.Workspace, name)), 0o755))
	must(t, os.WriteFile(filepath.Join(s.Workspace, name), []byte(content), 0o644))
}

func (s Store) expect(t *testing.T, want string) {
	t.Helper()
	var states []string
	for _, file := range s.Files() {
		states = append(states, filepath.Base(file.Name)+" "+string(file.Status))
		if content, err := s.Read(file.Name); file.Status != Trusted && (content != nil || !errors.Is(err, ErrUntrusted)) ||
			file.Status == Trusted && err != nil {
			t.Errorf("reading %s, which is %s: %q, %v", file.Name, file.Status, content, err)
		}
	}
	if got := strings.Join(states, ", "); got != want {
		t.Errorf("%s, want %s", got, want)
	}
}

func TestTrustIsInTheContentThatWasShown(t *testing.T) {
	s := Store{StateDir: t.TempDir(), Workspace: t.TempDir()}
	if _, err := s.Read(ServersFile); !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
	s.put(t, ServersFile, "{}")
	s.put(t, ToolsFolder+"/sub/lint", "one")
	s.expect(t, ".mcp.json new, lint new")
	shown := s.Files()
	s.put(t, ToolsFolder+"/sub/lint", "swapped while the user was reading")
	must(t, s.Accept(shown))
	s.put(t, ConfigFile, "")
	s.expect(t, "config.toml new, .mcp.json trusted, lint changed")

	clone := Store{StateDir: s.StateDir, Workspace: t.TempDir()}
	clone.put(t, ServersFile, "{}")
	clone.expect(t, ".mcp.json new")
}

func TestWhatCannotBeReadIsNotTrusted(t *testing.T) {
	s := Store{StateDir: t.TempDir(), Workspace: t.TempDir()}
	s.put(t, ConfigFile, strings.Repeat("#", MaxFileSize+1))
	s.put(t, ToolsFolder+"/lint", "one")
	must(t, syscall.Mkfifo(filepath.Join(s.Workspace, ServersFile), 0o644))
	must(t, s.Accept(s.Files()))
	s.expect(t, "config.toml unreadable, .mcp.json unreadable, lint trusted")
	must(t, os.WriteFile(s.path(), []byte(`{"version":1,"files":`), 0o600))
	s.expect(t, "config.toml unreadable, .mcp.json unreadable, lint new")
}
