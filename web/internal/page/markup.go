package page

import (
	"net/url"
	"slices"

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

// encode takes names that alternate with their values.
func encode(fields ...string) string {
	form := url.Values{}
	for pair := range slices.Chunk(fields, 2) {
		form.Set(pair[0], pair[1])
	}
	return form.Encode()
}

func sending(at Place, fields []string) g.Node {
	return g.Group{h.Type("button"), h.Data("at", at.anchor()), g.If(fields != nil, h.Data("form", encode(fields...)))}
}

// post has a button post an action at a place, with some fields.
func post(route string, at Place, fields ...string) g.Node {
	return g.Group{action(route), sending(at, fields)}
}

// opens has a button open one of the [dialogs] for a place, with some fields filled in.
func opens(dialog string, at Place, fields ...string) g.Node {
	return g.Group{h.Data("opens", dialog), h.Aria("haspopup", "dialog"), sending(at, fields)}
}

func linkButton(to Place, label string) g.Node {
	return h.A(h.Class("button primary"), h.Href(to.Link()), g.Text(label))
}

// draft has the script keep what is typed in a form under a name, until the server has taken it.
func draft(name string) g.Node { return h.Data("draft", name) }

// also adds a word to a list of classes, if it applies.
func also(classes string, applies bool, class string) g.Node {
	if applies {
		classes += " " + class
	}
	return h.Class(classes)
}
