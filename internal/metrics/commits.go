package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kamaji/kamaji/events"
)

var (
	decisions = []events.Decision{events.Allow, events.AllowSession, events.Deny}
	deciders  = []events.Decider{events.ByUser, events.ByRule, events.ByProfile}
	reasons   = []events.Reason{events.ReasonDone, events.ReasonError, events.ReasonLimit, events.ReasonCancelled}
)

// commits derives metrics from the events that this process commits.
type commits struct {
	models                          *models
	duration, wait                  prometheus.Observer
	events, resumed, unknownOutcome prometheus.Counter
	decided, finished               *prometheus.CounterVec

	mu    sync.Mutex
	turns map[string]*turn // by session
}

// turn holds what an open turn's later events do not repeat.
type turn struct {
	model string               // as a label; empty until an event names it
	asked map[string]time.Time // the open questions, by call
}

func newCommits(define definer, now func() time.Time) *commits {
	c := &commits{
		models: newModels(define),
		duration: define.histogram("kamaji_commit_duration_seconds", "How long the ledger took to acknowledge a commit.",
			[]float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}).WithLabelValues(),
		wait: define.histogram("kamaji_permission_wait_seconds", "How long questions waited for their decision.",
			[]float64{1, 5, 15, 30, 60, 300, 900, 3600, 4 * 3600, 24 * 3600}).WithLabelValues(),
		events:  define.counter("kamaji_events_total", "Events committed.").WithLabelValues(),
		resumed: define.counter("kamaji_turns_resumed_total", "Unfinished turns that this process took over.").WithLabelValues(),
		unknownOutcome: define.counter("kamaji_calls_cut_off_total",
			"Tool calls that a crash cut off, whose outcome is unknown.").WithLabelValues(),
		decided:  define.counter("kamaji_permission_decisions_total", "Decisions on whether a call may run.", "decision", "by"),
		finished: define.counter("kamaji_turns_finished_total", "Turns that ended, child agents' too.", "reason"),
		turns:    map[string]*turn{},
	}
	for _, reason := range reasons {
		c.finished.WithLabelValues(string(reason))
	}
	for _, decision := range decisions {
		for _, by := range deciders {
			c.decided.WithLabelValues(string(decision), string(by))
		}
	}
	define.gauge("kamaji_permission_questions_open", "Questions that wait for a person.", func() float64 {
		open, _ := c.questions(now())
		return float64(open)
	})
	const oldestHelp = "How long the oldest open question has waited; 0 if there is none."
	define.gauge("kamaji_permission_oldest_question_seconds", oldestHelp, func() float64 {
		_, longest := c.questions(now())
		return longest.Seconds()
	})
	return c
}

// Committed counts a commit that this process made, and its events.
func (m *Metrics) Committed(batch []events.Event, took time.Duration) {
	if m == nil {
		return
	}
	c := m.commits
	c.duration.Observe(took.Seconds())
	c.events.Add(float64(len(batch)))
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range batch {
		c.count(&batch[i])
	}
}

// Released drops what was kept for a session that this process no longer runs.
func (m *Metrics) Released(session string) {
	if m == nil {
		return
	}
	m.commits.mu.Lock()
	defer m.commits.mu.Unlock()
	delete(m.commits.turns, session)
}

func (c *commits) count(event *events.Event) {
	switch data := event.Data.(type) {
	case events.TurnStarted:
		delete(c.turns, event.Session)
		if data.Settings.Model != "" {
			c.use(event.Session, data.Settings.Model)
		}
	case events.TurnResumed:
		c.resumed.Inc()
		clear(c.turn(event.Session).asked) // they will be asked again
	case events.TurnFinished:
		c.finished.WithLabelValues(oneOf(data.Reason, reasons)).Inc()
		delete(c.turns, event.Session)
	case events.ContextSet:
		c.use(event.Session, data.Model)
	case events.ModelReplied:
		c.models.answered(c.use(event.Session, data.Model), data.Usage, data.CostUSD)
	case events.ContextCompacted:
		if data.IsSummary() {
			c.models.answered(c.model(event.Session), data.Usage, data.CostUSD)
		}
	case events.ModelFailed:
		c.models.failed(c.model(event.Session), data.Kind)
	case events.PermissionRequested:
		c.turn(event.Session).asked[data.Call] = event.Time
	case events.PermissionDecided:
		c.decided.WithLabelValues(oneOf(data.Decision, decisions), oneOf(data.By, deciders)).Inc()
		if asked, open := c.closeQuestion(event.Session, data.Call); open {
			c.wait.Observe(max(0, event.Time.Sub(asked).Seconds()))
		}
	case events.ToolFinished:
		c.closeQuestion(event.Session, data.Call)
		if data.Status == events.StatusUnknown {
			c.unknownOutcome.Inc()
		}
	}
}

func (c *commits) turn(session string) *turn {
	if c.turns[session] == nil {
		c.turns[session] = &turn{asked: map[string]time.Time{}}
	}
	return c.turns[session]
}

// use notes a session's model, and returns its label.
func (c *commits) use(session, name string) string {
	model := c.models.label(name)
	c.turn(session).model = model
	return model
}

// model returns the label of a session's model, which a turn that was taken over
// does not name before its next reply.
func (c *commits) model(session string) string {
	if model := c.turn(session).model; model != "" {
		return model
	}
	return c.models.label(unknown)
}

// closeQuestion closes the question about a call, if there is one.
func (c *commits) closeQuestion(session, call string) (asked time.Time, open bool) {
	if turn := c.turns[session]; turn != nil {
		asked, open = turn.asked[call]
		delete(turn.asked, call)
	}
	return asked, open
}

func (c *commits) questions(now time.Time) (open int, longest time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, turn := range c.turns {
		for _, asked := range turn.asked {
			open++
			longest = max(longest, now.Sub(asked))
		}
	}
	return open, longest
}
