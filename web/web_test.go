package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/web/internal/page"
)

func TestEachAnswerIsRecordedAndHolds(t *testing.T) {
	s := start(t, profile("ask"), write("a.txt", "a"), write("b.txt", "b"), write("c.txt", "c"), write("d.txt", "d"), scripted.Say("done"))
	at := s.do("prompt", page.Place{}, "text", "go")
	all := s.open(page.Place{View: page.Approvals})
	key := all.question("content", "a.txt")
	s.refuses(http.StatusBadRequest, "not an answer", "answer", at, "question", key, "decision", "yes")
	s.do("answer", at, "question", key, "decision", "allow")
	s.refuses(http.StatusForbidden, "no longer open", "answer", at, "question", key, "decision", "allow")
	s.do("answer", at, "question", all.question("content", "b.txt"), "decision", "deny", "text", "not b")
	s.do("answer", at, "question", all.question("content", "c.txt"), "decision", "allow_session")
	var got []string
	for _, decided := range kamajitest.Of[events.PermissionDecided](s.ended(at, 1)) {
		got = append(got, fmt.Sprint(decided.Decision, " by ", decided.By, " ", strings.Contains(decided.Reason, "not b")))
	}
	want := []string{"allow by user false", "deny by user true", "allow_session by user false", "allow by rule false"}
	if files := s.Get("a.txt") + s.Get("b.txt") + s.Get("c.txt") + s.Get("d.txt"); !slices.Equal(got, want) || files != "acd" {
		t.Errorf("the decisions were %q, and the files hold %q", got, files)
	}
	all.shows("content", "Nothing waits")
}

func TestTheQuestionsOfAProcessThatIsGoneAreNotOffered(t *testing.T) {
	s := start(t, profile("ask"))
	id := s.NewSession().ID
	writer := commit(s.Kamaji, id, events.SessionStarted{Workspace: s.Workspace}, events.TurnStarted{},
		events.PermissionRequested{Call: "c", Plan: events.Plan{Title: "sweep"}})
	all := s.open(page.Place{View: page.Approvals})
	key := all.question("content", "sweep")
	writer.Close()
	all.shows("content", "Nothing waits")
	all.shows("sessions", "interrupted")
	s.refuses(http.StatusForbidden, "no longer open", "answer", page.Place{}, "question", key, "decision", "allow")
}

func TestWordsAreShownAsTheyComeAndATurnIsSteeredAndStopped(t *testing.T) {
	s := serve(process(kamajitest.NewSite(t), profile("ask"), scripted.Model{
		Script: scripted.Steps(scripted.Say("Well, well")), Pace: time.Hour,
	}))
	at := s.do("prompt", page.Place{}, "text", "go")
	chat := s.open(at)
	chat.shows("content", `draft"><p>Well,`)
	chat.shows("controls", "Steer")
	s.do("prompt", at, "text", "faster")
	chat.shows("content", "Steers the agent")
	s.do("stop", at)
	chat.shows("controls", "Send")
	chat.lacks("content", "Well,")
	s.refuses(http.StatusForbidden, "just ended", "stop", at)

	s.do("prompt", at, "text", "again")
	s.stop()
	if ends := kamajitest.Of[events.TurnFinished](s.Events(at.Session)); len(ends) != 2 || ends[1].Reason != events.ReasonCancelled {
		t.Errorf("once the server has stopped, the turns have ended with %+v", ends)
	}
}

func TestAQuestionIsAnsweredInWords(t *testing.T) {
	s := start(t, profile("read-only"), scripted.Use("question", `{"question":"Which?","options":["this","that"]}`), scripted.Say("done"))
	at := s.do("prompt", page.Place{}, "text", "go")
	key := s.open(at).question("asks", `value="that"`)
	for _, blank := range []string{"", " \t\u00a0\n"} {
		s.refuses(http.StatusBadRequest, "the answer is blank", "answer", at, "question", key, "decision", "allow", "text", blank)
	}
	s.do("answer", at, "question", key, "decision", "allow", "text", "that")
	if result := kamajitest.Of[events.ToolFinished](s.ended(at, 1))[0]; result.Output != "The user answered: that" {
		t.Errorf("the agent heard %q", result.Output)
	}
}

func TestBadInputIsRefusedWithItsCauseAndRecordsNothing(t *testing.T) {
	s := serve(kamajitest.NewSite(t).Start(app.Services{Models: func(context.Context, string) (models.Model, error) {
		return nil, errors.New("no model is set up")
	}}))
	s.refuses(http.StatusBadRequest, "no model is set up", "prompt", page.Place{}, "text", "go")
	s.refuses(http.StatusBadRequest, "Type a message", "prompt", page.Place{}, "text", " \n")
	s.refuses(http.StatusBadRequest, "not UTF-8", "prompt", page.Place{}, "text", "\xff")
	s.refuses(http.StatusBadRequest, "more than 8 MB", "prompt", page.Place{}, "text", strings.Repeat("x", maxForm))
	s.refuses(http.StatusBadRequest, "no session", "prompt", page.Place{Session: "*"}, "text", "go")
	s.refuses(http.StatusForbidden, "no tool", "tool", page.Place{Tool: "sweep"})
	s.refuses(http.StatusForbidden, "no tool", "tool", page.Place{})
	s.refuses(http.StatusBadRequest, `limit: "ten" is not a number`, "tool", page.Place{Tool: "view"}, "input.limit", "ten")
	s.refuses(http.StatusBadRequest, "edits: it is not JSON", "tool", page.Place{Tool: "multiedit"}, "input.edits", "[{")
	s.open(page.Place{Session: ">"}).shows("heading", "No such session")
	if list, err := s.Ledger.Sessions(t.Context()); err != nil || len(list) > 0 {
		t.Errorf("the ledger has %v, %v", list, err)
	}
}

func TestEveryToolHasAFormAndOneIsRun(t *testing.T) {
	s := start(t, profile("unrestricted"))
	tools, err := protocol.ListTools.Call(t.Context(), s.Bus, protocol.ToolQuery{})
	must(t, err)
	for _, tool := range tools {
		screen := new(page.Renderer).Screen(page.State{Place: page.Place{View: page.Tools, Tool: tool.Name}, Tools: tools})
		if form := screen.Regions["content"][0].HTML; !strings.Contains(form, `data-action="tool"`) {
			t.Errorf("%s has no form: %s", tool.Name, form)
		}
	}
	s.Put("a.txt", "one\ntwo\nthree\n")
	s.open(page.Place{View: page.Tools, Tool: "view"}).shows("content", `name="input.offset"`)
	result := s.open(s.do("tool", page.Place{Tool: "view"}, "input.path", "a.txt", "input.offset", "1", "input.limit", ""))
	result.shows("content", "three")
	result.lacks("content", "\tone")
}

// commit records events, and returns the writer that still has the session.
func commit(k *kamajitest.Kamaji, session string, payloads ...events.Payload) *ledger.Writer {
	writer, err := k.Ledger.Claim(k.T.Context(), session, session, func(ledger.Commit) {})
	must(k.T, err)
	for batch := range slices.Chunk(payloads, 20) {
		for _, data := range batch {
			_, err = writer.Stage("kamaji", data)
			must(k.T, err)
		}
		_, err = writer.Commit(k.T.Context())
		must(k.T, err)
	}
	return writer
}

// longSession has two entries and three events for each step.
func longSession(k *kamajitest.Kamaji, steps int) page.Place {
	payloads := []events.Payload{events.SessionStarted{Workspace: k.Workspace, Kind: events.KindChat}}
	for step := range steps {
		reply := scripted.Use("view", `{"file_path":"main.go"}`)
		reply.Text, reply.Calls[0].ID = fmt.Sprintf("Step %d. I will **read** `main.go` next.", step), fmt.Sprint(step)
		payloads = append(payloads, reply, events.ToolStarted{
			Call: reply.Calls[0].ID, Plan: events.Plan{Tool: "view", Title: "view main.go"},
		},
			events.ToolFinished{
				Call: reply.Calls[0].ID, Status: events.StatusOK, Output: strings.Repeat("a line of the file, forty bytes in all.\n", 25),
			})
	}
	at := page.Place{Session: k.NewSession().ID}
	commit(k, at.Session, payloads...).Close()
	return at
}

func TestALongSessionIsSentAPageAndThenAPartAtATime(t *testing.T) {
	s := start(t, profile("ask"))
	at := longSession(s.Kamaji, 500)
	chat := s.open(at)
	if shown := chat.shows("content", "Step 499."); strings.Count(shown, "<article") != 200 || !strings.Contains(shown, "800 more above") {
		t.Errorf("%d entries are shown", strings.Count(shown, "<article"))
	}
	s.open(page.Place{Session: at.Session, Page: 1}).shows("content", "Step 0.")
	s.open(page.Place{Session: at.Session, Page: 1 << 60}).shows("content", "Step 499.")
	commit(s.Kamaji, at.Session, events.UserMessage{Text: "and then?"}).Close()
	chat.shows("content", "and then?")
	chat.mu.Lock()
	defer chat.mu.Unlock()
	if chat.resent != 0 {
		t.Errorf("%d parts were sent again unchanged", chat.resent)
	}
	if whole := exported(s.Kamaji, at.Session); !strings.Contains(whole, "<p>Step 0.") || !strings.Contains(whole, "<p>Step 499.") {
		t.Error("the export is not whole")
	}
}

func TestAForgottenSessionLeavesThePage(t *testing.T) {
	s := start(t, profile("ask"), scripted.Say("a secret"))
	id, _ := s.Run("go")
	chat := s.open(page.Place{Session: id})
	chat.shows("content", "a secret")
	must(t, s.Forget(t.Context(), []ledger.Family{{Root: id}}))
	chat.shows("heading", "No such session")
	chat.lacks("content", "a secret")
}

// BenchmarkOpen is the wait for a session's first screen, read from the ledger.
func BenchmarkOpen(b *testing.B) {
	s := start(b, profile("ask"))
	at := longSession(s.Kamaji, 10_000)
	for b.Loop() {
		ctx, cancel := context.WithCancel(b.Context())
		s.server.feeds = &feeds{Options: s.server.options, ctx: ctx, open: map[string]*feed{}, track: s.server.turns.track}
		(&viewer{Server: s.server, place: at}).screen(ctx)
		cancel()
	}
}

// BenchmarkFrame is the cost of each screen after the first.
func BenchmarkFrame(b *testing.B) {
	s := start(b, profile("ask"))
	v := &viewer{Server: s.server, place: longSession(s.Kamaji, 10_000)}
	last := v.screen(b.Context())
	for b.Loop() {
		since(last, v.screen(b.Context()))
	}
}

func TestOfPromptsSentAtOnceEachThatIsAcceptedIsRecorded(t *testing.T) {
	s := start(t, profile("ask"), scripted.Say("one"), scripted.Say("two"), scripted.Say("three"))
	at := s.do("prompt", page.Place{}, "text", "first")
	s.ended(at, 1)
	var sending sync.WaitGroup
	for _, prompt := range []string{"from one tab", "from another"} {
		sending.Go(func() {
			accepted := s.send(s.request("prompt", at, fields("text", prompt))).status == http.StatusNoContent
			isIt := func(message events.UserMessage) bool { return message.Text == prompt }
			if recorded := slices.ContainsFunc(kamajitest.Of[events.UserMessage](s.Events(at.Session)), isIt); recorded != accepted {
				t.Errorf("%q: accepted is %v, and recorded %v", prompt, accepted, recorded)
			}
		})
	}
	sending.Wait()
}

func TestAMessageAnswersTheOpenQuestionUnlessItIsSentToSteer(t *testing.T) {
	s := start(t, profile("ask"), scripted.Use("question", `{"question":"Which?"}`), write("a.txt", "a"), scripted.Say("done"))
	at := s.do("prompt", page.Place{}, "text", "go")
	chat := s.open(at)
	key := chat.question("controls", "Answer")
	s.do("prompt", at, "text", "be brief", "steer", "true")
	s.do("prompt", at, "text", "the blue one")
	approval := chat.question("asks", "a.txt")
	s.refuses(http.StatusForbidden, "no longer open", "prompt", at, "text", "the red one", "question", key)
	s.refuses(http.StatusForbidden, "no longer open", "prompt", at, "text", "yes", "question", approval)
	s.do("prompt", at, "text", "yes")
	s.do("answer", at, "question", approval, "decision", "deny")
	recorded := s.ended(at, 1)
	var said []string
	for _, message := range kamajitest.Of[events.UserMessage](recorded) {
		said = append(said, message.Text)
	}
	heard := kamajitest.Of[events.ToolFinished](recorded)[0].Output
	if heard != "The user answered: the blue one" || !slices.Equal(said, []string{"go", "be brief", "yes"}) || s.Has("a.txt") {
		t.Errorf("the agent heard %q, and was told %q", heard, said)
	}
}
