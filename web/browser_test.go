package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/kamaji/kamaji/agents/demo"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/web/internal/page"
)

// browser is a headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context

	mu         sync.Mutex
	complaints []string // exceptions, and what the CSP stopped
	fetched    []string
}

func newBrowser(t *testing.T) *browser {
	if os.Getenv("KAMAJI_TEST_BROWSER") == "" {
		t.Skip("set KAMAJI_TEST_BROWSER=1, with Chromium or Chrome on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	b := &browser{t: t}
	b.ctx, cancel = chromedp.NewContext(ctx, chromedp.WithListener(b.hear))
	t.Cleanup(cancel)
	b.look(1280, 800, "light")
	t.Cleanup(b.checkConduct)
	return b
}

func (b *browser) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, fmt.Sprintf("%+v", event.ExceptionDetails.Exception))
	case *log.EventEntryAdded:
		if event.Entry.Source != "network" {
			b.complaints = append(b.complaints, event.Entry.Text)
		}
	case *network.EventRequestWillBeSent:
		b.fetched = append(b.fetched, event.Request.URL)
	}
}

func (b *browser) checkConduct() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.complaints) > 0 || len(b.fetched) == 0 {
		b.t.Errorf("in %d requests the browser complained: %q", len(b.fetched), b.complaints)
	}
	for _, address := range b.fetched {
		if !strings.HasPrefix(address, "http://127.0.0.1:") && !strings.HasPrefix(address, "file:") &&
			!strings.HasPrefix(address, "data:") {
			b.t.Errorf("the page fetched %s", address)
		}
	}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

func (b *browser) look(width, height int64, scheme string) {
	b.do(chromedp.EmulateViewport(width, height), chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := cdp.Call(ctx, target, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		return err
	}))
}

func (b *browser) holds(expression string) bool {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
	must(b.t, err)
	return result
}

func (b *browser) await(expression string) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			b.shoot("failed-" + b.t.Name())
		}
	}()
	kamajitest.Eventually(b.t, expression, func() bool { time.Sleep(20 * time.Millisecond); return b.holds(expression) })
}

// find is an expression for the first visible element of some kind with some text.
func find(selector, text string) string {
	arguments, _ := json.Marshal([]string{selector, text})
	return fmt.Sprintf("(([s, t]) => [...document.querySelectorAll(s)].find((e) "+
		"=> e.checkVisibility() && e.textContent.includes(t)))(%s)", arguments)
}

func (b *browser) sees(selector, text string) {
	b.t.Helper()
	b.await(find(selector, text))
}

// click uses the mouse, so it fails on what is covered or not yet armed.
func (b *browser) click(selector, text string) {
	b.t.Helper()
	element := find(selector, text)
	b.await(fmt.Sprintf("((e) => e && getComputedStyle(e).pointerEvents !== 'none')(%s)", element))
	box, err := chromedp.Run(b.ctx, chromedp.Evaluate[struct{ X, Y float64 }](fmt.Sprintf(
		"((e) => { e.scrollIntoView({block: 'nearest'}); const r = e.getBoundingClientRect(); return {X: "+
			"r.x + r.width/2, Y: r.y + r.height/2} })(%s)", element)))
	must(b.t, err)
	b.do(chromedp.MouseClickXY(box.X, box.Y))
}

func (b *browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// shoot keeps a picture in the folder KAMAJI_TEST_SCREENSHOTS, and checks that
// nothing sticks out of the window.
func (b *browser) shoot(name string) {
	b.t.Helper()
	b.holds("document.querySelectorAll('.answers, button').forEach((e) => e.getAnimations().forEach((a) => a.finish()))")
	picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	must(b.t, err)
	must(b.t, os.WriteFile(filepath.Join(cmp.Or(os.Getenv("KAMAJI_TEST_SCREENSHOTS"), b.t.TempDir()), name+".png"), picture, 0o644))
	if b.holds("[document.documentElement, ...document.querySelectorAll('main')].some((e) => e.scrollWidth > e.clientWidth)") {
		b.t.Errorf("%s: the page is wider than the window", name)
	}
}

func TestBrowserApprovesATeamsEdits(t *testing.T) {
	b, site := newBrowser(t), kamajitest.NewSite(t)
	must(t, os.CopyFS(site.Workspace, os.DirFS("../agents/demo/project")))
	s := serve(process(site, demo.Settings(true), scripted.Model{Script: demo.Script, Pace: 5 * time.Millisecond}))
	s.Tool("grep", "discount")
	b.do(chromedp.Navigate(s.server.URL()))
	b.sees(".welcome", site.Workspace)
	b.shoot("welcome")

	request := s.TeamTurn(s.NewSession())
	request.Message.Text = demo.Goal
	finish := inBackground(s.Kamaji, request)
	b.await("document.title.startsWith('(2)')")
	b.click("#menu a", "Approvals")
	b.sees(".ask", "wants to use replace_in_file")
	b.shoot("approvals")
	b.click(".ask button", "Allow once")
	b.await("document.title.startsWith('(1)')")
	b.click("#sessions a", "Guests are billed")
	b.sees("#asks .ask", "for hayao")
	b.sees(".team", "done")
	b.shoot("session")
	b.look(1120, 740, "dark")
	b.shoot("session-dark")
	b.look(390, 780, "dark")
	b.shoot("session-narrow")
	b.click("#opener", "")
	b.sees("#sessions a", "Guests")
	b.shoot("menu-narrow")
	b.press(kb.Escape)
	b.look(1280, 800, "light")

	b.press("a" + kb.Tab + kb.Tab)
	b.await("document.activeElement.textContent === 'Allow for the session'")
	b.press(kb.Enter)
	b.sees(".prose", "There were three faults")
	if outcome := finish(); outcome.Reason != events.ReasonDone || !strings.Contains(site.Get("bill.sh"), "-ge 100") {
		t.Fatalf("the turn ended with %+v", outcome)
	}
	b.sees("#controls button", "Send")
	b.await("((m) => m.scrollTop > 0 && m.scrollHeight - m.scrollTop - m.clientHeight < 2)(scroller)")
	b.shoot("finished")
	b.click(".team a", "charge the price")
	b.sees(".diff mark", "*")
	b.shoot("child")
	b.click(".tabs a", "Timeline")
	b.click(".event:has(.stat) > summary", "tool.finished")
	b.sees(".event .added", "$")
	b.shoot("timeline")
	b.look(390, 780, "light")
	b.shoot("timeline-narrow")
	b.look(1280, 800, "dark")
	b.click(".tabs a", "Changes")
	b.sees(".change", "-ge 100")
	b.shoot("changes-dark")

	site.Put("../export.html", exported(s.Kamaji, request.Session))
	b.do(chromedp.Navigate("file://" + site.Path("../export.html")))
	b.sees(".prose", "There were three faults")
	b.shoot("export")
	b.click(".tabs a", "Changes")
	b.sees(".change", "-ge 100")
	b.await("!" + find(".prose", "There were three faults"))
}

func TestBrowserPromptsStopsAndRunsATool(t *testing.T) {
	b := newBrowser(t)
	answer := "## Found\n\n| File | Lines |\n|---|---|\n| `a.go` | **12** |\n\n```go\nfunc main() {}\n```\n\n1. one\n2. two\n\n" +
		hostile + "\n\nand on" + strings.Repeat(" ", 9999)
	s := serve(process(kamajitest.NewSite(t), profile("ask"), scripted.Model{
		Script: scripted.Steps(scripted.Say(answer)), Pace: 20 * time.Millisecond,
	}))
	b.do(chromedp.Navigate(s.server.URL()))
	b.await("document.activeElement.id === 'words'")
	b.press("look <b>here</b>" + kb.Enter)
	b.sees(".prompt", "look <b>here</b>")
	b.sees(".draft", "and on")
	b.sees(".draft td", "a.go")
	b.await("words.value === '' && !window.ran && !content.querySelector('img, script, a')")
	b.press("a draft")
	b.shoot("streaming")
	b.click("#controls button", "Stop")
	b.sees(".note", "interrupted")

	b.click("#menu a", "Run a tool")
	b.sees(".tools a", "multiedit")
	b.shoot("tools")
	b.click(".tools a[href^='#tool=file_write&']", "")
	b.click("textarea[name='input.path']", "")
	b.press("notes.txt" + kb.Tab + "one" + kb.Enter + "two")
	b.shoot("tool")
	b.press(kb.Tab + kb.Enter)
	b.click(".ask button", "Allow once")
	b.sees(".used .added", "two")
	if got := s.Get("notes.txt"); got != "one\ntwo" {
		t.Errorf("the file has %q", got)
	}
	b.click("#sessions a", "look")
	b.await("words.value === 'a draft'")
}

func TestBrowserReconnectsAndKeepsWhatWasTyped(t *testing.T) {
	b := newBrowser(t)
	s := start(t, profile("ask"), write("a.txt", "a"), scripted.Say("As you wish."))
	at := s.do("prompt", page.Place{}, "text", "go")
	link := newTunnel(t, s.server.listener.Addr().String())
	b.do(chromedp.Navigate("http://" + link.Addr().String() + "/?token=" + s.server.token + at.Link()))
	b.click(".ask input[name=text]", "")
	b.press("not that file")
	link.cut(true)
	b.sees("#offline", "Trying again")
	s.Tool("glob", "*")
	link.cut(false)
	b.sees("#sessions a", "glob")
	b.await("offline.hidden")
	b.press(kb.Enter)
	b.sees(".prose", "As you wish.")
	if decided := kamajitest.Of[events.PermissionDecided](s.Events(at.Session))[0]; decided.Decision != events.Deny ||
		!strings.Contains(decided.Reason, "not that file") {
		t.Errorf("the decision was %+v", decided)
	}
}

// tunnel forwards a port, as ssh does, and can be cut.
type tunnel struct {
	net.Listener
	mu   sync.Mutex
	down bool
	open []net.Conn
}

func newTunnel(t *testing.T, to string) *tunnel {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	link := &tunnel{Listener: listener}
	t.Cleanup(func() { _ = link.Close() })
	forward := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(to, from)
	}
	go func() {
		for near, err := link.Accept(); err == nil; near, err = link.Accept() {
			link.mu.Lock()
			if far, err := net.Dial("tcp", to); err == nil {
				link.open = append(link.open, near)
				go forward(near, far)
				go forward(far, near)
			}
			down := link.down
			link.mu.Unlock()
			if down {
				_ = near.Close()
			}
		}
	}()
	return link
}

func (l *tunnel) cut(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = down
	for _, conn := range l.open {
		_ = conn.Close()
	}
}

func TestBrowserGivesTypingOnAnApprovalToTheDraft(t *testing.T) {
	b := newBrowser(t)
	s := serve(process(kamajitest.NewSite(t), profile("ask"),
		playing(scripted.Use("shell_execute", `{"command":"touch made"}`), scripted.Say("Over."))))
	b.do(chromedp.Navigate(s.server.URL()))
	b.await("document.activeElement.id === 'words'")
	b.press("go" + kb.Enter)
	b.sees(".ask", "any `touch` command")
	b.sees(".ask", "with no sandbox")
	for _, typed := range []string{"do not ", "a b"} {
		b.holds("(words.value = '', document.querySelector('.ask button').focus())")
		b.press(typed)
		b.await(fmt.Sprintf("words.value === %q", typed))
	}
	b.click(".ask button", "Deny")
	b.sees(".prose", "Over.")
	if s.Has("made") {
		t.Error("typing approved the command")
	}
}
