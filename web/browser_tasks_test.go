package web

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/web/internal/page"
)

// shootBoth keeps a picture at a phone's width and at a desktop's.
func (b *browser) shootBoth(name, scheme string) {
	b.t.Helper()
	b.look(375, 720, scheme)
	b.shoot(name + "-phone")
	b.look(1280, 800, scheme)
	b.shoot(name)
}

// onCard presses something on a task's card.
func (b *browser) onCard(title, label string) {
	b.t.Helper()
	b.click("#menu a", "Tasks")
	b.sees(".card", title)
	id, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](find(".card", title)+".getAttribute('aria-labelledby')"))
	must(b.t, err)
	b.click(fmt.Sprintf(".card[aria-labelledby=%q] .actions > *", id), label)
}

const billing = `package bill

// Subtotal is the price for a party.
func Subtotal(price, guests int) int {
	return price + guests
}

// Tax is added to every bill.
func Tax(amount int) int {
	return amount / 10
}

// Round gives whole coins.
func Round(amount float64) int {
	return int(amount)
}

// Discounted takes a tenth off a large bill.
func Discounted(amount int) int {
	if amount > 100 {
		return amount * 9 / 10
	}
	return amount
}
`

func TestBrowserRunsThreeTasksToAcceptance(t *testing.T) {
	b, site := newBrowser(t), repository(t)
	site.Put("bill.go", billing)
	gate := site.Path("../go-on")
	site.Put("check.sh", "echo checking the bills\nuntil [ -e "+gate+" ]; do sleep 0.05; done\n! grep TODO *.md\n")
	git(site, "add", ".")
	git(site, "commit", "-qm", "Add the bills")
	must(t, os.WriteFile(gate, nil, 0o644))
	script := parts{
		"Fix the bills": {
			shell(`sed 's/price + guests/price * guests/; s/> 100/>= 100/' bill.go > new && mv new bill.go; echo scratch > notes.txt`),
			scripted.Say("Both are fixed."), write("bill_test.go", "package bill\n"), scripted.Say("I added a test."),
		},
		"Write a guide": {
			scripted.Use("question", `{"question":"Who is the guide for?","options":["Guests","Staff"]}`),
			write("GUIDE.md", "# Guide\n\nTake a towel.\n"), scripted.Say("Written."),
		},
		"Spell out": {
			scripted.Use("question", `{"question":"Only the first line?"}`),
			shell(`sed 's/^line 1$/one/' list.txt > new && mv new list.txt`), scripted.Say("Done."),
			shell(`sed 's/^first$/first: one/' list.txt > new && mv new list.txt`), scripted.Say("It has both now."),
		},
		"Polish": {shell("echo TODO > polish.md"), scripted.Say("Begun.")},
	}
	site.Put("../state/config.toml", `check = "sh check.sh"`)
	s := serve(process(site, profile("unrestricted"), script.model()))
	b.do(chromedp.Navigate(s.server.URL() + page.Place{View: page.Tasks}.Link()))
	b.sees(".welcome", "No tasks yet")
	b.shootBoth("board-empty", "light")
	prompts := []string{"Fix the bills", "Write a guide to the baths", "Spell out the numbers", "Polish", "Something unscripted"}
	for _, prompt := range prompts {
		b.click("#words", "")
		b.press(prompt + kb.Enter)
		b.sees(".card", prompt)
		b.await("words.value === ''")
	}
	b.await("document.title.startsWith('(2, 2 to review)')")
	b.sees(".card .failed", "no part")
	b.shootBoth("board", "light")
	b.shootBoth("board-dark", "dark")

	// On a phone, every view says what waits.
	b.look(375, 720, "light")
	for _, view := range []page.View{page.Conversation, page.Tools, page.Sessions, page.Tasks} {
		b.holds(fmt.Sprintf("location.hash = %q", page.Place{View: view}.Link()))
		b.inSight("#waiting a", "2 questions to answer")
		b.inSight("#waiting a", "2 tasks to review")
	}
	b.click("#waiting a", "questions")
	b.sees(".ask", "2 of 2")
	b.shootBoth("queue", "light")
	b.click(".ask button", "Guests")
	b.await("document.title.startsWith('(1,')")
	b.click(".ask input[name=text]", "")
	b.press("Yes" + kb.Enter)

	// The first is commented on with the keyboard, sent back, and accepted in part.
	b.onCard("Fix the bills", "Review")
	b.sees(".diff mark", "*")
	b.holds("document.querySelector('.number').focus()")
	b.press(strings.Repeat(kb.ArrowDown, 4))
	b.await("document.activeElement.ariaLabel === 'Comment on added line 5'")
	b.press(kb.Enter)
	b.await("document.activeElement.matches('#comment-dialog textarea')")
	b.press("Test <b>this</b>")
	b.click(".change[aria-label='notes.txt'] .choice", "Taken")
	b.sees(".verdict", "Leaves out 1 file")
	b.await("document.querySelector('.diff #comment-dialog textarea').value === 'Test <b>this</b>'")
	b.shootBoth("review-commenting", "light")
	b.click("#comment-dialog button", "Save")
	b.sees(".diff .comment", "Test <b>this</b>")
	b.click(".hunk:last-child .choice", "Taken")
	b.sees(".choice", "In part")
	b.shootBoth("review", "dark")
	b.click("#controls button", "Send 1 comment")
	b.sees(".prompt", "return price * guests")
	b.sees(".prose", "I added a test.")
	b.sees("#controls a", "Review")
	b.shootBoth("task-ready", "light")
	b.click("#controls a", "Review")
	b.click(".scope a", "Turn 2")
	b.sees(".verdict a", "Show all")
	b.await("document.querySelectorAll('.change').length === 1")
	b.shootBoth("review-turn", "light")
	b.click(".verdict a", "Show all")
	must(t, os.Remove(gate))
	b.click(".verdict button", "Accept 2 files")
	b.sees(".outcome .output", "checking the bills")
	b.shootBoth("checking", "light")
	must(t, os.WriteFile(gate, nil, 0o644))
	b.sees(".outcome", "the check passed")
	b.shootBoth("accepted", "light")
	if got := site.Get("bill.go"); got != strings.Replace(billing, "price + guests", "price * guests", 1) || site.Has("notes.txt") {
		t.Errorf("the workspace has:\n%s", git(site, "status", "--short")+git(site, "diff"))
	}

	// The second conflicts, and one step sends it back.
	site.Put("list.txt", numbered(map[int]string{1: "first"}))
	b.onCard("Spell out", "Review")
	b.click(".verdict button", "Accept 1 file")
	b.sees(".outcome", "it conflicts in list.txt")
	b.shootBoth("conflict", "light")
	b.click("#controls button", "Send back")
	b.sees(".prose", "It has both now.")
	b.click("#controls a", "Review")
	b.click(".verdict button", "Accept 1 file")
	b.sees(".outcome", "accepted 1 file")
	if got := site.Get("list.txt"); got != numbered(map[int]string{1: "first: one"}) {
		t.Errorf("the list has:\n%s", got)
	}

	// The third becomes a branch, once that has a name which git takes.
	b.onCard("Write a guide", "Review")
	b.click(".verdict button", "Commit")
	b.press(kb.End + ".." + kb.Tab + "Add a guide")
	b.click("dialog button", "Commit")
	b.sees("dialog .alert", "branch")
	b.shootBoth("commit", "dark")
	b.click("[name=branch]", "")
	b.press(kb.End + kb.Backspace + kb.Backspace + kb.Enter)
	b.sees(".outcome", "to the branch kamaji/write-a-guide-to-the")
	if shown := git(site, "show", "kamaji/write-a-guide-to-the"); !strings.Contains(shown, "Add a guide") || site.Has("GUIDE.md") {
		t.Errorf("the branch has:\n%s", shown)
	}

	// One that fails its check is renamed and discarded.
	b.onCard("Polish", "Review")
	b.click(".verdict button", "Accept")
	b.sees(".outcome .output", "TODO")
	b.shootBoth("check-failed", "dark")
	b.onCard("Polish", "Rename")
	b.press("Not needed" + kb.Enter)
	b.onCard("Not needed", "Discard")
	b.shootBoth("discard", "light")
	b.click("dialog button", "Discard")
	b.sees(".card .pill", "discarded")
	b.shootBoth("board-finished", "light")
	last, err := s.Find(t.Context(), "last")
	must(t, err)
	if len(kamajitest.Of[events.TaskDiscarded](s.Events(last.ID))) != 1 || site.Has("polish.md") {
		t.Error("the task was not discarded")
	}
}

func TestBrowserShowsAllOfALongFileAndKeepsACommentWhoseLineGoes(t *testing.T) {
	b := newBrowser(t)
	s := serve(process(repository(t), profile("unrestricted"),
		playing(shell("seq 700 > long.txt"), scripted.Say("Written."), shell("rm long.txt"), scripted.Say("Removed."))))
	at := s.do("prompt", page.Place{}, "text", "go")
	b.do(chromedp.Navigate(s.server.URL() + page.Place{Session: at.Session, View: page.Changes}.Link()))
	b.click(".change .pager", "Show 200 more lines")
	b.click(".number", "700")
	b.press("Too many")
	s.ended(at, 1)
	s.do("prompt", at, "text", "remove it")
	b.sees(".empty", "no changes")
	b.press(" lines" + kb.Enter)
	b.click(".comments summary", "1 comment to send")
	b.sees(".comment", "long.txt:700 Too many lines")
}
