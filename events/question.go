package events

import (
	"fmt"
	"strings"
)

func init() {
	register[QuestionAsked]()
	register[QuestionAnswered]()
}

// QuestionAsked is a question that an MCP server puts to a person during a call. It is open until
// it is answered, its call finishes, or the turn ends or is resumed.
type QuestionAsked struct {
	Call     string   `json:"call"` // see [QuestionCall]
	Server   string   `json:"server"`
	Question string   `json:"question"`
	Options  []string `json:"options,omitempty"`
}

// QuestionAnswered closes a [QuestionAsked].
type QuestionAnswered struct {
	Call     string   `json:"call"`
	Decision Decision `json:"decision,omitempty"` // empty if the question was withdrawn
	By       Decider  `json:"by,omitempty"`
	User     string   `json:"user,omitempty"`
	Text     string   `json:"text,omitempty"` // left out if it may be a secret
}

func (QuestionAsked) EventType() Type    { return "question.asked" }
func (QuestionAnswered) EventType() Type { return "question.answered" }

const questionInfix = "/question-"

// QuestionCall stands for the call in the events of one of its questions, so that a late answer cannot reach the next.
func QuestionCall(call string, number uint64) string { return fmt.Sprint(call, questionInfix, number) }

func isQuestionOf(id, call string) bool { return strings.HasPrefix(id, call+questionInfix) }
