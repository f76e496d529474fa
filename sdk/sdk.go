// Package sdk lets a Go program serve tools to Kamaji's agents.
//
// A [Worker] runs beside Kamaji, as the same user, and may start before or after
// it. Agents in every Kamaji process that shares its home find a tool as
// worker__NAME. A call runs only if the ledger shows it approved with those
// arguments, and at most once.
package sdk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/toolworkers/outside"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const defaultTimeout = 2 * time.Minute

// Tool is a [Func] with any input.
type Tool interface {
	declare() (outside.Tool, error)
}

// Func is a tool whose input is the struct Input. Its schema follows Input's json
// tags, where a field without omitempty or omitzero is required, and its jsonschema
// tags, which are descriptions.
type Func[Input any] struct {
	// Name has at most 48 lower-case letters, digits and underscores.
	Name string
	// Description tells a model what the tool does. Agents find it by these words.
	Description string
	// Timeout bounds a call. Zero is two minutes.
	Timeout time.Duration
	// Run does the work, and may be called concurrently. The model reads its result or its error. ctx
	// ends at the timeout, when the user interrupts, when Kamaji has died and when the worker stops.
	Run func(ctx context.Context, call Call, input Input) (string, error)
}

// Call says where a call was made.
type Call struct {
	// Workspace is the absolute path of the agent's files. A child agent's may be
	// a private copy.
	Workspace string
	// Session and ID name the call in the ledger.
	Session string
	ID      string
}

func (f Func[Input]) declare() (outside.Tool, error) {
	declared := outside.Tool{Name: f.Name, Description: f.Description, Timeout: cmp.Or(f.Timeout, defaultTimeout), Run: f.run}
	if f.Run == nil || strings.TrimSpace(f.Description) == "" || f.Timeout < 0 {
		return declared, errors.New("it needs a Description, a Run and no negative Timeout")
	}
	schema, err := jsonschema.For[Input](nil)
	if err == nil {
		declared.Schema, err = json.Marshal(schema)
	}
	return declared, err
}

func (f Func[Input]) run(ctx context.Context, call *tool.Call, encoded json.RawMessage) (tool.Result, error) {
	var input Input
	if err := json.Unmarshal(encoded, &input); err != nil {
		return tool.Result{}, fmt.Errorf("invalid input: %w", err)
	}
	output, err := f.Run(ctx, Call{Workspace: call.Workspace, Session: call.Session, ID: call.ID}, input)
	return tool.Result{Output: output}, err
}

// Worker serves tools.
type Worker struct {
	Tools []Tool
	// Home is Kamaji's state folder. If it is empty, it is found as Kamaji finds it:
	// from KAMAJI_HOME, or else the XDG folders.
	Home string
	// Ready, if set, is called once agents can find the tools.
	Ready func()
}

// Serve serves until ctx ends, and then returns nil. It fails at once if a tool is
// malformed, or another worker serves one of its name.
func (w Worker) Serve(ctx context.Context) error {
	tools, err := w.declared()
	if err != nil {
		return err
	}
	c, err := config.Locate(".", func(name string) string {
		if name == "KAMAJI_HOME" && w.Home != "" {
			return w.Home
		}
		return os.Getenv(name)
	})
	if err != nil {
		return err
	}
	c.NATS = os.Getenv("KAMAJI_NATS_URL")
	servers, _ := c.Servers()
	if w.Ready == nil {
		w.Ready = func() {}
	}
	return outside.Serve(ctx, c.StateDir, servers, tools, w.Ready)
}

func (w Worker) declared() (tools []outside.Tool, _ error) {
	if len(w.Tools) == 0 || slices.Contains(w.Tools, nil) {
		return nil, errors.New("a worker needs at least one tool, and none that is nil")
	}
	for _, t := range w.Tools {
		declared, err := t.declare()
		if slices.ContainsFunc(tools, func(other outside.Tool) bool { return other.Name == declared.Name }) {
			err = errors.New("it is given twice")
		}
		if err != nil {
			return nil, fmt.Errorf("cannot serve the tool %q: %w", declared.Name, err)
		}
		tools = append(tools, declared)
	}
	return tools, nil
}
