package dashboard

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/internal/version"
)

// chooseOption sets a choice to the value that was typed, or else asks for one.
func (d *dashboard) chooseOption(id, typed, present string, set func(string), options []display.Choice) {
	var items []item
	for _, o := range options {
		choose := func() { set(o.Value) }
		if strings.EqualFold(typed, o.Value) {
			choose()
			return
		}
		items = append(items, item{
			label: styled.Of(styled.Plain, o.Value), about: o.About, inUse: o.Value == present, terms: o.Value, choose: choose,
		})
	}
	d.pick(title(id), "select", items)
	if typed != "" {
		d.setStatus(fmt.Sprintf("%q is not among these.", typed))
	}
}

func (d *dashboard) chooseEffort(typed string) {
	_, settings := d.nextTurnSettings()
	set := func(effort string) {
		d.choices.effort = effort
		if d.chat.turn != nil {
			d.setStatus("That applies from the next turn.")
		}
	}
	d.chooseOption("effort", typed, settings.Effort, set, display.Efforts())
}

func (d *dashboard) chooseAgent(typed string) {
	present, _ := d.nextTurnSettings()
	p := d.pick(title("agents"), "select", nil)
	p.pasted(typed)
	fillLater(p, d.Client.Personas, func(personas client.Personas) (items []item) {
		d.info.personas = personas
		for _, persona := range personas.List {
			items = append(items, item{
				label: view.Name(persona.Name), about: persona.Description, inUse: persona.Name == present, terms: persona.Name,
				detail: describePersona(persona, d.sessionModel()), choose: func() { d.chat.agent = persona.Name },
			})
		}
		return items
	})
}

func describePersona(persona client.Persona, sessionModel string) string {
	facts := []string{persona.Source, cmp.Or(persona.Model, sessionModel, "no model")}
	if persona.ReadOnly {
		facts = append(facts, "read-only")
	}
	if len(persona.Deny) > 0 {
		facts = append(facts, "never "+strings.Join(persona.Deny, ", "))
	}
	return strings.Join(facts, " · ") + "\nTools: " + strings.Join(persona.Tools, ", ")
}

func (d *dashboard) showVersion(string) {
	build := version.Current()
	_, settings := d.nextTurnSettings()
	d.showTable(title("version"), labelled(
		"Version", build.Version,
		"Built with", build.Go+" for "+build.Platform,
		"Event format", strconv.Itoa(build.EventFormat),
		"Workspace", d.Config.Workspace,
		"State", d.Config.StateDir,
		"Session", d.chat.session.ID,
		"Model", cmp.Or(settings.Model, "none"),
		"Spent", d.chat.tree.Spend.String(),
	))
}
