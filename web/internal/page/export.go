package page

import (
	"bufio"
	"cmp"
	"io"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

type pane struct {
	Anchor                  string
	Heading, Content, Facts []Part
}

// Export writes every view of a session as one document, which has no script and
// fetches nothing. The style sheet shows the pane that the address points at.
func Export(w io.Writer, s *Session) error {
	var places []Place
	for _, agent := range s.Tree.Team() {
		places = append(places, Place{Session: agent.ID})
	}
	places = append(places, Place{Session: s.Summary.ID, View: Timeline}, Place{Session: s.Summary.ID, View: Changes})
	r := Renderer{whole: true}
	var panes []pane
	for _, at := range places {
		panes = append(panes, pane{at.anchor(), append(r.heading(at, s), problems(s.Problems)...), r.content(at, s), r.facts(at, s)})
	}
	out := bufio.NewWriter(w)
	return cmp.Or(staticDocument(s.Title(), panes).Render(out), out.Flush())
}

func problems(all []string) []Part {
	if len(all) == 0 {
		return nil
	}
	return one("problems", h.Div(g.Map(all, alert)))
}
