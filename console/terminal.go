package console

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/term"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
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
	return &Terminal{file: file}
}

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

// Line asks for one line, and reports false at the end of input.
func (t *Terminal) Line(question string) (string, bool) {
	line, ok := <-t.prompt(question)
	t.taken()
	return line, ok
}

// Confirm asks a question whose answer is no unless it is yes.
func (t *Terminal) Confirm(question string) bool {
	line, _ := t.Line(question + " [y/N] ")
	return strings.EqualFold(line, "y") || strings.EqualFold(line, "yes")
}

func permissionChoices(request *events.PermissionRequested) string {
	if len(request.Scope) == 0 {
		return "[a] allow  [d] deny (or: d and why): "
	}
	return "[a] allow  [s] for the session  [w] always here  [u] always everywhere  [d] deny (or: d and why): "
}

func wordQuestion(question protocol.Question) string {
	asker := strings.Join(question.Askers, ", for ")
	request := question.Permission
	if request == nil {
		shown := fmt.Sprintf("\n%s asks: %s\n", asker, question.Input.Question)
		for i, option := range question.Input.Options {
			shown += fmt.Sprintf("  %d. %s\n", i+1, option)
		}
		return text.Clean(shown) + "Answer: "
	}
	shown := fmt.Sprintf("\nPermission required: %s wants %s\n", asker, request.Tool)
	for _, fact := range append([]Fact{{"Command", request.Effects.Command}}, Facts(request)...) {
		if fact.Value != "" {
			shown += fmt.Sprintf("  %-8s %s\n", fact.Name, strings.ReplaceAll(fact.Value, "\n", "\n           "))
		}
	}
	if request.Diff != "" {
		shown += strings.TrimSuffix(prefixed("    ", strings.ReplaceAll(request.Diff, "\r\n", "\n")), "\n") + "\n"
	}
	return text.Visible(shown+Coverage("Session and always allow", request.Scope)) + ".\n" + permissionChoices(request)
}

// readAnswer reports false for a line that answers nothing.
func readAnswer(question protocol.Question, line string) (protocol.Answer, bool) {
	answer := protocol.Answer{CallRef: question.CallRef, Decision: events.Allow}
	if question.Permission == nil {
		answer.Text = line
		if n, err := strconv.Atoi(line); err == nil && n >= 1 && n <= len(question.Input.Options) {
			answer.Text = question.Input.Options[n-1]
		}
		return answer, line != ""
	}
	word, rest, _ := strings.Cut(line, " ")
	switch strings.ToLower(word) {
	case "a", "allow", "y", "yes":
	case "s", "session":
		answer.Decision = events.AllowSession
	case "w", "always":
		answer.Decision, answer.Always = events.AllowSession, protocol.ForWorkspace
	case "u", "everywhere":
		answer.Decision, answer.Always = events.AllowSession, protocol.ForUser
	case "d", "deny", "n", "no":
		answer.Decision, answer.Text = events.Deny, strings.TrimSpace(rest)
		return answer, true
	default:
		return answer, false
	}
	offered := answer.Decision == events.Allow || len(question.Permission.Scope) > 0
	return answer, offered && rest == "" // "a different way, please" is no approval
}
