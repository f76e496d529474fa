package consciousness_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kamaji/kamaji/agents"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/workspace/history"
)

var (
	must = kamajitest.Must
	use  = scripted.Use
	done = scripted.Say("done")

	wrong = shell("sh verify.sh")
	right = shell("sh verify.sh --strict")
)

func shell(command string) events.ModelReplied {
	return use("shell_execute", fmt.Sprintf(`{"command":%q}`, command))
}

// scripts are chosen by the first word of a session's prompt.
var scripts = map[string][]events.ModelReplied{
	"IDLE":  {done},
	"FIX":   {wrong, right, done},
	"HEED":  {right, done},
	"FAIL":  {wrong, done},
	"BREAK": {shell("sh gate.sh"), done},
	"OPEN":  {shell("touch open"), shell("sh gate.sh"), done},
	"ASK":   {use("question", `{"question":"Tabs?"}`), done},
	"PLAN":  {use("plan", `{"steps":[{"text":"look"}]}`), {Reasoning: "It is simple.", Text: "done"}},
	"SPLIT": {use("task", `{"agent":"kamaji","prompt":"FIX"}`, "task", `{"agent":"wayne","prompt":"IDLE"}`), done},
	"CAREFUL": {use("view", `{"file_path":"f"}`), use("file_append", `{"file_path":"f","content":"x"}`),
		use("run_check", `{"confidence":0.8}`), done},
	"HASTY": {use("file_append", `{"file_path":"f","content":"x"}`), use("view", `{"file_path":"missing"}`), done},
}

func services() app.Services {
	return app.Services{Models: scripted.Model{Script: func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
		return scripted.Steps(scripts[strings.Fields(request.Messages[0].Text)[0]]...)(ctx, request)
	}}.Open}
}

func newSite(t testing.TB) *kamajitest.Site {
	site := kamajitest.NewSite(t)
	site.Put("verify.sh", `[ "$1" = --strict ] || { echo "wrong mode"; exit 2; }`)
	site.Put("gate.sh", `[ -f open ] || { echo "it is shut"; exit 2; }`)
	site.Put("f", "")
	site.Put("../state/config.toml", `check = "test -f f"`)
	return site
}

func start(t *testing.T) *kamajitest.Kamaji {
	t.Parallel()
	return newSite(t).Start(services())
}

// run returns the session, and the notes that it was given.
func run(k *kamajitest.Kamaji, prompt string) (session, notes string) {
	k.T.Helper()
	session, outcome := k.Run(prompt)
	equal(k.T, "the end of "+prompt, outcome.TurnFinished, events.TurnFinished{Reason: events.ReasonDone})
	recorded := k.Events(session)
	must(k.T, agents.Rederive(recorded))
	for _, note := range kamajitest.Of[events.AgentNotified](recorded) {
		notes += note.Text
	}
	return session, notes
}

func ask[Reply any](k *kamajitest.Kamaji, endpoint bus.Endpoint[protocol.MindQuery, Reply]) Reply {
	k.T.Helper()
	reply, err := endpoint.Call(context.Background(), k.Bus, protocol.MindQuery{Workspace: k.Workspace})
	must(k.T, err)
	return reply
}

func equal[Value comparable](t testing.TB, what string, got, want Value) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func forget(k *kamajitest.Kamaji, session string) {
	must(k.T, k.Forget(context.Background(), []ledger.Family{{Root: session}}))
}

func TestALessonReachesTheSessionsThatItIsRelevantTo(t *testing.T) {
	k := start(t)
	run(k, "FAIL verify")
	equal(t, "lessons of an unfixed failure", len(ask(k, protocol.ListLessons)), 0)
	run(k, "FIX verify")
	for prompt, given := range map[string]bool{"HEED run verify.sh": true, "IDLE tidy the readme": false, "FAIL at something else": true} {
		_, notes := run(k, prompt)
		equal(t, "given to "+prompt, strings.Contains(notes, "`sh verify.sh --strict` worked"), given)
	}
	lesson := ask(k, protocol.ListLessons)[0]
	equal(t, "recurrences, given, helped, failed", [4]int{lesson.Recurrences, lesson.Given, lesson.Helped, lesson.Failed},
		[4]int{1, 2, 1, 0})

	elsewhere := *k.Site
	elsewhere.Workspace = t.TempDir()
	_, notes := run(elsewhere.Start(services()), "IDLE run verify.sh")
	equal(t, "notes in another workspace", notes, "")
}

func TestALessonHoldsInTheWholeRepository(t *testing.T) {
	k := start(t)
	sh := func(script string) {
		command := exec.Command("sh", "-ec", script)
		command.Dir, command.Env = k.Workspace, k.Environ()
		must(t, command.Run())
	}
	sh("git init -q; git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m one")
	run(k, "FIX verify")
	sh("mkdir sub; git worktree add -q ../linked; git clone -q . ../clone")
	for _, folder := range []string{"sub", "../linked", "../clone"} {
		site := *k.Site
		site.Workspace = k.Path(folder)
		_, notes := run(site.Start(services()), "IDLE run verify.sh")
		equal(t, "given in "+folder, strings.Contains(notes, "`sh verify.sh --strict` worked"), true)
	}
}

func TestALessonThatDoesNotHelpIsRetired(t *testing.T) {
	for script, sessions := range map[string]int{"FIX": 3, "IDLE": 10} {
		t.Run(script, func(t *testing.T) {
			k := start(t)
			run(k, "FIX verify")
			for i := range sessions + 1 {
				_, notes := run(k, script+" verify")
				equal(t, fmt.Sprint("notes in session ", i), notes != "", i < sessions)
			}
			mind := ask(k, protocol.ReadMind)
			equal(t, "in use and retired", [2]int{mind.Lessons, mind.RetiredLessons}, [2]int{0, 1})
		})
	}
}

func TestADeletedLessonStaysDeleted(t *testing.T) {
	k := start(t)
	taught, _ := run(k, "FIX verify")
	_, err := protocol.DeleteLesson.Call(t.Context(), k.Bus, "")
	equal(t, "an empty id is refused", errors.As(err, &bus.InvalidError{}), true)
	_, err = protocol.DeleteLesson.Call(t.Context(), k.Bus, strings.ToUpper(ask(k, protocol.ListLessons)[0].ID[:4]))
	must(t, err)
	last, err := k.Ledger.Find(t.Context(), ledger.Last, k.Workspace)
	must(t, err)
	equal(t, "the last session", last.ID, taught)
	_, notes := run(k, "FIX verify")
	equal(t, "notes", notes, "")
	equal(t, "lessons", len(ask(k, protocol.ListLessons)), 0)
}

func TestALessonSurvivesACrashAtEveryCommit(t *testing.T) {
	t.Parallel()
	for boundary, crashed := int64(1), true; crashed; boundary++ {
		site, crashing := newSite(t), services()
		var passed atomic.Int64
		crashing.OnCommit = func(bool) error {
			if passed.Add(1) >= boundary {
				return errors.New("crashed")
			}
			return nil
		}
		k := site.Start(crashing)
		request := k.Request("FIX verify")
		_, err := protocol.RunTurn.Call(t.Context(), k.Bus, request)
		crashed = err != nil
		k.Close()
		k = site.Start(services())
		if len(k.Events(request.Session)) > 0 {
			k.Do(protocol.TurnRequest{Session: request.Session, Resume: true})
		}
		recorded := k.Events(request.Session)
		must(t, agents.Rederive(recorded))
		seen := 0
		if results := kamajitest.Of[events.ToolFinished](recorded); len(results) == 2 &&
			results[0].Status == events.StatusError && results[1].Status == events.StatusOK {
			seen = 1
		}
		equal(t, fmt.Sprint("lessons after crash ", boundary), len(kamajitest.Of[events.LessonLearned](recorded)), seen)
		_, notes := run(k, "IDLE verify")
		equal(t, fmt.Sprint("notes after crash ", boundary), notes != "", seen == 1)
		k.Close()
	}
}

func TestQuestionsAreOpenUntilAnswered(t *testing.T) {
	k := start(t)
	listed := func() (lines []string) {
		for _, q := range ask(k, protocol.ListInquiries) {
			lines = append(lines, fmt.Sprint(q.Open, " ", q.Text, q.Answer))
		}
		return lines
	}
	for _, prompt := range []string{"FIX", "ASK", "BREAK", "BREAK"} {
		run(k, prompt)
	}
	equal(t, "questions", strings.Join(listed(), "\n"), "true `sh gate.sh` failed with \"it is shut\". Why?\ntrue Tabs?")
	run(k, "OPEN")
	equal(t, "the failure", listed()[0], "false `sh gate.sh` failed with \"it is shut\". Why?`sh gate.sh` succeeded later.")
}

func TestThoughtsAreThoseThatWereProduced(t *testing.T) {
	k := start(t)
	for _, prompt := range []string{"PLAN", "FIX", "IDLE"} {
		run(k, prompt)
	}
	thoughts, err := protocol.ListThoughts.Call(t.Context(), k.Bus, protocol.MindQuery{Limit: 2})
	must(t, err)
	equal(t, "the count", ask(k, protocol.ReadMind).Thoughts, 3)
	equal(t, "the newest two", fmt.Sprint(len(thoughts), thoughts[0].Kind, " ", thoughts[1].Text), "2reflection It is simple.")
	equal(t, "its event", k.Events(thoughts[0].Session)[thoughts[0].Seq-1].Type, "lesson.learned")
}

func TestFiguresNeedEvidence(t *testing.T) {
	k := start(t)
	for range protocol.MinForecasts - 1 {
		run(k, "CAREFUL")
	}
	run(k, "HASTY")
	mind := ask(k, protocol.ReadMind)
	equal(t, "below the least", fmt.Sprint(mind.SelfAwareness, mind.Forecasts), "<nil> {19 <nil> <nil> <nil>}")
	var figures []string
	for _, trait := range mind.Traits {
		figures = append(figures, trait.Name+" "+trait.Figure())
	}
	equal(t, "traits", strings.Join(figures, ", "),
		"careful 95% of 20, thorough 95% of 20, resilient 0 of 0, precise 98% of 59, methodical 0 of 0, "+
			"collaborative 0% of 20, curious 0% of 20")
	request := k.Request("CAREFUL")
	request.Agent = "wayne"
	k.Do(request)
	if got := ask(k, protocol.ReadMind).SelfAwareness; got == nil || math.Abs(*got-0.96) > 1e-9 {
		t.Errorf("twenty passes at 0.8 gave %v, want 0.96", got)
	}
	personas := ask(k, protocol.ListPersonalities)
	equal(t, "personas", fmt.Sprint(personas[0].Agent, personas[0].Turns, personas[1].Agent, personas[1].Turns), "kamaji20wayne1")
}

// everything is all that the tracker can say.
func everything(k *kamajitest.Kamaji) string {
	all, err := json.MarshalIndent([]any{
		ask(k, protocol.ReadMind), ask(k, protocol.ListThoughts), ask(k, protocol.ListInquiries),
		ask(k, protocol.ListLessons), ask(k, protocol.ListPersonalities),
	}, "", " ")
	must(k.T, err)
	return string(all)
}

func fork(k *kamajitest.Kamaji, session string, at uint64) string {
	source, err := k.Ledger.Find(context.Background(), session, k.Workspace)
	must(k.T, err)
	forked, err := k.History.Fork(context.Background(), history.ForkRequest{Session: source, At: min(at, source.Events)})
	must(k.T, err)
	return forked.Session
}

func TestTheRebuiltTrackerEqualsTheLiveOne(t *testing.T) {
	live := start(t)
	other := live.Start(services())
	var roots []string
	for i, prompt := range []string{"PLAN", "FAIL", "SPLIT", "HEED verify", "FIX verify", "ASK", "BREAK", "CAREFUL", "HASTY",
		"OPEN", "PLAN"} {
		session, _ := run([]*kamajitest.Kamaji{live, other}[i%2], prompt)
		roots = append(roots, session)
		everything(live)
	}
	before := everything(live)
	roots = append(roots, fork(live, fork(live, roots[4], math.MaxInt), math.MaxInt), fork(live, roots[0], 6))
	equal(t, "after forks", everything(live), before)
	lesson := ask(live, protocol.ListLessons)[0]
	equal(t, "a child's lesson in its copy, met again", [2]int{lesson.Recurrences, lesson.Given}, [2]int{1, 2})

	forget(other, roots[0])
	want := everything(live)
	equal(t, "forgetting changed it", want != before, true)
	equal(t, "from the cache", everything(live.Start(services())), want)
	must(t, os.RemoveAll(filepath.Join(live.Home, "ledger", "cache")))
	equal(t, "from the ledger alone", everything(live.Start(services())), want)

	moved := newSite(t)
	moved.Workspace = live.Workspace
	importer := moved.Start(services())
	for _, root := range slices.Backward(roots[1:]) {
		var export bytes.Buffer
		_, err := live.Ledger.Export(t.Context(), ledger.Tree(root), &export)
		must(t, err)
		_, err = importer.Ledger.Import(t.Context(), &export)
		must(t, err)
	}
	equal(t, "imported in the other order", everything(importer), want)
	_, notes := run(importer, "IDLE verify")
	equal(t, "an imported lesson is given", notes != "", true)
}

func TestAForgottenSessionLeavesNothing(t *testing.T) {
	k := start(t)
	taught, _ := run(k, "FIX verify")
	for range 6 {
		run(k, "CAREFUL")
	}
	everything(k)
	forget(k, taught)
	_, notes := run(k, "IDLE verify")
	equal(t, "notes", notes, "")
	equal(t, "mistakes", ask(k, protocol.ReadMind).Mistakes, 0)
	files, err := filepath.Glob(filepath.Join(k.Home, "ledger", "cache", "mind*"))
	must(t, err)
	equal(t, "caches", len(files), 1)
	equal(t, "its text is cached", strings.Contains(k.Get(files[0]), "wrong mode"), false)
}

func TestAFollowerIsNotifiedByAnotherProcess(t *testing.T) {
	k := start(t)
	var lessons atomic.Int64
	lessons.Store(-1)
	go func() {
		_ = protocol.FollowMind(t.Context(), k.Bus, protocol.MindQuery{}, func(mind protocol.Mind, _ error) {
			lessons.Store(int64(mind.Lessons))
		})
	}()
	kamajitest.Eventually(t, "the first figures", func() bool { return lessons.Load() == 0 })
	run(k.Start(services()), "FIX")
	kamajitest.Eventually(t, "the lesson", func() bool { return lessons.Load() == 1 })
}

// BenchmarkFirstRecall is what a new process pays for its first turn's notes, with
// 1,000 sessions recorded.
func BenchmarkFirstRecall(b *testing.B) {
	for name, prompt := range map[string]string{"no lessons": "FAIL", "lessons": "FIX"} {
		b.Run(name, func(b *testing.B) {
			site := newSite(b)
			seed := site.Start(services())
			for range 1000 {
				seed.Run(prompt)
			}
			ask(seed, protocol.ReadMind)
			for b.Loop() {
				b.StopTimer()
				k := site.Start(services())
				b.StartTimer()
				_, err := protocol.RecallLessons.Call(b.Context(), k.Bus, protocol.RecallQuery{Workspace: k.Workspace, Prompt: "verify"})
				b.StopTimer()
				must(b, err)
				k.Close()
				b.StartTimer()
			}
		})
	}
}
