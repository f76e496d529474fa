package agents_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
)

func git(site *kamajitest.Site, arguments ...string) {
	site.T.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=a", "-c", "user.email=a@example.com"}, arguments...)...)
	command.Dir, command.Env = site.Workspace, site.Environ()
	if output, err := command.CombinedOutput(); err != nil {
		site.T.Fatalf("git %v: %v\n%s", arguments, err, output)
	}
}

func TestTheModelIsToldWhereItWorks(t *testing.T) {
	t.Parallel()
	k, model := start(t, steps(say("ok")), flag("profile", "ask"), flag("deny", "read(private.txt)"),
		flag("allow", "shell(make)"), func(site *kamajitest.Site) {
			git(site, "init", "-qb", "topic")
			site.Put("Makefile", "test:\n")
			git(site, "add", "-A")
			git(site, "commit", "-qm", "first")
			git(site, "config", "core.fsmonitor", "touch ran")
			git(site, "config", "filter.own.clean", "touch ran")
			site.Put(".git/info/attributes", "* filter=own\n")
			site.Put("Makefile", "test:\n") // so that git looks into it
			site.Env["GIT_CONFIG"], site.Env["GIT_LITERAL_PATHSPECS"] = "/dev/null", "1"
			site.Put("new.txt", "")
			site.Put("private.txt", "")
		})
	request := k.Request("go")
	finish(k, request, events.ReasonDone)
	first := model.last()
	contains(t, first.System, "Profile: ask", "Edits are denied", "shell(make)", "network", "Shell: ", "topic", "?? new.txt", "`make test`")
	if strings.Contains(first.System, "private.txt") || k.Has("ran") {
		t.Errorf("a denied file was named, or the repository's program was run:\n%s", first.System)
	}
	size := len(first.System)
	for _, tool := range first.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	if size > 7000 {
		t.Errorf("the prompt and the tools take %d bytes, which with their framing passes 8 KB", size)
	}

	finish(k, request, events.ReasonDone)
	equal(t, "the messages with nothing changed", len(model.last().Messages), 3)

	git(k.Site, "symbolic-ref", "HEAD", "refs/heads/other")
	request.Settings.Rights.Profile = "unrestricted"
	finish(k, request, events.ReasonDone)
	contains(t, textOf(model.last()), "branch is now other; it was topic", "Profile: unrestricted")
	equal(t, "the system prompt", model.last().System, first.System)
}
