package agents_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models"
)

func tighten(k *kamajitest.Kamaji, request protocol.ControlRequest) {
	k.T.Helper()
	if taken, err := protocol.Control.Call(context.Background(), k.Bus, request); !taken || err != nil {
		k.T.Fatalf("the profile was not taken: %v", err)
	}
}

func TestAStricterProfileHoldsForAChildsNextCall(t *testing.T) {
	thinking, tightened := make(chan struct{}, 2), make(chan struct{})
	child := func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
		thinking <- struct{}{}
		return after(tightened, steps(write("made", "x"), say("refused")))(ctx, request)
	}
	k, model := start(t, cast{"lead": steps(tasks("kamaji", "child"), say("over")), "child": child}.script)
	request := k.Request("lead")
	wait := inBackground(t.Context(), k, request)
	<-thinking
	tighten(k, protocol.ControlRequest{Session: request.Session, Profile: "read-only"})
	tighten(k, protocol.ControlRequest{Session: request.Session, Profile: "dev"})
	close(tightened)
	recorded := wait(events.ReasonDone)
	if changes := kamajitest.Of[events.ProfileChanged](recorded); k.Has("made") || len(changes) != 2 {
		t.Errorf("made: %t, changes: %v", k.Has("made"), changes)
	}
	if told := textOf(model.last()); !strings.Contains(told, "Profile: read-only. Edits are denied") {
		t.Errorf("the model was told %q", told)
	}
}

func TestAStricterProfileDecidesAChildsOpenQuestion(t *testing.T) {
	site, model := kamajitest.NewSite(t), &recordingModel{
		script: cast{"lead": steps(tasks("kamaji", "child"), say("over")), "child": steps(shell("git commit"), say("refused"))}.script,
	}
	site.Flags["profile"] = []string{"dev"}
	services := model.services()
	services.Attended = true
	k := site.Start(services)
	request := k.Request("lead")
	wait := inBackground(t.Context(), k, request)
	for asked, profile := range []string{"ask", "read-only"} {
		kamajitest.Eventually(t, "the question", func() bool {
			return len(kamajitest.Of[events.PermissionRequested](k.Events(request.Session))) > asked
		})
		tighten(k, protocol.ControlRequest{Session: request.Session, Profile: profile})
	}
	decided := kamajitest.Of[events.PermissionDecided](wait(events.ReasonDone))
	if last := decided[len(decided)-1]; last.Decision != events.Deny || last.Rule != "read-only" {
		t.Errorf("the question ended as %+v", last)
	}
}

func TestAReopenedSessionHasNoMoreRightsUnlessAsked(t *testing.T) {
	k, _ := start(t, steps(say("ok")))
	request := k.Request("one")
	request.Settings.Rights.Deny = []string{"read(private/**)"}
	finish(k, request, events.ReasonDone)
	tighten(k, protocol.ControlRequest{Session: request.Session, Profile: "read-only", BetweenTurns: true})
	for _, row := range []struct {
		asked  events.Rights
		chosen bool
		want   events.Rights
	}{
		{events.Rights{Profile: "dev"}, false, events.Rights{Profile: "read-only", Deny: []string{"read(private/**)"}}},
		{events.Rights{Profile: "production"}, false, events.Rights{Profile: "read-only", Deny: []string{"read(private/**)"}}},
		{events.Rights{Profile: "dev"}, true, events.Rights{Profile: "dev", Deny: []string{"read(private/**)"}}},
		{events.Rights{Profile: "ask", Allow: []string{"read( private/** )"}}, false, events.Rights{Profile: "ask"}},
	} {
		request.Settings.Rights, request.ProfileChosen = row.asked, row.chosen
		_, recorded := finish(k, request, events.ReasonDone)
		turns := kamajitest.Of[events.TurnStarted](recorded)
		if got := turns[len(turns)-1].Settings.Rights; got.Profile != row.want.Profile || !slices.Equal(got.Deny, row.want.Deny) {
			t.Errorf("asking for %+v gave %+v", row.asked, got)
		}
	}
}

func TestAMisspeltToolIsRefusedWithItsName(t *testing.T) {
	k, _ := start(t, steps(say("ok")))
	for _, row := range []struct{ persona, denied, want string }{
		{"tools: [veiw]", "", "did you mean view?"},
		{`deny: ["tool(file_wirte)"]`, "", "auditor.md is fixed: tool(file_wirte) covers no tool (did you mean file_write?)"},
		{"", "tool(shell)", "write tool(shell_execute)"},
		{"", "tool(gti_*)", "did you mean git_*?"},
		{"", "tool(mcp_github_*)", "mcp__SERVER__TOOL"},
		{"tools: [Read, TodoWrite, mcp__a__b]", "tool(deploy*)", "<nil>"},
		{"", "tool(mcp__github__*)", "<nil>"},
		{"", "tool(Bash)", "<nil>"},
	} {
		k.Put(".kamaji/agents/auditor.md", "---\n"+row.persona+"\n---\nAudit.")
		request := k.Request("@auditor go")
		request.Settings.Rights.Deny = strings.Fields(row.denied)
		if _, err := protocol.RunTurn.Call(t.Context(), k.Bus, request); !strings.Contains(fmt.Sprint(err), row.want) {
			t.Errorf("%+v: got %v", row, err)
		}
	}
}

func TestNobodyIsAskedAboutAnEditThatFailsWhateverTheFileHolds(t *testing.T) {
	replace := func(path string) events.ModelReplied {
		return use("replace_in_file", object("path", path, "oldText", "guess", "newText", "b"))
	}
	k, _ := start(t, steps(write(".env", "A=2\n"), replace("../missing"), replace(".env"), say("ok")), flag("profile", "ask"))
	k.Put(".env", "A=1\n")
	_, recorded := finish(k, k.Request("go"), events.ReasonDone)
	finished := kamajitest.Of[events.ToolFinished](recorded)
	kamajitest.Expect(t, finished[0], events.StatusError, "you have not read it")
	kamajitest.Expect(t, finished[1], events.StatusError, "does not exist")
	kamajitest.Expect(t, finished[2], events.StatusDenied, "needs approval")
}

func TestAStricterProfileSurvivesAResume(t *testing.T) {
	thinking, resumed := make(chan struct{}, 3), make(chan struct{})
	k, _ := start(t, func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
		thinking <- struct{}{}
		return after(resumed, steps(write("made", "x"), say("refused")))(ctx, request)
	})
	request := k.Request("go")
	ctx, abandon := context.WithCancelCause(t.Context())
	left := make(chan error, 1)
	go func() {
		_, err := protocol.RunTurn.Call(ctx, k.Bus, request)
		left <- err
	}()
	<-thinking
	tighten(k, protocol.ControlRequest{Session: request.Session, Profile: "read-only"})
	kamajitest.Eventually(t, "the record", func() bool { return kamajitest.Of[events.ProfileChanged](k.Events(request.Session)) != nil })
	abandon(bus.ErrAbandoned)
	equal(t, "the turn was left open", <-left != nil, true)
	close(resumed)
	_, recorded := finish(k, k.Resume(request.Session), events.ReasonDone)
	equal(t, "resumes", len(kamajitest.Of[events.TurnResumed](recorded)), 1)
	equal(t, "the file", k.Has("made"), false)
}
