package ledger

import (
	"cmp"
	"fmt"
	"hash/fnv"

	"github.com/kamaji/kamaji/events"
)

const maxChangedFiles = 1000

// Changed is the files that differ from what they were before a tree first changed them.
type Changed struct {
	// Originals has a digest of each one's first state, by path.
	Originals map[string]uint32 `json:"-"`
	// MoreFiles is set once a file was left out, because there were too many.
	MoreFiles bool `json:"-"`
}

func (c *Changed) fold(data events.Payload) {
	var files events.FileHistory
	switch data := data.(type) {
	case events.ToolFinished:
		files = data.FileHistory
	case events.HookFinished:
		files = data.FileHistory
	case events.FilesChanged:
		files = data.FileHistory
	case events.FilesDropped:
		files = data.FileHistory
	case events.TaskUpdated:
		*c, files = Changed{}, data.FileHistory
	case events.FilesUndone:
		if data.Acceptance == 0 { // or else the task's own files stay as they are
			files = data.FileHistory
		}
	case events.FilesRedone:
		if data.Acceptance == 0 {
			files = data.FileHistory
		}
	}
	for _, change := range files.Changes {
		original, listed := c.Originals[change.Path]
		switch {
		case change.Git, cmp.Or(change.After.Kind, change.Before.Kind) == events.Folder:
		case listed && original == digestOf(change.After):
			delete(c.Originals, change.Path)
		case listed:
		case len(c.Originals) == maxChangedFiles:
			c.MoreFiles = true
		case c.Originals == nil:
			c.Originals = map[string]uint32{change.Path: digestOf(change.Before)}
		default:
			c.Originals[change.Path] = digestOf(change.Before)
		}
	}
	c.MoreFiles = c.MoreFiles && len(c.Originals) > 0
}

func digestOf(state events.FileState) uint32 {
	digest := fnv.New32a()
	fmt.Fprint(digest, state.Kind, state.Mode, state.Hash)
	return digest.Sum32()
}
