package splice_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/kamaji/kamaji/toolworkers/files/internal/splice"
	"github.com/kamaji/kamaji/toolworkers/internal/patchtext"
)

// Wherever a diff of distinct lines is cut into chunks, it turns the one text into the other.
func TestAPatchGivesTheTextThatItWasMadeFrom(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		end := []string{"\n", "\r\n"}[random.IntN(2)]
		before, after := "top"+end, "top"+end
		chunks := []patchtext.Chunk{{Lines: []patchtext.Line{{Sign: patchtext.Context, Text: "top"}}}}
		for n := range random.IntN(12) {
			line := patchtext.Line{Sign: " -+"[random.IntN(3)], Text: fmt.Sprint("line ", n)}
			if line.Sign != patchtext.Added {
				before += line.Text + end
			}
			if line.Sign != patchtext.Removed {
				after += line.Text + end
			}
			last := &chunks[len(chunks)-1]
			switch cut := random.IntN(4); {
			case cut == 0 && line.Sign != patchtext.Added:
				chunks = append(chunks, patchtext.Chunk{Lines: []patchtext.Line{line}})
			case cut == 1 && line.Sign == patchtext.Context: // both chunks have it
				last.Lines = append(last.Lines, line)
				chunks = append(chunks, patchtext.Chunk{Lines: []patchtext.Line{line}})
			default:
				last.Lines = append(last.Lines, line)
			}
		}
		if got, err := splice.Patch(before, chunks); got != after || err != nil {
			t.Fatalf("%q and %q gave %q, %v", before, fmt.Sprint(chunks), got, err)
		}
	}
}
