package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/permissions/rule"
)

// Finding is the outcome of one of the doctor's checks. Status is ok, warning or failed.
type Finding struct{ Check, Status, Detail string }

// showDoctor shows each finding as it is made.
func (d *dashboard) showDoctor(string) {
	if d.Doctor == nil {
		d.setStatus("The checks cannot be made from here; run `kamaji doctor`.")
		return
	}
	var rows [][]styled.Line
	tones := map[string]styled.Style{"ok": styled.Good, "warning": styled.Warn, "failed": styled.Bad}
	table := view.Layout(func(width int) []styled.Line { return styled.Table(rows, width, false) })
	working := view.Layout(func(int) []styled.Line { return []styled.Line{d.spinner().Add(styled.Faint, "Checking…")} })
	p := d.showPage(title("doctor"), view.Stack{table, working}, "")
	d.working.Go(func() {
		d.Doctor(d.ctx, func(f Finding) {
			d.queue.post(func() {
				rows = append(rows, append([]styled.Line{styled.Of(tones[f.Status], f.Status)}, labelled(f.Check, f.Detail)[0]...))
				p.source += fmt.Sprintf("%s %s: %s\n", f.Status, f.Check, f.Detail)
			})
		})
		d.queue.post(func() { p.content = table })
	})
}

// showPermissions lists all that decides whether this conversation's next call asks.
func (d *dashboard) showPermissions(string) {
	_, settings := d.nextTurnSettings()
	rows := labelled("Profile", d.profileInForce())
	if d.chat.plansFirst() {
		rows = append(rows, labelled("Plan first", "only reading, until you approve a plan")...)
	}
	add := func(name string, rules []string) {
		if len(rules) > 0 {
			rows = append(rows, labelled(name, strings.Join(rules, "\n"))...)
		}
	}
	add("Allowed", settings.Rights.Allow)
	add("Denied", settings.Rights.Deny)
	add("For this session", d.chat.tree.Grants)
	stored := func(context.Context) ([]rule.Entry, error) {
		return rule.Stored(d.Config.ConfigDir, d.Config.Workspace)
	}
	fetch(d, stored, func(entries []rule.Entry) {
		for _, entry := range entries {
			add("Always "+string(entry.Action), []string{entry.Rule.String() + " (" + entry.Source + ")"})
		}
		add("To change", []string{"`kamaji permissions allow`, `deny` and `revoke` change the stored rules"})
		p := d.showTable(title("permissions"), rows)
		p.keys = []binding{{"p", "choose the profile", func() { p.close(p); d.chooseProfile("") }}}
	})
}

// export writes the conversation to a new file, in the format that its extension names.
func (d *dashboard) export(name string) {
	session := d.chat.summary()
	if session.Events == 0 || d.Export == nil {
		d.setStatus("There is nothing to export yet.")
		return
	}
	name = cmp.Or(strings.Trim(name, `"'`), "kamaji-"+display.ShortID(session.ID)+".md")
	path := d.absolute(name)
	write := func(ctx context.Context) (string, error) {
		return name, writeNew(path, func(to io.Writer) error { return d.Export(ctx, session.ID, strings.ToLower(filepath.Ext(path)), to) })
	}
	fetch(d, write, func(name string) { d.statusMessage = styled.Of(styled.Good, "Exported to "+name+".") })
}

// writeNew replaces no file, and leaves none if it fails.
func writeNew(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return client.Invalid("%s exists; name another file after /export", path)
	} else if err != nil {
		return err
	}
	if err = errors.Join(write(file), file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

func (d *dashboard) showCost(string) {
	rows := labelled("In all", d.chat.tree.Spend.String())
	if team := d.chat.tree.Team(); len(team) > 1 {
		for _, agent := range team {
			rows = append(rows, labelled(cmp.Or(agent.Label, agent.Name), agent.Spend.String())...)
		}
	}
	d.showTable(title("cost"), append(rows, labelled("More", "/context shows the window, and `kamaji usage` totals all sessions")...))
}
