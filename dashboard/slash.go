package dashboard

import (
	"strings"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
)

// This file has what can follow a leading slash: the built-in actions, and the user's own commands.

// ownCommands are command files, skills and MCP servers' prompts. They are listed when a slash is typed.
type ownCommands struct {
	list     []client.SlashCommand
	listedAt time.Time
}

// builtIn returns the action that a draft asks for, and its argument. A command of the user's may take one of an action's
// other names, such as /review, but not its id.
func (d *dashboard) builtIn(draft string) (_ action, argument string, found bool) {
	name, argument := client.CutSlash(draft)
	chosen, found := findAction(name)
	if found && !strings.EqualFold(chosen.id, name) {
		own, _ := d.Client.HasSlashCommand(d.ctx, name) // the error is that there is none
		found = !own
	}
	return chosen, argument, found
}

// sendable reports whether a draft is a prompt or a command that exists, and otherwise says why not.
func (d *dashboard) sendable(draft string) bool {
	name, _ := client.CutSlash(draft)
	if name == "" {
		return true
	}
	_, err := d.Client.HasSlashCommand(d.ctx, name)
	if err != nil {
		d.chat.tell(display.Problem, err.Error()+". Ctrl+P lists the built-in commands.")
	}
	return err == nil
}

func (d *dashboard) suggestCommands(word string) (found []suggestion) {
	const freshFor = 3 * time.Second
	if own := &d.info.commands; time.Since(own.listedAt) > freshFor {
		own.listedAt = time.Now()
		if d.Config.Remote {
			fetch(d, d.Client.SlashCommands, func(list []client.SlashCommand) { own.list = list })
		} else { // it is quick, and Enter may follow at once
			own.list, _ = d.Client.SlashCommands(d.ctx) // sending one reports a failure
		}
	}
	var names, about []string
	taken := map[string]bool{}
	for _, own := range d.info.commands.list {
		name := own.Name
		if a, clashes := findAction(name); clashes && strings.EqualFold(a.id, name) {
			name = map[bool]string{true: "user:", false: "project:"}[own.Personal] + name
		}
		taken[strings.ToLower(name)] = true
		names, about = append(names, name), append(about, display.AboutCommand(own))
	}
	for _, a := range actions() {
		for _, name := range a.names() {
			if !taken[name] && (word != "/" || name == a.id) {
				names, about = append(names, name), append(about, a.about)
			}
		}
	}
	for _, i := range rank(word[1:], names) {
		own := d.info.commands.list
		found = append(found, suggestion{word: "/" + names[i], about: about[i], takesArguments: i < len(own) && own[i].ArgumentHint != ""})
	}
	return found
}
