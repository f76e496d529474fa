package merge

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/client/patch"
)

func TestAnyHunksCanBeReverted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		var old, now strings.Builder
		for line := range random.IntN(60) {
			text := fmt.Sprintf("line %d\r\n", line)
			if random.IntN(15) > 0 {
				old.WriteString(text)
			}
			if random.IntN(15) > 0 {
				now.WriteString(text)
			}
		}
		before, after := old.String()+"end"[:random.IntN(2)], now.String()+"end"[:random.IntN(2)]
		all := Hunks(before, after)
		if got := Revert(before, after, all); got != before {
			t.Fatalf("reverting all from %q gave %q, want %q", after, got, before)
		}
		for i, hunk := range all {
			if left := Hunks(before, Revert(before, after, all[i:i+1])); len(left) != len(all)-1 {
				t.Fatalf("reverting one of %d hunks left %d", len(all), len(left))
			}
			for _, row := range patch.Parse(hunk.Patch).Rows {
				if side := map[patch.Kind]string{patch.Removed: before, patch.Added: after, patch.Same: after}[row.Kind]; side != "" &&
					strings.TrimSpace(Lines(side)[row.Number-1]) != row.Text {
					t.Fatalf("line %d is not %q in:\n%s", row.Number, row.Text, hunk.Patch)
				}
			}
		}
	}
}
