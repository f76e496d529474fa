package page

import (
	"net/url"
	"strconv"

	g "maragu.dev/gomponents"
)

// View is a way of looking at a session or, with no session, a page of its own.
type View string

// The views. With no session, a Conversation is a new one.
const (
	Conversation View = ""
	Timeline     View = "timeline"
	Changes      View = "changes"
	Sessions     View = "sessions"
	Tasks        View = "tasks"
	Approvals    View = "approvals"
	Tools        View = "tools"
)

const (
	// pageLength is how many rows of a long list a page adds.
	pageLength = 100
	// followedRows is how many rows a list may grow to while it is shown, before its oldest are left out.
	followedRows = 1000
)

// Place is where the user is. It is written in the fragment of the address, so
// that no link holds the token, and an export can use the same links as anchors.
type Place struct {
	Session string // a child's too
	View    View
	Tool    string
	Turn    int    // of the changes; zero is all
	File    string // the one of them that is shown, in full
	Page    int    // from 1; zero is where the list's newest rows are
}

// PlaceOf is the inverse of [Place.Link].
func PlaceOf(values url.Values) Place {
	page, _ := strconv.Atoi(values.Get("page")) // anything else is no page
	turn, _ := strconv.Atoi(values.Get("turn"))
	return Place{
		Session: values.Get("session"), View: View(values.Get("view")), Tool: values.Get("tool"),
		Turn: max(turn, 0), File: values.Get("file"), Page: max(page, 0),
	}
}

func (p Place) anchor() string {
	values := url.Values{}
	for name, value := range map[string]string{"session": p.Session, "view": string(p.View), "tool": p.Tool, "file": p.File} {
		if value != "" {
			values.Set(name, value)
		}
	}
	for name, value := range map[string]int{"turn": p.Turn, "page": p.Page} {
		if value > 0 {
			values.Set(name, strconv.Itoa(value))
		}
	}
	return values.Encode()
}

// Link leads to the place.
func (p Place) Link() string { return "#" + p.anchor() }

// window is the rows of a long list that are shown, and links to the others.
type window struct {
	From, To, After int
	Before, Beyond  string
}

// window shows two pages of rows, so that the last is never nearly empty. A list that grows
// at its end has that end at page zero, so that the link to it follows the new rows.
func (p Place) window(rows int, grows bool) window {
	last := max((rows-1)/pageLength, 1)
	if p.Page == 0 && grows {
		p.Page = last
	}
	p.Page = min(max(p.Page, 1), last)
	w := window{From: (p.Page - 1) * pageLength, To: min((p.Page+1)*pageLength, rows)}
	w.After = rows - w.To
	earlier, later := p, p
	earlier.Page, later.Page = max(p.Page-2, 1), min(p.Page+2, last)
	if later.Page == last && grows {
		later.Page = 0
	}
	w.Before, w.Beyond = earlier.Link(), later.Link()
	return w
}

// paged renders the rows at a place, between links to those that it leaves out.
func (r *Renderer) paged(at Place, rows int, row func(int) Part) []Part {
	return r.rowsIn(at.window(rows, false), rows, row)
}

// followed is paged for a list that grows at its end. Rows that have been shown stay
// while new ones arrive, since they may be being read.
func (r *Renderer) followed(at Place, rows int, row func(int) Part) []Part {
	w := at.window(rows, true)
	if r.first == nil || r.first.From > w.From || w.To-r.first.From > followedRows {
		r.first = new(w)
	}
	w.From, w.Before = r.first.From, r.first.Before
	return r.rowsIn(w, rows, row)
}

func (r *Renderer) rowsIn(w window, rows int, row func(int) Part) (parts []Part) {
	if r.whole {
		w = window{To: rows}
	}
	if w.From > 0 {
		parts = one("earlier", pager(w.Before, g.Textf("%d more above", w.From)))
	}
	for i := w.From; i < w.To; i++ {
		parts = append(parts, row(i))
	}
	if w.After > 0 {
		parts = append(parts, part("later", pager(w.Beyond, g.Textf("%d more below", w.After))))
	}
	return parts
}
