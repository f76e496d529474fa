package transcript

import (
	"testing"

	"github.com/kamaji/kamaji/events"
)

func TestWhatWasWrittenStaysText(t *testing.T) {
	for _, test := range []struct {
		data events.Payload
		want string
	}{
		{events.UserMessage{Text: "fix *it*\r\n# Session x\n```"}, "## Prompt\n\n> fix *it*\n> # Session x\n> ```\n\n"},
		{events.ModelReplied{Text: "a < b \x1b[2J"}, "## `moe`\n\n> a < b\n\n"},
		{events.ModelReplied{Text: "```\n<script>"}, "## `moe`\n\n````markdown\n```\n<script>\n````\n\n"},
		{events.ModelReplied{Text: "![](http://localhost/x)"}, "## `moe`\n\n```markdown\n![](http://localhost/x)\n```\n\n"},
		{events.ModelReplied{Text: " "}, ""},
		{events.ToolFinished{Title: "view `a`\n<b>", Status: events.StatusOK, Output: "````\n"}, "**Result** of `` view `a` <b> ``: `ok`\n\n`````text\n````\n`````\n\n"},
		{events.ToolFinished{Tool: "edit", Status: events.StatusOK, Output: "done", Diff: "-a\n+b\n"}, "**Result** of `edit`: `ok`\n\n```diff\n-a\n+b\n```\n\n"},
		{events.FilesUndone{FileHistory: events.FileHistory{Bodies: []events.FileBody{{Text: "a file"}}}}, "*The user undid the changes to files.*\n\n"},
		{events.Unknown{Type: "later.type"}, ""},
	} {
		if got := Markdown(events.Event{Agent: "moe", Data: test.data}); got != test.want {
			t.Errorf("got %q\nwant %q", got, test.want)
		}
	}
}
