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

// notebook holds each workspace's notes.
type notebook struct {
	mu    sync.Mutex
	notes map[string][]string
}

func (n *notebook) add(_ context.Context, call sdk.Call, in note) (string, error) {
	if strings.TrimSpace(in.Text) == "" {
		return "", errors.New("the note is empty; give its text")
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.notes[call.Workspace] = append(n.notes[call.Workspace], in.Text)
	return fmt.Sprintf("Kept as note %d.", len(n.notes[call.Workspace])), nil
}

func (n *notebook) list(_ context.Context, call sdk.Call, in query) (string, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var out strings.Builder
	for i, text := range n.notes[call.Workspace] {
		if strings.Contains(text, in.Containing) {
			fmt.Fprintf(&out, "%d. %s\n", i+1, text)
		}
	}
	return out.String(), nil
}

func main() {
	n := &notebook{notes: map[string][]string{}}
	worker := sdk.Worker{
		Tools: []sdk.Tool{
			sdk.Func[note]{Name: "note_add", Description: "Leave a note for other agents.", Run: n.add},
			sdk.Func[query]{Name: "note_list", Description: "Read the notes that agents have left.", Run: n.list},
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
