package web

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/web/internal/page"
)

func TestWhichRightsACeilingHolds(t *testing.T) {
	rights := func(words string) (r events.Rights) {
		for word := range strings.FieldsSeq(words) {
			switch word[0] {
			case '+':
				r.Allow = append(r.Allow, word[1:])
			case '-':
				r.Deny = append(r.Deny, word[1:])
			default:
				r.Profile = word
			}
		}
		return r
	}
	for _, c := range []struct {
		top, session, granted string
		held                  bool
	}{
		{"ask", "ask", "", true},
		{"ask", "read-only", "", true},
		{"ask", "production", "", true},
		{"ask", "dev", "", false},
		{"production", "read-only", "", false},
		{"unrestricted", "from-a-later-release", "", false},
		{"dev", "ask +net(*)", "", false},
		{"dev +net(*)", "ask +net(*)", "", true},
		{"unrestricted", "ask +net(*)", "", true},
		{"unrestricted -read(.env)", "ask", "", false},
		{"ask -read(.env)", "ask -net(*) -read(.env)", "", true},
		{"ask", "ask", "write(**)", true},
		{"read-only", "read-only", "write(**)", false},
	} {
		err := ceiling{Workspace: "/w", Rights: rights(c.top)}.holds("/w", rights(c.session), strings.Fields(c.granted))
		if (err == nil) != c.held {
			t.Errorf("%+v: %v", c, err)
		}
	}
	if (ceiling{Workspace: "/w", Rights: rights("dev")}).holds("/other", rights("dev"), nil) == nil {
		t.Error("rights in one folder hold in another")
	}
}

func TestThePageCannotAskForMoreRights(t *testing.T) {
	s := start(t, flags{"profile": {"read-only"}, "deny": {"read(secret)"}}, write("a.txt", "a"), scripted.Say("done"))
	s.Put("secret", "the combination")
	at := s.do("prompt", page.Place{}, "text", "go", "profile", "unrestricted", "allow", "write(**)")
	if result := kamajitest.Of[events.ToolFinished](s.ended(at, 1))[0]; result.Status != events.StatusDenied {
		t.Errorf("the write ended with %+v", result)
	}
	s.refuses(http.StatusForbidden, "may use", "tool", page.Place{Tool: "file_write"}, "input.path", "a.txt", "input.content", "a")
	at = s.do("tool", page.Place{Tool: "view"}, "input.path", "secret")
	if result := kamajitest.Of[events.ToolFinished](s.ended(at, 1))[0]; result.Status != events.StatusDenied || s.Has("a.txt") {
		t.Errorf("the read ended with %+v", result)
	}
	tools := s.open(page.Place{View: page.Tools})
	tools.shows("content", "grep")
	tools.lacks("content", "file_write")
}

func TestEarlierGrantsDoNotComeToAPageThatCouldNotGiveThem(t *testing.T) {
	first := start(t, profile("ask"), write("a.txt", "a"), scripted.Say("done"))
	at := first.do("prompt", page.Place{}, "text", "go")
	first.do("answer", at, "question", first.open(at).question("asks", "Allow for the session"), "decision", "allow_session")
	first.ended(at, 1)
	serve(process(first.Site, profile("read-only"), playing())).refuses(http.StatusForbidden,
		"allowed write(**)", "prompt", at, "text", "again")
}

func TestThePageResumesOnlyWithinItsRights(t *testing.T) {
	site, model := kamajitest.NewSite(t), playing(write("a.txt", "a"), scripted.Say("done"))
	crashed := site.Start(app.Services{Models: model.Open, OnCommit: func(stored bool) error {
		if stored {
			return errors.New("the power failed")
		}
		return nil
	}})
	request := crashed.Request("go")
	if _, err := protocol.RunTurn.Call(t.Context(), crashed.Bus, request); err == nil {
		t.Fatal("the turn was not cut off")
	}
	at, low := page.Place{Session: request.Session}, serve(process(site, profile("dev"), model))
	chat := low.open(at)
	chat.shows("heading", "interrupted")
	chat.lacks("controls", "Resume")
	low.refuses(http.StatusForbidden, "kamaji resume", "resume", at)
	if site.Has("a.txt") {
		t.Fatal("the file was written")
	}
	high := serve(process(site, profile("unrestricted"), model))
	high.open(at).shows("controls", "Resume")
	high.do("resume", at)
	chat.shows("content", "<p>done</p>")
	if site.Get("a.txt") != "a" {
		t.Error("the file was not written")
	}
}

func TestApprovingAPlanGivesNoProfileAboveThePages(t *testing.T) {
	s := start(t, profile("ask"), scripted.Say("First this, then that."), scripted.Say("Done."))
	request := s.Request("go")
	request.PlanFirst = new(true)
	finish, at := inBackground(s.Kamaji, request), page.Place{Session: request.Session}
	chat := s.open(at)
	key := chat.question("asks", "Approve the plan")
	chat.lacks("asks", "profile dev")
	const looser = "Approve the plan, and go on in the profile dev"
	s.refuses(http.StatusForbidden, "above the page's", "answer", at, "question", key, "decision", "allow", "text", looser)
	s.refuses(http.StatusForbidden, "above the page's", "prompt", at, "text", " "+looser+"\nOnly this.")
	higher := serve(process(s.Site, profile("dev"), playing()))
	higher.do("answer", at, "question", higher.open(at).question("asks", "profile dev"), "decision", "allow", "text", looser)
	finish()
	if approved := kamajitest.Of[events.PlanApproved](s.Events(at.Session)); len(approved) != 1 || approved[0].Profile != "dev" {
		t.Errorf("the plan was approved with %+v", approved)
	}
}
