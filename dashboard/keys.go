package dashboard

import (
	"slices"
	"strings"

	"github.com/gdamore/tcell/v2"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
)

const wheelRows = 3

// binding is something that keys do at the moment. The hints are made from the
// bindings, so they cannot promise a key that does nothing.
type binding struct {
	keys string // names as [keyName] gives them, with spaces between; a hint shows the first
	hint string // none keeps it out of the hints
	run  func()
}

func (b binding) has(key string) bool { return slices.Contains(strings.Fields(b.keys), key) }

// press runs the first binding of a key, and reports whether there was one.
func press(bindings []binding, key string) bool {
	at := slices.IndexFunc(bindings, func(b binding) bool { return b.has(key) })
	if at >= 0 {
		bindings[at].run()
	}
	return at >= 0
}

// hints formats as many of the bindings as fit.
func hints(bindings []binding, width int) (line styled.Line) {
	for i, b := range bindings {
		key, _, _ := strings.Cut(b.keys, " ")
		if slices.ContainsFunc(bindings[:i], func(earlier binding) bool { return earlier.has(key) }) {
			continue
		}
		hint := styled.Of(styled.Plain, key).Add(styled.Faint, " "+b.hint)
		if len(line) > 0 {
			hint = styled.Join(styled.Of(styled.Faint, " · "), hint)
		}
		if b.hint != "" && line.Width()+hint.Width() <= width {
			line = styled.Join(line, hint)
		}
	}
	return line
}

// scrolling binds the keys that move through a text, a page of rows at most.
func scrolling(scroll *view.Scroll, page int) []binding {
	page = max(page-1, 1)
	return []binding{
		{"↑↓ ↑ k", "scroll", func() { scroll.By(-1) }},
		{"↓ j", "", func() { scroll.By(1) }},
		{"PgUp", "", func() { scroll.By(-page) }},
		{"PgDn Space", "", func() { scroll.By(page) }},
		{"Home g", "", scroll.Home},
		{"End G", "", scroll.End},
	}
}

// keyName names a key as the help does.
func keyName(event *tcell.EventKey) string {
	key, held := event.Key(), event.Modifiers()
	name := tcell.KeyNames[key]
	switch {
	case key == tcell.KeyRune && event.Rune() == ' ':
		name = "Space"
	case key == tcell.KeyRune:
		name, held = string(event.Rune()), held&^tcell.ModShift
	case strings.HasPrefix(name, "Ctrl-"):
		name, held = strings.TrimPrefix(name, "Ctrl-"), held|tcell.ModCtrl
	case key == tcell.KeyBacktab:
		name, held = "Tab", held|tcell.ModShift
	case key >= tcell.KeyUp && key <= tcell.KeyLeft:
		name = string([]rune("↑↓→←")[key-tcell.KeyUp])
	}
	if held&tcell.ModShift != 0 {
		name = "Shift+" + name
	}
	if held&(tcell.ModAlt|tcell.ModMeta) != 0 {
		name = "Alt+" + name
	}
	if held&tcell.ModCtrl != 0 {
		name = "Ctrl+" + name
	}
	return name
}
