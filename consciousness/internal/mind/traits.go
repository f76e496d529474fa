package mind

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/consciousness/mistake"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

type trait int

const (
	careful trait = iota
	thorough
	resilient
	precise
	methodical
	collaborative
	curious
	traitCount
)

var traitLabels = [traitCount]struct{ name, measures string }{
	careful:       {"careful", "reads a file before editing it"},
	thorough:      {"thorough", "runs a check after editing"},
	resilient:     {"resilient", "fixes a command that failed"},
	precise:       {"precise", "uses a tool without an error"},
	methodical:    {"methodical", "keeps a plan in a long turn"},
	collaborative: {"collaborative", "delegates part of a turn"},
	curious:       {"curious", "asks the user a question"},
}

// longTurn is how many calls make a turn worth a plan.
const longTurn = 10

// Ratio is how often something was done, of the chances to do it.
type Ratio struct{ Times, Chances int }

func (r *Ratio) count(done bool) {
	r.Chances++
	if done {
		r.Times++
	}
}

type Counts [traitCount]Ratio

func (c *Counts) merge(other Counts) {
	for i, ratio := range other {
		c[i].Times += ratio.Times
		c[i].Chances += ratio.Chances
	}
}

// Tally is one persona's behaviour in one session and week.
type Tally struct {
	Agent  string
	Week   string
	Turns  int
	Counts Counts
}

func (s *Session) tally(agent string, at time.Time) *Tally {
	week := at.UTC().Truncate(7 * 24 * time.Hour).Format(time.DateOnly) // the zero time is a Monday
	index := slices.IndexFunc(s.Tallies, func(t Tally) bool { return t.Agent == agent && t.Week == week })
	if index < 0 {
		index = len(s.Tallies)
		s.Tallies = append(s.Tallies, Tally{Agent: agent, Week: week})
	}
	return &s.Tallies[index]
}

type Turn struct {
	Calls     int
	Seen      map[string]string // as in [events.ToolFinished]
	Editing   []string          // calls that edit files and have no result yet
	Edited    bool
	Unchecked bool // since its last edit
	Planned   bool
	Delegated bool
	Asked     bool
	// OwnCalls is set while the current calls are Kamaji's own, such as a team's check.
	OwnCalls bool
}

func checksum(words string) uint32 { return crc32.ChecksumIEEE([]byte(words)) }

func (s *Session) trackTraits(event events.Event) {
	if start, ok := event.Data.(events.TurnStarted); ok && start.Goal == events.GoalAnswer {
		s.Turn = &Turn{Seen: map[string]string{}}
		s.tally(event.Agent, event.Time).Turns++
	}
	if s.Turn == nil {
		return
	}
	switch data := event.Data.(type) {
	case events.PlanSet:
		s.Turn.Planned = true
	case events.ToolStarted:
		s.Turn.start(data, &s.tally(event.Agent, event.Time).Counts)
	case events.ToolFinished:
		if s.Watch.Active {
			s.Turn.finish(data, &s.tally(event.Agent, event.Time).Counts)
			s.Forecasts.count(data)
		}
	case events.ToolRequested:
		s.Turn.OwnCalls = true
	case events.ModelReplied:
		s.Turn.OwnCalls = false
	case events.TurnFinished:
		// A turn that was cut short shows nothing of how the agent would have ended it.
		if data.Reason == events.ReasonDone {
			s.Turn.end(&s.tally(event.Agent, event.Time).Counts)
		}
		s.Turn = nil
	}
}

func (t *Turn) start(call events.ToolStarted, counts *Counts) {
	if t.OwnCalls {
		return
	}
	for _, edit := range call.Edits {
		if _, seen := t.Seen[edit.Path]; edit.Before != "" {
			counts[careful].count(seen)
		}
	}
	if len(call.Edits) > 0 {
		t.Editing = append(t.Editing, call.Call)
	}
	if t.Unchecked && call.Effects.Command != "" && mistake.IsCheck(call.Tool, call.Effects.Command) {
		t.Unchecked = false
	}
	t.Delegated = t.Delegated || call.Tool == protocol.ToolTask
	t.Asked = t.Asked || call.Tool == protocol.ToolQuestion
}

func (t *Turn) finish(result events.ToolFinished, counts *Counts) {
	if t.OwnCalls {
		return
	}
	t.Calls++
	succeeded := result.Status == events.StatusOK
	// A command's exit status and a person's silence say nothing of how the tool was used.
	if (succeeded || result.Status == events.StatusError) && result.Tool != protocol.ToolQuestion {
		counts[precise].count(succeeded || result.ExitCode != nil)
	}
	if at := slices.Index(t.Editing, result.Call); at >= 0 {
		t.Editing = slices.Delete(t.Editing, at, at+1)
		if succeeded {
			t.Edited, t.Unchecked = true, true
		}
	}
	maps.Copy(t.Seen, result.Seen)
}

func (t *Turn) end(counts *Counts) {
	if t.Edited {
		counts[thorough].count(!t.Unchecked)
	}
	if t.Calls >= longTurn {
		counts[methodical].count(t.Planned)
	}
	if t.Calls > 0 {
		counts[collaborative].count(t.Delegated)
		counts[curious].count(t.Asked)
	}
}

// Forecasts sums the checks that were run with a stated confidence.
type Forecasts struct {
	Count, Passed             int
	Confidence, SquaredErrors float64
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
	one.SquaredErrors = miss * miss
	f.merge(one)
}

func (f *Forecasts) merge(other Forecasts) {
	*f = Forecasts{f.Count + other.Count, f.Passed + other.Passed, f.Confidence + other.Confidence, f.SquaredErrors + other.SquaredErrors}
}

func (f Forecasts) figures() (awareness *float64, _ protocol.Forecasts) {
	if f.Count < protocol.MinForecasts {
		return nil, protocol.Forecasts{Count: f.Count}
	}
	count := float64(f.Count)
	rate := float64(f.Passed) / count
	return new(1 - f.SquaredErrors/count), protocol.Forecasts{
		Count: f.Count, Confidence: new(f.Confidence / count), PassRate: &rate, Baseline: new(1 - rate*(1-rate)),
	}
}

func (c Counts) traits() []protocol.Trait {
	traits := make([]protocol.Trait, len(c))
	for i, ratio := range c {
		traits[i] = protocol.Trait{Name: traitLabels[i].name, Measures: traitLabels[i].measures, Times: ratio.Times, Chances: ratio.Chances}
		if ratio.Chances >= protocol.MinChances {
			traits[i].Rate = new(float64(ratio.Times) / float64(ratio.Chances))
		}
	}
	return traits
}

// Personalities describes each persona that has worked in some workspaces, or in any for "".
func (s *State) Personalities(workspaces ...string) []protocol.Personality {
	tallies := map[string][]Tally{}
	for _, session := range s.sessionsIn(workspaces...) {
		for _, tally := range session.Tallies {
			tallies[tally.Agent] = append(tallies[tally.Agent], tally)
		}
	}
	var list []protocol.Personality
	for agent, own := range tallies {
		list = append(list, personality(agent, own))
	}
	slices.SortFunc(list, func(a, b protocol.Personality) int {
		return cmp.Or(cmp.Compare(b.Turns, a.Turns), cmp.Compare(a.Agent, b.Agent))
	})
	return list
}

func personality(agent string, tallies []Tally) protocol.Personality {
	p := protocol.Personality{Agent: agent}
	var all Counts
	weeks := map[string]Counts{}
	for _, tally := range tallies {
		week := weeks[tally.Week]
		week.merge(tally.Counts)
		all.merge(tally.Counts)
		weeks[tally.Week] = week
		p.Turns += tally.Turns
	}
	for _, start := range slices.Sorted(maps.Keys(weeks)) {
		p.Weeks = append(p.Weeks, protocol.Week{Start: start, Traits: weeks[start].traits()})
	}
	p.Traits = all.traits()
	p.Description = describe(p.Traits) + changes(p.Weeks)
	return p
}

// describe groups the traits that have a rate by how high it is.
func describe(traits []protocol.Trait) string {
	bands := []struct {
		least  float64
		adverb string
	}{{0.9, "Nearly always"}, {0.6, "Usually"}, {0.25, "Sometimes"}, {0, "Seldom or never"}}
	var sentences []string
	above := 2.0
	for _, band := range bands {
		var behaviours []string
		for _, t := range traits {
			if t.Rate != nil && *t.Rate >= band.least && *t.Rate < above {
				behaviours = append(behaviours, t.Measures)
			}
		}
		above = band.least
		if len(behaviours) > 0 {
			sentences = append(sentences, band.adverb+" "+strings.Join(behaviours, "; ")+".")
		}
	}
	return cmp.Or(strings.Join(sentences, " "), "Too little has been recorded to tell.")
}

// changes describes the rates that moved far between the last two weeks of work.
func changes(weeks []protocol.Week) (description string) {
	const far = 0.25
	if len(weeks) < 2 {
		return ""
	}
	before, last := weeks[len(weeks)-2], weeks[len(weeks)-1]
	for i, now := range last.Traits {
		if then := before.Traits[i]; now.Rate != nil && then.Rate != nil && max(*now.Rate-*then.Rate, *then.Rate-*now.Rate) >= far {
			description += fmt.Sprintf(" In the week of %s, %s went from %s to %s.", last.Start, now.Name, then.Figure(), now.Figure())
		}
	}
	return description
}
