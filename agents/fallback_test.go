package agents_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

var errNoQuota = &models.Failure{Kind: events.FailurePermanent, Message: "out of quota", Unavailable: true}

func fails(err error) scripted.Script {
	return func(context.Context, models.Request) (events.ModelReplied, error) { return events.ModelReplied{}, err }
}

// namedModel plays a script under a name of its own, and keeps its requests.
type namedModel struct {
	info     models.Info
	script   scripted.Script
	unopened error

	mu       sync.Mutex
	requests []models.Request
}

func (m *namedModel) Info() models.Info { return m.info }

func (m *namedModel) Reply(ctx context.Context, request models.Request, _ func(models.Delta)) (events.ModelReplied, error) {
	m.mu.Lock()
	m.requests = append(m.requests, request)
	m.mu.Unlock()
	reply, err := m.script(ctx, request)
	reply.Model = m.info.Name
	return reply, err
}

func named(name string, script scripted.Script) *namedModel {
	return &namedModel{info: models.Info{Name: name, Window: 200_000}, script: script}
}

func serving(all ...*namedModel) app.Services {
	return app.Services{Models: func(_ context.Context, name string) (models.Model, error) {
		if at := slices.IndexFunc(all, func(m *namedModel) bool { return m.info.Name == name }); at >= 0 {
			return all[at], all[at].unopened
		}
		return nil, errors.New("there is no such provider")
	}}
}

func siteOf(t *testing.T, model string, fallback ...string) *kamajitest.Site {
	t.Parallel()
	site := kamajitest.NewSite(t)
	site.Flags["model"], site.Flags["fallback"] = []string{model}, fallback
	return site
}

func TestAFallbackGetsItsOwnContextAndNoReasoningOfAnother(t *testing.T) {
	signed := shell("echo one")
	signed.Reasoning, signed.Opaque = "why", []byte(`"signature"`)
	first := named("a", func(_ context.Context, request models.Request) (events.ModelReplied, error) {
		if len(request.Messages) > 1 {
			return events.ModelReplied{}, errNoQuota
		}
		return signed, nil
	})
	second := named("b", steps(say("through")))
	second.info.Window, second.info.Patches = 50_000, true
	k := siteOf(t, "a", "typo", "b").Start(serving(first, second))
	request := k.Request("go")
	outcome, recorded := finish(k, request, events.ReasonDone)

	equal(t, "the answer", outcome.Answer, "through")
	switches := kamajitest.Of[events.ModelSwitched](recorded)
	equal(t, "the problem", switches[0].Problem, "there is no such provider")
	equal(t, "the switch", switches[1], events.ModelSwitched{Model: "b", From: "a", Cause: "out of quota"})
	equal(t, "the window", kamajitest.Of[events.ContextSet](recorded)[1].Window, 50_000)
	sent := second.requests[0]
	equal(t, "patches", slices.ContainsFunc(sent.Tools, func(tool events.ToolSchema) bool { return tool.Name == "apply_patch" }), true)
	equal(t, "reasoning", sent.Messages[1].Reasoning+string(sent.Messages[1].Opaque), "")
	equal(t, "the system prompt", sent.System, first.requests[0].System)

	request.Settings.Model = "" // the session's
	finish(k, request, events.ReasonDone)
	equal(t, "requests to the first choice", len(first.requests), 3)
}

func TestChildrenAndCompactionsFallBackToo(t *testing.T) {
	lead := cast{
		"LEAD": steps(tasks("kamaji", "WORK"), say("ok")), "WORK": steps(say("worked")), "<conversation>\n[user]": steps(say("brief")),
	}
	k := siteOf(t, "a", "b").Start(serving(named("a", fails(errNoQuota)), named("b", lead.script)))
	request := k.Request("LEAD")
	finish(k, request, events.ReasonDone)
	request.Goal = events.GoalCompact
	_, recorded := finish(k, request, events.ReasonDone)
	equal(t, "switches", len(kamajitest.Of[events.ModelSwitched](recorded)), 3)
	equal(t, "the summary", strings.HasSuffix(kamajitest.Of[events.ContextCompacted](recorded)[0].Text, "brief"), true)
}

func TestAModelThatIsTooDownToOpenIsLeftOnlyForAFallback(t *testing.T) {
	down := named("a", nil)
	down.unopened = &models.Failure{Kind: events.FailurePermanent, Message: "no server", Unavailable: true}
	k := siteOf(t, "a", "b").Start(serving(down, named("b", steps(say("through")))))
	finish(k, k.Request("go"), events.ReasonDone)

	request := k.Request("go")
	request.Settings.Fallback = nil
	if _, err := k.Client.Run(t.Context(), request); err == nil || err.Error() != "no server" {
		t.Errorf("with no fallback: %v", err)
	}
}

func TestACostLimitKeepsAFallbackOfUnknownPriceOut(t *testing.T) {
	site, first, second := siteOf(t, "a", "b"), named("a", fails(errNoQuota)), named("b", steps(say("through")))
	site.Flags["max-cost"], first.info.Priced = []string{"1"}, true
	k := site.Start(serving(first, second))
	outcome, _ := finish(k, k.Request("go"), events.ReasonError)
	if len(second.requests) > 0 || !strings.Contains(outcome.Message, "a: out of quota\nb: the price of b is unknown") {
		t.Errorf("after %d requests: %s", len(second.requests), outcome.Message)
	}
}

// crashAfter stops a process once it has stored so many commits.
func crashAfter(commits int, services app.Services) app.Services {
	services.OnCommit = func(stored bool) error {
		if stored {
			commits--
		}
		if commits == 0 {
			return errCrash
		}
		return nil
	}
	return services
}

func TestAResumeGoesOnWithTheFallback(t *testing.T) {
	site, first := siteOf(t, "a", "b"), named("a", fails(errNoQuota))
	services := serving(first, named("b", steps(say("through"))))
	k := site.Start(crashAfter(2, services))
	request := k.Request("go")
	_, _ = protocol.RunTurn.Call(t.Context(), k.Bus, request)
	k.Close()

	delete(site.Flags, "fallback")
	k = site.Start(services)
	outcome, _ := finish(k, k.Resume(request.Session), events.ReasonDone)
	equal(t, "the answer", outcome.Answer, "through")
	equal(t, "requests to the first choice", len(first.requests), 1)
}

func TestAnImportNamesNoFallback(t *testing.T) {
	there := siteOf(t, "a", "b").Start(crashAfter(1, serving(named("a", silent))))
	request := there.Request("go")
	_, _ = protocol.RunTurn.Call(t.Context(), there.Bus, request)
	here := carry(there, request.Session, fails(errNoQuota))
	_, recorded := finish(here, here.Resume(request.Session), events.ReasonError)
	equal(t, "switches", len(kamajitest.Of[events.ModelSwitched](recorded)), 0)
}

func TestAWaitCanBeInterruptedAndWhatIsSaidDuringItIsSent(t *testing.T) {
	limit := *errNoQuota
	model := named("a", func(_ context.Context, request models.Request) (events.ModelReplied, error) {
		if strings.Contains(textOf(request), "use tabs") {
			return say("with tabs"), nil
		}
		return events.ModelReplied{}, &limit
	})
	k := siteOf(t, "a").Start(serving(model))
	waiting := func(ctx context.Context, duration time.Duration) (string, func(events.Reason) []events.Event) {
		limit.RetryAfter = duration
		request := k.Request("go")
		wait := inBackground(ctx, k, request)
		kamajitest.Eventually(t, "the wait", func() bool { return len(kamajitest.Of[events.ModelAwaited](k.Events(request.Session))) > 0 })
		return request.Session, wait
	}
	ctx, interrupt := context.WithCancel(t.Context())
	_, wait := waiting(ctx, time.Hour)
	interrupt()
	wait(events.ReasonCancelled)
	equal(t, "requests", len(model.requests), 1)

	session, wait := waiting(t.Context(), time.Second)
	steering := protocol.ControlRequest{Session: session, Message: events.UserMessage{Text: "use tabs"}}
	_, err := protocol.Control.Call(t.Context(), k.Bus, steering)
	must(t, err)
	wait(events.ReasonDone)
}

func TestOnlyAPaidModelOfUnknownPriceHasTheDefaultBound(t *testing.T) {
	costly := func(command string) events.ModelReplied {
		reply := shell(command)
		reply.Usage = events.Usage{InputTokens: 60_000_000, CacheReadTokens: 55_000_000}
		return reply
	}
	script := steps(costly("echo 1"), costly("echo 2"), costly("echo 3"), say("ok"))
	paid, local := named("paid", script), named("local", script)
	paid.info.Paid, paid.info.Window, local.info.Window = true, 1e9, 1e9
	k := siteOf(t, "paid").Start(serving(paid, local))
	outcome, _ := finish(k, k.Request("go"), events.ReasonLimit)
	if outcome.Spend.Steps != 2 || !strings.Contains(outcome.Message, "--max-unpriced-tokens, or set the model's price") {
		t.Errorf("after %d steps: %s", outcome.Spend.Steps, outcome.Message)
	}
	request := k.Request("go")
	request.Settings.Model = "local"
	finish(k, request, events.ReasonDone)
}

func TestAFallbackThatCannotHoldThePromptIsPassedOver(t *testing.T) {
	tiny := named("b", steps(say("wrong")))
	tiny.info.Window = 16_000
	k := siteOf(t, "a", "b", "c").Start(serving(named("a", fails(errNoQuota)), tiny, named("c", steps(say("through")))))
	outcome, recorded := finish(k, k.Request(strings.Repeat("word ", 16_000)), events.ReasonDone)
	equal(t, "the answer", outcome.Answer, "through")
	equal(t, "the problem", strings.Contains(kamajitest.Of[events.ModelSwitched](recorded)[0].Problem, "window of 16000"), true)
}

func TestAnInterruptDoesNotWaitForAModelToOpen(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	k := siteOf(t, "a").Start(app.Services{Models: func(opening context.Context, _ string) (models.Model, error) {
		interrupt()
		<-opening.Done()
		return nil, &models.Failure{Kind: events.FailurePassing, Message: "no answer", Unavailable: true}
	}})
	inBackground(ctx, k, k.Request("go"))(events.ReasonCancelled)
}
