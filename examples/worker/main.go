// Worker is an example of the tool SDK. It keeps notes in memory, which agents in
// any Kamaji process can add to and read.
//
//	go run ./examples/worker &
//	kamaji tool --allow 'tool(worker__*)' worker__note_add '{"text":"Ship on Friday"}'
//	kamaji tool --allow 'tool(worker__*)' worker__note_list
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/kamaji/kamaji/sdk"
)

type note struct {
	Text string `json:"text" jsonschema:"one line"`
}

type query struct {
	Containing string `json:"containing,omitempty" jsonschema:"only the notes with this text"`
}

// board holds each workspace's notes.
type board struct {
	mu    sync.Mutex
	notes map[string][]string
}

func (b *board) add(_ context.Context, call sdk.Call, in note) (string, error) {
	if strings.TrimSpace(in.Text) == "" {
		return "", errors.New("the note is empty; give its text")
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notes[call.Workspace] = append(b.notes[call.Workspace], in.Text)
	return fmt.Sprintf("Kept as note %d.", len(b.notes[call.Workspace])), nil
}

func (b *board) list(_ context.Context, call sdk.Call, in query) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var out strings.Builder
	for i, text := range b.notes[call.Workspace] {
		if strings.Contains(text, in.Containing) {
			fmt.Fprintf(&out, "%d. %s\n", i+1, text)
		}
	}
	return out.String(), nil
}

func main() {
	b := &board{notes: map[string][]string{}}
	worker := sdk.Worker{
		Tools: []sdk.Tool{
			sdk.Func[note]{Name: "note_add", Description: "Leave a note for other agents.", Run: b.add},
			sdk.Func[query]{Name: "note_list", Description: "Read the notes that agents have left.", Run: b.list},
		},
		Ready: func() { log.Print("ready") },
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := worker.Serve(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
