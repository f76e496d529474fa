package page

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// dialogs are in the shell, where no update reaches what is typed in them. See [opens].
func dialogs() g.Node {
	field := func(label string, input g.Node) g.Node { return h.Label(h.Span(g.Text(label)), input) }
	subject := g.El("output", h.Name("subject"))
	return g.Group{
		dialog("rename", "rename", g.Text("Rename"), button("primary", "Rename"),
			field("Name", h.Input(h.Name("title"), h.Required(), h.AutoComplete("off")))),
		dialog("discard", "discard", g.Text("Discard this task’s work?"), button("danger", "Discard"),
			h.P(h.B(subject)), note("Its private copy is deleted, and your files stay as they are. The session stays in the ledger.")),
		dialog("commit", "accept", g.Text("Commit to a branch"), button("primary", "Commit"),
			hidden("version", ""), note("The branch is new. Your files, index and current branch stay as they are."),
			field("Branch", h.Input(h.Name("branch"), h.Required(), h.AutoComplete("off"), h.SpellCheck("false"))),
			field("Message", h.Textarea(h.Name("message"), h.Rows("2"), h.Placeholder("From the task’s first prompt")))),
		dialog("comment", "comment", subject, button("primary", "Save"),
			hidden("path", ""), hidden("kind", ""), hidden("number", ""), hidden("line", ""),
			h.Textarea(h.Name("text"), h.Rows("2"), h.Aria("label", "Comment"), h.Placeholder("What should the agent do here?"))),
	}
}

func dialog(id, route string, title, submit g.Node, content ...g.Node) g.Node {
	return h.Dialog(h.ID(id+"-dialog"), h.Aria("labelledby", id+"-title"), h.Form(action(route),
		h.H2(h.ID(id+"-title"), title), g.Group(content),
		h.P(h.Class("alert"), h.Role("alert"), g.Attr("hidden")),
		h.Div(h.Class("actions"), button("", "Cancel", h.Type("button"), h.Data("closes", "")), submit),
	))
}
