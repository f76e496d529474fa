package console

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/term"
)

// IsTerminal reports whether a stream is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(interface{ Fd() uintptr })
	return ok && term.IsTerminal(int(file.Fd()))
}

// Terminal is where a person answers, a line at a time.
type Terminal struct {
	file  *os.File
	lines chan string
	// unfinished is set while the line that is being typed was begun before the prompt.
	unfinished atomic.Bool
}

// OpenTerminal returns the process's terminal, or nil if no person is watching
// one. Standard input may well be a pipe that holds the prompt.
func OpenTerminal() *Terminal {
	if !IsTerminal(os.Stdin) && !IsTerminal(os.Stderr) {
		return nil
	}
	file, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	return NewTerminal(file)
}

// NewTerminal takes an open terminal device.
func NewTerminal(file *os.File) *Terminal { return &Terminal{file: file} }

// prompt shows text and returns where its answer will arrive. The channel is closed
// at the end of input. What was typed before the prompt is no answer to it, and neither
// is the rest of a line that was begun before.
func (t *Terminal) prompt(shown string) <-chan string {
	select {
	case <-t.lines: // the answer to a question that was withdrawn
		t.lines = nil
	default:
	}
	t.unfinished.Store(endsInMidLine(t.takeTyped()))
	_, _ = io.WriteString(t.file, shown)
	if t.lines != nil { // the read for such a question is still waiting
		return t.lines
	}
	lines := make(chan string, 1)
	t.lines = lines
	go func() {
		defer close(lines)
		if line, err := t.readAnswerLine(); err == nil {
			lines <- line
		}
	}()
	return lines
}

// taken records that the line which prompt promised has been received.
func (t *Terminal) taken() { t.lines = nil }

// Ask asks for one line, and can hide what is typed. It fails at the end of input, or when ctx ends.
func (t *Terminal) Ask(ctx context.Context, question string, hidden bool) (string, error) {
	if hidden {
		return t.askHidden(ctx, question)
	}
	select {
	case line, ok := <-t.prompt(question):
		t.taken()
		if !ok {
			return "", io.EOF
		}
		return line, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (t *Terminal) askHidden(ctx context.Context, question string) (string, error) {
	descriptor := int(t.file.Fd())
	state, err := term.GetState(descriptor)
	if err != nil {
		return "", err
	}
	defer fmt.Fprintln(t.file)
	fmt.Fprint(t.file, question)
	var line []byte
	read := make(chan error, 1)
	go func() {
		var err error
		line, err = term.ReadPassword(descriptor)
		read <- err
	}()
	select {
	case err := <-read:
		return strings.TrimSpace(string(line)), err
	case <-ctx.Done():
		_ = term.Restore(descriptor, state)
		return "", ctx.Err()
	}
}

// Confirm asks a question whose answer is no unless it is yes.
func (t *Terminal) Confirm(ctx context.Context, question string) bool {
	line, _ := t.Ask(ctx, question+" [y/N] ", false)
	return strings.EqualFold(line, "y") || strings.EqualFold(line, "yes")
}
