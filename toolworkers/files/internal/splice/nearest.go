package splice

import (
	"fmt"
	"math/bits"
	"sort"
	"strings"

	"github.com/kamaji/kamaji/internal/text"
)

const (
	maxCompared = 24  // lines of the old text
	maxShown    = 30  // lines of the file
	maxWidth    = 400 // bytes of one line
	margin      = 2   // lines on either side
)

// Nearest shows the lines of a text that are most like old, so that the next try
// can copy them. It returns "" if none is like it at all.
func Nearest(content, old string) string {
	lines := strings.Split(strings.TrimSuffix(toLF(content), "\n"), "\n")
	wanted := strings.Split(strings.Trim(toLF(old), "\n"), "\n")
	first, ok := bestMatch(lines, wanted[:min(len(wanted), maxCompared)])
	if !ok {
		return ""
	}
	same := 0
	for same < len(wanted)-1 && first+same < len(lines)-1 && strings.TrimSpace(lines[first+same]) == strings.TrimSpace(wanted[same]) {
		same++
	}
	var out strings.Builder
	out.WriteString("The nearest lines")
	if strings.TrimSpace(lines[first+same]) != strings.TrimSpace(wanted[same]) {
		fmt.Fprintf(&out, ", which first differ at line %d", first+same+1)
	}
	out.WriteString(":")
	from := max(first-margin, first+same-maxShown/2, 0)
	for i := from; i < min(first+len(wanted)+margin, from+maxShown, len(lines)); i++ {
		fmt.Fprintf(&out, "\n%6d│ %s", i+1, excerpt(lines[i], strings.TrimSpace(wanted[min(max(i-first, 0), len(wanted)-1)])))
	}
	return out.String()
}

// bestMatch returns the line from which the wanted ones fit best.
func bestMatch(lines, wanted []string) (first int, ok bool) {
	fingerprints := make([]fingerprint, len(wanted))
	for i, line := range wanted {
		fingerprints[i] = fingerprintOf(line)
	}
	scores := make([]float64, len(lines))
	for at, line := range lines {
		have := fingerprintOf(line)
		for i, want := range fingerprints[:min(len(fingerprints), at+1)] {
			similarity := have.similarity(want)
			if len(line) > maxWidth {
				_, length := longestStart(line, strings.TrimSpace(wanted[i]))
				similarity = float64(length) / float64(len(wanted[i])+1)
			}
			scores[at-i] += similarity * similarity
		}
	}
	for at, score := range scores {
		if score > scores[first] {
			first = at
		}
	}
	return first, scores[first] > 0
}

// fingerprint is a line's set of pairs of bytes, hashed.
type fingerprint [8]uint64

func fingerprintOf(line string) (f fingerprint) {
	previous := uint32(0)
	for _, b := range []byte(strings.TrimSpace(text.Head(line, maxWidth))) {
		bit := (previous<<8 | uint32(b|0x20)) * 2654435761 >> 23
		f[bit>>6] |= 1 << (bit & 63)
		previous = uint32(b | 0x20)
	}
	return f
}

func (f fingerprint) similarity(other fingerprint) float64 {
	shared, either := 0, 1
	for i := range f {
		shared += bits.OnesCount64(f[i] & other[i])
		either += bits.OnesCount64(f[i] | other[i])
	}
	return float64(shared) / float64(either)
}

// longestStart finds as much of the start of want as line has.
func longestStart(line, want string) (at, length int) {
	length = sort.Search(len(want), func(n int) bool { return !strings.Contains(line, want[:n+1]) })
	return strings.Index(line, want[:length]), length
}

// excerpt shows, of a long line, the place where it stops agreeing with want.
func excerpt(line, want string) string {
	if len(line) <= maxWidth {
		return line
	}
	at, length := longestStart(line, want)
	before := text.Head(line, at+length)
	return "..." + text.Tail(before, maxWidth/2) + text.Head(line[len(before):], maxWidth/2) + "..."
}
