package pathglob

import (
	"math/rand/v2"
	"path"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

func TestPlainEndsRuleOutNoMatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	spell := func(most int, pieces ...string) string {
		var text strings.Builder
		for range random.IntN(most + 1) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		return text.String()
	}
	for range 200_000 {
		pattern, name := spell(7, "a", "b", "*", "?", "{", "}", ",", "{a,}", "[", "]", `\`), "a"+spell(3, "a", "b", ",", "{")
		if doublestar.ValidatePattern(pattern) && globOf(pattern).matches(name) != doublestar.MatchUnvalidated(pattern, name) {
			t.Fatalf("%q and %q", pattern, name)
		}
	}
}

func TestMayCoverNameRulesOutNothingThatIsCovered(t *testing.T) {
	set := New("/w", "**/*.{pem,key}", "conf/*/**", "!**/public.pem", "/etc/shadow")
	for _, file := range []string{"a/b.pem", "b.key", "conf/any", "/etc/shadow"} {
		if !set.Covers(file) || !set.MayCoverName(path.Base(file)) {
			t.Errorf("%s is ruled out", file)
		}
	}
	if New("/w", "**/*.pem", "!**/*.txt").MayCoverName("notes.txt") {
		t.Error("an exception counts as a match")
	}
}
