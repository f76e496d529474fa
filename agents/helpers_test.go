package agents_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kamaji/kamaji/agents"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

var (
	say   = scripted.Say
	use   = scripted.Use
	steps = scripted.Steps
	must  = kamajitest.Must
)

func object(pairs ...any) string {
	fields := map[string]any{}
	for pair := range slices.Chunk(pairs, 2) {
		fields[fmt.Sprint(pair[0])] = pair[1]
	}
	encoded, _ := json.Marshal(fields)
	return string(encoded)
}

func shell(command string) events.ModelReplied {
	return use("shell_execute", object("command", command))
}

func write(path, content string) events.ModelReplied {
	return use("file_write", object("file_path", path, "content", content))
}

func tasks(agent string, prompts ...string) events.ModelReplied {
	var calls []string
	for _, prompt := range prompts {
		calls = append(calls, "task", object("agent", agent, "prompt", prompt))
	}
	return use(calls...)
}

// cast gives each session the script named by the first word of its prompt, after any @name.
type cast map[string]scripted.Script

func (c cast) script(ctx context.Context, request models.Request) (events.ModelReplied, error) {
	word, rest, _ := strings.Cut(request.Messages[0].Text, " ")
	if strings.HasPrefix(word, "@") {
		word, _, _ = strings.Cut(rest, " ")
	}
	if c[word] == nil {
		return events.ModelReplied{}, fmt.Errorf("no script for %q", word)
	}
	return c[word](ctx, request)
}

// recordingModel is a model that keeps its requests.
type recordingModel struct {
	script scripted.Script
	window int

	mu       sync.Mutex
	requests []models.Request
}

func (w *recordingModel) services() app.Services {
	return app.Services{Models: scripted.Model{Window: w.window, Script: func(ctx context.Context,
		request models.Request) (events.ModelReplied, error) {
		w.mu.Lock()
		w.requests = append(w.requests, request)
		w.mu.Unlock()
		if err := everyCallAnswered(request); err != nil {
			return events.ModelReplied{}, err
		}
		return w.script(ctx, request)
	}}.Open}
}

func everyCallAnswered(request models.Request) error {
	var owed []events.Call
	for _, message := range request.Messages {
		switch {
		case message.Role == models.Tool && len(owed) > 0 && owed[0].ID == message.Answers.ID:
			owed = owed[1:]
		case message.Role == models.Tool, len(owed) > 0:
			return fmt.Errorf("calls and results do not pair up at event %d", message.Seq)
		default:
			owed = message.Calls
		}
	}
	if len(owed) > 0 {
		return fmt.Errorf("the call %s has no result", owed[0].ID)
	}
	return nil
}

func (w *recordingModel) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.requests)
}

func (w *recordingModel) last() models.Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.requests[len(w.requests)-1]
}

func textOf(request models.Request) string {
	var out strings.Builder
	for _, message := range request.Messages {
		out.WriteString(message.Text + "\n")
	}
	return out.String()
}

func start(t *testing.T, script scripted.Script, prepare ...func(*kamajitest.Site)) (*kamajitest.Kamaji, *recordingModel) {
	t.Helper()
	site, model := kamajitest.NewSite(t), &recordingModel{script: script}
	for _, change := range prepare {
		change(site)
	}
	return site.Start(model.services()), model
}

func flag(name string, values ...string) func(*kamajitest.Site) {
	return func(site *kamajitest.Site) { site.Flags[name] = values }
}

// finish runs a turn, and holds its record to the loop.
func finish(k *kamajitest.Kamaji, request protocol.TurnRequest, want events.Reason) (protocol.Outcome, []events.Event) {
	k.T.Helper()
	outcome := k.Do(request)
	return outcome, ended(k, request.Session, outcome, want)
}

func ended(k *kamajitest.Kamaji, session string, outcome protocol.Outcome, want events.Reason) []events.Event {
	k.T.Helper()
	if outcome.Reason != want {
		k.T.Fatalf("the turn ended as %s (%s), want %s", outcome.Reason, outcome.Message, want)
	}
	recorded := k.Events(session)
	must(k.T, agents.Rederive(recorded))
	if opened, closed := len(kamajitest.Of[events.TurnStarted](recorded)),
		len(kamajitest.Of[events.TurnFinished](recorded)); opened != closed {
		k.T.Fatalf("%d turns were started and %d finished", opened, closed)
	}
	return recorded
}

// inBackground starts a turn, and returns a function that waits for its end.
func inBackground(ctx context.Context, k *kamajitest.Kamaji, request protocol.TurnRequest) func(want events.Reason) []events.Event {
	var outcome protocol.Outcome
	done := make(chan error, 1)
	go func() {
		var err error
		outcome, err = protocol.RunTurn.Call(ctx, k.Bus, request)
		done <- err
	}()
	return func(want events.Reason) []events.Event {
		k.T.Helper()
		must(k.T, <-done)
		return ended(k, request.Session, outcome, want)
	}
}

// after holds a script back until a channel is closed.
func after(open <-chan struct{}, script scripted.Script) scripted.Script {
	return func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
		select {
		case <-open:
			return script(ctx, request)
		case <-ctx.Done():
			return events.ModelReplied{}, ctx.Err()
		}
	}
}

var silent = after(nil, nil)

// together holds back the first reply of each of n sessions until all have asked for it.
func together(n int) func(scripted.Script) scripted.Script {
	var arrived sync.WaitGroup
	arrived.Add(n)
	all := make(chan struct{})
	go func() {
		arrived.Wait()
		close(all)
	}()
	return func(script scripted.Script) scripted.Script {
		return func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
			if len(request.Messages) == 1 {
				arrived.Done()
			}
			return after(all, script)(ctx, request)
		}
	}
}

func results(recorded []events.Event, tool string) []events.ToolFinished {
	return slices.DeleteFunc(kamajitest.Of[events.ToolFinished](recorded), func(result events.ToolFinished) bool {
		return result.Tool != tool
	})
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func answerNext(k *kamajitest.Kamaji, root string, answer protocol.Answer) protocol.Question {
	k.T.Helper()
	var inbox protocol.Inbox
	kamajitest.Eventually(k.T, "a question", func() bool {
		inbox = protocol.Inbox{}
		for _, event := range k.Events(root) {
			inbox.Apply(event)
		}
		return len(inbox.Open) > 0
	})
	answer.CallRef = inbox.Open[0].CallRef
	_, err := protocol.GiveAnswer.Call(k.T.Context(), k.Bus, answer)
	must(k.T, err)
	kamajitest.Eventually(k.T, "the answer to be recorded", func() bool {
		for _, event := range k.Events(root) {
			inbox.Apply(event)
		}
		return !slices.ContainsFunc(inbox.Open, func(q protocol.Question) bool { return q.CallRef == answer.CallRef })
	})
	var asked protocol.Inbox
	for _, event := range k.Events(root) {
		asked.Apply(event)
		if len(asked.Open) > 0 && asked.Open[0].CallRef == answer.CallRef {
			break
		}
	}
	return asked.Open[0]
}
