package client

import "github.com/kamaji/kamaji/internal/protocol"

// PlanProfile returns the profile that an answer to a plan would give its session. It is empty if that stays as it is.
func PlanProfile(question Question, answer string) string {
	_, profile, approved := protocol.ReadPlanAnswer(question.Input, answer)
	if _, isPlan := question.Plan(); !isPlan || !approved {
		return ""
	}
	return profile
}
