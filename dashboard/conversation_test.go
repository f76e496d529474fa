package dashboard

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gdamore/tcell/v2"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

// halting is a model that streams some pieces, and then waits to be released.
type halting struct {
	scripted.Model
	pieces  []string
	release chan struct{}
}

func (m halting) open(context.Context, string) (models.Model, error) { return m, nil }

func (m halting) Reply(ctx context.Context, _ models.Request, stream func(models.Delta)) (events.ModelReplied, error) {
	for _, piece := range m.pieces {
		stream(models.Delta{Text: piece})
	}
	select {
	case <-ctx.Done():
		return events.ModelReplied{}, ctx.Err()
	case <-m.release:
		return events.ModelReplied{Text: strings.Join(m.pieces, "") + " The end.", Stop: events.StopEnd}, nil
	}
}

func TestAReplyIsShownAsItIsWrittenAndBracketsAreText(t *testing.T) {
	t.Parallel()
	model := halting{pieces: []string{"a[re", "d]b m[key", `] ["x"] 世`, "界 \x1b[3", "1m🎉"}, release: make(chan struct{})}
	r := newRig(kamajitest.NewSite(t), model.open).start(Options{})
	r.send("show [blue]this")
	r.see(`a[red]b m[key] ["x"] 世界 🎉`, "show [blue]this", "writing")
	close(model.release)
	r.see("The end.")
	r.idle(1)
	equal(t, "copies of the reply", strings.Count(r.text(), "a[red]b"), 1)
}

func TestQuittingWhileAReplyStreamsInterruptsTheTurn(t *testing.T) {
	t.Parallel()
	r := newRig(kamajitest.NewSite(t), halting{pieces: []string{"half"}}.open)
	var exit Exit
	ctx, stop := context.WithCancel(context.Background())
	r.background(stop, func() (err error) {
		options := r.first("go")
		options.Banner = "All of this is scripted."
		exit, err = Run(ctx, r.options(options))
		return err
	})
	r.see("half", "All of this is scripted.")
	r.write("unsent")
	r.press("Ctrl+C", "Ctrl+C")
	<-r.done
	equal(t, "the draft", exit.Draft, "unsent")
	equal(t, "the draft for next time", r.KeptDraft(), "unsent")
	r.until("the turn's end", func() bool { return len(kamajitest.Of[events.TurnFinished](r.Events(exit.Session))) == 1 })
	equal(t, "the reason", kamajitest.Of[events.TurnFinished](r.Events(exit.Session))[0].Reason, events.ReasonCancelled)
}

func TestACommandShowsItsLastLinesAndCanBeSteeredAndInterrupted(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	r := newRig(site, play(shell("seq 101 120; "+waitFor(site, "go")), shell("echo $((6*7))x; "+waitFor(site, "never")))).start(Options{})
	r.send("start")
	r.see("│ 116", "│ 120", "Esc interrupt")
	r.gone("│ 115")
	r.send("use tabs")
	r.see("steers the agent at its next step")
	r.Site.Put("go", "")
	r.see("42x")
	r.gone("steers the agent at its next step")
	r.press("Esc")
	r.see("· interrupted")
	r.idle(1)
	equal(t, "steering", kamajitest.Of[events.UserMessage](r.recorded())[1].Steering, true)
}

func TestACallIsOneLineThatExpands(t *testing.T) {
	t.Parallel()
	r := open(t, shell("seq 701 720"), scripted.Say("Counted."))
	r.send("go")
	r.see("✓ shell_execute seq 701 720", "Counted.")
	r.gone("│ 710")
	r.press("Ctrl+O")
	r.see("│ 710")
	r.press("Ctrl+O")
	r.gone("│ 710")
	r.click(r.find("shell_execute"))
	r.see("│ 710")
	r.press("Ctrl+↑", "↑", "Enter")
	r.gone("│ 710")
}

func TestAHugeResultOpensInFull(t *testing.T) {
	t.Parallel()
	r := open(t, shell("seq 1 50000 | sed s/$/x/"), scripted.Say("Counted."))
	r.send("go")
	r.idle(1)
	r.press("Ctrl+↑", "↑", "o")
	r.see("│ 12x")
	r.press("End")
	r.see("│ 50000x")
	r.press("c")
	r.see("Copied")
	if !strings.Contains(r.copied(), "\n25000x\n") {
		t.Error("the copy lacks the middle of the output")
	}
}

func TestTheWheelScrollsAndTheEndIsFollowedAgain(t *testing.T) {
	t.Parallel()
	var long strings.Builder
	for i := range 100 {
		fmt.Fprintf(&long, "row%d.\n", i)
	}
	r := open(t, scripted.Say(long.String()))
	r.send("go")
	r.idle(1)
	r.see("row99.")
	r.post(tcell.NewEventMouse(5, 5, tcell.WheelUp, tcell.ModNone))
	r.gone("row97.")
	r.see("row96.", "more below")
	r.press("Ctrl+Home")
	r.see("┃ go", "row0.")
	r.press("PgDn", "PgDn", "PgDn")
	r.see("row99.")
	r.gone("more below")
}

func TestCopyingGivesTheSourceOfWrappedText(t *testing.T) {
	t.Parallel()
	command := "echo " + strings.Repeat("a-long-word ", 30)
	r := open(t, shell(command), scripted.Say("Run this:\n\n```go\n\tprintln(1)\n```"))
	r.send("go")
	r.idle(1)
	r.press("Ctrl+Y", "↓", "Enter")
	r.until("the code", func() bool { return r.copied() == "\tprintln(1)" })
	r.press("Ctrl+Y", "↓", "↓", "Enter")
	r.until("the command", func() bool { return strings.TrimSpace(r.copied()) == strings.TrimSpace(command) })
}

func TestTheSidebarGivesWayOnANarrowTerminal(t *testing.T) {
	t.Parallel()
	reply := scripted.Use("file_write", `{"file_path":"made.txt","content":"hi\n"}`)
	last := scripted.Say("Made.")
	last.Usage, last.CostUSD = events.Usage{InputTokens: 49_000, OutputTokens: 1000}, new(0.25)
	r := open(t, reply, last)
	r.send("go")
	r.see("Awareness", "50.0k of 200k", "$0.2500", "25% context", "1 done", "no sandbox")
	r.resize(80, 24)
	r.gone("Awareness")
	r.see("25% context", "$0.2500", "Made.")
	r.press("Ctrl+S")
	r.see("Awareness")
}

func TestAShortSidebarKeepsTheStepInHand(t *testing.T) {
	plan := []events.PlanStep{{Text: "a", State: events.StepDone}, {Text: "b", State: events.StepDoing}, {Text: "c"}, {Text: "d"}}
	fitted := shortened([]section{planSection(plan, 20), changedFiles([]string{"x", "y", "z"}, 20, 4)}, 4)
	equal(t, "the sidebar", fmt.Sprint(len(fitted), fitted[0].lines), "1 [▶ b ○ c … 2 more]")
}

func TestEveryViewSurvivesEverySize(t *testing.T) {
	t.Parallel()
	r := open(t, shell("echo 世界"), scripted.Say("# 世界\n\n| a | b |\n|---|---|\n| 🎉 | long words here |\n\n- > `x`"))
	r.send("go")
	r.idle(1)
	for _, keys := range [][]string{{"Ctrl+S"}, {"Ctrl+P"}, {"Ctrl+T"}, {"F1"}, {"F3"}, {"F4"}, {"Tab"}, {"Esc", "Ctrl+↑"}, {"Esc", "/"}} {
		r.press(keys...)
		for _, size := range [][2]int{{1, 1}, {7, 3}, {20, 8}, {200, 2}, {120, 40}} {
			r.resize(size[0], size[1])
		}
	}
	r.see("long words here")
}

func TestWithNoColourWhatIsChosenIsReversed(t *testing.T) {
	t.Parallel()
	r := newRig(kamajitest.NewSite(t), play(scripted.Say("Hello.")))
	r.colors = 0
	r.start(Options{}).press("Ctrl+P")
	x, y := r.find("Ask the Furnace")
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, cell := range r.shown {
		color, background, attributes := cell.Style.Decompose()
		if color.Valid() || background.Valid() || i == y*r.width+x && attributes&tcell.AttrReverse == 0 {
			t.Fatalf("cell %d has the style %v", i, cell.Style)
		}
	}
}

func TestAnIdleDashboardHasNoTimer(t *testing.T) {
	t.Parallel()
	r := newRig(asking(t), play(shell("touch made"), scripted.Say("Done."))).start(Options{})
	resting := func() (rests bool) {
		r.inside(func() { rests = !r.d.redrawTimer.due.After(r.d.now) })
		return rests
	}
	r.send("go")
	r.answer("Permission Required")
	r.until("rest in a dialog", resting)
	r.press("a")
	r.idle(1)
	r.until("rest after a turn", resting)
}

func TestWithNoModelItAdvisesAndKeepsTheMessage(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	r := newRig(site, func(context.Context, string) (models.Model, error) {
		return nil, errors.New("no model; set a key or start Ollama")
	})
	r.start(Options{Demo: []string{"touch", site.Path("demo-ran")}})
	r.see("set a key or start Ollama", "/model", "/demo")
	r.send("/demo")
	r.until("the demo", func() bool { return r.Has("demo-ran") })
	r.send("my words")
	r.see("✗ no model", "❯ my words")
}

func TestAnInterruptedSessionIsOfferedAndAsksAgain(t *testing.T) {
	t.Parallel()
	site, model := asking(t), play(shell("touch made"), scripted.Say("Finished."))
	first := site.Start(app.Services{Attended: true, Models: model})
	request := first.Request("make the file")
	go func() { _, _ = protocol.RunTurn.Call(t.Context(), first.Bus, request) }()
	kamajitest.Eventually(t, "the question", func() bool {
		return len(kamajitest.Of[events.PermissionRequested](first.Events(request.Session))) == 1
	})
	first.Close()

	r := newRig(site, model)
	r.until("the session to be given up", func() bool {
		session, err := r.Ledger.Find(t.Context(), request.Session, "")
		return err == nil && session.Status == ledger.Interrupted
	})
	r.start(Options{}).see("/resume", "make the file")
	r.send("/resume")
	r.answer("Permission Required", "a")
	r.see("Finished.")
	equal(t, "the file", r.Has("made"), true)
}

func TestFaultsInTheWorkspacesOwnFilesAreShownAtStart(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	site.Put(".kamaji/config.toml", "allow = ['shell(rm)']\n")
	site.Put(".kamaji/agents/broken.md", "---\ntools: {\n---\n")
	r := newRig(site, play(scripted.Say("Done."))).start(Options{})
	r.see("kamaji trust", "broken.md")
	r.send("go")
	r.gone("broken.md")
}

func TestCtrlZSuspends(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Say("Back."))
	r.press("Ctrl+Z")
	r.send("go")
	r.see("Back.")
	equal(t, "suspensions", r.host.suspended.Load(), 1)
}
