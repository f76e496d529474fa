package dashboard

import (
	"testing"

	"github.com/kamaji/kamaji/models/scripted"
)

func TestDiffUndoAndRedo(t *testing.T) {
	t.Parallel()
	r := editing(t).twoTurns()
	r.palette("diff")
	r.see("Changes", "f  +1 -1", "1 - zero", "1 + two")
	r.palette("undo")
	r.see("What was done for: second", "[x]")
	equal(t, "the file before Enter", r.Site.Get("f"), "two\n")
	r.press("Enter")
	r.see("The undo made 1 change")
	equal(t, "the file after an undo", r.Site.Get("f"), "one\n")
	r.palette("redo")
	r.see("[x]")
	r.press("Enter")
	r.see("The redo made 1 change")
	equal(t, "the file after a redo", r.Site.Get("f"), "two\n")
	r.palette("redo")
	r.see("nothing to redo")
}

func TestTheDiffJumpsBetweenFiles(t *testing.T) {
	t.Parallel()
	r := open(t, shell("for f in a b c; do seq -f $f%g 100 > $f; done"), scripted.Say("Done."))
	r.send("go")
	r.idle(1)
	r.press("F5")
	r.see("+ a1 ", "changed while a command ran")
	for _, step := range [][2]string{{"n", "+ b1 "}, {"n", "+ c1 "}, {"p", "+ b1 "}} {
		r.press(step[0])
		r.see(step[1])
	}
}

func TestAnUndoStopsAtAConflictUntilItIsLeftOut(t *testing.T) {
	t.Parallel()
	r := open(t, shell("echo agent > both; echo agent > only"), scripted.Say("Done."))
	r.Site.Put("both", "first\n")
	r.send("go")
	r.idle(1)
	r.Site.Put("both", "the user's\n")
	r.send("/undo")
	r.see("conflict both", "1 command ran")
	r.press("Enter")
	r.see("Leave out each file in conflict")
	equal(t, "the other file", r.Has("only"), true)
	r.press("Space", "a", "Enter")
	r.see("The undo made 1 change")
	equal(t, "the files", []string{r.Site.Get("both"), r.Site.Get("only")}, []string{"the user's\n", ""})
}

func TestTheTimelineUndoesAndForksFromAnEvent(t *testing.T) {
	t.Parallel()
	r := editing(t).twoTurns()
	original := r.session()
	r.see("1 file")
	r.press("F4")
	r.see("│ Second done.")
	r.press("Home", "u")
	r.see("[x]")
	r.press("Enter")
	r.see("The undo made")
	equal(t, "the file", r.Site.Get("f"), "zero\n")

	r.press("]", "]", "←", "←", "f")
	r.see("forked from session "+original[:8], "First done.")
	equal(t, "the fork's messages", prompts(r.recorded()), []string{"first"})
	fork := r.session()
	r.palette("fork")
	r.see("forked from session " + fork[:8])
}

func TestInferredChangesStartUnticked(t *testing.T) {
	t.Parallel()
	r := open(t, shell("mkdir d; echo agent > d/a; echo user > d/b"), scripted.Say("Done."))
	r.send("go")
	r.idle(1)
	r.send("/undo")
	r.see("[ ] leave    d/a")
	r.press("Enter")
	r.see("Tick the files")
	r.press("j", "Space", "Enter")
	r.see("The undo made 1 change")
	equal(t, "the files", []string{r.Site.Get("d/a"), r.Site.Get("d/b")}, []string{"", "user\n"})
}
