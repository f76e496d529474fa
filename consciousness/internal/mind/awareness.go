package mind

import (
	"encoding/json"

	"github.com/kamaji/kamaji/consciousness/mistake"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// Forecasts sums the checks that were run with a stated confidence.
type Forecasts struct {
	Count, Passed      int
	Confidence, Misses float64 // Misses sums the squared errors
}

func (f *Forecasts) count(result events.ToolFinished) {
	var check struct {
		Passed     bool     `json:"passed"`
		Confidence *float64 `json:"confidence"`
	}
	if result.Tool != mistake.CheckTool || json.Unmarshal(result.Metadata, &check) != nil ||
		check.Confidence == nil || *check.Confidence < 0 || *check.Confidence > 1 {
		return
	}
	one := Forecasts{Count: 1, Confidence: *check.Confidence}
	if check.Passed {
		one.Passed = 1
	}
	miss := one.Confidence - float64(one.Passed)
	one.Misses = miss * miss
	f.merge(one)
}

func (f *Forecasts) merge(other Forecasts) {
	*f = Forecasts{f.Count + other.Count, f.Passed + other.Passed, f.Confidence + other.Confidence, f.Misses + other.Misses}
}

func (f Forecasts) figures() (awareness *float64, _ protocol.Forecasts) {
	if f.Count < protocol.MinForecasts {
		return nil, protocol.Forecasts{Count: f.Count}
	}
	count := float64(f.Count)
	rate := float64(f.Passed) / count
	return new(1 - f.Misses/count), protocol.Forecasts{
		Count: f.Count, Confidence: new(f.Confidence / count), PassRate: &rate, Baseline: new(1 - rate*(1-rate)),
	}
}
