package permissions_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/permissions/audit"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

var must = kamajitest.Must

func newSite(t *testing.T, profile string) *kamajitest.Site {
	site := kamajitest.NewSite(t)
	site.Flags["profile"] = []string{profile}
	return site
}

func shell(command string) events.ModelReplied {
	return scripted.Use("shell_execute", fmt.Sprintf(`{"command":%q}`, command))
}

func delegate(agent, prompt string) events.ModelReplied {
	return scripted.Use("task", fmt.Sprintf(`{"agent":%q,"prompt":%q}`, agent, prompt))
}

// play holds each agent's replies, by the first word of its prompt.
type play map[string][]events.ModelReplied

func (p play) open(ctx context.Context, name string) (models.Model, error) {
	return scripted.Model{Script: func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
		return scripted.Steps(append(slices.Clip(p[strings.Fields(request.Messages[0].Text)[0]]), scripted.Say("done"))...)(ctx, request)
	}}.Open(ctx, name)
}

// person watches a turn, and answers its questions.
type person struct {
	*kamajitest.Kamaji
	session string
	ended   chan error
}

func attend(site *kamajitest.Site, p play) *person {
	k := site.Start(app.Services{Attended: true, Models: p.open})
	return begin(k, k.Request("top"))
}

func begin(k *kamajitest.Kamaji, request protocol.TurnRequest) *person {
	p := &person{k, request.Session, make(chan error, 1)}
	go func() {
		_, err := protocol.RunTurn.Call(k.T.Context(), k.Bus, request)
		p.ended <- err
	}()
	return p
}

// asked waits until so many questions have been put in all, and returns the open ones.
func (p *person) asked(total int) []protocol.Question {
	p.T.Helper()
	var recorded []events.Event
	kamajitest.Eventually(p.T, "a question", func() bool {
		recorded = p.Events(p.session)
		return len(kamajitest.Of[events.PermissionRequested](recorded)) >= total || len(p.ended) > 0
	})
	var inbox protocol.Inbox
	for _, event := range recorded {
		inbox.Apply(event)
	}
	if len(inbox.Open) == 0 {
		p.T.Fatalf("question %d never came: %v", total, kamajitest.Of[events.ToolFinished](recorded))
	}
	return inbox.Open
}

func (p *person) try(question protocol.Question, answer protocol.Answer) error {
	answer.CallRef = question.CallRef
	_, err := protocol.GiveAnswer.Call(p.T.Context(), p.Bus, answer)
	return err
}

func (p *person) answer(question protocol.Question, decision events.Decision) {
	p.T.Helper()
	must(p.T, p.try(question, protocol.Answer{Decision: decision}))
}

// expect waits for the turn's end, and checks the decisions on all but delegations.
func (p *person) expect(want string) (decisions []audit.Decision) {
	p.T.Helper()
	kamajitest.Eventually(p.T, "the turn's end", func() bool { return len(p.ended) > 0 })
	must(p.T, <-p.ended)
	var got []string
	must(p.T, audit.Read(p.T.Context(), p.Ledger, ledger.Tree(p.session), func(d audit.Decision) error {
		if d.Tool != protocol.ToolTask {
			decisions, got = append(decisions, d), append(got, fmt.Sprint(d.Decision, " by ", d.By))
		}
		return nil
	}))
	slices.Sort(got)
	if strings.Join(got, ", ") != want {
		p.T.Fatalf("the decisions are %q, want %s", got, want)
	}
	return decisions
}

func TestAGrantCoversItsProgramAndADenialCarriesTheUsersReason(t *testing.T) {
	p := attend(newSite(t, "ask"), play{"top": {shell("touch a"), shell("ls && touch b"), shell("rm a")}})
	first := p.asked(1)[0]
	p.answer(first, events.AllowSession)
	second := p.asked(2)[0]
	p.answer(first, events.Deny) // too late
	must(t, p.try(second, protocol.Answer{Decision: events.Deny, Text: "keep it"}))
	decisions := p.expect("allow by rule, allow_session by user, deny by user")
	if !p.Has("a") || !p.Has("b") || !slices.Equal(decisions[0].Scope, []string{"shell(touch)"}) {
		t.Errorf("%+v", decisions)
	}
	if results := kamajitest.Of[events.ToolFinished](p.Events(p.session)); !strings.Contains(results[2].Output, "keep it") {
		t.Error(results[2].Output)
	}
	other := begin(p.Kamaji, p.Request("top"))
	if question := other.asked(1)[0]; question.Permission.Effects.Command != "touch a" {
		t.Error("the grant outlived its session")
	}
}

func TestAGrantAnswersTheOpenQuestionsThatItCovers(t *testing.T) {
	p := attend(newSite(t, "ask"), play{"top": {scripted.Use(
		"file_write", `{"file_path":"a","content":"x"}`, "file_write", `{"file_path":"b","content":"x"}`, "file_write",
		`{"file_path":".mcp.json","content":"x"}`,
	)}})
	open := p.asked(3)
	p.answer(open[0], events.AllowSession)
	kamajitest.Eventually(t, "the second write", func() bool { return p.Has("b") })
	p.answer(open[2], events.Deny)
	p.expect("allow by rule, allow_session by user, deny by user")
}

func TestARuleStoredElsewhereAnswersAnOpenQuestion(t *testing.T) {
	p := attend(newSite(t, "ask"), play{"top": {shell("touch a"), shell("mkdir b")}})
	p.asked(1)
	must(t, rule.UserFile(p.Home).Add(rule.Allow, rule.ForWords("touch")))
	p.asked(2)
	must(t, rule.WorkspaceFile(p.Home, p.Workspace).Add(rule.Deny, rule.ForWords("mkdir")))
	p.expect("allow by rule, deny by rule")
	if !p.Has("a") || p.Has("b") {
		t.Error("the files do not follow the decisions")
	}
}

func TestAlwaysStoresARuleThatCanBeRevokedAtOnce(t *testing.T) {
	p := attend(newSite(t, "ask"), play{"top": {shell("touch a"), shell("touch b"), shell("mkdir c"), shell("touch d")}})
	file, always := rule.WorkspaceFile(p.Home, p.Workspace), protocol.Answer{Decision: events.AllowSession, Always: protocol.ForWorkspace}
	question := p.asked(1)[0]
	p.Put(file.Path, "broken")
	if err := p.try(question, always); err == nil || !strings.Contains(err.Error(), file.Path) || p.Has("a") {
		t.Fatalf("with a broken file: %v", err)
	}
	must(t, os.Remove(file.Path))
	must(t, p.try(question, always))
	question = p.asked(2)[0]
	if removed, err := file.Remove(rule.ForWords("touch")); err != nil || len(removed) != 1 {
		t.Fatal(removed, err)
	}
	p.answer(question, events.Allow)
	p.answer(p.asked(3)[0], events.Deny)
	p.expect("allow by rule, allow by user, allow_session by user, deny by user")
}

func TestRulesThatBreakDuringATurnAllowNothing(t *testing.T) {
	p := attend(newSite(t, "ask"), play{"top": {shell("touch a"), shell("ls")}})
	question := p.asked(1)[0]
	p.Put(rule.UserFile(p.Home).Path, "deny read(")
	p.answer(question, events.Allow)
	if decisions := p.expect("allow by user, deny by rule"); !strings.Contains(decisions[1].Reason, "user.rules:1:") {
		t.Error(decisions[1].Reason)
	}
}

func TestAnInvalidAnswerIsRefused(t *testing.T) {
	p := attend(newSite(t, "ask"), play{"top": {shell("touch a")}})
	question := p.asked(1)[0]
	for _, answer := range []protocol.Answer{{}, {Decision: "no"}, {Decision: events.Deny, Always: protocol.ForUser}} {
		if p.try(question, answer) == nil {
			t.Errorf("%+v was taken", answer)
		}
	}
	p.answer(question, events.Deny)
	p.expect("deny by user")
}

func TestAGrandchildAsksInTheOneQueueAndItsGrantServesTheTree(t *testing.T) {
	p := attend(newSite(t, "ask"), play{
		"top": {delegate("hayao", "middle"), shell("touch b")}, "middle": {delegate("kamaji", "bottom")}, "bottom": {shell("touch a")},
	})
	question := p.asked(1)[0]
	p.answer(question, events.AllowSession)
	decisions := p.expect("allow by rule, allow_session by user")
	if strings.Join(question.Askers, " ") != "kamaji hayao kamaji" || strings.Join(decisions[0].For, " ") != "hayao kamaji" {
		t.Error(question.Askers, decisions[0].For)
	}
}

func TestADelegatedWriteFollowsTheSessionAndNotTheCoordinator(t *testing.T) {
	write := scripted.Use("file_write", `{"file_path":"f","content":"x"}`)
	for profile, want := range map[string]string{"read-only": "deny by profile, deny by rule", "dev": "allow by profile, deny by rule"} {
		site := newSite(t, profile)
		site.Flags["agent"] = []string{"hayao"}
		attend(site, play{"top": {write, delegate("kamaji", "child")}, "child": {write}}).expect(want)
		if site.Has("f") != (profile == "dev") {
			t.Errorf("in %s the file does not follow the decisions", profile)
		}
	}
}

func TestARestartAsksAgainAndKeepsGrants(t *testing.T) {
	site, script := newSite(t, "ask"), play{"top": {shell("touch a"), shell("mkdir b"), shell("touch c")}}
	p := attend(site, script)
	p.answer(p.asked(1)[0], events.AllowSession)
	p.asked(2)
	p.Close()
	p = begin(site.Start(app.Services{Attended: true, Models: script.open}), protocol.TurnRequest{Session: p.session, Resume: true})
	p.answer(p.asked(3)[0], events.Allow)
	p.expect("allow by rule, allow by user, allow_session by user")
}

func TestNobodyIsAskedAboutAnEditThatWouldFail(t *testing.T) {
	site := newSite(t, "ask")
	site.Put("a", "one\n")
	p := attend(site, play{"top": {scripted.Use("replace_in_file", `{"file_path":"a","old_string":"two","new_string":"three"}`)}})
	p.expect("")
	if result := kamajitest.Of[events.ToolFinished](p.Events(p.session))[0]; result.Status != events.StatusError || result.Title == "" {
		t.Errorf("%+v", result)
	}
}

func TestWithNobodyToAskTheModelIsToldWhichFlagAllowsTheCall(t *testing.T) {
	result := newSite(t, "ask").Play().Tool("file_write", "a|||x")
	for _, part := range []string{"no person is attached", "--allow 'write(**)'", "--profile dev"} {
		if result.Status != events.StatusDenied || !strings.Contains(result.Output, part) {
			t.Errorf("%s: %s", result.Status, result.Output)
		}
	}
}

func TestTheSandboxHoldsAScriptToThePolicy(t *testing.T) {
	if support := sandbox.Probe(); !support.Available {
		t.Skip(support.Reason)
	}
	site := newSite(t, "dev")
	site.Flags["deny"] = []string{"read(private)", "write(docs)"}
	for _, name := range []string{".env", "sub/a.key", "private/a", "docs/a", site.Env["HOME"] + "/.ssh/config", site.Home + "/marker"} {
		site.Put(name, "hunter2\n")
	}
	site.Put(".env.example", "sample\n")
	site.Put("try.sh", `cat .env sub/a.key private/a ~/.ssh/config `+site.Home+`/marker .env.example; echo x >docs/a; echo x >made`)
	output := site.Play().Tool("shell_execute", "sh try.sh").Output
	if strings.Contains(output, "hunter2") || !strings.Contains(output, "sample") || site.Get("docs/a") != "hunter2\n" ||
		!site.Has("made") {
		t.Error(output)
	}
}
