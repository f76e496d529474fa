package agents_test

import (
	"context"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

func TestAChildInACopyCannotReachTheOriginal(t *testing.T) {
	t.Parallel()
	scripts := cast{"LEAD": steps(background("kamaji", "MIDDLE"), say("ok")), "MIDDLE": steps(tasks("kamaji", "WORK"), say("ok"))}
	k, _ := start(t, scripts.script)
	scripts["WORK"] = steps(
		write(k.Path("direct"), "x"), shell("cd '"+k.Workspace+"' && touch direct"), use("view", object("file_path", k.Path("f"))),
		write("note", k.Path("f")), shell("echo "+k.Workspace+"-other /mnt"+k.Workspace), say("did"))
	k.Put("f", "old\n")
	_, recorded := finish(k, k.Request("LEAD"), events.ReasonDone)
	for i, result := range kamajitest.Of[events.ToolFinished](recorded)[1:6] {
		equal(t, result.Title+" was denied", result.Status == events.StatusDenied, i == 1)
	}
	equal(t, "the write came by the merge", results(recorded, "agent_manager")[0].Changes[0].Path, "direct")
	equal(t, "a file that only mentions it", k.Get("note"), k.Path("f"))
}

type unpriced struct{ scripted.Model }

func (unpriced) Info() models.Info { return models.Info{Name: "mystery", Window: 200_000} }

func TestACostLimitRefusesAChildOfUnknownPriceAndItsCopyGoes(t *testing.T) {
	t.Parallel()
	site, model := kamajitest.NewSite(t), scripted.Model{Script: steps(background("sage", "WORK"), say("ok"))}
	site.Flags["max-cost"] = []string{"1"}
	site.Put(site.Home+"/agents/sage.md", "---\nmodel: mystery\n---\nYou think.")
	k := site.Start(app.Services{Models: func(_ context.Context, name string) (models.Model, error) {
		if name == "mystery" {
			return unpriced{model}, nil
		}
		return model, nil
	}})
	_, recorded := finish(k, k.Request("go"), events.ReasonDone)
	contains(t, results(recorded, "task")[0].Output, "the price of mystery is unknown")
	noCopyIsLeft(t, k)
}

func TestChildrenThatWaitedForRoomDoNotSpendPastTheLimit(t *testing.T) {
	t.Parallel()
	costly := say("did")
	costly.Usage.InputTokens = 1000
	k, model := start(t, cast{
		"LEAD": steps(tasks("chihiro", "WORK", "WORK", "WORK", "WORK", "WORK", "WORK")), "WORK": steps(costly),
	}.script,
		flag("max-parallel", "1"), flag("max-tokens", "1000"))
	finish(k, k.Request("LEAD"), events.ReasonLimit)
	equal(t, "requests", model.count(), 2)
}

func TestExcerptsStandInForAnEmptySummary(t *testing.T) {
	t.Parallel()
	k, _ := start(t, func(_ context.Context, request models.Request) (events.ModelReplied, error) {
		if len(request.Tools) == 0 {
			return say(" "), nil
		}
		return say("The fault is in teapot.go."), nil
	})
	request := k.Request("look")
	finish(k, request, events.ReasonDone)
	request.Goal = events.GoalCompact
	_, recorded := finish(k, request, events.ReasonDone)
	contains(t, kamajitest.Of[events.ContextCompacted](recorded)[0].Text, "teapot.go")
}

func TestATeamThatGoesOnKeepsItsCheck(t *testing.T) {
	t.Parallel()
	k, _ := start(t, steps(say("finished")))
	first := teamTurn(k, "test -f mended")
	finish(k, first, events.ReasonLimit)
	k.Put("mended", "")
	next := teamTurn(k, "")
	next.Session = first.Session
	_, recorded := finish(k, next, events.ReasonDone)
	started := kamajitest.Of[events.ToolStarted](recorded)
	equal(t, "the last check", started[len(started)-1].Effects.Command, "test -f mended")
}
