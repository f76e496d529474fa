package console

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// Watcher runs a turn, shows it as it is recorded, and asks its questions.
type Watcher struct {
	Client *client.Client
	// Show is given each new event of the session and its children, with what it changed.
	Show func(events.Event, []display.Change)
	// Notes is told why a remote turn waits, and of damage.
	Notes io.Writer
	// Live, if set, is given the output of running commands.
	Live     io.Writer
	Terminal *Terminal // nil if nobody can answer
	// OnCancel is what the end of Run's context does to the turn. The default interrupts it.
	OnCancel func(*client.Turn)

	tree  *display.Tree
	begun bool
	// attached is set if another process has the turn, where its questions can wait for another terminal.
	attached bool
	noted    bool             // that one does
	asking   *client.Question // the question on the screen
	line     <-chan string
	held     []func() // output that waits while a question is on the screen
}

// Run returns once the turn has ended and all of it has been shown.
func (w *Watcher) Run(ctx context.Context, session client.Summary, request client.TurnRequest) (client.Outcome, error) {
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	w.tree, w.attached = display.NewTree(session.ID), request.Attach
	updates := make(chan client.Update, 16)
	opened := w.Client.Open(watching, session, func(update client.Update) {
		if live, ok := update.(client.Live); ok && (w.Live == nil || live.Kind != client.DeltaOutput || len(updates) == cap(updates)) {
			return // it is only a preview, so a slow terminal may miss some
		}
		select {
		case updates <- update:
		case <-watching.Done():
		}
	})
	go func() { // Start may wait for an update to be taken
		turn := opened.Start(watching, request)
		onCancel := w.OnCancel
		if onCancel == nil {
			onCancel = (*client.Turn).Interrupt
		}
		context.AfterFunc(ctx, func() { onCancel(turn) })
	}()
	continued := make(chan os.Signal, 1)
	if w.Terminal != nil {
		signal.Notify(continued, syscall.SIGCONT)
		defer signal.Stop(continued)
	}
	for {
		select {
		case update := <-updates:
			if ended, ok := update.(client.Ended); ok {
				return ended.Turn.Outcome, ended.Turn.Err
			} else if lost, ok := update.(client.Lost); ok {
				return client.Outcome{}, lost.Err
			}
			w.take(update)
		case line, open := <-w.line:
			w.answer(watching, line, open)
		case <-continued: // the shell has written below the question
			if w.asking != nil {
				_, _ = io.WriteString(w.Terminal.file, formatQuestion(*w.asking))
			}
		}
		w.flushAndAsk()
	}
}

func (w *Watcher) take(update client.Update) {
	switch update := update.(type) {
	case client.Begun:
		w.begun = true
	case client.Queued:
		fmt.Fprintf(w.Notes, "[waiting: %s]\n", text.Clean(update.Reason))
	case client.Damaged:
		fmt.Fprintf(w.Notes, "[%s]\n", text.Clean(display.DamageNote(update.DamageError)))
	case client.Live:
		if w.asking == nil {
			_, _ = io.WriteString(w.Live, text.Clean(update.Text))
		}
	case client.Committed:
		for _, event := range update.Events {
			if changes := w.tree.Apply(event); w.begun {
				w.held = append(w.held, func() { w.Show(event, changes) })
			}
		}
		if w.asking != nil && !slices.ContainsFunc(w.tree.Inbox.Open, w.asking.Same) { // answered elsewhere, or withdrawn
			w.asking, w.line = nil, nil
			_, _ = io.WriteString(w.Terminal.file, "\n")
		}
	}
}

func (w *Watcher) flushAndAsk() {
	if w.asking != nil {
		return
	}
	for _, show := range w.held {
		show()
	}
	w.held = nil
	switch {
	case !w.begun, len(w.tree.Inbox.Open) == 0:
		w.noted = false
	case w.Terminal != nil:
		w.asking = new(w.tree.Inbox.Open[0])
		w.line = w.Terminal.prompt(formatQuestion(*w.asking))
	case w.attached && !w.noted:
		w.noted = true
		fmt.Fprintf(w.Notes, "[a question waits; answer it with `kamaji attach %s` in a terminal]\n", display.ShortID(w.tree.Root.ID))
	}
}

func (w *Watcher) answer(ctx context.Context, line string, open bool) {
	w.Terminal.taken()
	if !open && w.attached { // closing a terminal is no answer
		w.Terminal, w.asking, w.line = nil, nil, nil
		return
	}
	answer, understood := readAnswer(*w.asking, line)
	if !open {
		answer.Decision = events.Deny
	} else if !understood {
		w.line = w.Terminal.prompt(choices(*w.asking))
		return
	}
	if err := w.Client.Answer(ctx, answer); err != nil {
		w.line = w.Terminal.prompt(text.Clean(err.Error()) + "\nAnswer again: ")
		return
	}
	w.tree.Inbox.Remove(answer.CallRef)
	w.asking, w.line = nil, nil
}

// Replay returns a function that folds one tree's events and shows each.
func Replay(root string, show func(events.Event, []display.Change)) func(events.Event) {
	tree := display.NewTree(root)
	return func(event events.Event) { show(event, tree.Apply(event)) }
}
