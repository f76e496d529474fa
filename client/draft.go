package client

import (
	"os"
	"path/filepath"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/workspace/worktree"
)

const maxDraft = 32 << 20

func (c *Client) draftFile() string {
	return filepath.Join(c.Config.StateDir, "drafts", events.ContentHash([]byte(c.Config.Workspace))[:32])
}

// KeepDraft stores an unsent message, with its secrets masked, for the next start in this workspace. An empty one removes it.
func (c *Client) KeepDraft(draft string) error {
	file := c.draftFile()
	if draft == "" {
		return os.RemoveAll(file)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return os.WriteFile(file, []byte(c.Config.Secrets().Mask(draft)), 0o600)
}

// KeptDraft returns that message, if there is one.
func (c *Client) KeptDraft() string {
	draft, _ := userfile.Read(c.draftFile(), maxDraft)
	return draft
}

// Branch names the workspace's git branch, or its commit if it is on none. It is empty outside a repository.
func (c *Client) Branch() string {
	head := worktree.Head(worktree.Find(c.Config.Workspace))
	if head.Branch == "" {
		return head.Commit[:min(len(head.Commit), 7)]
	}
	return head.Branch
}
