package dashboard

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

func writeFile(path, content string) events.ModelReplied {
	return scripted.Use("file_write", fmt.Sprintf(`{"file_path":%q,"content":%q}`, path, content))
}

func TestEscReturnsSteeringAndQueuedMessagesAndResumeGoesOn(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	r := newRig(site, play(shell(waitFor(site, "never")), scripted.Say("Went on."))).prompt("go")
	r.see("shell_execute until")
	r.send("steering")
	r.see("steers the agent at its next step")
	r.send("/queue afterwards")
	r.see("1 message queued")
	r.press("Esc")
	r.idle(1)
	r.inside(func() {
		equal(t, "the draft", r.d.composer.text(), "steering\nafterwards")
		r.d.composer.set("")
	})
	r.send("/resume")
	r.see("Went on.")
	equal(t, "the messages", prompts(r.recorded()), []string{"go", "steering", "Go on from where you stopped."})
}

func TestEachQueuedMessageGetsATurnOfItsOwn(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	r := newRig(site, play(shell(waitFor(site, "go")), scripted.Say("One."), scripted.Say("Two."), scripted.Say("Three."))).prompt("go")
	r.send("/queue second")
	r.send("/queue third")
	r.see("2 messages queued")
	site.Put("go", "")
	r.idle(3)
	equal(t, "the messages", prompts(r.recorded()), []string{"go", "second", "third"})
}

func TestOwnCommandIsShownLiveAndCanBeStopped(t *testing.T) {
	t.Parallel()
	r := newRig(asking(t), play(scripted.Say("Seen."))).start(Options{})
	r.send("!echo live-$((6*7)); sleep 600")
	r.see("live-42", "your command is running")
	r.send("waits")
	r.see("1 message queued")
	r.press("Esc")
	r.see("interrupted", "❯ waits")
	r.press("Enter")
	r.see("Seen.")
	ran := kamajitest.Of[events.UserCommand](r.recorded())[0]
	equal(t, "the record", []any{ran.Output, ran.Interrupted}, []any{"live-42\n", true})
	equal(t, "times shown", strings.Count(r.text(), "live-42"), 1)
}

func TestAPlanIsApprovedInADialog(t *testing.T) {
	t.Parallel()
	r := newRig(asking(t), play(writeFile("f", "x"), scripted.Say("Write f."), writeFile("f", "x"), scripted.Say("Over."))).start(Options{})
	r.send("/plan make f")
	r.see("Approve this plan", "Ctrl+G edit the plan")
	equal(t, "written", r.Has("f"), false)
	r.answer("Approve this plan", "↓", "Enter")
	r.see("Over.", "goes on in the profile dev")
	r.idle(1)
	equal(t, "written", r.Has("f"), true)
	r.inside(func() { equal(t, "still planning", r.d.chat.plansFirst(), false) })
}

func TestRewindReturnsThePromptWithOrWithoutTheFiles(t *testing.T) {
	t.Parallel()
	for key, want := range map[string]string{"Enter": "one", "c": "two"} {
		r := open(t, writeFile("f", "one"), scripted.Say("First."), writeFile("f", "two"), scripted.Say("Second."))
		r.send("first prompt")
		r.idle(1)
		r.send("second prompt")
		r.idle(2)
		r.press("Esc", "Esc")
		r.see("files changed since")
		r.press("Enter")
		r.see("takes back only the conversation")
		r.press(key)
		r.see("❯ second prompt", "First.")
		r.gone("Second.")
		equal(t, "the file", r.Site.Get("f"), want)
		equal(t, "the messages", prompts(r.recorded()), []string{"first prompt"})
	}
}

func TestAJobIsWatchedAndStopped(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Use("shell_execute", `{"command":"echo up-$((6*7)); sleep 600","background":true}`), scripted.Say("Started."))
	r.send("go")
	r.idle(1)
	r.send("/jobs")
	r.see("up-42", "running for")
	r.press("x")
	r.see("stopped")
}

func TestAHitInMemoryOpensAtTheHit(t *testing.T) {
	t.Parallel()
	r := newRig(kamajitest.NewSite(t), play(shell("seq 80; echo zebra$((6*7))"), scripted.Say(strings.Repeat("Filler.\n\n", 80))))
	r.Run("earlier")
	r.start(Options{}).send("/history zebra42")
	r.see("result: ")
	r.press("Enter")
	r.see("│ zebra42")
}

func TestCtrlCKeepsADraftAndTheReportsOpen(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	kamajitest.Must(t, exec.Command("git", "init", "-qb", "topic", site.Workspace).Run())
	r := newRig(site, play(scripted.Say("Over."))).start(Options{
		Doctor: func(_ context.Context, report func(Finding)) { report(Finding{"model", "warning", "is slow"}) },
		Export: func(_ context.Context, _, extension string, to io.Writer) error {
			_, err := io.WriteString(to, extension)
			return err
		},
	})
	r.send("/effort high")
	r.see("topic · high effort")
	r.send("go")
	r.idle(1)
	for typed, shown := range map[string]string{"/doctor": "is slow", "/permissions": "choose the profile", "/cost": "In all"} {
		r.send(typed)
		r.see(shown)
		r.press("q")
	}
	r.send("/export out.HTML")
	r.see("Exported to out.HTML")
	equal(t, "the export", site.Get("out.HTML"), ".html")
	r.send("/export out.HTML")
	r.see("exists")
	r.write("half a thought")
	r.press("Ctrl+C")
	r.see("❯ half a thought", "Ctrl+C again")
}
