package page

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/kamaji/kamaji/internal/text"
)

// The ways in which others' text is shown. Each escapes it.

func clean(written string) g.Node            { return g.Text(text.Clean(written)) }
func visible(written string) g.Node          { return g.Text(text.Visible(written)) }
func line(written string, length int) g.Node { return g.Text(text.OneLine(written, length)) }

func current(is bool) g.Node { return g.If(is, h.Aria("current", "page")) }

func linkTo(session string) g.Node { return h.Href(Place{Session: session}.Link()) }

func pager(link string, words g.Node) g.Node { return h.A(h.Class("pager"), h.Href(link), words) }

func empty(words string) g.Node { return h.P(h.Class("empty"), g.Text(words)) }
func note(words string) g.Node  { return h.P(h.Class("note"), clean(words)) }
func alert(words string) g.Node { return h.P(h.Class("alert"), clean(words)) }
func small(words string) g.Node { return g.If(words != "", h.Small(g.Text(words))) }

func term(name string, meaning ...g.Node) g.Node {
	return g.Group{h.Dt(g.Text(name)), h.Dd(meaning...)}
}

func mark(state string) g.Node {
	return h.I(h.Class("mark "+state), h.Role("img"), h.Aria("label", state))
}

func button(class, label string, attributes ...g.Node) g.Node {
	return h.Button(g.If(class != "", h.Class(class)), g.Group(attributes), g.Text(label))
}

func action(name string) g.Node { return h.Data("action", name) }

// draft has the script keep what is typed in a form under a name, until the server has taken it.
func draft(name string) g.Node { return h.Data("draft", name) }

// also adds a word to a list of classes, if it applies.
func also(classes string, applies bool, class string) g.Node {
	if applies {
		classes += " " + class
	}
	return h.Class(classes)
}
