// Package dashboard is Kamaji's terminal interface. It is a client of the bus and
// holds no truth: what it shows is a fold of the ledger, with live text on top.
//
// All of its state belongs to one goroutine, tview's. Other goroutines reach it
// only by posting a function.
package dashboard

import (
	"context"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/gdamore/tcell/v2"
	"github.com/rivo/tview"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace/history"
)

// Host is the process that the dashboard runs in.
type Host interface {
	NewSession() ledger.Summary
	// Turn returns a request with the settings in force.
	Turn(ledger.Summary, events.Goal) protocol.TurnRequest
	TeamTurn(ledger.Summary) protocol.TurnRequest
	// SuspendJob returns when the process has been stopped and continued.
	SuspendJob()
	// OnClose names a function to call even if a signal ends the process.
	OnClose(...func())
}

// Options configure a dashboard.
type Options struct {
	Bus     *bus.Bus
	Ledger  *ledger.Ledger
	History *history.History
	Config  *config.Config
	Host    Host
	// Session is the one to open. One with no events is started by the first message.
	Session ledger.Summary
	// Images go with the first message.
	Images []events.Image
	// First, if set, is a turn in Session that is started at once.
	First *protocol.TurnRequest
	// Banner stays above the conversation.
	Banner string
	// Settings are listed by the config view.
	Settings []Setting
	// Demo is the command line that runs the demo, if it is to be offered.
	Demo []string
	// Screen stands in for the terminal. It must be initialised.
	Screen tcell.Screen
}

// Exit is what the user left behind.
type Exit struct {
	Session string // empty if nothing was recorded in the open one
	Draft   string // typed and not sent
	// Running is set if its turn goes on in another process.
	Running bool
}

// Run shows the dashboard until the user quits or ctx ends, which interrupts a
// turn that this process runs.
func Run(ctx context.Context, options Options) (Exit, error) {
	d, err := newDashboard(ctx, options)
	if err != nil {
		return Exit{}, err
	}
	d.begin()
	err = d.run()
	if d.turn != nil {
		d.goOn(d.turn.queued, false)
	}
	exit := Exit{Draft: d.composer.text()}
	exit.Running = d.turn != nil && d.turn.elsewhere
	if d.chat.tree.Root.Seq > 0 || exit.Running {
		exit.Session = d.chat.session.ID
	}
	return exit, err
}

// Replay shows only the timeline of the session, from its start and playing. It
// needs no service. If recorded is not nil, that is shown instead of the ledger's
// events, and nothing can be forked or undone.
func Replay(ctx context.Context, options Options, recorded []events.Event) error {
	d, err := newDashboard(ctx, options)
	if err != nil {
		return err
	}
	t := d.openTimeline(options.Session, recorded)
	t.trailing, t.playing = false, true
	return d.run()
}

// parting is how long an interrupted turn gets to record its end. After that it
// is left for a resume.
const parting = 2 * time.Second

type dashboard struct {
	*tview.Box
	Options

	ctx     context.Context
	quit    context.CancelFunc
	app     *tview.Application
	screen  *frame
	theme   theme
	mail    mailbox
	alarm   alarm
	working sync.WaitGroup

	chat     *chat
	turn     *turn // nil between turns
	choices  choices
	known    known
	composer *composer
	layers   []layer // over the conversation, the last on top
	dialog   *dialog // over those
	sidebar  *bool   // nil leaves it to the width
	noMouse  bool
	remark   styled.Line // in place of the hints, until the next key
	titled   string      // the terminal's window
	now      time.Time   // of the frame being drawn
}

func newDashboard(ctx context.Context, options Options) (*dashboard, error) {
	screen := options.Screen
	if screen == nil {
		var err error
		if screen, err = tcell.NewScreen(); err == nil {
			err = screen.Init()
		}
		if err != nil {
			return nil, bus.Invalid("the dashboard cannot use this terminal (%w); check TERM, or use `kamaji run PROMPT`", err)
		}
		options.Host.OnClose(screen.Fini)
	}
	d := &dashboard{Box: tview.NewBox(), Options: options, screen: &frame{Screen: screen}, theme: newTheme(screen.Colors())}
	d.ctx, d.quit = context.WithCancel(ctx)
	d.mail.ready = make(chan struct{}, 1)
	d.composer = newComposer(d.theme)
	d.app = tview.NewApplication().SetScreen(d.screen).EnablePaste(true).SetRoot(d, true)
	d.app.SetInputCapture(d.captureKey).SetMouseCapture(d.captureMouse)
	screen.EnableMouse(tcell.MouseButtonEvents)
	return d, nil
}

func (d *dashboard) begin() {
	d.join(d.Session)
	d.chat.profileChosen = d.Config.FromFlag("profile")
	d.composer.images = d.Images
	d.learn()
	if d.First != nil {
		d.start(*d.First)
	}
}

func (d *dashboard) run() error {
	go d.deliver()
	err := d.app.Run()
	d.quit()
	d.alarm.stop()
	done := make(chan struct{})
	go func() {
		d.working.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(parting):
	}
	return err
}

// lend gives the terminal back while something else uses it.
func (d *dashboard) lend(use func()) { d.app.Suspend(use) }

// runProgram gives the terminal to another program until it ends.
func (d *dashboard) runProgram(name string, arguments ...string) (err error) {
	program := exec.Command(name, arguments...)
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	d.lend(func() { err = program.Run() })
	return err
}

// say shows a remark until the next key.
func (d *dashboard) say(remark string) { d.remark = styled.Of(styled.Warn, remark) }

// complain shows an error in full.
func (d *dashboard) complain(err error) {
	if len(d.layers) > 0 || d.chat == nil {
		d.showPage("That did not work", nil, "").fail(err)
		return
	}
	d.chat.tell(display.Problem, err.Error())
}
