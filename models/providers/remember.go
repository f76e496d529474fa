package providers

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/kamaji/kamaji/internal/atomicfile"
	"github.com/kamaji/kamaji/internal/userfile"
)

// The choice has a file of its own, so that Kamaji never rewrites the user's config.
func (s *Set) rememberedFile() string { return filepath.Join(s.config.StateDir, "chosen-model") }

// Remember implements [models.Logins].
func (s *Set) Remember(model string) error {
	if err := atomicfile.Write(s.rememberedFile(), []byte(model+"\n")); err != nil {
		return fmt.Errorf("cannot remember the model: %w", err)
	}
	return nil
}

func (s *Set) remembered() string {
	name, _ := userfile.Read(s.rememberedFile(), 4<<10) // without it, a model is chosen afresh
	return strings.TrimSpace(name)
}
