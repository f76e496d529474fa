package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/permissions/rule"
)

// Setting is a value in force, in words and with no secret in it.
type Setting struct{ Name, Value, From string }

// showConfig lists the settings and the stored rules. Those that can change
// between turns are chosen here, and the others in the user's file.
func (d *dashboard) showConfig(query string) {
	agent, now := d.nextTurnSettings()
	live := map[string]struct {
		value, chosen string
		change        func(string)
	}{
		"model":   {now.Model, d.choices.model, d.chooseModel},
		"agent":   {agent, d.chat.agent, d.chooseAgent},
		"profile": {now.Rights.Profile, d.choices.profile, d.chooseProfile},
		"effort":  {now.Effort, d.choices.effort, d.chooseEffort},
	}
	var items []item
	for _, setting := range d.Settings {
		how, change := "Enter opens "+d.Config.UserFile()+" in your editor.", d.editConfig
		if l, ok := live[setting.Name]; ok {
			how, change, setting.Value = "Enter changes it for this run.", func() { l.change("") }, l.value
			if l.chosen != "" {
				setting.From = "your choice in this run"
			}
		}
		items = append(items, item{
			label: styled.Of(styled.Plain, setting.Name), about: cmp.Or(setting.Value, "-"), choose: change,
			detail: fmt.Sprintf("%s\nFrom: %s\n%s", setting.Value, setting.From, how),
		})
	}
	p := d.pick(title("config"), "change", items)
	p.wide = true
	p.pasted(query)
	stored := func(context.Context) ([]rule.Entry, error) {
		return rule.Stored(d.Config.ConfigDir, d.Config.Workspace)
	}
	fetch(d, stored, func(entries []rule.Entry) {
		for _, entry := range entries {
			about := fmt.Sprintf("From: %s\n`kamaji permissions revoke` takes it back.", entry.Source)
			row := d.unusable("always "+string(entry.Action), "", about)
			row.about = entry.Rule.String()
			items = append(items, row)
		}
		p.refill(items)
	})
}

// editConfig checks what was saved, so that a mistake shows now and not at the next start.
func (d *dashboard) editConfig() {
	err := os.MkdirAll(d.Config.ConfigDir, 0o700)
	if err == nil {
		err = d.runEditor(d.Config.UserFile())
	}
	if err == nil {
		_, err = config.Load(d.Config.Workspace, d.Config.Getenv, nil)
	}
	if err != nil {
		d.showError(err)
		return
	}
	d.setStatus("The config is valid. It applies from the next start.")
}
