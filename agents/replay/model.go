package replay

import (
	"context"
	"strconv"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
)

// ScriptedModel stands in for the model: it makes the one call that it was handed, and
// otherwise says that it is done. The zero ScriptedModel is ready to use.
type ScriptedModel struct {
	mu   sync.Mutex
	next []events.Call
}

// The window is part of the model's name, since it bounds what a tool returns.
const modelPrefix = "replay/"

func modelName(window int) string { return modelPrefix + strconv.Itoa(window) }

// Open is a [models.Opener].
func (p *ScriptedModel) Open(_ context.Context, name string) (models.Model, error) {
	window, err := strconv.Atoi(strings.TrimPrefix(name, modelPrefix))
	if err != nil || window <= 0 {
		window = 200_000
	}
	return sizedModel{ScriptedModel: p, window: window}, nil
}

func (p *ScriptedModel) swap(calls ...events.Call) []events.Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	calls, p.next = p.next, calls
	return calls
}

type sizedModel struct {
	*ScriptedModel
	window int
}

func (p sizedModel) Info() models.Info {
	return models.Info{Name: modelName(p.window), Window: p.window, Priced: true}
}

func (p sizedModel) Reply(_ context.Context, request models.Request, _ func(models.Delta)) (events.ModelReplied, error) {
	// With no tokens counted the history never seems to fill the window.
	reply := events.ModelReplied{
		Model: modelName(p.window), Text: "Done.", Stop: events.StopEnd, Usage: events.Usage{InputTokens: 1}, CostUSD: new(0.0),
	}
	if len(request.Tools) > 0 {
		reply.Calls = p.swap()
	}
	return reply, nil
}
