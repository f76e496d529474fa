package agents_test

import (
	"bytes"
	"context"
	"sync/atomic"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

// carry imports a session into a new ledger for the same workspace, whose profile is ask.
func carry(from *kamajitest.Kamaji, session string, script scripted.Script) *kamajitest.Kamaji {
	var export bytes.Buffer
	_, err := from.Ledger.Export(context.Background(), ledger.Tree(session), &export)
	must(from.T, err)
	site := kamajitest.NewSite(from.T)
	site.Workspace, site.Flags["profile"] = from.Workspace, []string{"ask"}
	to := site.Start((&recordingModel{script: script}).services())
	_, err = to.Ledger.Import(context.Background(), &export)
	must(from.T, err)
	return to
}

func TestAnImportedTurnGoesOnWithTodaysRights(t *testing.T) {
	t.Parallel()
	script := steps(write("approved", "x"), write("later", "x"), say("ok"))
	services, crash := (&recordingModel{script: script}).services(), 0
	services.OnCommit = func(bool) error {
		crash++
		if crash >= 4 { // the first call's start is stored
			return errCrash
		}
		return nil
	}
	there := kamajitest.NewSite(t).Start(services)
	request := there.Request("go")
	_, _ = protocol.RunTurn.Call(t.Context(), there.Bus, request)
	here := carry(there, request.Session, script)

	elsewhere := here.Resume(request.Session)
	elsewhere.Workspace = t.TempDir()
	if _, err := protocol.RunTurn.Call(t.Context(), here.Bus, elsewhere); err == nil {
		t.Fatal("it was resumed in a workspace that only the import names")
	}
	_, recorded := finish(here, here.Resume(request.Session), events.ReasonDone)
	writes := results(recorded, "file_write")
	equal(t, "the approved call", writes[0].Status, events.StatusUnknown)
	equal(t, "the next call", writes[1].Status, events.StatusDenied)
	equal(t, "a file was written", here.Has("approved") || here.Has("later"), false)
}

func TestAnImportedChildIsNeitherContinuedNorMerged(t *testing.T) {
	t.Parallel()
	var waiting atomic.Int32
	script := cast{"LEAD": steps(tasks("kamaji", "WORK one", "WORK two"), say("ok")), "WORK": steps(write("f", "x"))}
	there, _ := start(t, func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
		if len(request.Messages) > 1 {
			waiting.Add(1)
			return silent(ctx, request)
		}
		return script.script(ctx, request)
	})
	request := there.Request("LEAD")
	ctx, interrupt := context.WithCancel(t.Context())
	wait := inBackground(ctx, there, request)
	kamajitest.Eventually(t, "both to have written", func() bool { return waiting.Load() == 2 })
	here := carry(there, request.Session, script.script)

	_, recorded := finish(here, here.Resume(request.Session), events.ReasonDone)
	contains(t, results(recorded, "task")[1].Output, "came with an import")
	equal(t, "the work was merged", here.Has("f"), false)
	interrupt()
	wait(events.ReasonCancelled)
}

func TestImportedGrantsGrantNothing(t *testing.T) {
	t.Parallel()
	script, site := steps(write("f", "there"), say("ok"), write("f", "here"), say("ok")), kamajitest.NewSite(t)
	services := (&recordingModel{script: script}).services()
	services.Attended, site.Flags["profile"] = true, []string{"ask"}
	there := site.Start(services)
	request := there.Request("go")
	wait := inBackground(t.Context(), there, request)
	answerNext(there, request.Session, protocol.Answer{Decision: events.AllowSession})
	wait(events.ReasonDone)

	here := carry(there, request.Session, script)
	finish(here, request, events.ReasonDone)
	equal(t, "the file", here.Get("f"), "there")
}
