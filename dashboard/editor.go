package dashboard

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/internal/userfile"
)

// editDraft opens the draft in the user's editor.
func (d *dashboard) editDraft(string) {
	edited, err := d.edited(d.composer.text())
	if err != nil {
		d.showError(err)
		return
	}
	d.composer.set(text.Clean(strings.TrimRight(edited, "\r\n")))
}

func (d *dashboard) edited(draft string) (string, error) {
	folder, err := os.MkdirTemp("", "kamaji-draft")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	file := filepath.Join(folder, "message.md")
	if err := os.WriteFile(file, []byte(draft), 0o600); err != nil {
		return "", err
	}
	if err := d.runEditor(file); err != nil {
		return "", err
	}
	return userfile.Read(file, 32<<20)
}

// runEditor takes the variable for a command line, as git does.
func (d *dashboard) runEditor(file string) error {
	editor := cmp.Or(d.Config.Getenv("VISUAL"), d.Config.Getenv("EDITOR"), "vi")
	if err := d.runProgram("/bin/sh", "-c", editor+` "$@"`, "sh", file); err != nil {
		return fmt.Errorf("the editor failed (%s: %w); set VISUAL or EDITOR to one that works", editor, err)
	}
	return nil
}
