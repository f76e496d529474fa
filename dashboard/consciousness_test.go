package dashboard

import (
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
)

func TestTheTrackersViewsSayWhenTheyHaveNothing(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Say("Done."))
	for id, shown := range map[string]string{
		"consciousness": "0 in this workspace", "thoughts": "No plan, reasoning", "personality": "none has worked", "lessons": "No lesson.",
	} {
		r.palette(id)
		r.see(shown)
	}
}

func TestTheTrackersFiguresAreLiveAndItsViewsShowTheRecord(t *testing.T) {
	t.Parallel()
	r := open(t, shell("sh verify.sh"), shell("sh verify.sh --strict"), events.ModelReplied{Reasoning: "It wanted a flag.", Text: "Done."})
	r.Site.Put("verify.sh", `[ "$1" = --strict ] || { echo "wrong mode"; exit 2; }`)
	r.see("0 of 20 checks", "0, 0 fixed")
	r.send("verify it")
	r.see("1, 1 fixed", "∴ It wanted a flag.")
	r.idle(1)
	r.palette("thoughts")
	r.see("Kamaji  reasoning", "│ It wanted a flag.")
	r.palette("personality")
	r.see("Kamaji  1 turn", "too few")
	r.palette("consciousness")
	r.see("1, of which 1 fixed", "1 in use, 0 retired")
	r.press("l")
	r.see("📌 Lessons", "it helped in 0")
	r.press("Ctrl+X")
	r.see("No lesson.")
}

func TestATraitsTrendHasABarForEachWeekWithEvidence(t *testing.T) {
	week := func(rate *float64) protocol.Week { return protocol.Week{Traits: []protocol.Trait{{Rate: rate}}} }
	equal(t, "the trend", trend([]protocol.Week{week(new(0.0)), week(nil), week(new(0.6)), week(new(1.0))}, 0).String(), "▁·▅█")
}
