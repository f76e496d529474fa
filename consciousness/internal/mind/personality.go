package mind

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/protocol"
)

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
