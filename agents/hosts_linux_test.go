package agents_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

// fetching is a command that any machine with git can run.
func fetching(url string) events.ModelReplied { return shell("git ls-remote " + url + "/r") }

// startOnline runs in dev. The user's proxy is a server that has one git repository for every host.
func startOnline(t *testing.T, script scripted.Script, attended bool, allow ...string) (k *kamajitest.Kamaji, server string) {
	if !sandbox.Probe().Available {
		t.Skip("there is no sandbox")
	}
	site, model := kamajitest.NewSite(t), &recordingModel{script: script}
	server = gitServer(t)
	site.Flags["profile"], site.Flags["allow"], site.Env["HTTP_PROXY"] = []string{"dev"}, allow, server
	services := model.services()
	services.Attended = attended
	return site.Start(services), server
}

func gitServer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/refs") {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, "%040d\trefs/heads/reached\n", 1)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func hostDecisions(recorded []events.Event) (decisions []string) {
	for _, decided := range kamajitest.Of[events.PermissionDecided](recorded) {
		if events.IsHostCall(decided.Call) {
			decisions = append(decisions, fmt.Sprintf("%s %s by %s", decided.Effects.Hosts[0], decided.Decision, decided.By))
		}
	}
	return decisions
}

func TestWithNobodyToAskARuleDecidesEachHost(t *testing.T) {
	t.Parallel()
	k, _ := startOnline(t, steps(fetching("http://a.test"), fetching("http://b.test"), say("ok")), false,
		"net(a.test)", "tool(shell_execute)")
	_, recorded := finish(k, k.Request("go"), events.ReasonDone)
	kamajitest.Expect(t, results(recorded, "shell_execute")[0], events.StatusOK, "reached")
	kamajitest.Expect(t, results(recorded, "shell_execute")[1], events.StatusError, "--allow 'net(b.test)'")
	equal(t, "the record", strings.Join(hostDecisions(recorded), "; "), "a.test allow by rule; b.test deny by profile")
}

func TestANewHostIsAQuestionWhileTheCommandWaits(t *testing.T) {
	t.Parallel()
	k, _ := startOnline(t, steps(fetching("http://a.test"), fetching("http://a.test"), fetching("http://b.test"), say("ok")), true)
	request := k.Request("go")
	wait := inBackground(context.Background(), k, request)
	question := answerNext(k, request.Session, protocol.Answer{Decision: events.AllowSession})
	if !slices.Equal(question.Permission.Scope, []string{"net(a.test)"}) {
		t.Errorf("the question is %+v", question.Permission)
	}
	answerNext(k, request.Session, protocol.Answer{Decision: events.Deny, Text: "use the mirror"})
	recorded := wait(events.ReasonDone)
	kamajitest.Expect(t, results(recorded, "shell_execute")[0], events.StatusOK, "reached")
	kamajitest.Expect(t, results(recorded, "shell_execute")[2], events.StatusError, "use the mirror")
	equal(t, "the record", strings.Join(hostDecisions(recorded), "; "),
		"a.test allow_session by user; a.test allow by rule; b.test deny by user")
}

func TestAnInterruptClosesAQuestionAboutAHost(t *testing.T) {
	t.Parallel()
	k, _ := startOnline(t, steps(fetching("http://a.test"), say("ok")), true)
	request := k.Request("go")
	ctx, interrupt := context.WithCancel(context.Background())
	wait := inBackground(ctx, k, request)
	kamajitest.Eventually(t, "the question", func() bool {
		return kamajitest.Of[events.PermissionRequested](k.Events(request.Session)) != nil
	})
	interrupt()
	var inbox protocol.Inbox
	for _, event := range wait(events.ReasonCancelled) {
		inbox.Apply(event)
	}
	equal(t, "the open questions", len(inbox.Open), 0)
}

func TestOnlyARuleThatNamesThisMachineReachesIt(t *testing.T) {
	t.Parallel()
	local := gitServer(t)
	host := strings.TrimPrefix(local, "http://")
	for rule, want := range map[string]events.Status{"net(*)": events.StatusError, "net(" + host +
		")": events.StatusOK, "net(127.0.0.1)": events.StatusOK} {
		k, _ := startOnline(t, steps(fetching(local), shell("no_proxy= NO_PROXY= git ls-remote "+local+"/r"), say("ok")), false, rule)
		_, recorded := finish(k, k.Request("go"), events.ReasonDone)
		for _, result := range results(recorded, "shell_execute") {
			kamajitest.Expect(t, result, want)
		}
	}
}
