package loop

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models"
)

// loadedSkill is a skill whose instructions the model was given.
type loadedSkill struct{ name, call, text string }

func (s *State) noteSkill(call *Call) {
	var loaded protocol.SkillLoaded
	if call.Start.Tool != protocol.ToolSkill || !passed(call) || json.Unmarshal(call.Result.Metadata, &loaded) != nil || loaded.File != "" {
		return
	}
	s.skills = slices.DeleteFunc(s.skills, func(skill loadedSkill) bool { return skill.name == loaded.Name })
	s.skills = append(s.skills, loadedSkill{name: loaded.Name, call: call.ID, text: call.Result.Output})
}

// skillFacts repeats the skills that are not among the kept messages, the newest
// first. Instructions are given whole or not at all.
func (s *State) skillFacts(kept []*models.Message, budget int) string {
	var facts strings.Builder
	for _, skill := range slices.Backward(s.skills) {
		switch {
		case slices.ContainsFunc(kept, func(m *models.Message) bool { return m.Answers.ID == skill.call }):
		case len(skill.text) <= budget:
			budget -= len(skill.text)
			fmt.Fprintf(&facts, "\n## A skill that you loaded\n<skill>\n%s\n</skill>\n", skill.text)
		default:
			fmt.Fprintf(&facts, "\nYou loaded the skill %s, which is too long to repeat. Load it again if the task still needs it.\n", skill.name)
		}
	}
	return facts.String()
}
