// Package dashboard is Kamaji's terminal interface. It holds no state of a session's:
// what it shows is the display fold of the client's updates.
//
// All of its state belongs to one goroutine, tview's. Other goroutines reach it
// only by posting a function.
package dashboard

import (
	"context"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/kamaji/kamaji/client"

	"github.com/gdamore/tcell/v2"
	"github.com/rivo/tview"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/config"
)

// Process is the process that the dashboard runs in.
type Process interface {
	// SuspendJob returns when the process has been stopped and continued.
	SuspendJob()
	// OnClose names a function to call even if a signal ends the process.
	OnClose(...func())
}

// Options configure a dashboard.
type Options struct {
	Client  *client.Client
	Process Process
	// Session is the one to open. One with no events is started by the first message.
	Session client.Summary
	// Images go with the first message.
	Images []events.Image
	// PlanFirst is for the first message: see [client.TurnRequest].
	PlanFirst *bool
	// First, if set, is a turn in Session that is started at once.
	First *client.TurnRequest
	// Board opens the board of tasks over the conversation.
	Board bool
	// Banner stays above the conversation.
	Banner string
	// Settings are listed by the config view.
	Settings []Setting
	// Demo is the command line that runs the demo, if it is to be offered.
	Demo []string
	// Doctor makes the checks of `kamaji doctor`, and reports each as it is made.
	Doctor func(context.Context, func(Finding))
	// Export writes a top-level session in the format of a file name's extension.
	Export func(ctx context.Context, session, extension string, to io.Writer) error
	// Screen stands in for the terminal. It must be initialised.
	Screen tcell.Screen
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
	exit := d.exit()
	if exit.Draft != "" || d.draftRecalled {
		_ = d.Client.KeepDraft(exit.Draft) // it is printed too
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
	t.following, t.playing = false, true
	return d.run()
}

// quitGrace is how long an interrupted turn gets to record its end. After that it
// is left for a resume.
const quitGrace = 2 * time.Second

type dashboard struct {
	*tview.Box
	Options
	Config *config.Config

	ctx         context.Context
	quit        context.CancelFunc
	app         *tview.Application
	screen      *frame
	theme       theme
	queue       updateQueue
	redrawTimer redrawTimer
	working     sync.WaitGroup

	chats         []*chat   // the one shown last is last
	chat          *chat     // the one that is shown
	composer      *composer // of that one
	choices       choices
	info          workspaceInfo
	tasks         tasks
	layers        []layer          // over the conversation, the last on top
	postponed     *client.Question // the user has put its dialog aside, to look elsewhere
	dialog        *dialog          // over those
	unanswered    []*dialog        // which may hold a typed answer or an edited plan
	sidebar       *bool            // nil leaves it to the width
	draftRecalled bool             // one was kept last time, and is dropped at exit
	noMouse       bool
	statusMessage styled.Line // in place of the hints, until the next key
	windowTitle   string      // the terminal's window
	now           time.Time   // of the frame being drawn
}

func newDashboard(ctx context.Context, options Options) (*dashboard, error) {
	screen := options.Screen
	if screen == nil {
		var err error
		if screen, err = tcell.NewScreen(); err == nil {
			err = screen.Init()
		}
		if err != nil {
			return nil, client.Invalid("the dashboard cannot use this terminal (%w); check TERM, or use `kamaji run PROMPT`", err)
		}
		options.Process.OnClose(screen.Fini)
	}
	d := &dashboard{
		Box: tview.NewBox(), Options: options, Config: options.Client.Config, screen: &frame{Screen: screen},
		theme: newTheme(screen.Colors()),
	}
	d.ctx, d.quit = context.WithCancel(ctx)
	d.queue.ready = make(chan struct{}, 1)
	d.composer = newComposer(d.theme)
	d.app = tview.NewApplication().SetScreen(d.screen).EnablePaste(true).SetRoot(d, true)
	d.app.SetInputCapture(d.captureKey).SetMouseCapture(d.captureMouse)
	screen.EnableMouse(tcell.MouseButtonEvents)
	return d, nil
}

func (d *dashboard) begin() {
	d.join(d.Session)
	d.chat.profileChosen = d.Config.FromFlag("profile")
	d.composer.images, d.chat.planFirst = d.Images, d.PlanFirst
	d.loadWorkspaceInfo()
	d.followTasks()
	d.recallDraft()
	if d.Board {
		d.showBoard("")
	}
	if d.First != nil {
		d.chat.start(*d.First)
	}
}

func (d *dashboard) run() error {
	go d.deliver()
	err := d.app.Run()
	d.quit()
	d.redrawTimer.stop()
	done := make(chan struct{})
	go func() {
		d.working.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(quitGrace):
	}
	return err
}

// runProgram gives the terminal to another program until it ends.
func (d *dashboard) runProgram(name string, arguments ...string) (err error) {
	program := exec.Command(name, arguments...)
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	d.app.Suspend(func() { err = program.Run() })
	return err
}

// setStatus shows a message until the next key.
func (d *dashboard) setStatus(remark string) { d.statusMessage = styled.Of(styled.Warn, remark) }

// showError shows an error in full.
func (d *dashboard) showError(err error) {
	if len(d.layers) > 0 || d.chat == nil {
		d.showPage("That did not work", nil, "").fail(err)
		return
	}
	d.chat.tell(display.Problem, err.Error())
}
