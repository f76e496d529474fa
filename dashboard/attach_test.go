package dashboard

import (
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models/scripted"
)

func TestLeavingAnotherProcesssTurnDoesNotInterruptIt(t *testing.T) {
	site := asking(t)
	other := site.Start(app.Services{
		Attended: true, Models: play(scripted.Use("file_write", `{"path":"note.txt","content":"hi"}`), scripted.Say("All written.")),
	})
	request, ended := other.Request("write a note"), make(chan protocol.Outcome, 1)
	go func() {
		outcome, _ := protocol.RunTurn.Call(t.Context(), other.Bus, request)
		ended <- outcome
	}()
	var waiting ledger.Summary
	kamajitest.Eventually(t, "the question", func() bool {
		waiting, _ = other.TopLevel(t.Context(), request.Session)
		return waiting.Status == ledger.Waiting
	})

	first := newRig(site, play()).start(Options{Session: waiting})
	first.see("note.txt", "deny")
	first.d.quit()
	<-first.done

	second := newRig(site, play()).start(Options{Session: waiting})
	second.see("note.txt", "deny")
	second.inside(func() { second.d.dialog.answer(protocol.Answer{Decision: events.Allow}) })
	second.see("All written.")
	if outcome := <-ended; outcome.Reason != events.ReasonDone || site.Get("note.txt") != "hi" {
		t.Fatalf("ended as %+v", outcome)
	}
}

func TestABusySessionGivesThePromptAndItsImagesBack(t *testing.T) {
	site := kamajitest.NewSite(t)
	other := site.Start(app.Services{Models: play(shell(waitFor(site, "go")), scripted.Say("Done."))})
	r := newRig(site, play()).start(Options{Images: []events.Image{{Name: "plan.png"}}})
	request := other.Request("hold the session")
	request.Session = r.session()
	go func() { _, _ = other.Client.Run(t.Context(), request) }()
	r.see("until")
	r.send("my careful prompt")
	r.see("running in another process", "❯ my careful prompt", "image: plan.png")
	site.Put("go", "")
	r.see("Done.")
}
