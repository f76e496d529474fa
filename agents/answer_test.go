package agents_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

func TestAChildWithNoLastWordsPassesOnWhatItSaid(t *testing.T) {
	t.Parallel()
	found := shell("sh -c 'exit 47' | tail -1")
	found.Text = "The bug is in parse.go."
	k, _ := start(t, cast{"LEAD": steps(tasks("kamaji", "KID"), say("ok")), "KID": steps(found, say(""))}.script)
	_, recorded := finish(k, k.Request("LEAD"), events.ReasonDone)
	report := results(recorded, "task")[0]
	kamajitest.Expect(t, report, events.StatusError, "two empty replies", "The bug is in parse.go.", "FAILED behind a pipe", "exited 47")
	kamajitest.Lacks(t, report, "exit 0")
}

// inOrder gives one reply to each request for a step, whatever was compacted.
func inOrder(replies ...events.ModelReplied) scripted.Script {
	return func(_ context.Context, request models.Request) (events.ModelReplied, error) {
		if len(request.Tools) == 0 {
			return say("A vague summary."), nil
		}
		reply := replies[0]
		if len(replies) > 1 {
			replies = replies[1:]
		}
		return reply, nil
	}
}

func TestReadsThatPassTheWindowAreShortenedAndSkillsSurvive(t *testing.T) {
	t.Parallel()
	const window = 16_000
	site := kamajitest.NewSite(t)
	site.Put(".agents/skills/release/SKILL.md", "---\nname: release\ndescription: cuts a release\n---\nAlways sign the tag.\n")
	var reads []string
	for n := range 10 {
		site.Put(fmt.Sprint("f", n), strings.Repeat(fmt.Sprintf("file %d has lines of about this length in it\n", n), 200))
		reads = append(reads, "view", object("path", fmt.Sprint("f", n)))
	}
	model := &recordingModel{
		window: window, script: inOrder(use("skill", object("name", "release")), use(reads...), use(reads...), say("ok")),
	}
	k := site.Start(model.services())
	_, recorded := finish(k, k.Request("go"), events.ReasonDone)
	equal(t, "the compactions", len(kamajitest.Of[events.ContextCompacted](recorded)), 1)
	steps := slices.DeleteFunc(model.requests, func(request models.Request) bool { return len(request.Tools) == 0 })
	for _, request := range steps[2:] {
		for n, result := range request.Messages[len(request.Messages)-10:] {
			contains(t, result.Text, fmt.Sprintf("file %d has", n), "Shortened")
		}
		if size := len(request.System) + len(textOf(request)); size > window*3 {
			t.Errorf("a request has %d bytes", size)
		}
	}
	contains(t, steps[3].Messages[0].Text, "Always sign the tag.")
}
