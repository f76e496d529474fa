package agents_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

// conflicting has a child change f and add own, while its parent changes f and adds
// theirs. Each then goes on with the replies given for it.
func conflicting(lead, child []events.ModelReplied) scripted.Script {
	return cast{
		"LEAD": steps(append([]events.ModelReplied{
			background("kamaji", "CHILD"), replace("value", "left"), write("theirs", "t"), manage("wait", "kamaji-1"),
		}, lead...)...),
		"CHILD": steps(append([]events.ModelReplied{replace("value", "right"), write("own", "o"), say("did")}, child...)...),
	}.script
}

func replies(all ...events.ModelReplied) []events.ModelReplied { return all }

func noCopyIsLeft(t *testing.T, k *kamajitest.Kamaji) {
	t.Helper()
	left, _ := filepath.Glob(filepath.Join(k.Home, "copies/*"))
	equal(t, "copies on disk", strings.Join(left, " "), "")
}

func TestAParentResolvesAConflict(t *testing.T) {
	t.Parallel()
	resolve, redo := manage("resolve", "kamaji-1", "message", "keep both"),
		replies(shell("cat f own theirs"), replace("left", "left right"), say("settled"))
	for name, c := range map[string]struct {
		lead, child []events.ModelReplied
		end         events.Reason
		files, told string
	}{
		"not at all": {
			replies(say("ok")), nil, events.ReasonError, "left\n", "You are not done: the work of kamaji-1 is not merged",
		},
		"once it is reminded": {replies(say("ok"), manage("drop", "kamaji-1"), say("ok")), nil, events.ReasonDone, "left\n", "is dropped"},
		"by taking the rest": {replies(manage("merge", "kamaji-1"), say("ok")), nil, events.ReasonDone,
			"left\no", "Merged from kamaji-1: own\nDropped: its changes to f"},
		"by sending it back": {replies(resolve, say("ok")), redo, events.ReasonDone, "left right\no", "settled"},
		"twice over": {
			replies(resolve, resolve, manage("drop", "kamaji-1"), say("ok")), append(replies(say("no need")), redo...),
			events.ReasonDone, "left right\no", "kamaji-1 has no work that waits",
		},
		"and the child does nothing": {replies(resolve, say("ok")), replies(say("no need")), events.ReasonError, "left\n", "no need"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k, model := start(t, conflicting(c.lead, c.child))
			k.Put("f", "value\n")
			request := k.Request("LEAD")
			outcome, recorded := finish(k, request, c.end)
			equal(t, "whether the end names the work", strings.Contains(outcome.Message, "`kamaji fork kamaji-1 --dir"),
				c.end != events.ReasonDone)
			equal(t, "the files", k.Get("f")+k.Get("own"), c.files)
			contains(t, textOf(model.last()), "CONFLICT: f ", "+right", c.told)
			noCopyIsLeft(t, k)
			for _, result := range results(recorded, "shell_execute") {
				equal(t, "the renewed copy", strings.TrimSpace(result.Output), "left\not")
			}
			child, err := k.Ledger.Find(t.Context(), "kamaji-1", k.Workspace)
			must(t, err)
			diff, err := k.History.Diff(t.Context(), child)
			must(t, err)
			contains(t, diff.String(), "right\n", "b/own")
			verdict, err := k.Execute(t.Context(), client.Recording{Events: recorded, Blob: k.Ledger.Blob, Local: true}, k.Environ())
			must(t, err)
			equal(t, "the difference in a replay", verdict.Difference, nil)
			left, _ := filepath.Glob(filepath.Join(k.Home, "copies/*/*"))
			equal(t, "copies after the replay", len(left), 0)
		})
	}
}

func TestAConflictIsResolvedAcrossEveryCrash(t *testing.T) {
	t.Parallel()
	crashCase{
		script: func(string) scripted.Script {
			return conflicting(replies(manage("resolve", "kamaji-1"), say("ok")), replies(replace("left", "left right"), say("settled")))
		},
		request: func(k *kamajitest.Kamaji, _ string) protocol.TurnRequest {
			k.Put("f", "value\n")
			return k.Request("LEAD")
		},
		check: func(t *testing.T, k *kamajitest.Kamaji, outcome protocol.Outcome, _ bool) {
			equal(t, "the end", outcome.Reason, events.ReasonDone)
			equal(t, "the files", k.Get("f")+k.Get("own"), "left right\no")
			noCopyIsLeft(t, k)
		},
	}.everywhere(t)
}

func TestNoCopyOutlastsARun(t *testing.T) {
	t.Parallel()
	for _, end := range []events.Reason{events.ReasonError, events.ReasonLimit, events.ReasonCancelled} {
		ctx, interrupt := context.WithCancel(t.Context())
		working := make(chan struct{})
		k, _ := start(t, cast{
			"LEAD": func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
				if len(request.Messages) == 1 {
					return background("kamaji", "CHILD"), nil
				}
				<-working
				switch end {
				case events.ReasonError:
					return events.ModelReplied{}, errors.New("quota spent")
				case events.ReasonCancelled:
					interrupt()
					return silent(ctx, request)
				}
				return events.ModelReplied{Text: "cut", Stop: events.StopLength}, nil
			},
			"CHILD": func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
				if len(request.Messages) == 1 {
					return use("shell_execute", object("command", "while :; do date > tick; sleep 0.01; done", "background", true)), nil
				}
				close(working)
				return silent(ctx, request)
			},
		}.script)
		inBackground(ctx, k, k.Request("LEAD"))(end)
		noCopyIsLeft(t, k)
		k.Close()
		noCopyIsLeft(t, k)
		interrupt()
	}
}

func TestAChildGoesByItsName(t *testing.T) {
	t.Parallel()
	k, _ := start(t, cast{
		"LEAD":   steps(tasks("hayao", "MIDDLE a", "MIDDLE b"), tasks("moe", "LEAF top"), say("ok")),
		"AGAIN":  steps(tasks("hayao", "LEAF new"), say("ok")),
		"MIDDLE": steps(tasks("moe", "LEAF 1", "LEAF 2", "LEAF 3"), say("ok")), "LEAF": steps(say("ok")),
	}.script, flag("profile", "read-only"))
	first, _ := k.Run("LEAD")
	k.Run("AGAIN")
	for name, want := range map[string]string{
		"hayao-1": "LEAF new", first[:8] + "/Hayao-1": "MIDDLE a", "hayao-2": "MIDDLE b", "moe-3": "LEAF top", "hayao-2/moe-3": "LEAF 3",
		"moe-1": "2 agents are called moe-1", "last/moe-3": "there is no session", "moe-4": "there is no session",
	} {
		found, err := k.Ledger.Find(t.Context(), name, k.Workspace)
		if err != nil {
			found.Title = err.Error()
		}
		contains(t, found.Title, want)
	}
}
