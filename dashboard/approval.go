package dashboard

import (
	"cmp"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// noChoice is chosen once the user has had a draft, whose Enter must not answer anything.
const noChoice = -1

// button is one of the answers to a request for permission.
type button struct {
	letter string
	label  string
	give   func()
}

func (g *dialog) permissionButtons() []button {
	decide := func(decision events.Decision, always client.RuleStore) func() {
		return func() { g.answer(client.Answer{Decision: decision, Always: always}) }
	}
	if g.storing { // a second step, so that no one stray letter stores a rule
		return []button{
			{"1", "In this workspace", decide(events.AllowSession, client.ForWorkspace)},
			{"2", "In every workspace", decide(events.AllowSession, client.ForUser)},
		}
	}
	allow, deny := button{"A", "Allow", decide(events.Allow, "")}, button{"D", "Deny", decide(events.Deny, "")}
	explain := button{"R", "Deny, and say why", func() { g.startReply("Why not, or what to do instead") }}
	if !g.approval.CanGrant { // no rule could cover it
		return []button{allow, deny, explain}
	}
	return []button{
		allow, {"S", "Allow for Session", decide(events.AllowSession, "")}, deny,
		{"W", "Always…", func() { g.storing, g.chosen = true, 0 }}, explain,
	}
}

func (g *dialog) permissionKeys() []binding {
	if g.reply != nil {
		return []binding{
			{
				"Enter", "deny with this reason", func() {
					g.answer(client.Answer{Decision: events.Deny, Text: strings.TrimSpace(g.reply.GetText())})
				},
			},
			{"Esc", "back", func() { g.reply = nil }},
		}
	}
	buttons := g.permissionButtons()
	escape := binding{"Esc", "deny", func() { g.answer(client.Answer{Decision: events.Deny}) }}
	if g.storing {
		escape = binding{"Esc", "back", func() { g.storing, g.chosen = false, 0 }}
	}
	bindings := []binding{
		{"←→ ← h Shift+Tab", "choose", func() { g.chosen = (max(g.chosen, 0) + len(buttons) - 1) % len(buttons) }},
		{"→ l Tab", "", func() { g.chosen = (g.chosen + 1) % len(buttons) }},
	}
	if g.chosen != noChoice {
		bindings = append(bindings, binding{"Enter", "select", buttons[g.chosen].give})
	}
	bindings = append(bindings, []binding{
		escape,
		{"F f", "enlarge", func() { g.enlarged = !g.enlarged }},
		{"↑", "", func() { g.scroll.By(-1) }},
		{"↓", "", func() { g.scroll.By(1) }},
		{"Ctrl+Y", "copy", func() { g.copy(cmp.Or(g.approval.Command, g.approval.Diff, g.approval.Input, g.approval.Title)) }},
	}...)
	for _, v := range buttons {
		bindings = append(bindings, binding{v.letter + " " + strings.ToLower(v.letter), "", v.give})
	}
	return bindings
}

// permissionChoices are the buttons, under why the call asks and what Session and Always would cover.
// These stay in view however long the request is.
func (g *dialog) permissionChoices(width, _ int) []styled.Line {
	lines := pinnedFacts(g.approval, width)
	if g.reply != nil {
		return lines
	}
	covered := coverage(g.approval, g.storing, width)
	if len(covered) > coverageRows {
		covered = styled.Wrap(styled.Of(styled.Info, "Session and Always allow what is listed at the end of the above"), width)
	}
	lines = append(lines, covered...)
	var row styled.Line
	for i, v := range g.permissionButtons() {
		label := styled.Of(styled.Accent|styled.Bold, " ["+v.letter+"]").Add(styled.Plain, " "+v.label+" ")
		if i == g.chosen && !g.now.Before(g.acceptsKeysAt) {
			label = label.With(styled.Chosen)
		}
		if row.Width()+label.Width() > width {
			lines, row = append(lines, row), nil
		}
		row = styled.Join(row, label)
	}
	return append(lines, row)
}

// describeRequest shows who asks for what, exactly.
func describeRequest(question client.Question, request display.Approval, tall bool) view.Blocks {
	askers := question.Askers
	asker := view.Name(askers[0])
	for _, above := range askers[1:] {
		asker = styled.Join(asker.Add(styled.Faint, ", for "), view.Name(above))
	}
	if len(askers) > 1 {
		asker = asker.Add(styled.Faint, ",")
	}
	asker = asker.Add(styled.Plain, " wants to use ").Add(styled.Bold, request.Tool)
	var diff view.Blocks
	switch {
	case request.Input != "":
		diff = view.Code(text.Visible(request.Input), "json")
	case tall:
		diff = styled.ParseDiff(request.Diff)
	default:
		diff = styled.ParseDiff(request.Diff).Tight()
	}
	heading := view.Layout(func(width int) []styled.Line {
		lines := styled.Wrap(asker, width)
		if said := text.OneLine(text.Tail(question.Said, saidRows*width), saidRows*width); said != "" {
			quoted := styled.Wrap(styled.Of(styled.Faint|styled.Italic, "“"+text.Visible(said)+"”"), width)
			lines = append(lines, quoted[max(len(quoted)-saidRows, 0):]...)
		}
		if request.Command != "" {
			return append(lines, view.Command(request.Command, width)...)
		}
		if request.Title != "" {
			return append(lines, styled.Wrap(styled.Of(styled.Plain, text.Visible(request.Title)), width)...)
		}
		return lines
	})
	return view.Stack{heading, diff, view.Layout(func(width int) []styled.Line { return requestFacts(request, width) })}
}

// The most rows that other parts may take from the request itself.
const (
	coverageRows = 2
	reasonRows   = 3
	saidRows     = 2
)

func coverage(request display.Approval, storing bool, width int) []styled.Line {
	answers := "Session and Always allow"
	if storing {
		answers = "Always allow"
	}
	return styled.Wrap(styled.Of(styled.Info, text.Visible(request.Coverage(answers))), width)
}

// factLines lays out either the reason for asking, or the other facts.
func factLines(request display.Approval, reason bool, width int) []styled.Line {
	var rows [][]styled.Line
	for _, fact := range request.Facts {
		if (fact.Name == display.Because) == reason {
			rows = append(rows, labelled(fact.Name, text.Visible(fact.Value))...)
		}
	}
	return styled.Table(rows, width, false)
}

func pinnedFacts(request display.Approval, width int) []styled.Line {
	lines := factLines(request, true, width)
	return lines[:min(len(lines), reasonRows)]
}

func requestFacts(request display.Approval, width int) []styled.Line {
	lines := factLines(request, false, width)
	if reason := factLines(request, true, width); len(reason) > reasonRows {
		lines = append(lines, reason...)
	}
	if covered := coverage(request, false, width); len(covered) > coverageRows {
		lines = append(lines, covered...)
	}
	return lines
}
