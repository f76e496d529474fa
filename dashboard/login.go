package dashboard

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/gdamore/tcell/v2"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
)

// login asks for a provider's key. With no name it first lists the providers.
func (d *dashboard) login(provider string) {
	accounts, err := d.Client.Accounts(d.ctx)
	if err != nil {
		d.showError(err)
		return
	}
	if at := slices.IndexFunc(accounts, func(a client.Account) bool { return strings.EqualFold(a.Provider, provider) }); at >= 0 {
		d.push(&loginForm{dashboard: d, account: accounts[at]})
		return
	}
	var items []item
	for _, account := range accounts {
		row := item{label: styled.Of(styled.Plain, account.Provider), aside: display.AccountState(account)}
		row.choose = func() { d.push(&loginForm{dashboard: d, account: account}) }
		if !account.NeedsKey {
			row.choose = func() { d.pickModel(account.Provider, account.Provider) }
		}
		items = append(items, row)
	}
	d.pick("Choose a provider", "select", items)
}

// offerLogin lists the providers if a turn could not start and there is still no model.
func (d *dashboard) offerLogin() {
	if d.info.modelErr == nil || d.Client.Logins == nil {
		return
	}
	_, settings := d.nextTurnSettings()
	spawn(d, with(d.Client.Model, settings.Model), func(model client.ModelInfo, err error) {
		d.info.model, d.info.modelErr = model, err
		if err != nil && len(d.layers) == 0 {
			d.login("")
		}
	})
}

func (d *dashboard) logout(provider string) {
	if provider != "" {
		fetch(d, with(d.Client.Logout, provider), func(done client.LoggedOut) { d.setStatus(display.LoggedOut(done)) })
		return
	}
	p := d.pick("Remove a key", "remove", nil)
	p.empty = "No key is kept."
	fillLater(p, d.Client.Accounts, func(accounts []client.Account) (items []item) {
		for _, account := range accounts {
			if account.Stored {
				items = append(items, item{label: styled.Of(styled.Plain, account.Provider), choose: func() { d.logout(account.Provider) }})
			}
		}
		return items
	})
}

// loginForm takes a key. It has no text field, so the key is never drawn, copied or kept with the drafts.
type loginForm struct {
	*dashboard
	account client.Account

	entered string
	key     string // set once the workspace is asked for, which is then what is entered
	cancel  func() // set while the key is checked
	problem string
	done    *client.LoggedIn
}

func (f *loginForm) bindings() []binding {
	leave := binding{"Esc Ctrl+C", "close", func() { f.close(f) }}
	provider := f.account.Provider
	use := func() {
		f.close(f)
		f.useModel(provider)
	}
	switch {
	case f.cancel != nil:
		return []binding{leave}
	case f.done != nil:
		return []binding{{"Enter", "use its usual model", use}, {"Tab", "choose a model", func() {
			f.close(f)
			f.pickModel(provider, provider)
		}}, leave}
	case f.entered == "" && f.key == "" && f.account.KeyFrom != "":
		return []binding{{"Enter", "keep its key", use}, leave}
	}
	return []binding{
		{"Enter", "check", f.check},
		{"Ctrl+U", "clear", func() { f.entered = "" }},
		{"Backspace Backspace2 Ctrl+H", "", func() { f.entered = strings.ToValidUTF8(f.entered[:max(len(f.entered)-1, 0)], "") }},
		leave,
	}
}

func (f *loginForm) typed(event *tcell.EventKey) {
	if event.Key() == tcell.KeyRune {
		f.pasted(string(event.Rune()))
	}
}

func (f *loginForm) pasted(pasted string) {
	if f.cancel == nil && f.done == nil {
		f.entered, f.problem = f.entered+strings.TrimSpace(pasted), ""
	}
}

func (f *loginForm) check() {
	credential := client.Credential{Provider: f.account.Provider, Key: f.entered}
	if f.key != "" {
		credential.Key, credential.Workspace = f.key, f.entered
	}
	ctx, cancel := context.WithCancel(f.ctx)
	f.cancel, f.entered, f.problem = cancel, "", ""
	work := func(context.Context) (client.LoggedIn, error) { return f.Client.Login(ctx, credential) }
	spawn(f.dashboard, work, func(done client.LoggedIn, err error) {
		f.release()
		switch {
		case errors.Is(err, client.ErrNeedsWorkspace):
			f.key = credential.Key
		case err != nil:
			f.problem = err.Error()
		default:
			f.done, f.key = &done, ""
		}
	})
}

func (f *loginForm) release() {
	if f.cancel != nil {
		f.cancel()
		f.cancel = nil
	}
}

func (f *loginForm) draw(c canvas) {
	const frame = 4 // columns
	width := min(pickerWidth, c.width) - frame
	var lines []styled.Line
	for _, paragraph := range f.paragraphs(width) {
		lines = append(append(lines, styled.Wrap(paragraph, width)...), nil)
	}
	f.panel(c.centred(pickerWidth, len(lines)+1), "Log in to "+f.account.Provider).lines(lines)
}

func (f *loginForm) paragraphs(width int) []styled.Line {
	entry := styled.Of(styled.Accent|styled.Bold, "❯ ")
	var shown []styled.Line
	switch {
	case f.cancel != nil:
		return []styled.Line{f.spinner().Add(styled.Plain, "Checking the key…")}
	case f.done != nil && f.done.Unchecked != "":
		return []styled.Line{styled.Of(styled.Warn, strings.Join(display.LoggedIn(*f.done), " "))}
	case f.done != nil:
		return []styled.Line{styled.Of(styled.Good, "✓ ").Add(styled.Plain, strings.Join(display.LoggedIn(*f.done), " "))}
	case f.key != "":
		shown = []styled.Line{
			styled.Of(styled.Plain, "This key spans several workspaces. Paste the ID of one; it starts with wrkspc_."),
			entry.Add(styled.Plain, f.entered).Cut(width),
		}
	default:
		ask := styled.Of(styled.Plain, "Paste your API key. It is not shown.")
		if f.account.KeyFrom != "" {
			ask = styled.Of(styled.Plain, "It has a key, from "+f.account.KeyFrom+". Paste another, or keep that.")
		} else if f.account.KeyPage != "" {
			ask = ask.Add(styled.Faint, " Get one at "+f.account.KeyPage)
		}
		shown = []styled.Line{ask, entry.Add(styled.Plain, strings.Repeat("•", max(min(len(f.entered), width-2), 0)))}
	}
	if f.problem != "" {
		shown = append(shown, styled.Of(styled.Warn, f.problem))
	}
	return shown
}
