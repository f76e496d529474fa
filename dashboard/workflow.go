package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/agents/workflow"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

func (d *dashboard) chooseWorkflow(query string) {
	p := d.pick(title("workflow"), "run", nil)
	p.pasted(query)
	list := func(context.Context) (workflow.Library, error) {
		return workflow.List(d.Config.ConfigDir, d.Config.Trust()), nil
	}
	fillLater(p, list, func(library workflow.Library) (items []item) {
		for _, flow := range library.List {
			var steps []string
			for _, step := range flow.Steps {
				steps = append(steps, step.ID)
			}
			items = append(items, item{
				label: styled.Of(styled.Plain, flow.Name), about: flow.Description, terms: flow.Name, note: flow.Source,
				detail: fmt.Sprintf("%s\nSteps: %s\nInputs: %s", flow.Description, strings.Join(steps, ", "),
					cmp.Or(flow.InputNames(), "none")),
				choose: func() { d.gatherInputs(flow, map[string]string{}) },
			})
		}
		for _, problem := range library.Problems {
			items = append(items, d.unusable("skipped", "has an error", problem))
		}
		return items
	})
}

// gatherInputs asks for each input in turn, and then runs the workflow.
func (d *dashboard) gatherInputs(flow workflow.Flow, given map[string]string) {
	if !d.idle(d.chat.session.ID) {
		return
	}
	if len(given) < len(flow.Inputs) {
		input := flow.Inputs[len(given)]
		p := d.promptFor(flow.Name+": "+input.Name, input.Description, func(value string) {
			given[input.Name] = value
			d.gatherInputs(flow, given)
		})
		p.optional = input.Default != nil
		if p.optional {
			p.pasted(text.Clean(*input.Default))
		}
		return
	}
	request := d.chat.request(d.chat.summary(), events.GoalWorkflow)
	var err error
	if request.Workflow, err = flow.Start(given); err != nil {
		d.showError(err)
		return
	}
	d.chat.start(request)
}
