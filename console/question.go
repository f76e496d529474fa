package console

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// choices is the prompt under a question.
func choices(question client.Question) string {
	if question.Permission == nil {
		return "Answer: "
	}
	if !display.ApprovalOf(question.Permission).CanGrant {
		return "[a] allow  [d] deny (or: d and why): "
	}
	return "[a] allow  [s] for the session  [w] always here  [u] always everywhere  [d] deny (or: d and why): "
}

func formatQuestion(question client.Question) string {
	asker := strings.Join(question.Askers, ", for ")
	if question.Permission == nil {
		shown := fmt.Sprintf("\n%s asks: %s\n", asker, question.Input.Question)
		for i, option := range question.Input.Options {
			shown += fmt.Sprintf("  %d. %s\n", i+1, option)
		}
		return text.Clean(shown) + choices(question)
	}
	approval := display.ApprovalOf(question.Permission)
	shown := fmt.Sprintf("\nPermission required: %s wants %s\n", asker, approval.Tool)
	call := []display.Fact{{Name: "Command", Value: approval.Command}, {Name: "Call", Value: approval.Title}}
	for _, fact := range append(call, approval.Facts...) {
		if fact.Value != "" {
			shown += fmt.Sprintf("  %-8s %s\n", fact.Name, strings.ReplaceAll(fact.Value, "\n", "\n           "))
		}
	}
	if body := approval.Diff + approval.Input; body != "" {
		shown += strings.TrimSuffix(prefixed("    ", strings.ReplaceAll(body, "\r\n", "\n")), "\n") + "\n"
	}
	return text.Visible(shown+approval.Coverage("Session and always allow")) + ".\n" + choices(question)
}

// readAnswer reports false for a line that answers nothing.
func readAnswer(question client.Question, line string) (client.Answer, bool) {
	answer := client.Answer{CallRef: question.CallRef, Decision: events.Allow}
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
		answer.Decision, answer.Always = events.AllowSession, client.ForWorkspace
	case "u", "everywhere":
		answer.Decision, answer.Always = events.AllowSession, client.ForUser
	case "d", "deny", "n", "no":
		answer.Decision, answer.Text = events.Deny, strings.TrimSpace(rest)
		return answer, true
	default:
		return answer, false
	}
	offered := answer.Decision == events.Allow || display.ApprovalOf(question.Permission).CanGrant
	return answer, offered && rest == "" // "a different way, please" is no approval
}
