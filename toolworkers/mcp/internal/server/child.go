package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/workspace/pathglob"
	"github.com/kamaji/kamaji/workspace/secrets"
)

// maxMessage bounds one message from a server.
const maxMessage = 16 << 20

var errTooLarge = fmt.Errorf("sent a message of more than %d MB", maxMessage>>20)

// child is a server's process. Its methods take a nil child for a remote server.
type child struct {
	runner   *process.Runner
	process  *process.Process
	input    *os.File
	messages *io.PipeReader
	log      *tail
	stopping chan struct{}
	stopOnce sync.Once
}

func (s *Server) spawn(ctx context.Context, l *link) (_ *child, err error) {
	spec := s.spec
	command := process.Command{Argv: append([]string{spec.Command}, spec.Args...), Dir: spec.Dir, Scope: process.Scope{Workspace: spec.Workspace}}
	for name, value := range spec.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	if spec.Sandbox {
		if command.Scope.Confinement, err = s.confine(ctx); err != nil {
			return nil, err
		}
		// What the user has named for the server stays in its sight.
		for _, path := range append(slices.Clone(command.Argv), spec.Dir) {
			if filepath.IsAbs(path) {
				command.Scope.Confinement.Readable = append(command.Scope.Confinement.Readable, pathglob.Quote(path))
			}
		}
	}
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	messages, sink := io.Pipe()
	// The sandbox keeps in sight the folders that the runner's environment names.
	runner := process.Folders{Others: spec.Private}.NewRunner(slices.Concat(spec.Environ, command.Env))
	c := &child{runner: runner, input: input, messages: messages, log: &tail{masks: s.masks}, stopping: make(chan struct{})}
	command.Stdin, command.Stderr = stdin, c.log
	command.Stdout = &sieve{messages: sink, noise: c.log, overflow: func() { s.fail(l, errTooLarge) }}
	if c.process, err = c.runner.Start(command); err != nil {
		c.runner.Close()
		_ = input.Close()
		if errors.Is(err, exec.ErrNotFound) {
			err = fmt.Errorf("%s is not on the PATH; install it, or give its full path in %s", spec.Command, spec.File)
		}
		return nil, err
	}
	go func() {
		<-c.process.Done()
		_ = sink.Close()
	}()
	if spec.MaxMemoryMB > 0 || spec.MaxCPUPercent > 0 {
		go c.hold(spec.Limits, func(why error) { s.fail(l, why) })
	}
	return c, nil
}

func (c *child) transport() sdk.Transport {
	return &sdk.IOTransport{Reader: c.messages, Writer: c.input, MaxLineLength: -1} // the sieve has the limit
}

// stop ends the input, which is how the protocol says goodbye, and then all that is
// left. Only a server that has answered is waited for.
func (c *child) stop(politely bool) {
	c.stopOnce.Do(func() {
		close(c.stopping)
		_, _ = c.input.Close(), c.messages.Close()
		if politely {
			c.exitsWithin(farewell)
		}
		c.runner.Close()
	})
}

func (c *child) exitsWithin(wait time.Duration) bool {
	if c == nil {
		return false
	}
	select {
	case <-c.process.Done():
		return true
	case <-time.After(max(wait, time.Millisecond)):
		return false
	}
}

func (c *child) exit() string {
	exit := c.process.Wait()
	if exit.Signal != 0 {
		return fmt.Sprintf("was ended by a signal (%s)", exit.Signal)
	}
	return fmt.Sprintf("exited with status %d", exit.Code)
}

func (c *child) lastWords() string {
	if c == nil || c.log.String() == "" {
		return ""
	}
	return ". It last printed:\n" + c.log.String()
}

// sieve passes on the lines that are messages. Servers print banners and logs
// between them, on which the SDK would give up.
type sieve struct {
	messages, noise io.Writer
	overflow        func()
	line            []byte
}

func (s *sieve) Write(written []byte) (int, error) {
	for piece := range bytes.Lines(written) {
		s.line = append(s.line, piece...)
		if len(s.line) > maxMessage {
			s.line = nil
			s.overflow()
		} else if bytes.HasSuffix(piece, []byte("\n")) {
			s.sort(bytes.TrimSpace(s.line))
			s.line = nil
		}
	}
	return len(written), nil
}

// sort also finds a message after a prompt or a progress bar that has no line end.
func (s *sieve) sort(line []byte) {
	if start := bytes.IndexByte(line, '{'); start >= 0 {
		if _, err := jsonrpc.DecodeMessage(line[start:]); err == nil && bytes.HasSuffix(line, []byte("}")) {
			_, _ = s.messages.Write(append(line[start:], '\n')) // it fails once the connection is over
			return
		}
	}
	_, _ = s.noise.Write(append(line, '\n'))
}

// tail keeps the end of what a server prints.
type tail struct {
	masks secrets.Set
	mu    sync.Mutex
	kept  []byte
}

func (t *tail) Write(written []byte) (int, error) {
	const keep = 16 << 10 // so much more than is shown that no half of a secret is
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, written...)
	if len(t.kept) > 2*keep {
		t.kept = bytes.Clone(t.kept[len(t.kept)-keep:])
	}
	return len(written), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(text.Clean(text.Tail(t.masks.Mask(string(t.kept)), 1000)))
}
