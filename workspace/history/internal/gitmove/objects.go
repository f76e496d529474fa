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

// Changes returns them by path, from the top of the working tree. A move that names
// what the repository lacks has none.
func (m Move) Changes(ctx context.Context, r gitrepo.Repository) map[string]Change {
	switch {
	case m.Merge:
		m.From = ask(ctx, r, "merge-base", m.From, m.To)
	case m.From == "":
		m.From = ask(ctx, r, "hash-object", "-t", "tree", "--stdin")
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

// ask returns "" if git fails.
func ask(ctx context.Context, r gitrepo.Repository, arguments ...string) string {
	output, _ := worktree.Git(ctx, r, arguments...).Output()
	return strings.TrimSpace(string(output))
}

// blobOf takes a submodule for no file.
func blobOf(mode, id string) Blob {
	if mode == "000000" || mode == "160000" {
		return Blob{}
	}
	return Blob{ID: id, Link: mode == "120000", Executable: mode == "100755"}
}

// Blobs reads them as they are stored: no filter is run. Close must follow.
type Blobs struct {
	command *exec.Cmd
	asks    io.WriteCloser
	answers *bufio.Reader
}

// OpenBlobs starts one git for any number of blobs.
func OpenBlobs(ctx context.Context, r gitrepo.Repository) (*Blobs, error) {
	b := &Blobs{command: worktree.Git(ctx, r, "cat-file", "--batch=%(objectsize)")}
	asks, noInput := b.command.StdinPipe()
	answers, noOutput := b.command.StdoutPipe()
	if err := errors.Join(noInput, noOutput); err != nil {
		return nil, err
	}
	b.asks, b.answers = asks, bufio.NewReader(answers)
	return b, b.command.Start()
}

// Read hands a blob's content to use, which need not read all of it.
func (b *Blobs) Read(id string, use func(content io.Reader, size int64) error) error {
	if _, err := fmt.Fprintln(b.asks, id); err != nil {
		return err
	}
	header, err := b.answers.ReadString('\n')
	var size int64
	if _, odd := fmt.Sscanf(header, "%d\n", &size); err != nil || odd != nil {
		return fmt.Errorf("git has no blob %s", id)
	}
	content := io.LimitReader(b.answers, size)
	err = use(content, size)
	_, rest := io.Copy(io.Discard, content)
	_, end := b.answers.ReadByte()
	return errors.Join(err, rest, end)
}

// Close ends git.
func (b *Blobs) Close() {
	_ = b.asks.Close()
	_ = b.command.Wait() // each answer was checked
}
