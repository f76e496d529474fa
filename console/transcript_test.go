package console

import (
	"strings"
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
		{
			events.ToolFinished{Title: "view `a`\n<b>", Status: events.StatusOK, Output: "````\n"},
			"**Result** of `` view `a` <b> ``: `done`\n\n`````text\n````\n`````\n\n",
		},
		{
			events.ToolFinished{Status: events.StatusOK, Output: "done", Diff: "-a\n+b\n"},
			"**Result** of `edit`: `done`\n\n```diff\n-a\n+b\n```\n\n",
		},
		{events.LessonLearned{Text: "<b>"}, "*Note:* `learned: <b>`\n\n"},
		{events.Unknown{Type: "later.type"}, ""},
	} {
		var out strings.Builder
		write := Transcript(&out)
		write(events.Event{Data: events.ToolRequested{Calls: []events.Call{{Name: "edit"}}}})
		write(events.Event{Agent: "moe", Data: test.data})
		if got := out.String(); got != test.want {
			t.Errorf("got %q\nwant %q", got, test.want)
		}
	}
}
