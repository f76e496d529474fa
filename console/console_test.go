package console

import (
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

func TestOnlyAPlainAnswerApproves(t *testing.T) {
	question := protocol.Question{Permission: &events.PermissionRequested{Scope: []string{"shell(touch)"}}}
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
	shown := wordQuestion(protocol.Question{Askers: []string{"wayne", "hayao"}, Permission: &request})
	if !strings.Contains(shown, `rm x\r\x1b[2Kls`) || !strings.Contains(shown, "wayne, for hayao") {
		t.Errorf("got %q", shown)
	}
}

func TestThePrinterShowsWhoseEachLineIs(t *testing.T) {
	var out strings.Builder
	printer := Printer{Out: &out, Detail: Conversation}
	for _, event := range []events.Event{
		{Session: "root", Agent: "hayao", Data: events.UserMessage{Text: "go"}},
		{Session: "abcdef", Agent: "moe", Data: events.SessionStarted{Parent: "root"}},
		{Session: "abcdef", Agent: "moe", Data: events.ToolStarted{Plan: events.Plan{Title: "view \x1b[31mf"}}},
		{Session: "abcdef", Agent: "moe", Data: events.ToolFinished{Tool: "view", Status: events.StatusError, Output: "no such file"}},
		{Session: "root", Agent: "hayao", Data: events.ModelReplied{Text: "done"}},
	} {
		printer.Print(event)
	}
	if want := "> go\nmoe abcd │ • view f\nmoe abcd │ ✗ view (error)\nmoe abcd │     no such file\nhayao: done\n"; out.String() != want {
		t.Errorf("got:\n%s", &out)
	}
}
