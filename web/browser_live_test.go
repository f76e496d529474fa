package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/web/internal/page"
)

// inSight waits until an element can be clicked with no scrolling.
func (b *browser) inSight(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("((e) => { const r = e?.getBoundingClientRect(); "+
		"return r && e.contains(document.elementFromPoint(r.x + r.width/2, r.y + r.height/2)) })(%s)", find(selector, text)))
}

func TestBrowserKeepsWhatIsTypedDuringASendAndAnswersFromTheBox(t *testing.T) {
	b := newBrowser(t)
	s := start(t, profile("ask"), scripted.Use("question", `{"question":"Which colour?","options":["red","blue"]}`), scripted.Say("Over."))
	b.do(chromedp.Navigate(s.server.URL()))
	b.await("document.activeElement.id === 'words'")
	b.holds("((real) => window.fetch = (...a) => new Promise((go) => window.release = go).then(() => real(...a)))(fetch)")
	b.press("paint it" + kb.Enter + "light ")
	b.holds("release()")
	b.sees("#controls button", "Answer")
	b.await("words.value === 'light ' && document.activeElement === words")
	b.do(chromedp.Reload())
	b.sees(".ask", "Which colour?")
	b.click("#words", "")
	b.press(kb.End + "green")
	b.shoot("question")
	b.press(kb.Enter)
	b.sees(".prose", "Over.")
	b.sees(".output", "The user answered: light green")
	b.click("#menu a", "New conversation")
	b.sees(".welcome", "")
	b.await("words.value === ''")
}

func TestBrowserLeavesLiveOutputWhereItWasScrolled(t *testing.T) {
	b := newBrowser(t)
	const command = `seq 200; until [ -e more ]; do sleep 0.05; done; seq 201 9000; until [ -e end ]; do sleep 0.05; done`
	s := start(t, profile("unrestricted"), scripted.Use("shell_execute", fmt.Sprintf(`{"command":%q}`, command)), scripted.Say("Over."))
	at := s.do("prompt", page.Place{}, "text", "go")
	b.do(chromedp.Navigate(s.server.URL() + at.Link()))
	b.sees(".tail", "200")
	b.holds("(window.output = document.querySelector('.tail'), output.scrollTop = -500)")
	const still = "output.checkVisibility() && output.scrollTop === -500 && output.textContent.trim().endsWith('\\n200')"
	s.Put("more", "")
	b.await("output.hasAttribute('data-paused') && " + still)
	b.shoot("output-paused")
	s.Put("end", "")
	b.sees(".prose", "Over.")
	b.await(still)
	b.holds("output.scrollTop = 0")
	b.await("output.checkVisibility() && output.textContent.includes('9000') && !output.hasAttribute('data-paused')")
}

func TestBrowserKeepsTheAnswersInSightBelowALongRequest(t *testing.T) {
	b := newBrowser(t)
	long := strings.Repeat("a line\\n\\n", 300)
	s := start(t, profile("ask"), write("long.txt", strings.Repeat("a line\n", 2000)),
		scripted.Use("shell_execute", `{"command":"cat > made <<E\n`+long+`E"}`),
		scripted.Use("question", `{"question":"`+long+`"}`), scripted.Say("Over."))
	at := s.do("prompt", page.Place{}, "text", "go")
	b.do(chromedp.Navigate(s.server.URL() + at.Link()))
	for i, c := range []struct{ asked, yes, no string }{
		{"long.txt", "Allow once", "Deny"}, {"cat > made", "Allow once", "Deny"}, {"asks", "Answer", "Decline"},
	} {
		for _, place := range []page.Place{{View: page.Approvals}, at} {
			b.holds(fmt.Sprintf("location.hash = %q", place.Link()))
			b.sees(map[bool]string{true: "#asks .ask", false: "#content .ask"}[place == at], c.asked)
			for _, size := range [][2]int64{{375, 667}, {1280, 800}} {
				b.look(size[0], size[1], "light")
				b.inSight(".ask button", c.yes)
				b.inSight(".ask button", c.no)
				b.await("composer.getBoundingClientRect().bottom <= innerHeight")
				b.shoot(fmt.Sprint("long-", i, place.View, "-", size[0]))
			}
		}
		b.click(".ask button", c.no)
	}
	b.sees(".prose", "Over.")
}

func TestBrowserKeepsAToolsInputAfterAnError(t *testing.T) {
	b := newBrowser(t)
	s := start(t, profile("ask"))
	s.Put("notes.txt", "one\ntwo\n")
	b.do(chromedp.Navigate(s.server.URL() + page.Place{View: page.Tools, Tool: "view"}.Link()))
	b.click("[name='input.limit']", "")
	b.press("x")
	b.click("[name='input.path']", "")
	b.press("notes.tx")
	b.click("button", "Run")
	b.sees("#refusal", "is not a number")
	b.click("[name='input.limit']", "")
	b.press(kb.Backspace + "1" + kb.Enter)
	b.sees(".used .mark.failed", "")
	b.click(".used a", "Back to the form")
	b.click("[name='input.path']", "")
	b.press(kb.End + "t")
	b.click("button", "Run")
	b.sees(".used .output", "one")
	last, err := s.Find(t.Context(), "last")
	must(t, err)
	if call := kamajitest.Of[events.ToolRequested](s.Events(last.ID))[0].Calls[0]; string(call.Input) != `{"limit":1,"path":"notes.txt"}` {
		t.Errorf("the call was %s", call.Input)
	}
}
