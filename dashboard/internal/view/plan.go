package view

import (
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/events"
)

// PlanLines lays out a plan, a step to a row unless it is to be shown in full.
func PlanLines(plan []events.PlanStep, width int, full bool) (lines []styled.Line) {
	for _, step := range plan {
		mark, style := styled.Of(styled.Faint, "○ "), styled.Plain
		switch step.State {
		case events.StepDone:
			mark, style = styled.Of(styled.Good, "✓ "), styled.Faint
		case events.StepDoing:
			mark, style = styled.Of(styled.Accent, "▶ "), styled.Bold
		}
		if full {
			lines = append(lines, styled.Labelled(mark, styled.Of(style, step.Text), width)...)
		} else {
			lines = append(lines, mark.Add(style, step.Text).Cut(width))
		}
	}
	return lines
}
