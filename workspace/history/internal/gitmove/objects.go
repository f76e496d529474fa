package gitmove

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/workspace/gitrepo"
	"github.com/kamaji/kamaji/workspace/worktree"
)

// Blob is a file in one of git's trees. The zero Blob is no file.
type Blob struct {
	ID               string
	Link, Executable bool
}

// Change is what a move does to a file.
type Change struct{ From, To Blob }

// Changes returns a move's changes by path from the top of the working tree. There are none if its objects are missing.
func (m Move) Changes(ctx context.Context, r gitrepo.Repository) map[string]Change {
	switch {
	case m.Merge:
		m.From = gitOutput(ctx, r, "merge-base", m.From, m.To)
	case m.From == "":
		m.From = gitOutput(ctx, r, "hash-object", "-t", "tree", "--stdin")
	}
	if m.Backward {
		m.From, m.To = m.To, m.From
	}
	changes := map[string]Change{}
	output, _ := worktree.Git(ctx, r, "diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--no-renames", m.From, m.To, "--").Output()
	for pair := range slices.Chunk(strings.Split(string(output), "\x00"), 2) {
		if fields := strings.Fields(strings.TrimPrefix(pair[0], ":")); len(pair) == 2 && len(fields) == 5 {
			changes[pair[1]] = Change{blobOf(fields[0], fields[2]), blobOf(fields[1], fields[3])}
		}
	}
	return changes
}

// gitOutput returns "" if git fails.
func gitOutput(ctx context.Context, r gitrepo.Repository, arguments ...string) string {
	output, _ := worktree.Git(ctx, r, arguments...).Output()
	return strings.TrimSpace(string(output))
}

// blobOf treats a submodule as no file.
func blobOf(mode, id string) Blob {
	if mode == "000000" || mode == "160000" {
		return Blob{}
	}
	return Blob{ID: id, Link: mode == "120000", Executable: mode == "100755"}
}

// Blobs reads blobs as they are stored, and runs no filter. It must be closed.
type Blobs struct {
	command   *exec.Cmd
	requests  io.WriteCloser
	responses *bufio.Reader
}

// OpenBlobs starts one git for any number of blobs.
func OpenBlobs(ctx context.Context, r gitrepo.Repository) (*Blobs, error) {
	b := &Blobs{command: worktree.Git(ctx, r, "cat-file", "--batch=%(objectsize)")}
	requests, inErr := b.command.StdinPipe()
	responses, outErr := b.command.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	b.requests, b.responses = requests, bufio.NewReader(responses)
	return b, b.command.Start()
}

// Read passes a blob's content to use, which need not read all of it.
func (b *Blobs) Read(id string, use func(content io.Reader, size int64) error) error {
	if _, err := fmt.Fprintln(b.requests, id); err != nil {
		return err
	}
	header, err := b.responses.ReadString('\n')
	var size int64
	if _, parseErr := fmt.Sscanf(header, "%d\n", &size); err != nil || parseErr != nil {
		return fmt.Errorf("git has no blob %s", id)
	}
	content := io.LimitReader(b.responses, size)
	err = use(content, size)
	_, rest := io.Copy(io.Discard, content)
	_, end := b.responses.ReadByte()
	return errors.Join(err, rest, end)
}

// Close ends git.
func (b *Blobs) Close() {
	_ = b.requests.Close()
	_ = b.command.Wait() // each answer was checked
}
