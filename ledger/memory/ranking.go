package memory

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// The ranking is BM25, with its usual constants.
const (
	saturation   = 1.2
	lengthWeight = 0.75
	// keptCandidates bounds memory. When twice as many have matched, those that
	// are worse by the counts so far are dropped.
	keptCandidates = 1000
	// Prompts and replies are more informative than bulky tool results.
	resultWeight = 0.6
)

type candidate struct {
	hit     Hit
	passage string
	counts  []int // by term
	length  int
	score   float64
}

// ranking keeps the best of any number of passages.
type ranking struct {
	terms      []string
	docCounts  []int // by term: how many passages hold it
	passages   int
	words      int
	candidates []candidate
}

func newRanking(terms []string) *ranking {
	return &ranking{terms: terms, docCounts: make([]int, len(terms))}
}

func (r *ranking) add(hit Hit, passage string) {
	var c candidate
	for _, term := range found(passage, r.terms, &c.length) {
		if c.counts == nil {
			c.counts = make([]int, len(r.terms))
		}
		c.counts[term]++
		if c.counts[term] == 1 {
			r.docCounts[term]++
		}
	}
	r.passages++
	r.words += c.length
	if c.counts == nil {
		return
	}
	c.hit, c.passage = hit, strings.Clone(passage) // or it would keep its whole event alive
	r.candidates = append(r.candidates, c)
	if len(r.candidates) >= 2*keptCandidates {
		r.rank(keptCandidates)
	}
}

func (r *ranking) score(c candidate) float64 {
	length := 1 - lengthWeight + lengthWeight*float64(c.length)*float64(r.passages)/float64(r.words)
	var score, matched float64
	for term, count := range c.counts {
		if count > 0 {
			rarity := math.Log(1 + (float64(r.passages-r.docCounts[term])+0.5)/(float64(r.docCounts[term])+0.5))
			score += rarity * float64(count) * (saturation + 1) / (float64(count) + saturation*length)
			matched++
		}
	}
	if c.hit.Kind == Result {
		score *= resultWeight
	}
	return score * matched // more of the query beats much of one word
}

// rank sorts the candidates and keeps the best: one for each event, and one of a
// text that is repeated, as it is in a fork. Of equals the newer is better.
func (r *ranking) rank(keep int) {
	for i, c := range r.candidates {
		r.candidates[i].score = r.score(c)
	}
	slices.SortStableFunc(r.candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.score, a.score), b.hit.Time.Compare(a.hit.Time))
	})
	type place struct {
		session string
		seq     uint64
	}
	places, texts := map[place]bool{}, map[string]bool{}
	r.candidates = slices.DeleteFunc(r.candidates, func(c candidate) bool {
		at := place{c.hit.Session, c.hit.Seq}
		if len(places) >= keep || places[at] || texts[c.passage] {
			return true
		}
		places[at], texts[c.passage] = true, true
		return false
	})
}

func (r *ranking) best(limit int) []Hit {
	r.rank(limit)
	hits := make([]Hit, len(r.candidates))
	for i, c := range r.candidates {
		hits[i] = c.hit
		hits[i].Excerpt = excerpt(c.passage, r.terms)
	}
	return hits
}
