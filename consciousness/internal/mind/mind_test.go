package mind

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

const workspace = "/w"

// record makes up sessions. After each event its state goes through the cache's encoding.
type record struct {
	State
	t        *testing.T
	now      time.Time
	sessions int
}

func newRecord(t *testing.T) *record {
	return &record{t: t, now: time.Date(2026, time.March, 8, 23, 0, 0, 0, time.UTC)} // a Sunday
}

func (r *record) session(payloads ...events.Payload) {
	r.sessions++
	opening := []events.Payload{events.SessionStarted{Workspace: workspace}, events.TurnStarted{Goal: events.GoalAnswer}}
	for i, data := range append(append(opening, payloads...), events.TurnFinished{Reason: events.ReasonDone}) {
		r.now = r.now.Add(time.Second)
		r.Apply(events.Event{Session: fmt.Sprint(r.sessions), Seq: uint64(i + 1), Time: r.now, Agent: "kamaji", Data: data})
		var cache bytes.Buffer
		if err := gob.NewEncoder(&cache).Encode(r.State); err != nil {
			r.t.Fatal(err)
		}
		r.State = State{}
		if err := gob.NewDecoder(&cache).Decode(&r.State); err != nil {
			r.t.Fatal(err)
		}
	}
}

func (r *record) expect(got, want any) {
	r.t.Helper()
	if !reflect.DeepEqual(got, want) {
		r.t.Errorf("got %v, want %v", got, want)
	}
}

func TestATraitIsFollowedFromWeekToWeek(t *testing.T) {
	r := newRecord(t)
	for _, status := range []events.Status{events.StatusError, events.StatusOK} {
		for range protocol.MinChances {
			r.session(events.ToolFinished{Status: status})
		}
		r.now = r.now.Add(time.Hour)
	}
	p := r.Personalities(workspace)[0]
	r.expect([]string{p.Weeks[0].Start, p.Weeks[1].Start}, []string{"2026-03-02", "2026-03-09"})
	r.expect(p.Description, "Sometimes uses a tool without an error. Seldom or never delegates part of a turn; asks the user a question. "+
		"In the week of 2026-03-09, precise went from 0% of 5 to 100% of 5.")
}

func TestOverconfidenceScoresBelowTheBaseline(t *testing.T) {
	r := newRecord(t)
	checks := []events.Payload{events.ToolFinished{Tool: "run_check", Metadata: json.RawMessage(`{"passed":true}`)}}
	for i := range protocol.MinForecasts {
		checks = append(checks, events.ToolFinished{Tool: "run_check",
			Metadata: fmt.Appendf(nil, `{"passed":%t,"confidence":1}`, i%2 == 0)})
	}
	r.session(checks...)
	status := r.Status(workspace)
	r.expect(status.SelfAwareness, new(0.5))
	r.expect(status.Forecasts, protocol.Forecasts{Count: 20, Confidence: new(1.0), PassRate: new(0.5), Baseline: new(0.75)})
}

func TestAUsersAnswerClosesAQuestion(t *testing.T) {
	r := newRecord(t)
	r.session(
		events.ToolStarted{Call: "q", Plan: events.Plan{Tool: protocol.ToolQuestion}, Hosted: json.RawMessage(`{"question":"Tabs?"}`)},
		events.ToolFinished{Call: "q", Status: events.StatusOK, Output: "The user answered: yes"},
	)
	asked := r.Inquiries(workspace)[0]
	r.expect([]any{asked.Text, asked.Open, asked.Answer, asked.Seq}, []any{"Tabs?", false, "yes", uint64(3)})
}

func TestANewFixRevivesARetiredLesson(t *testing.T) {
	r := newRecord(t)
	r.session(events.LessonLearned{Lesson: "a", Worked: "gen -a"})
	for range maxUnused {
		r.session(events.LessonsRecalled{Lessons: []events.RecalledLesson{{Lesson: "a", Worked: "gen -a"}}})
	}
	for _, worked := range []string{"gen -a", "gen -b"} {
		r.session(events.LessonLearned{Lesson: "a", Worked: worked})
		r.expect(r.Lessons(workspace)[0].Retired != "", worked == "gen -a")
	}
}

func TestOnlyTheMostRelevantFewAreRecalled(t *testing.T) {
	r := newRecord(t)
	for _, task := range []string{"parser tests dates zones", "parser", "parser tests", "parser tests dates", "billing", "zones dates"} {
		r.session(events.LessonLearned{Lesson: task, Task: "Fix the " + task})
	}
	var recalled []string
	for _, lesson := range r.Recall(protocol.RecallQuery{Workspace: workspace, Prompt: "Fix the Parser's test of dates in other zones",
		Known: []string{"zones dates"}}) {
		recalled = append(recalled, lesson.ID)
	}
	r.expect(strings.Join(recalled, ", "), "parser tests dates zones, parser tests dates, parser tests")
}

func TestALessonIsNotGivenWithAnUnrelatedPrompt(t *testing.T) {
	r := newRecord(t)
	const task = "Add a retry to the billing client and update its documentation"
	r.session(
		events.LessonLearned{Lesson: "flag", Failed: "cd src && ./migrate", Worked: "cd src && ./migrate --local", Task: task},
		events.LessonLearned{Lesson: "edit", Failed: "go test ./...", Worked: "go test ./...",
			Changed: []string{"src/invoice.go"}, Task: task},
	)
	for prompt, want := range map[string]string{
		"Migrate the database":               "flag",
		"Why is the invoice wrong?":          "edit",
		"Add a retry to the billing client":  "edit flag",
		"Update the documentation of colors": "",
		"Run the tests":                      "",
		"List src":                           "",
	} {
		var recalled []string
		for _, lesson := range r.Recall(protocol.RecallQuery{Workspace: workspace, Prompt: prompt}) {
			recalled = append(recalled, lesson.ID)
		}
		if got := strings.Join(recalled, " "); got != want {
			t.Errorf("%q recalled %q, want %q", prompt, got, want)
		}
	}
}

func TestAnEarlierVersionsWeakLessonsAreListedAndNotGiven(t *testing.T) {
	r := newRecord(t)
	r.session(
		events.LessonLearned{Lesson: "typo", Failed: "pytest tests/tset_dates.py", Worked: "pytest tests/test_dates.py"},
		events.LessonLearned{Lesson: "readme", Failed: "go get example.com/dates", Worked: "go get example.com/dates",
			Changed: []string{"README.md"}},
	)
	r.expect(r.Status(workspace).RetiredLessons, 2)
	r.expect(len(r.Recall(protocol.RecallQuery{
		Workspace: workspace, Prompt: "pytest dates readme", Mistakes: []string{"typo", "readme"},
	})), 0)
}
