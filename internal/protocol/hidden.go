package protocol

import (
	"path/filepath"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// ListHidden tells which files' content must be kept from an agent and its record.
var ListHidden = bus.Endpoint[Standing, Hidden]{Subject: "permissions.hidden"}

// Hidden is the files that are protected or denied, less those that a rule allows.
type Hidden struct {
	// Inside and Outside are the patterns for the workspace, and for paths beyond it.
	Inside  []string `json:"inside,omitempty"`
	Outside []string `json:"outside,omitempty"`
	// Denied holds just the patterns of the deny rules.
	Denied []string `json:"denied,omitempty"`
}

// Matcher returns a test for paths as effects name them.
func (h Hidden) Matcher(workspace string) func(path string) bool {
	inside, outside := pathglob.New(workspace, h.Inside...), pathglob.New(workspace, h.Outside...)
	return func(path string) bool {
		if filepath.IsLocal(path) {
			return inside.Covers(path)
		}
		return outside.Covers(path)
	}
}
