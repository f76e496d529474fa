package workflow

import (
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
)

// checkGraph also declares the inputs that steps use.
func (p *parser) checkGraph() error {
	g := graph{steps: map[string]events.WorkflowStep{}, before: map[string]map[string]bool{}}
	for _, step := range p.flow.Steps {
		if first, taken := g.steps[step.ID]; taken {
			return problem(step.Line, "the id %s is already that of the step on line %d", step.ID, first.Line)
		}
		g.steps[step.ID] = step
	}
	for _, step := range p.flow.Steps {
		if err := g.trace(step, nil); err != nil {
			return err
		}
	}
	for _, use := range p.uses {
		switch {
		case use.Input != "" && p.flow.input(use.Input) == nil:
			p.flow.Inputs = append(p.flow.Inputs, Input{Name: use.Input, line: use.line})
		case use.Step == "":
		case g.before[use.Step] == nil:
			return problem(use.line, "there is no step %q", use.Step)
		case !g.before[use.by][use.Step]:
			return problem(use.line, "the step %s uses %s without waiting for it; add it to needs", use.by, use.Step)
		}
	}
	return nil
}

type graph struct {
	steps  map[string]events.WorkflowStep
	before map[string]map[string]bool // all that each step waits for, directly or not
}

func (g graph) trace(step events.WorkflowStep, path []string) error {
	if g.before[step.ID] != nil {
		return nil
	}
	if at := slices.Index(path, step.ID); at >= 0 {
		return problem(step.Line, "the steps form a cycle: %s needs %s; remove one of these needs", strings.Join(path[at:], " needs "), step.ID)
	}
	before := map[string]bool{}
	for _, id := range step.Needs {
		needed, known := g.steps[id]
		if !known {
			return problem(step.Line, "the step %s needs %q, and there is no such step", step.ID, id)
		}
		if err := g.trace(needed, append(path, step.ID)); err != nil {
			return err
		}
		before[id] = true
		for earlier := range g.before[id] {
			before[earlier] = true
		}
	}
	g.before[step.ID] = before
	return nil
}
