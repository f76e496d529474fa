package dashboard

import (
	"cmp"
	"strings"

	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

// noVerdict is chosen once the user has had a draft, whose Enter must not answer anything.
const noVerdict = -1

// verdict is one of the answers to a request for permission.
type verdict struct {
	letter string
	label  string
	give   func()
}

func (g *dialog) verdicts() []verdict {
	decide := func(decision events.Decision, always protocol.Lasting) func() {
		return func() { g.answer(protocol.Answer{Decision: decision, Always: always}) }
	}
	if g.lasting { // a second step, so that no one stray letter stores a rule
		return []verdict{
			{"1", "In this workspace", decide(events.AllowSession, protocol.ForWorkspace)},
			{"2", "In every workspace", decide(events.AllowSession, protocol.ForUser)},
		}
	}
	allow, deny := verdict{"A", "Allow", decide(events.Allow, "")}, verdict{"D", "Deny", decide(events.Deny, "")}
	explain := verdict{"R", "Deny, and say why", func() { g.startReply("Why not, or what to do instead") }}
	if len(g.question.Permission.Scope) == 0 { // no rule could cover it
		return []verdict{allow, deny, explain}
	}
	return []verdict{
		allow, {"S", "Allow for Session", decide(events.AllowSession, "")}, deny,
		{"W", "Always…", func() { g.lasting, g.chosen = true, 0 }}, explain,
	}
}

func (g *dialog) permissionKeys() []binding {
	if g.reply != nil {
		return []binding{
			{"Enter", "deny with this reason", func() { g.answer(protocol.Answer{Decision: events.Deny, Text: strings.TrimSpace(g.reply.GetText())}) }},
			{"Esc", "back", func() { g.reply = nil }},
		}
	}
	verdicts := g.verdicts()
	escape := binding{"Esc", "deny", func() { g.answer(protocol.Answer{Decision: events.Deny}) }}
	if g.lasting {
		escape = binding{"Esc", "back", func() { g.lasting, g.chosen = false, 0 }}
	}
	bindings := []binding{
		{"←→ ← h Shift+Tab", "navigate", func() { g.chosen = (max(g.chosen, 0) + len(verdicts) - 1) % len(verdicts) }},
		{"→ l Tab", "", func() { g.chosen = (g.chosen + 1) % len(verdicts) }},
	}
	if g.chosen != noVerdict {
		bindings = append(bindings, binding{"Enter", "select", verdicts[g.chosen].give})
	}
	bindings = append(bindings, []binding{
		escape,
		{"F f", "enlarge", func() { g.enlarged = !g.enlarged }},
		{"↑", "", func() { g.scroll.By(-1) }},
		{"↓", "", func() { g.scroll.By(1) }},
		{"PgUp", "", func() { g.scroll.By(-g.page) }},
		{"PgDn", "", func() { g.scroll.By(g.page) }},
		{"Ctrl+Y", "copy", func() {
			g.copy(cmp.Or(g.question.Permission.Effects.Command, g.question.Permission.Diff, g.question.Permission.Title))
		}},
	}...)
	for _, v := range verdicts {
		bindings = append(bindings, binding{v.letter + " " + strings.ToLower(v.letter), "", v.give})
	}
	return bindings
}

// permissionChoices are the buttons, under what the lasting ones would cover.
func (g *dialog) permissionChoices(width, _ int) (lines []styled.Line) {
	if g.reply != nil {
		return nil
	}
	lines = coverage(g.question.Permission, g.lasting, width)
	if len(lines) > coverageRows {
		lines = styled.Wrap(styled.Of(styled.Info, "Session and Always allow what is listed at the end of the above"), width)
	}
	var row styled.Line
	for i, v := range g.verdicts() {
		button := styled.Of(styled.Accent|styled.Bold, " ["+v.letter+"]").Add(styled.Plain, " "+v.label+" ")
		if i == g.chosen && !g.now.Before(g.armed) {
			button = button.With(styled.Chosen)
		}
		if row.Width()+button.Width() > width {
			lines, row = append(lines, row), nil
		}
		row = styled.Join(row, button)
	}
	return append(lines, row)
}

// describeRequest shows who asks for what, exactly.
func describeRequest(question protocol.Question, roomy bool) view.Blocks {
	request := question.Permission
	asker := view.Name(question.Askers[0])
	for _, above := range question.Askers[1:] {
		asker = styled.Join(asker.Add(styled.Faint, ", for "), view.Name(above))
	}
	if len(question.Askers) > 1 {
		asker = asker.Add(styled.Faint, ",")
	}
	asker = asker.Add(styled.Plain, " wants to use ").Add(styled.Bold, request.Tool)
	var diff view.Blocks
	switch {
	case request.Effects.External: // in place of a diff, it has the call's input
		diff = view.Code(text.Visible(request.Diff), "json")
	case roomy:
		diff = styled.ParseDiff(request.Diff)
	default:
		diff = styled.ParseDiff(request.Diff).Tight()
	}
	heading := view.Layout(func(width int) []styled.Line {
		lines := styled.Wrap(asker, width)
		if command := request.Effects.Command; command != "" {
			return append(lines, view.Command(command, width)...)
		}
		if diff.Len() == 0 {
			return append(lines, styled.Wrap(styled.Of(styled.Plain, text.Visible(request.Title)), width)...)
		}
		return lines
	})
	return view.Stack{heading, diff, view.Layout(func(width int) []styled.Line { return requestFacts(request, width) })}
}

// coverageRows is the most that the words on a grant may take from the request itself.
const coverageRows = 2

func coverage(request *events.PermissionRequested, lasting bool, width int) []styled.Line {
	answers := "Session and Always allow"
	if lasting {
		answers = "Always allow"
	}
	return styled.Wrap(styled.Of(styled.Info, text.Visible(console.Coverage(answers, request.Scope))), width)
}

func requestFacts(request *events.PermissionRequested, width int) []styled.Line {
	var rows [][]styled.Line
	for _, fact := range console.Facts(request) {
		rows = append(rows, labelled(fact.Name, text.Visible(fact.Value))...)
	}
	lines := styled.Table(rows, width, false)
	if covered := coverage(request, false, width); len(covered) > coverageRows {
		lines = append(lines, covered...)
	}
	return lines
}
