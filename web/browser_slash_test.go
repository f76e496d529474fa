package web

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

func TestBrowserCompletesASlashCommand(t *testing.T) {
	b, site := newBrowser(t), kamajitest.NewSite(t)
	site.Put(".claude/commands/triage.md", "---\ndescription: Sort <b>a</b> ticket\n---\nSort $ARGUMENTS.")
	site.Put(".claude/commands/other.md", "Something else.")
	s := serve(process(site, profile("ask"), playing(scripted.Say("Done."))))
	b.do(chromedp.Navigate(s.server.URL()))
	b.await("document.activeElement.id === 'words'")
	b.press("/tri")
	b.sees("#commands button", "Sort <b>a</b> ticket")
	b.await("document.querySelectorAll('#commands button:not([hidden])').length === 1")
	b.shoot("commands")
	b.press(kb.Tab + "12" + kb.Enter)
	b.sees(".prompt", "/triage 12")
}
