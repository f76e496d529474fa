package console

import (
	"context"
	"fmt"
	"io"
	"strings"

	"golang.org/x/term"
)

// Ask is [Terminal.Line] that ends with ctx, and can hide what is typed.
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
