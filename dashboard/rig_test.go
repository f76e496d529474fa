package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

// terminal is a simulated screen that can be read while the dashboard draws on it.
type terminal struct {
	tcell.SimulationScreen
	colors int
	tty    recordingTty

	mu        sync.Mutex
	shown     []tcell.SimCell
	width     int
	frames    int
	clipboard string
	painted   func() // called after each frame
}

// recordingTty keeps what is written past tcell. Only the dashboard's goroutine may use it.
type recordingTty struct {
	tcell.Tty
	sent strings.Builder
}

func (t *recordingTty) Write(data []byte) (int, error) { return t.sent.Write(data) }

func (t *terminal) Tty() (tcell.Tty, bool) { return &t.tty, true }

func (t *terminal) Colors() int { return t.colors }

func (t *terminal) Show() {
	t.mu.Lock()
	t.SimulationScreen.Show()
	cells, width, _ := t.GetContents()
	t.shown, t.width = append(t.shown[:0], cells...), width
	t.frames++
	painted := t.painted
	t.mu.Unlock()
	if painted != nil {
		painted()
	}
}

func (t *terminal) SetClipboard(data []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.clipboard = string(data)
}

func (t *terminal) copied() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.clipboard
}

func (t *terminal) text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var out strings.Builder
	for i := 0; i < len(t.shown); {
		cluster := cmp.Or(string(t.shown[i].Runes), " ")
		out.WriteString(cluster)
		i += max(styled.Width(cluster), 1)
		if i%t.width == 0 {
			out.WriteByte('\n')
		}
	}
	return out.String()
}

// host is a process that counts its suspensions instead of stopping the test.
type host struct {
	*app.App
	suspended atomic.Int32
}

func (h *host) SuspendJob() { h.suspended.Add(1) }

// rig is a whole Kamaji with a dashboard on a simulated screen.
type rig struct {
	*kamajitest.Kamaji
	*terminal
	t    testing.TB
	host *host
	d    *dashboard
	done chan struct{}
}

func play(replies ...events.ModelReplied) models.Opener {
	return scripted.Model{Script: scripted.Steps(replies...)}.Open
}

// newRig starts the services. The dashboard opens with [rig.start].
func newRig(site *kamajitest.Site, opener models.Opener) *rig {
	k := site.Start(app.Services{Attended: true, Models: opener})
	screen := &terminal{SimulationScreen: tcell.NewSimulationScreen(""), colors: 256}
	kamajitest.Must(site.T, screen.Init())
	screen.SetSize(120, 40)
	return &rig{Kamaji: k, terminal: screen, t: site.T, host: &host{App: k.App}, done: make(chan struct{})}
}

// open is a dashboard whose agents may do anything, and give these replies.
func open(t testing.TB, replies ...events.ModelReplied) *rig {
	return newRig(kamajitest.NewSite(t), play(replies...)).start(Options{})
}

func asking(t testing.TB) *kamajitest.Site {
	site := kamajitest.NewSite(t)
	site.Flags["profile"] = []string{"ask"}
	return site
}

func (r *rig) options(options Options) Options {
	options.Client, options.Process, options.Screen = r.Client, r.host, r.terminal
	if options.Session.ID == "" {
		options.Session = r.NewSession()
	}
	return options
}

func (r *rig) start(options Options) *rig {
	var err error
	r.d, err = newDashboard(context.Background(), r.options(options))
	kamajitest.Must(r.t, err)
	r.d.begin()
	r.background(r.d.quit, r.d.run)
	r.see("Kamaji")
	return r
}

// prompt opens the dashboard on a turn.
func (r *rig) prompt(said string) *rig { return r.start(r.first(said)) }

func (r *rig) first(said string) Options {
	request := r.Request(said)
	return Options{Session: ledger.Summary{ID: request.Session, Root: request.Session, Workspace: r.Workspace}, First: &request}
}

func (r *rig) background(stop func(), run func() error) {
	go func() {
		defer close(r.done)
		if err := run(); err != nil {
			r.t.Error(err)
		}
	}()
	r.t.Cleanup(func() {
		stop()
		<-r.done
	})
}

// inside runs a function on the dashboard's goroutine, and waits for it.
func (r *rig) inside(look func()) {
	done := make(chan struct{})
	r.d.queue.post(func() { look(); close(done) })
	<-done
}

func (r *rig) session() (id string) {
	r.inside(func() { id = r.d.chat.session.ID })
	return id
}

func (r *rig) recorded() []events.Event { return r.Events(r.session()) }

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s on:\n%s", what, r.text())
		}
	}
}

// see waits until the screen shows all the texts at once.
func (r *rig) see(texts ...string) {
	r.t.Helper()
	r.until(fmt.Sprintf("%q", texts), func() bool {
		screen := r.text()
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(screen, text) })
	})
}

func (r *rig) gone(text string) {
	r.t.Helper()
	r.until(fmt.Sprintf("%q to go", text), func() bool { return !strings.Contains(r.text(), text) })
}

// idle waits until a number of turns have ended, and the dashboard knows it.
func (r *rig) idle(turns int) {
	r.t.Helper()
	r.until("the turn's end", func() (over bool) {
		if len(kamajitest.Of[events.TurnFinished](slices.DeleteFunc(r.recorded(), r.ofChild()))) >= turns {
			r.inside(func() { over = r.d.chat.turn == nil })
		}
		return over
	})
}

func (r *rig) ofChild() func(events.Event) bool {
	root := r.session()
	return func(event events.Event) bool { return event.Session != root }
}

func (r *rig) post(event tcell.Event) { r.PostEventWait(event) } //nolint:staticcheck // a test must not drop keys

func key(name string) *tcell.EventKey {
	for k := range tcell.KeyNames {
		for _, held := range []tcell.ModMask{tcell.ModNone, tcell.ModCtrl, tcell.ModAlt, tcell.ModShift} {
			if event := tcell.NewEventKey(k, 0, held); keyName(event) == name {
				return event
			}
		}
	}
	return tcell.NewEventKey(tcell.KeyRune, []rune(strings.Replace(name, "Space", " ", 1))[0], tcell.ModNone)
}

func (r *rig) press(names ...string) {
	for _, name := range names {
		r.post(key(name))
	}
}

func (r *rig) write(typed string) {
	for _, letter := range typed {
		r.post(tcell.NewEventKey(tcell.KeyRune, letter, tcell.ModNone))
	}
}

func (r *rig) send(typed string) {
	r.write(typed)
	r.press("Enter")
}

// paste sends text as a terminal does in a bracketed paste.
func (r *rig) paste(pasted string) {
	r.post(tcell.NewEventPaste(true))
	for _, letter := range pasted {
		switch letter {
		case '\r':
			r.press("Enter")
		case '\n':
			r.post(tcell.NewEventKey(tcell.KeyCtrlJ, 0, tcell.ModCtrl))
		default:
			r.write(string(letter))
		}
	}
	r.post(tcell.NewEventPaste(false))
}

// answer waits for a dialog that shows a text and takes keys, and presses some.
func (r *rig) answer(shown string, keys ...string) {
	r.t.Helper()
	r.see(shown)
	r.gone("keys count once you pause")
	r.press(keys...)
}

func (r *rig) resize(width, height int) {
	r.inside(func() { r.SetSize(width, height) }) // a frame follows
	r.inside(func() {})
}

// find returns the cell at which a text starts.
func (r *rig) find(text string) (x, y int) {
	r.t.Helper()
	r.see(text)
	before, _, _ := strings.Cut(r.text(), text)
	return styled.Width(before[strings.LastIndex(before, "\n")+1:]), strings.Count(before, "\n")
}

func (r *rig) click(x, y int) {
	r.post(tcell.NewEventMouse(x, y, tcell.Button1, tcell.ModNone))
	r.post(tcell.NewEventMouse(x, y, tcell.ButtonNone, tcell.ModNone))
}

// byPrompt plays the script whose keyword is in a session's first message.
func byPrompt(scripts map[string]scripted.Script) models.Opener {
	return scripted.Model{Script: func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
		for word, script := range scripts {
			if strings.Contains(request.Messages[0].Text, word) {
				return script(ctx, request)
			}
		}
		return events.ModelReplied{}, errors.New("no script for " + request.Messages[0].Text)
	}}.Open
}

func shell(command string) events.ModelReplied {
	return scripted.Use("shell_execute", fmt.Sprintf(`{"command":%q}`, command))
}

// waitFor is a command that runs until a file is there.
func waitFor(site *kamajitest.Site, file string) string {
	return fmt.Sprintf("until [ -e %s ]; do sleep 0.05; done", site.Path(file))
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if fmt.Sprintf("%#v", got) != fmt.Sprintf("%#v", want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func prompts(recorded []events.Event) (said []string) {
	for _, message := range kamajitest.Of[events.UserMessage](recorded) {
		said = append(said, message.Text)
	}
	return said
}
