package agents_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models"
)

type described struct {
	models.Model
	info models.Info
}

func (d described) Info() models.Info { return d.info }

func startAs(site *kamajitest.Site, info models.Info, model *recordingModel) *kamajitest.Kamaji {
	info.Name, info.Window = "m", 8000
	return site.Start(app.Services{Models: func(ctx context.Context, name string) (models.Model, error) {
		opened, err := model.services().Models(ctx, name)
		return described{opened, info}, err
	}})
}

func toolNames(request models.Request) (names []string) {
	for _, tool := range request.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func TestOnlyAModelTrainedOnPatchesIsShownThem(t *testing.T) {
	t.Parallel()
	for _, trained := range []bool{true, false} {
		model := &recordingModel{script: steps(say("ok"))}
		k := startAs(kamajitest.NewSite(t), models.Info{Patches: trained}, model)
		finish(k, k.Request("go"), events.ReasonDone)
		equal(t, "apply_patch is listed", slices.Contains(toolNames(model.last()), "apply_patch"), trained)
		equal(t, "replace_in_file is listed", slices.Contains(toolNames(model.last()), "replace_in_file"), !trained)
	}
}

func TestASmallModelGetsFewToolsAndThePromptsFiles(t *testing.T) {
	t.Parallel()
	site, model := kamajitest.NewSite(t), &recordingModel{script: steps(write("a.py", "new\n"), write("a.py", "new\n"), say("ok"))}
	site.Flags["profile"] = []string{"dev"}
	site.Put("a.py", "old\n")
	site.Put(".env", "TOKEN=1\n")
	site.Put("big.log", strings.Repeat("x\n", 5000))
	k := startAs(site, models.Info{Small: true}, model)
	_, recorded := finish(k, k.Request("Fix `a.py`; see big.log, .env, gone.py and a.py."), events.ReasonDone)
	equal(t, "the tools", strings.Join(toolNames(model.last()), " "), "file_read grep replace_in_file file_write shell_execute")
	equal(t, "the reads", len(results(recorded, "file_read")), 1)
	equal(t, "what the first request ends with", model.requests[0].Messages[2].Text, "old\n")
	equal(t, "the file", k.Get("a.py"), "new\n")
}

func TestOnlyWhatTheModelKnowsIsOverwritten(t *testing.T) {
	t.Parallel()
	view, overwrite := use("view", object("path", "a")), write("a", "new\n")
	blind := use("view", object("path", "a"), "file_write", object("path", "a", "content", "new\n"))
	for name, c := range map[string]struct {
		replies []events.ModelReplied
		want    string
	}{
		"read in the same reply":           {[]events.ModelReplied{blind}, "old\n"},
		"changed during a command":         {[]events.ModelReplied{view, shell("sh user.sh"), overwrite}, "old\nuser\n"},
		"changed by a command naming it":   {[]events.ModelReplied{view, shell("echo own >> a"), overwrite}, "new\n"},
		"made anew by the model's command": {[]events.ModelReplied{view, shell("rm a"), shell("echo own > a"), overwrite}, "new\n"},
	} {
		k, _ := start(t, steps(append(c.replies, say("ok"))...))
		k.Put("a", "old\n")
		k.Put("user.sh", "echo user >> a")
		finish(k, k.Request("go"), events.ReasonDone)
		equal(t, name, k.Get("a"), c.want)
	}
}
