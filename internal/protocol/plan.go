package protocol

import (
	"slices"
	"strings"
)

// A plan is put to the user as an ordinary question. An answer that is one of its options approves it,
// and may go on, from its second line, with the plan as the user edited it. Any other answer is feedback.
const (
	approvePlan  = "Approve the plan"
	withProfile  = ", and go on in the profile "
	planPreamble = "Approve this plan, or say what to change?\n\n"
)

// PlanDeclined ends a turn whose plan the user neither approved nor sent back.
const PlanDeclined = "the plan was not approved, so the agent goes on only reading"

// PlanQuestion asks for the approval of a plan. It also offers the profile that asks less than the turn's.
func PlanQuestion(plan, profile string) QuestionInput {
	question := QuestionInput{Question: planPreamble + plan, Options: []string{approvePlan}}
	switch profile {
	case "read-only":
		question.Options = append(question.Options, approvePlan+withProfile+"ask")
	case "ask":
		question.Options = append(question.Options, approvePlan+withProfile+"dev")
	}
	return question
}

// Plan returns the plan that a question asks to approve, if it is such a question.
func (q Question) Plan() (plan string, ok bool) {
	plan, ok = strings.CutPrefix(q.Input.Question, planPreamble)
	return plan, ok && slices.Contains(q.Input.Options, approvePlan)
}

// EditedPlan is the answer that takes an option for another text of the plan.
func EditedPlan(option, plan string) string { return option + "\n" + plan }

// ReadPlanAnswer returns the edited plan and the chosen profile, either of which may be empty.
func ReadPlanAnswer(question QuestionInput, answer string) (edited, profile string, approved bool) {
	answer = strings.TrimSpace(answer)
	if slices.Contains([]string{"y", "yes", "approve"}, strings.ToLower(answer)) {
		return "", "", true
	}
	option, edited, _ := strings.Cut(answer, "\n")
	_, profile, _ = strings.Cut(option, withProfile)
	return strings.TrimSpace(edited), profile, slices.Contains(question.Options, option)
}
