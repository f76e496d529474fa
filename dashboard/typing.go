package dashboard

import (
	"slices"
	"time"

	"github.com/gdamore/tcell/v2"
)

// This file decides whether a key answers a dialog or is text for the draft.

// typingPause is how long the keyboard must rest before a key answers a dialog, and after
// a letter that does.
const typingPause = 500 * time.Millisecond

// take handles a key while the dialog is open.
func (g *dialog) take(event *tcell.EventKey) {
	key, when := keyName(event), event.When()
	g.noticed = true
	g.releaseHeld(when)
	if g.dialog != g {
		g.passOn(event)
		return
	}
	if len(g.held) > 0 && !continuesAnswer(g.held, key) {
		g.typeHeld()
	}
	switch {
	case press(g.alwaysBound(), key):
	case len(g.held) > 0:
		g.held = append(g.held, event)
	case g.drafting && when.After(g.shown.Add(typingPause)) && press(g.bindings(), key):
	case g.drafting || when.Before(g.acceptsKeysAt):
		g.passOn(event)
	case event.Key() == tcell.KeyRune && slices.ContainsFunc(g.bindings(), func(b binding) bool { return b.has(key) }):
		g.held = append(g.held, event)
	case press(g.bindings(), key):
	case g.reply != nil:
		g.reply.InputHandler()(event, nil)
	case event.Key() == tcell.KeyRune:
		g.passOn(event)
	}
}

// continuesAnswer reports whether a key belongs to the same answer as the pending before it.
func continuesAnswer(held []*tcell.EventKey, key string) bool {
	switch keyName(held[len(held)-1]) {
	case "h", "l", "←", "→":
		return slices.Contains([]string{"h", "l", "←", "→", "Enter"}, key)
	case "w", "W":
		return key == "1" || key == "2"
	}
	return false
}

// releaseHeld takes the held pending for an answer once nothing has followed them.
func (g *dialog) releaseHeld(now time.Time) {
	if len(g.held) == 0 {
		return
	}
	if due := g.held[len(g.held)-1].When().Add(typingPause); now.Before(due) {
		g.redrawAt(due)
		return
	}
	held := g.held
	g.held = nil
	for _, event := range held {
		if g.dialog == g {
			press(g.bindings(), keyName(event))
		}
	}
}

func (g *dialog) typeHeld() {
	held := g.held
	g.held = nil
	for _, event := range held {
		if event.Key() == tcell.KeyRune {
			g.passOn(event)
		}
	}
}

// passOn gives a key that is no answer to whatever the user was typing in.
func (g *dialog) passOn(event *tcell.EventKey) {
	g.noteTyping(event.When())
	key := keyName(event)
	switch topLayer := g.topLayer().(type) {
	case mainView:
		// Esc would interrupt the turn, and an arrow would put an old message in an empty draft.
		if key != "Esc" && (g.composer.empty() || !press(topLayer.bindings(), key)) && key != "Enter" && key != "Tab" {
			topLayer.typed(event)
		}
	case textInput:
		if event.Key() == tcell.KeyRune || event.Key() == tcell.KeyBackspace {
			topLayer.typed(event)
		}
	}
	g.followDraft()
}

func (g *dialog) pasted(pasted string) {
	g.typeHeld()
	now := time.Now()
	if g.reply != nil && !g.drafting && now.After(g.acceptsKeysAt) {
		g.reply.PasteHandler()(pasted, nil)
	} else if t, ok := g.topLayer().(textInput); ok {
		g.noteTyping(now)
		t.pasted(pasted)
		g.followDraft()
	}
}

func (g *dialog) noteTyping(when time.Time) {
	if later := when.Add(typingPause); later.After(g.acceptsKeysAt) {
		g.acceptsKeysAt = later
	}
}

// followDraft leaves the keys with a draft, if there is one. No answer is then preselected,
// so that one Enter too many chooses nothing.
func (g *dialog) followDraft() {
	g.drafting = g.hasDraft()
	if g.drafting {
		g.chosen = noChoice
	}
}

// hasDraft counts any view with a text field that is open over the conversation.
func (d *dashboard) hasDraft() bool {
	_, typing := d.topLayer().(textInput)
	return !d.composer.empty() && !d.covered() || typing && len(d.layers) > 0
}

// focusKeys move between a draft and the dialog.
func (g *dialog) focusKeys() []binding {
	switch {
	case g.drafting:
		return []binding{{"Tab", "go to the dialog", func() { g.drafting, g.acceptsKeysAt = false, time.Time{} }}}
	case g.hasDraft():
		return []binding{{"Tab", "back to the draft", g.followDraft}}
	}
	return nil
}
