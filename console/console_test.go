package console

import (
	"strings"
	"testing"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
)

func TestOnlyAPlainAnswerApproves(t *testing.T) {
	question := client.Question{Permission: &events.PermissionRequested{Scope: []string{"shell(touch)"}}}
	for line, want := range map[string]events.Decision{
		"a": events.Allow, "YES": events.Allow, "s": events.AllowSession, "w": events.AllowSession, "d use git mv": events.Deny,
		"": "", "a different way, please": "", "sure": "",
	} {
		answer, understood := readAnswer(question, line)
		if !understood {
			answer.Decision = ""
		}
		if answer.Decision != want || want == events.Deny && answer.Text != "use git mv" {
			t.Errorf("%q: got %+v", line, answer)
		}
	}
}

func TestAQuestionHidesNothing(t *testing.T) {
	request := events.PermissionRequested{Plan: events.Plan{Tool: "bash", Effects: events.Effects{Command: "rm x\r\x1b[2Kls"}}}
	shown := formatQuestion(client.Question{Askers: []string{"wayne", "hayao"}, Permission: &request})
	if !strings.Contains(shown, `rm x\r\x1b[2Kls`) || !strings.Contains(shown, "wayne, for hayao") {
		t.Errorf("got %q", shown)
	}
}

func TestThePrinterShowsWhoseEachLineIs(t *testing.T) {
	var out strings.Builder
	show := Replay("root", Printer{Out: &out, Detail: Conversation}.Print)
	for _, event := range []events.Event{
		{Session: "root", Agent: "hayao", Data: events.UserMessage{Text: "go"}},
		{Session: "child", Agent: "moe", Data: events.SessionStarted{Parent: "root", Name: "moe-1"}},
		{Session: "child", Agent: "moe", Data: events.ModelReplied{Calls: []events.Call{{ID: "c", Name: "view"}}}},
		{Session: "child", Agent: "moe", Data: events.ToolStarted{Call: "c", Plan: events.Plan{Title: "view \x1b[31mf"}}},
		{
			Session: "child", Agent: "moe", Data: events.ToolFinished{
				Call: "c", Tool: "view", Status: events.StatusError, Output: "no such file",
			},
		},
		{Session: "root", Agent: "hayao", Data: events.ModelReplied{Text: "done"}},
	} {
		show(event)
	}
	if want := "> go\nmoe-1 │ • view f\nmoe-1 │ ✗ view (failed)\nmoe-1 │     no such file\nhayao: done\n"; out.String() != want {
		t.Errorf("got:\n%s", &out)
	}
}
