package console

import (
	"bufio"
	"io"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// pasteGap is how soon the rest of a paste follows its first line.
const pasteGap = 30 * time.Millisecond

// readAnswerLine returns the next line that was typed by itself, after the prompt.
func (t *Terminal) readAnswerLine() (string, error) {
	for {
		line, err := bufio.NewReader(t.file).ReadString('\n')
		if err != nil {
			return "", err
		}
		time.Sleep(pasteGap)
		more := t.takeTyped()
		if begunBefore := t.unfinished.Swap(endsInMidLine(more)); !begunBefore && strings.TrimSpace(more) == "" {
			return strings.TrimSpace(line), nil
		}
		_, _ = io.WriteString(t.file, "That was part of other typing, so it answers nothing. Answer again: ")
	}
}

// takeTyped removes and returns what has been typed and not read. Only in raw mode does
// a terminal give up a line that has not been ended.
func (t *Terminal) takeTyped() string {
	descriptor := int(t.file.Fd())
	if state, err := term.MakeRaw(descriptor); err == nil {
		defer func() { _ = term.Restore(descriptor, state) }()
	}
	defer func() { _ = discardInput(descriptor) }()
	// A descriptor of its own can be read without blocking, even while another read waits.
	own, err := unix.Open(t.file.Name(), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = unix.Close(own) }()
	typed := make([]byte, 4096)
	count, _ := unix.Read(own, typed)
	const endOfInput = "\x00\x04"
	return strings.Trim(string(typed[:max(count, 0)]), endOfInput)
}

func endsInMidLine(typed string) bool {
	return typed != "" && !strings.HasSuffix(typed, "\n") && !strings.HasSuffix(typed, "\r")
}
