package memory

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func ranked(query string, texts ...string) (order []int) {
	r := newRanking(termsOf(query))
	for i, content := range texts {
		for _, passage := range passages(content) {
			r.add(Hit{Seq: uint64(i), Time: time.Unix(int64(i), 0)}, passage)
		}
	}
	for _, hit := range r.best(3) {
		order = append(order, int(hit.Seq))
	}
	return order
}

func TestWhatMatches(t *testing.T) {
	for query, content := range map[string]string{
		"STAGING":         "the staging port",
		"deploy":          "it was deployed",
		"caches":          "caching is off",
		"retry limit":     "const max_retry_limit",
		"parse":           "func parseConfig()",
		"github":          "on GitHub",
		"GitHub":          "on github",
		"école":           "ÉCOLE",
		"端口":              "测试环境的端口是48213",
		"48213":           "localhost:48213/x",
		"what is the":     "what is the matter",
		"a[b].*(c) \\ ^$": "plain b",
	} {
		if len(ranked(query, content)) != 1 {
			t.Errorf("%q was not found in %q", query, content)
		}
	}
	for query, content := range map[string]string{"port": "important report", "which port is it": "which is it"} {
		if len(ranked(query, content)) != 0 {
			t.Errorf("%q was found in %q", query, content)
		}
	}
}

func TestTheOrderOfMatches(t *testing.T) {
	for name, test := range map[string]struct {
		texts []string
		want  []int
	}{
		"all words before many of one": {[]string{"the staging port is 1", "port port port port"}, []int{0, 1}},
		"rare before common":           {[]string{"staging x", "port a", "port b", "port c"}, []int{0, 3, 2}},
		"near before far":              {[]string{"staging port", "staging " + strings.Repeat("filler\n", 500) + "port"}, []int{0, 1}},
		"a repeat once, the newest":    {[]string{"staging port", "staging port"}, []int{1}},
	} {
		if got := ranked("staging port", test.texts...); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestTheBestOutlastsAFloodInBoundedMemory(t *testing.T) {
	r := newRanking(termsOf("staging port"))
	r.add(Hit{Session: "best"}, "the staging port")
	for i := range 10 * keptCandidates {
		r.add(Hit{Seq: uint64(i)}, fmt.Sprint("port ", i))
		if len(r.candidates) > 2*keptCandidates {
			t.Fatalf("it keeps %d passages", len(r.candidates))
		}
	}
	if best := r.best(1); best[0].Session != "best" {
		t.Fatalf("%+v", best)
	}
}

func TestAnExcerptIsCleanAndShowsTheMatch(t *testing.T) {
	passage := "port " + strings.Repeat("é ", 300) + "\x1b[31m the staging\nport is 48213 " + strings.Repeat("z ", 100)
	got := excerpt(passage, termsOf("staging port"))
	if !strings.Contains(got, "staging port is 48213") || strings.Contains(got, "\x1b") || !utf8.ValidString(got) ||
		!strings.HasPrefix(got, "…") {
		t.Fatalf("%q", got)
	}
}

func TestPassagesLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		content := strings.Repeat(string(rapid.SliceOfN(rapid.Byte(), 1, 9).Draw(t, "bytes")), rapid.IntRange(0, 3000).Draw(t, "times"))
		pieces := passages(content)
		if strings.Join(pieces, "") != content || slices.ContainsFunc(pieces, func(p string) bool { return len(p) > passageSize }) {
			t.Fatalf("%d bytes became %d pieces", len(content), len(pieces))
		}
		for _, piece := range pieces {
			excerpt(piece, termsOf(content))
		}
	})
}
