package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kamaji/kamaji/events"
)

var failureKinds = []events.FailureKind{events.FailurePassing, events.FailureOverflow, events.FailurePermanent}

// models counts requests to models, and what they spent.
type models struct {
	names                                   *names
	calls, failures, tokens, cost, unpriced *prometheus.CounterVec
}

func newModels(define definer) *models {
	return &models{
		names:    newNames(maxModels),
		calls:    define.counter("kamaji_model_calls_total", "Requests to a model, failed ones and compactions too.", "model"),
		failures: define.counter("kamaji_model_failures_total", "Requests to a model that failed.", "model", "kind"),
		tokens:   define.counter("kamaji_model_tokens_total", "Tokens sent and received. No token is of two kinds.", "model", "kind"),
		cost:     define.counter("kamaji_model_cost_usd_total", "Cost of the requests whose price is known, in US dollars.", "model"),
		unpriced: define.counter("kamaji_model_unpriced_calls_total",
			"Requests whose price is unknown, and so missing from the cost.", "model"),
	}
}

// label starts a model's series at zero when it is first named: Prometheus does
// not see the step from no series to a series as an increase.
func (m *models) label(name string) string {
	model, isNew := m.names.label(name)
	if isNew {
		m.calls.WithLabelValues(model)
		m.cost.WithLabelValues(model)
		m.unpriced.WithLabelValues(model)
		m.countTokens(model, events.Usage{})
		for _, kind := range failureKinds {
			m.failures.WithLabelValues(model, string(kind))
		}
	}
	return model
}

func (m *models) failed(model string, kind events.FailureKind) {
	m.calls.WithLabelValues(model).Inc()
	m.failures.WithLabelValues(model, oneOf(kind, failureKinds)).Inc()
}

func (m *models) answered(model string, usage events.Usage, cost *float64) {
	m.calls.WithLabelValues(model).Inc()
	m.countTokens(model, usage)
	if cost == nil {
		m.unpriced.WithLabelValues(model).Inc()
		return
	}
	add(m.cost.WithLabelValues(model), *cost)
}

func (m *models) countTokens(model string, usage events.Usage) {
	add(m.tokens.WithLabelValues(model, "input"), usage.InputTokens-usage.CacheReadTokens-usage.CacheWriteTokens)
	add(m.tokens.WithLabelValues(model, "cache_read"), usage.CacheReadTokens)
	add(m.tokens.WithLabelValues(model, "cache_write"), usage.CacheWriteTokens)
	add(m.tokens.WithLabelValues(model, "output"), usage.OutputTokens)
}

// add leaves out a provider's negative figure, on which a counter would panic.
func add[N int | float64](counter prometheus.Counter, amount N) {
	if amount > 0 {
		counter.Add(float64(amount))
	}
}

var failedStatuses = []events.Status{events.StatusError, events.StatusDenied, events.StatusUnknown}

type tools struct {
	names           *names
	calls, failures *prometheus.CounterVec
	duration        *prometheus.HistogramVec
}

func newTools(define definer) *tools {
	return &tools{
		names:    newNames(maxTools),
		calls:    define.counter("kamaji_tool_calls_total", "Tool calls that this worker ran.", "tool"),
		failures: define.counter("kamaji_tool_failures_total", "Tool calls on this worker that did not end as ok.", "tool", "status"),
		duration: define.histogram("kamaji_tool_duration_seconds", "How long tool calls ran.",
			[]float64{.001, .005, .025, .1, .5, 1, 5, 15, 60, 300, 1800}, "tool"),
	}
}

// ToolCalled counts a call that a worker ran. The status is an [events.Status].
func (m *Metrics) ToolCalled(tool, status string, took time.Duration) {
	if m == nil {
		return
	}
	tool, isNew := m.tools.names.label(tool)
	if isNew { // so that the first failure shows as an increase
		m.tools.failures.WithLabelValues(tool, string(events.StatusError))
	}
	m.tools.calls.WithLabelValues(tool).Inc()
	m.tools.duration.WithLabelValues(tool).Observe(took.Seconds())
	if status := events.Status(status); status != events.StatusOK {
		m.tools.failures.WithLabelValues(tool, oneOf(status, failedStatuses)).Inc()
	}
}
