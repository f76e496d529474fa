package agents_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models"
)

func TestOldOutputsAreDroppedBeforeAnySummaryAndCanBeFetched(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	var picture bytes.Buffer
	must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4))))
	site.Put("picture.png", picture.String())
	site.Put("notes", strings.Repeat("the first file\n", 100))
	site.Put(".agents/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: tidies\n---\n"+strings.Repeat("Keep it tidy. ", 100))
	view := func(path string) events.ModelReplied { return use("view", object("file_path", path)) }
	replies := []events.ModelReplied{use("skill", object("name", "tidy")), view("notes"), view("picture.png")}
	for i := range 8 {
		site.Put(fmt.Sprint(i), strings.Repeat(fmt.Sprintf("%d %070d\n", i, i), 100))
		replies = append(replies, view(fmt.Sprint(i)))
	}
	replies[1].Reasoning = "signed"
	fetch := func(request models.Request, result int) events.ModelReplied {
		return use("read_output", object("id", strings.Split(request.Messages[result].Text, `"`)[3]))
	}
	model := &recordingModel{window: 24_000, script: func(_ context.Context, request models.Request) (events.ModelReplied, error) {
		done := len(request.Messages) / 2
		if done < len(replies) {
			return replies[done], nil
		}
		return []events.ModelReplied{
			fetch(request, 4), fetch(request, 6), write("notes", "blind"), view("notes"), write("notes", "new"), say("ok"),
		}[done-len(replies)], nil
	}}
	k := site.Start(model.services())
	request := k.Request("go")
	outcome, recorded := finish(k, request, events.ReasonDone)

	compactions := kamajitest.Of[events.ContextCompacted](recorded)
	equal(t, "a summary", slices.ContainsFunc(compactions, events.ContextCompacted.IsSummary), false)
	equal(t, "the cost is unknown", outcome.Spend.Unpriced, false)
	last := model.last().Messages
	equal(t, "the skill is kept", strings.Contains(last[2].Text, "Keep it tidy."), true)
	equal(t, "what is left of the reasoning and the image", len(last[3].Reasoning)+len(last[6].Images), 0)
	fetched := results(recorded, "read_output")
	kamajitest.Expect(t, fetched[0], events.StatusOK, results(recorded, "view")[0].Output)
	equal(t, "the fetched image", fetched[1].Images[0].Blob, results(recorded, "view")[1].Images[0].Blob)
	kamajitest.Expect(t, results(recorded, "file_write")[0], events.StatusError, "View it first")
	equal(t, "the file", site.Get("notes"), "new")

	window, err := k.Context(t.Context(), request.Session)
	must(t, err)
	parts := window.System + window.Tools + window.Prompts + window.Notices + window.Replies + window.Reasoning + window.Outputs
	if parts > window.Tokens || parts < window.Tokens-10 || window.Outputs < window.Tokens/2 {
		t.Errorf("the parts of %+v", window)
	}
	equal(t, "the outputs of the first drop", len(window.Compactions[0].Outputs), len(compactions[0].Dropped))
	equal(t, "the first of them", window.Compactions[0].Outputs[0].ID, compactions[0].Dropped[0].ID)
}

func TestWhatTheUserAttachedIsNotDropped(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	site.Put("notes", strings.Repeat("attached\n", 100))
	var replies []events.ModelReplied
	for i := range 8 {
		replies = append(replies, shell(fmt.Sprintf("seq %d 2000", i)))
	}
	model := &recordingModel{window: 24_000, script: steps(append(replies, write("notes", "new"), say("ok"))...)}
	k := site.Start(model.services())
	_, recorded := finish(k, k.Request("see @notes"), events.ReasonDone)
	contains(t, kamajitest.Of[events.ContextCompacted](recorded)[0].Dropped[0].Title, "seq 0")
	contains(t, textOf(model.last()), "attached\n")
	equal(t, "the file", site.Get("notes"), "new")
}
