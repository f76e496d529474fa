// Package workflow reads workflows: YAML graphs of tool steps and agent steps.
package workflow

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
)

// Flow is a workflow whose graph and templates are valid.
type Flow struct {
	Name        string                `json:"name"`
	Description string                `json:"description"`
	Source      string                `json:"source"` // its file, or "built-in"
	Inputs      []Input               `json:"inputs"`
	Steps       []events.WorkflowStep `json:"steps"`
}

// Input is a value that a workflow is given. One that a step uses need not be declared.
type Input struct {
	Name        string  `json:"name"`
	Description string  `json:"description,omitempty"`
	Default     *string `json:"default"` // null if it must be given

	line int
}

// Start returns the event that begins a run with the given inputs.
func (f Flow) Start(given map[string]string) (events.WorkflowStarted, error) {
	start := events.WorkflowStarted{Name: f.Name, Inputs: map[string]string{}, Steps: f.Steps}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if f.input(name) == nil {
			return start, bus.Invalid("the workflow %s has no input %q; it takes %s", f.Name, name, f.InputNames())
		}
	}
	for _, input := range f.Inputs {
		value, ok := given[input.Name]
		switch {
		case !ok && input.Default == nil:
			return start, bus.Invalid("%s: %w", f.Source,
				problem(input.line, "the input %q is missing; give it with --input %s=VALUE", input.Name, input.Name))
		case !ok:
			value = *input.Default
		}
		start.Inputs[input.Name] = value
	}
	return start, nil
}

// InputNames lists the inputs for a person, with the optional ones in brackets.
func (f Flow) InputNames() string {
	var names []string
	for _, input := range f.Inputs {
		if input.Default != nil {
			input.Name = "[" + input.Name + "]"
		}
		names = append(names, input.Name)
	}
	if names == nil {
		return "none"
	}
	return strings.Join(names, " ")
}

func (f Flow) input(name string) *Input {
	if at := slices.IndexFunc(f.Inputs, func(input Input) bool { return input.Name == name }); at >= 0 {
		return &f.Inputs[at]
	}
	return nil
}

func problem(line int, format string, values ...any) error {
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, values...))
}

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
		return problem(step.Line, "the steps form a cycle: %s needs %s; remove one of these needs",
			strings.Join(path[at:], " needs "), step.ID)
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
		maps.Copy(before, g.before[id])
	}
	g.before[step.ID] = before
	return nil
}
