package acp_test

import (
	"context"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

func TestEachAnswerToAPermissionHoldsAsLongAsItSays(t *testing.T) {
	command := scripted.Use("shell_execute", `{"command":"echo hello > made.txt && touch other.txt"}`)
	for _, test := range []struct {
		option            string
		call              events.ModelReplied
		made              bool
		asks, asksAnother int // for the same call twice, in this session and in a later one
	}{
		{"Allow", command, true, 2, 2},
		{"Allow for this session", command, true, 1, 1},
		{"Always allow", command, true, 1, 0},
		{"Deny", write, false, 2, 2},
		{"Always deny", write, false, 1, 0},
		{"Always deny", command, false, 1, 0},
	} {
		t.Run(test.option, func(t *testing.T) {
			t.Parallel()
			site := siteIn(t, "ask")
			for _, want := range []int{test.asks, test.asksAnother} {
				e := start(t, site, play(test.call, test.call, done))
				e.picks(test.option)
				e.say("go", endTurn)
				if len(e.asked) != want || site.Has("made.txt") != test.made {
					t.Fatalf("it asked %s, and the calls are %s", asJSON(e.asked), asJSON(e.calls()))
				}
			}
		})
	}
}

func TestAPermissionShowsAllThatItWouldAllow(t *testing.T) {
	e := start(t, siteIn(t, "ask"), play(
		write, scripted.Use("file_write", `{"path":"other.txt","content":"x"}`),
		scripted.Use("shell_execute", `{"command":"touch a\u202eb"}`), done))
	e.picks("Always deny")
	e.say("go", endTurn)
	has(t, asJSON(e.asked[0]), "allow_once", "allow_always", "reject_once", "reject_always", `"newText":"hello\n"`,
		"kamaji wants file_write", "every file change in this workspace", "Always deny stores write(")
	has(t, asJSON(e.asked[1]), "other.txt") // the first denial covers only its own file
	has(t, asJSON(e.asked[2]), `Command  touch a\\u202eb`)
}

// hold leaves each request open, and reports when it comes and when it is withdrawn.
func (e *editor) hold() (asked, withdrawn chan struct{}) {
	asked, withdrawn = make(chan struct{}, 9), make(chan struct{}, 9)
	e.permit = func(ctx context.Context, _ sdk.RequestPermissionRequest) sdk.PermissionOptionId {
		asked <- struct{}{}
		<-ctx.Done()
		withdrawn <- struct{}{}
		return "allow" // too late
	}
	return asked, withdrawn
}

func TestAnOpenRequestIsWithdrawn(t *testing.T) {
	for name, test := range map[string]struct {
		act  func(*editor) error
		want sdk.StopReason
	}{
		"by a cancel": {func(e *editor) error { return e.Cancel(e.t.Context(), sdk.CancelNotification{SessionId: e.session}) }, cancelled},
		"by a close": {func(e *editor) error {
			_, err := e.CloseSession(e.t.Context(), sdk.CloseSessionRequest{SessionId: e.session})
			return err
		}, cancelled},
		"by a stricter mode": {func(e *editor) error { return e.set("mode", "read-only") }, endTurn},
	} {
		t.Run(name, func(t *testing.T) {
			e := start(t, siteIn(t, "ask"), play(write, done))
			asked, withdrawn := e.hold()
			stopped := e.meanwhile("go")
			<-asked
			kamajitest.Must(t, test.act(e))
			<-withdrawn
			if reason := stopped(); reason != test.want || e.Has("made.txt") || len(kamajitest.Of[events.TurnFinished](e.recorded())) != 1 {
				t.Errorf("it stopped with %q: %s", reason, asJSON(e.calls()))
			}
		})
	}
}

func TestAnEditorThatCannotAnswerAllowsNothing(t *testing.T) {
	e := start(t, siteIn(t, "ask"), play(write, write, done))
	e.say("go", cancelled)
	e.permit = func(context.Context, sdk.RequestPermissionRequest) sdk.PermissionOptionId { return "yes" }
	e.say("go", cancelled)
	has(t, e.said(), "the editor could not ask", `"yes", which was not offered`)
	if e.Has("made.txt") {
		t.Error("the file was written")
	}
}

func TestTheQuestionToolInEveryKindOfEditor(t *testing.T) {
	offered := scripted.Use("question", `{"question":"Which?","options":["tea","coffee"]}`)
	open := scripted.Use("question", `{"question":"Which?"}`)
	for name, test := range map[string]struct {
		call       events.ModelReplied
		pick, fill string
		typed      bool
		want       string
	}{
		"an option":         {call: offered, pick: "coffee", want: "coffee"},
		"another answer":    {call: offered, pick: "Type", typed: true, want: "water"},
		"no options":        {call: open, typed: true, want: "water"},
		"a form's option":   {call: offered, fill: "choice", want: "filled"},
		"a form's own text": {call: open, fill: "text", want: "filled"},
	} {
		t.Run(name, func(t *testing.T) {
			e := start(t, siteIn(t, "ask"), play(test.call, done))
			e.picks(test.pick)
			if test.fill != "" {
				can := sdk.ClientCapabilities{Elicitation: &sdk.ElicitationCapabilities{Form: &sdk.ElicitationFormCapabilities{}}}
				_, err := e.Initialize(t.Context(), sdk.InitializeRequest{ProtocolVersion: 1, ClientCapabilities: can})
				kamajitest.Must(t, err)
				e.fill = func(form *sdk.CreateElicitationForm) map[string]sdk.ElicitationContentValue {
					has(t, asJSON(form), "kamaji asks: Which?", test.fill)
					return map[string]sdk.ElicitationContentValue{test.fill: sdk.NewElicitationContentValueString("filled")}
				}
			}
			e.say("go", endTurn)
			if test.typed {
				has(t, e.said(), "kamaji asks: Which?")
				e.say("water", endTurn)
			}
			has(t, kamajitest.Of[events.ToolFinished](e.recorded())[0].Output, test.want)
			has(t, e.said(), "That is all.")
		})
	}
}

func TestAQuestionThatWaitsForTypingCanBeCancelled(t *testing.T) {
	e := start(t, siteIn(t, "ask"), play(scripted.Use("question", `{"question":"Which?"}`), done))
	e.say("go", endTurn)
	kamajitest.Must(t, e.Cancel(t.Context(), sdk.CancelNotification{SessionId: e.session}))
	e.say("something else", endTurn)
	if ends := kamajitest.Of[events.TurnFinished](e.recorded()); len(ends) != 2 || ends[0].Reason != events.ReasonCancelled {
		t.Errorf("the turns ended as %v", ends)
	}
}

func TestApprovingAPlanCanChangeTheMode(t *testing.T) {
	e := start(t, siteIn(t, "ask"), play(scripted.Say("1. Write the file."), write, done))
	e.picks("Approve the plan, and")
	e.say("/plan make it", endTurn)
	e.await(`"currentModeId":"dev"`)
	if len(e.asked) != 1 || !e.Has("made.txt") || kamajitest.Of[events.UserMessage](e.recorded())[0].Text != "make it" {
		t.Errorf("it asked %s", asJSON(e.asked))
	}
}
