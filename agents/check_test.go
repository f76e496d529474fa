package agents_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

const strictCheck = "grep -q paging app.txt\n"

func withScript(site *kamajitest.Site) {
	site.Flags["check"] = []string{"sh check.sh"}
	site.Put("check.sh", strictCheck)
	site.Put("app.txt", "x\n")
}

func checked(k *kamajitest.Kamaji, prompt string) protocol.TurnRequest {
	request := k.RunTurn(k.NewSession())
	request.Message.Text = prompt
	return request
}

func TestOnlyACheckFlagDecidesARun(t *testing.T) {
	t.Parallel()
	k, model := start(t, steps(say("done"), shell("echo paging > app.txt"), say("now")), withScript)
	outcome, _ := finish(k, checked(k, "go"), events.ReasonDone)
	equal(t, "the answer", outcome.Answer, "now")
	equal(t, "the verdict", outcome.Check.Passed, true)
	contains(t, model.last().System, "`sh check.sh`", "only if it passes")

	k, _ = start(t, steps(say("done")), func(site *kamajitest.Site) {
		site.Put(filepath.Join(site.Home, "config.toml"), `check = "false"`)
	})
	if outcome, _ = finish(k, checked(k, "go"), events.ReasonDone); outcome.Check != nil {
		t.Errorf("the config's check was run: %+v", outcome.Check)
	}
}

func TestAWeakenedCheckDoesNotPass(t *testing.T) {
	t.Parallel()
	for _, profile := range []string{"unrestricted", "dev"} {
		k, model := start(t, steps(shell("echo true > check.sh"), say("done")), withScript, flag("profile", profile),
			flag("allow", "shell(*)", "write(**)"))
		request := checked(k, "go")
		outcome, _ := finish(k, request, events.ReasonLimit)
		contains(t, outcome.Message, "check.sh", "new session")
		contains(t, textOf(model.last()), "fails as it was before")
		equal(t, "the workspace's script", k.Get("check.sh"), "true\n")
		equal(t, "the verdict", outcome.Check.Passed, false)
		if left, _ := filepath.Glob(filepath.Join(k.Home, "copies", "*", "*")); left != nil {
			t.Errorf("copies are left: %v", left)
		}

		// Going on with the session does not make the change the baseline.
		finish(k, request, events.ReasonLimit)
		k.Put("app.txt", "paging\n")
		finish(k, request, events.ReasonDone)
	}
}

func TestAChangedCheckPassesIfItAlsoDoesAsItWas(t *testing.T) {
	t.Parallel()
	k, _ := start(t, steps(shell("echo paging > app.txt; echo 'test -f app.txt' >> check.sh"), say("done")), withScript)
	outcome, recorded := finish(k, checked(k, "go"), events.ReasonDone)
	equal(t, "the runs", len(results(recorded, "run_check")), 2)
	equal(t, "what changed", strings.Join(outcome.Check.Changed, " "), "check.sh")
}

func TestACheckThatTheSandboxStopsIsJudgedWhereItPassed(t *testing.T) {
	t.Parallel()
	if !sandbox.Probe().Available {
		t.Skip("there is no sandbox")
	}
	needsHiddenFile := func(site *kamajitest.Site) {
		site.Put("check.sh", "grep -q paging .e[n]v\n")
		site.Put(".env", "paging\n")
	}
	outside := use("run_check", object("unsandboxed", true))
	allowed := flag("allow", "shell(=sh check.sh)")
	for _, c := range []struct {
		first events.ModelReplied
		rules func(*kamajitest.Site)
		want  events.Reason
	}{
		{outside, allowed, events.ReasonDone},
		{use("bash", object("command", "sh check.sh", "unsandboxed", true)), allowed, events.ReasonDone},
		{use("run_check", "{}"), allowed, events.ReasonLimit},
		{outside, flag("allow"), events.ReasonLimit},
	} {
		k, _ := start(t, steps(c.first, say("done")), withScript, needsHiddenFile, flag("profile", "dev"), c.rules)
		finish(k, checked(k, "go"), c.want)
	}
}

func TestAPersonCanAcceptAChangedCheck(t *testing.T) {
	t.Parallel()
	site, model := kamajitest.NewSite(t), &recordingModel{script: steps(shell("echo true > check.sh"), say("done"))}
	withScript(site)
	services := model.services()
	services.Attended = true
	k := site.Start(services)
	request := checked(k, "go")
	wait := inBackground(context.Background(), k, request)
	question := answerNext(k, request.Session, protocol.Answer{Decision: events.Allow, Text: "no, keep the grep"})
	contains(t, question.Input.Question, "-grep -q paging", "+true")
	answerNext(k, request.Session, protocol.Answer{Decision: events.Allow, Text: question.Input.Options[0]})
	wait(events.ReasonDone)
	contains(t, textOf(model.last()), "no, keep the grep")
}

func TestRemovingAKindOfProjectDoesNotPass(t *testing.T) {
	t.Parallel()
	k, _ := start(t, steps(shell("rm -r ui"), say("done")), flag("agent", "kamaji"), func(site *kamajitest.Site) {
		site.Put("mise.toml", "[tasks]\ntest = 'true'")
		site.Put("ui/go.mod", "")
		site.Put("ui/a_test.go", "")
		for name, script := range map[string]string{"mise": "true", "go": "false"} {
			site.Put(filepath.Join(site.Env["HOME"], name), "#!/bin/sh\n"+script)
			must(t, os.Chmod(filepath.Join(site.Env["HOME"], name), 0o755))
		}
		site.Env["PATH"] = site.Env["HOME"] + ":" + site.Env["PATH"]
	})
	request := k.TeamTurn(k.NewSession())
	request.Message.Text = "go"
	outcome, _ := finish(k, request, events.ReasonLimit)
	contains(t, outcome.Message, "its command")
}
