package dashboard

import (
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

func TestAPasteIsOneDraftWhateverItsLineEnds(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Say("Read."))
	r.paste("one\r\ntwo\nthree\rfour")
	r.press("Ctrl+J")
	long := strings.Repeat("a line\n", 30)
	r.paste(long)
	r.see("❯ one", "  two", "  four", "[paste 1: 30 lines]")
	r.press("Enter")
	r.idle(1)
	equal(t, "the message", prompts(r.recorded()), []string{"one\ntwo\nthree\nfour\n" + long})
}

func TestHistoryReachesEarlierSessionsAndKeepsTheDraft(t *testing.T) {
	t.Parallel()
	r := newRig(kamajitest.NewSite(t), play(scripted.Say("Done.")))
	r.Run("from yesterday")
	r.start(Options{}).send("from today")
	r.idle(1)
	r.write("half typed")
	r.press("↑")
	r.see("❯ from today")
	r.until("the older message", func() bool {
		r.press("↑")
		return strings.Contains(r.text(), "❯ from yesterday")
	})
	r.press("↓", "↓")
	r.see("❯ half typed")
}

func TestADeletionCanBeUndone(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Say("Done."))
	r.write("precious words")
	r.see("precious")
	r.press("Ctrl+U")
	r.gone("precious")
	r.press("Ctrl+_")
	r.see("❯ precious words")
}

func TestArrowsMoveWithinADraftOfSeveralLines(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Say("Done."))
	r.write("ab")
	r.press("Alt+Enter")
	r.write("cd")
	r.press("↑")
	r.send("X")
	r.idle(1)
	equal(t, "the message", prompts(r.recorded()), []string{"abX\ncd"})
}

func TestAMentionCompletesAndSwitchesForGood(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	site.Flags["agent"] = []string{"kamaji"}
	r := newRig(site, play(scripted.Say("Looked."))).start(Options{})
	r.until("the personas", func() (known bool) {
		r.inside(func() { known = len(r.d.info.personas.List) > 0 })
		return known
	})
	r.write("@CHI")
	r.press("Tab")
	r.send("look")
	r.idle(1)
	r.send("again")
	r.idle(2)
	recorded := r.recorded()
	equal(t, "the messages", prompts(recorded), []string{"@chihiro look", "again"})
	equal(t, "the agent", recorded[len(recorded)-1].Agent, "chihiro")
}

func TestPathsComplete(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Say("Done."))
	r.Site.Put("source/alpha.go", "")
	r.Site.Put("source/alps.go", "")
	r.Site.Put("deep/down/needle.txt", "")
	r.write("see sou")
	r.press("Tab", "Tab")
	r.see("source/alpha.go", "source/alps.go")
	r.press("↓", "Enter")
	r.write("and @ndle")
	r.see("deep/down/needle.txt")
	r.press("Tab")
	r.see("❯ see source/alps.go and @deep/down/needle.txt")
	r.write("or @alpha")
	r.press("Tab") // without waiting for the search
	r.see("needle.txt or @source/alpha.go")
}

func TestTheEditorChangesTheDraftOrLeavesIt(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	site.Put("editor", `test -e "$0.fail" && exit 1; printf ' edited\r\n' >> "$1"`)
	site.Env["EDITOR"] = "sh " + site.Path("editor")
	r := newRig(site, play(scripted.Say("Done."))).start(Options{})
	r.write("draft")
	r.press("Ctrl+G")
	r.see("❯ draft edited")
	r.Site.Put("editor.fail", "")
	r.press("Ctrl+G")
	r.see("the editor failed", "❯ draft edited")
}

func TestASlashStartsACommandButNotAPath(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Say("Done."))
	r.send("/zzz now")
	r.see("there is no command /zzz", "❯ /zzz now")
	r.press("Ctrl+U")
	r.send("/etc/hosts is wrong")
	r.idle(1)
	r.send("/vers")
	r.see("Event format")
	equal(t, "the messages", prompts(r.recorded()), []string{"/etc/hosts is wrong"})
}

func TestAnImageGoesWithTheNextMessage(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Say("Seen."))
	var shot strings.Builder
	kamajitest.Must(t, png.Encode(&shot, image.NewGray(image.Rect(0, 0, 1, 1))))
	r.Site.Put("shot.png", shot.String())
	r.send("/image missing.png")
	r.see("cannot attach")
	r.send("/image shot.png")
	r.see("image: shot.png")
	r.send("look")
	r.idle(1)
	equal(t, "the image", kamajitest.Of[events.UserMessage](r.recorded())[0].Images[0].Name, "shot.png")
}
