package page

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/kamaji/kamaji/client/patch"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// listedSessions is how many the menu has.
const listedSessions = 40

// State is all that a screen is made from.
type State struct {
	Place     Place
	Now       time.Time
	Workspace string
	Rights    events.Rights
	Sessions  []client.Summary // the top-level ones, newest first
	Asks      []Ask            // of all sessions
	Board     client.Board     // this repository's tasks
	Session   *Session         // nil unless the place names one that exists
	Queued    *Queued
	Controls  Controls
	Tools     []client.ToolInfo // nil until they are known
	Problems  []string
}

// Ask is an open question, and the answers that the page may give to it.
type Ask struct {
	client.Question
	// Key names the question with all that it says, so that an answer cannot reach
	// one that was asked again about other content.
	Key  string
	Root client.Summary
	// Refusal is why the page may only say no, if so.
	Refusal string
	// Options are those of the question's that the page may take.
	Options []string
	// Grants and MayReply tell whether it may be allowed for the session, and whether
	// the agent may be told anything.
	Grants, MayReply bool
}

// Queued is a turn of the shown session that no serve process has begun.
type Queued struct{ Text, Reason string }

// Controls are what can be done to the shown session.
type Controls struct {
	Send, Steer, Stop, Resume bool
	Note                      string // what cannot, and why
	// Question is the key of the question that a message answers, if one is open.
	Question string
	// Task offers to start one, and SendBack is the label of the button that sends a review to the agent, if there is one to send.
	Task     bool
	SendBack string
	Review   string // a link to work that waits for review
}

// Screen renders a state.
func (r *Renderer) Screen(state State) Screen {
	r.older, r.kept = r.kept, map[string]string{}
	var heading, content, facts, asks, verdict []Part
	var title string
	at := state.Place
	switch s := state.Session; {
	case s != nil:
		title, heading, content, facts = s.Title(), r.heading(at, s), r.content(at, s), r.facts(at, s)
		asks, state.Problems = r.asksOf(state.Asks, s.Summary.ID), append(state.Problems, s.Problems...)
		if detail := display.StateDetail(s.Summary); s.Summary.Queued && s.Tree.Root.Open {
			state.Queued = &Queued{Reason: detail}
		}
		if at.View == Changes {
			if bar := s.verdict(at); bar != nil {
				verdict = one("verdict", bar)
			}
		}
		state.Controls.offerReview(at, s)
	case state.Queued != nil:
		title = "Not begun"
	case at.Session != "":
		title, content = "No such session", one("empty",
			empty("The ledger does not have this session. It never began, or has been forgotten."))
	case at.View == Approvals:
		content = r.paged(at, len(state.Asks), func(i int) Part { return r.ask(state.Asks, i, true) })
		title, content = "Approvals", orElse(content, "Nothing waits for an answer.")
	case at.View == Tasks:
		title, content = "Tasks", r.board(state)
		heading = one("board heading", h.Div(h.Class("title plain"), h.H1(g.Text(title)),
			h.Small(h.Class("cut"), h.Role("status"), g.Text(display.BoardSummary(state.Board)))))
	case at.View == Sessions:
		title, content = "Sessions", r.paged(at, len(state.Sessions), func(i int) Part { return r.listed(state, i) })
	case at.View == Tools:
		title = "Run a tool"
		if state.Tools != nil { // or a problem says why they are unknown
			content = r.tools(at, state.Tools)
		}
	default:
		title, content = "New conversation", one("welcome", state.welcome())
	}
	if state.Queued != nil {
		asks = append(asks, part("queued", state.Queued.markup()))
	}
	if heading == nil {
		heading = one("heading", h.H1(g.Text(title)))
	}
	return Screen{Title: state.tabTitle(title), Regions: map[string][]Part{
		"menu": one("menu", state.menu()), "sessions": r.sessions(state), "heading": append(heading, problems(state.Problems)...),
		"waiting": state.waiting(), "content": content, "facts": facts, "asks": asks, "verdict": verdict,
		"controls": one("controls", state.Controls.markup()),
	}}
}

func (c *Controls) offerReview(at Place, s *Session) {
	switch comments := len(s.Review.Comments); {
	case s.Review.Accepting:
		*c = Controls{Stop: at.View != Changes} // that view has its own
	case s.Tree.Find(at.Session) != s.Tree.Root:
	case comments > 0 && (c.Send || c.Steer):
		c.SendBack = "Send " + display.Count(comments, "comment")
	case c.Send && (at.View == Changes && s.Review.Refused != nil || at.View != Changes && s.Summary.Refused != nil):
		c.SendBack = "Send back"
	}
	if s.state() == client.TaskReady && at.View != Changes {
		c.Review = Place{Session: s.Summary.ID, View: Changes}.Link()
	}
}

func (r *Renderer) sessions(state State) (parts []Part) {
	for i := range min(len(state.Sessions), listedSessions) {
		parts = append(parts, r.listed(state, i))
	}
	if len(state.Sessions) > listedSessions {
		parts = append(parts, part("all sessions", pager(Place{View: Sessions}.Link(), g.Textf("All %d sessions", len(state.Sessions)))))
	}
	return parts
}

type listing struct {
	ID, Title, Agent, Folder, Ago string
	State                         client.TaskState
	Current                       bool
}

func (r *Renderer) listed(state State, i int) Part {
	s := state.Sessions[i]
	row := listing{
		s.ID, titleOf(s), s.Agent, "", display.Ago(state.Now.Sub(s.Updated)), s.State,
		state.Place.Session == s.ID || state.Session != nil && state.Session.Summary.ID == s.ID,
	}
	if s.Workspace != state.Workspace {
		row.Folder = filepath.Base(s.Workspace)
	}
	if s.Kind != events.KindChat {
		row.Agent = string(s.Kind)
	}
	return Part{s.ID, r.keep(fmt.Sprint(row), row.markup).HTML}
}

type card struct {
	Ask
	SessionTitle string // its session's title, if other sessions' questions are shown too
	Position     string // in the queue of all sessions' questions
	Approval     display.Approval
	Diff         *diff
}

// asksOf renders the first of one tree's questions. The others follow as those are answered.
func (r *Renderer) asksOf(queue []Ask, root string) (parts []Part) {
	for i, ask := range queue {
		if ask.Root.ID == root && len(parts) < pageLength {
			parts = append(parts, r.ask(queue, i, false))
		}
	}
	return parts
}

func (r *Renderer) ask(queue []Ask, i int, named bool) Part {
	shown := card{Ask: queue[i]}
	if named {
		shown.SessionTitle = text.OneLine(titleOf(shown.Root), 60)
	}
	if len(queue) > 1 {
		shown.Position = display.QuestionPlace(i, len(queue))
	}
	return Part{shown.Key, r.keep(shown.Key+shown.Position+shown.SessionTitle, func() g.Node {
		if shown.Permission == nil {
			return shown.question()
		}
		shown.Approval = display.ApprovalOf(shown.Permission)
		shown.Diff = diffOf(patch.Parse(shown.Approval.Diff), true)
		return shown.approval()
	}).HTML}
}

func (r *Renderer) tools(at Place, tools []client.ToolInfo) []Part {
	return []Part{r.keep("tools "+at.Tool, func() g.Node {
		for _, tool := range tools {
			if tool.Name == at.Tool {
				return formOf(tool).markup()
			}
		}
		return toolList(familiesOf(tools))
	})}
}
