package console

import (
	"context"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/ledger"
)

// Watcher runs a turn and shows it as it is recorded.
type Watcher struct {
	Bus    *bus.Bus
	Ledger *ledger.Ledger
	// Show is given each new event of the session and its children.
	Show func(events.Event)
	// Live, if set, is given the output of running commands.
	Live     io.Writer
	Terminal *Terminal // nil if nobody can answer

	inbox  protocol.Inbox
	seq    uint64             // of the top-level session's last event
	asking *protocol.Question // the question on the screen
	line   <-chan string
	held   []events.Event // not shown while a question is
}

type ending struct {
	outcome protocol.Outcome
	err     error
}

// Run returns once the turn has ended and all of it has been shown. known is the
// number of events that the session had before. Cancelling ctx interrupts the turn.
func (w *Watcher) Run(ctx context.Context, request protocol.TurnRequest, known uint64) (protocol.Outcome, error) {
	steady, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	output := make(chan string, 16)
	if err := w.listen(steady, request.Session, output); err != nil {
		return protocol.Outcome{}, err
	}
	ended, commits, lost := make(chan ending, 1), make(chan ledger.Commit), make(chan error, 1)
	go func() {
		outcome, err := protocol.RunTurn.Call(ctx, w.Bus, request)
		ended <- ending{outcome, err}
	}()
	go func() { lost <- w.follow(steady, request.Session, commits) }()
	continued := make(chan os.Signal, 1)
	if w.Terminal != nil {
		signal.Notify(continued, syscall.SIGCONT)
		defer signal.Stop(continued)
	}
	var end *ending
	for end == nil || end.err == nil && w.seq < end.outcome.Seq {
		select {
		case done := <-ended:
			end = &done
		case commit := <-commits:
			w.take(commit, request.Session, known)
		case piece := <-output:
			if w.asking == nil {
				_, _ = io.WriteString(w.Live, text.Clean(piece))
			}
		case line, open := <-w.line:
			w.answer(steady, line, open)
		case <-continued: // the shell has written below the question
			if w.asking != nil {
				_, _ = io.WriteString(w.Terminal.file, wordQuestion(*w.asking))
			}
		case err := <-lost:
			return protocol.Outcome{}, err
		}
		if w.seq > known || request.Attach && w.seq == known {
			w.askNext()
		}
	}
	return end.outcome, end.err
}

func (w *Watcher) listen(ctx context.Context, root string, output chan<- string) error {
	if w.Live == nil {
		return nil
	}
	return protocol.Live.Subscribe(ctx, w.Bus, root, func(delta protocol.Delta) {
		if delta.Kind == protocol.DeltaOutput {
			select {
			case output <- delta.Text:
			default: // it is only a preview
			}
		}
	})
}

func (w *Watcher) follow(ctx context.Context, root string, commits chan<- ledger.Commit) error {
	return w.Ledger.Follow(ctx, ledger.Tree(root), func(commit ledger.Commit) error {
		select {
		case commits <- commit:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

func (w *Watcher) take(commit ledger.Commit, root string, known uint64) {
	for _, event := range commit.Events {
		w.inbox.Apply(event)
		if event.Session == root {
			w.seq = event.Seq
		}
		if w.seq > known {
			w.held = append(w.held, event)
		}
	}
	if w.asking != nil && !slices.ContainsFunc(w.inbox.Open, w.asking.Same) {
		w.asking, w.line = nil, nil
		_, _ = io.WriteString(w.Terminal.file, "\n")
	}
	w.release()
}

func (w *Watcher) release() {
	if w.asking == nil {
		for _, event := range w.held {
			w.Show(event)
		}
		w.held = nil
	}
}

func (w *Watcher) askNext() {
	if w.Terminal != nil && w.asking == nil && len(w.inbox.Open) > 0 {
		question := w.inbox.Open[0]
		w.asking, w.line = &question, w.Terminal.prompt(wordQuestion(question))
	}
}

func (w *Watcher) answer(ctx context.Context, line string, open bool) {
	w.Terminal.taken()
	answer, understood := readAnswer(*w.asking, line)
	switch {
	case !open:
		answer.Decision = events.Deny
	case !understood && w.asking.Permission != nil:
		w.line = w.Terminal.prompt(permissionChoices(w.asking.Permission))
		return
	case !understood:
		w.line = w.Terminal.prompt("Answer: ")
		return
	}
	if _, err := protocol.GiveAnswer.Call(ctx, w.Bus, answer); err != nil {
		w.line = w.Terminal.prompt(text.Clean(err.Error()) + "\nAnswer again: ")
		return
	}
	w.inbox.Remove(answer.CallRef)
	w.asking, w.line = nil, nil
	w.release()
}
