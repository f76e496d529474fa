package display

import (
	"testing"

	"github.com/kamaji/kamaji/events"
)

func TestEveryTypeOfEventIsDescribed(t *testing.T) {
	for _, kind := range events.Types() {
		data, err := events.Decode(kind, []byte("{}"))
		if err != nil {
			t.Fatal(err)
		}
		if !Describe(events.Event{Type: kind, Data: data}).known {
			t.Errorf("%s has no case in Describe", kind)
		}
	}
	if Describe(events.Event{Data: events.Unknown{Type: "later.type"}}).known {
		t.Error("an unknown type counts as described")
	}
}

func fold(payloads ...events.Payload) *Tree {
	tree := NewTree("root")
	for i, data := range payloads {
		tree.Apply(events.Event{Session: "root", Seq: uint64(i + 1), Data: data})
	}
	return tree
}

func TestSteeringThatAnInterruptLeftIsDeliveredByTheNextTurn(t *testing.T) {
	tree := fold(events.TurnStarted{}, events.UserMessage{Text: "also this", Steering: true},
		events.TurnFinished{Reason: events.ReasonCancelled})
	steering := tree.Root.Entries[0]
	if !steering.Undelivered {
		t.Fatal("it counts as delivered too early")
	}
	tree.Apply(events.Event{Session: "root", Data: events.TurnStarted{}})
	if steering.Undelivered {
		t.Error("it keeps its label")
	}
}

func TestANoticeForTheModelIsShownInTheUsersWords(t *testing.T) {
	notice := fold(events.AgentNotified{Reason: "cut-off", Text: "Go on from where it stopped."}).Root.Entries[0]
	if notice.Text != notices["cut-off"] || notice.Detail != "Go on from where it stopped." {
		t.Errorf("got %+v", notice)
	}
}

func TestAQuestionOutlastsAResumeAndAnApprovalDoesNot(t *testing.T) {
	rights := events.Rights{Profile: "dev"}
	tree := fold(
		events.TurnStarted{Settings: events.Settings{Rights: rights}}, events.ProfileChanged{Profile: "ask"},
		events.PermissionRequested{Call: "a"},
		events.ToolStarted{Call: "q", Plan: events.Plan{Tool: "question"}, Hosted: []byte(`{"question":"which?"}`)},
		events.TurnResumed{Rights: &events.Rights{Profile: "read-only"}},
	)
	if open := tree.Inbox.Open; len(open) != 1 || open[0].Call != "q" || open[0].Rights.Profile != "read-only" {
		t.Errorf("got %+v", open)
	}
}

func TestADenialShowsItsCauseAndRemedyButNotTheAdviceToTheModel(t *testing.T) {
	const unattended = "it needs approval (`git commit -m 'Fix it. Add tests'`). The user can allow it with --profile dev."
	for want, decided := range map[string]events.PermissionDecided{
		unattended:              {By: events.ByProfile, Reason: unattended},
		"a rule covers it.":     {By: events.ByRule, Reason: "a rule covers it. Do not try it another way."},
		"by the user: use docs": {By: events.ByUser, Reason: "the user refused this call, and said: use docs"},
	} {
		tree := fold(events.ToolRequested{Calls: []events.Call{{}}}, decided, events.ToolFinished{Status: events.StatusDenied})
		if got := tree.Root.Entries[0].Call.Shown(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
