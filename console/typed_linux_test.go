package console

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// openPair returns a pseudo-terminal, and the keyboard and screen at its other end.
func openPair(t *testing.T) (*Terminal, *os.File) {
	user, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = user.Close() })
	_ = unix.IoctlSetPointerInt(int(user.Fd()), unix.TIOCSPTLCK, 0) // the open below fails if these do
	number, _ := unix.IoctlGetInt(int(user.Fd()), unix.TIOCGPTN)
	file, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return &Terminal{file: file}, user
}

func TestOtherTypingAnswersNoPrompt(t *testing.T) {
	for _, c := range []struct{ before, after string }{{"leave the file", "s\n"}, {"", "a\npasted line\n"}, {"a\n", ""}} {
		terminal, user := openPair(t)
		screen := bufio.NewReader(user)
		see := func(text string) {
			for shown := ""; !strings.HasSuffix(shown, text); {
				letter, err := screen.ReadByte()
				if err != nil {
					t.Fatal(err)
				}
				shown += string(letter)
			}
		}
		fmt.Fprint(user, c.before)
		see(strings.ReplaceAll(c.before, "\n", "\r\n"))
		answer := terminal.prompt("Allow? ")
		fmt.Fprint(user, c.after)
		if c.after != "" {
			see("Answer again: ")
		}
		fmt.Fprint(user, "d\n")
		if <-answer != "d" {
			t.Errorf("%q and %q made an answer", c.before, c.after)
		}
	}
}
