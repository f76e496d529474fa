package self

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestPagesAddUpToTheWhole(t *testing.T) {
	whole := strings.Repeat("釜", 50) + "\n" + strings.Repeat("a line\n", 20) + "é"
	for limit := utf8.UTFMax; limit < 40; limit++ {
		joined := ""
		for offset := 0; offset >= 0; {
			shown, err := page(whole, outputInput{Offset: offset}, limit)
			if err != nil || !utf8.ValidString(shown) {
				t.Fatalf("limit %d, offset %d: %q, %v", limit, offset, shown, err)
			}
			content, note, _ := strings.Cut(shown, "\n[")
			var from, size int
			if _, err := fmt.Sscanf(note, "From byte %d of %d. Go on with offset %d.]", &from, &size, &offset); err != nil {
				offset = -1
			}
			joined += content
		}
		if joined != whole {
			t.Fatalf("limit %d: the pages give %q", limit, joined)
		}
	}
}

func TestFindingTextInALongLine(t *testing.T) {
	whole := strings.Repeat("é", 500) + "needle" + strings.Repeat("é", 500)
	if shown, err := page(whole, outputInput{Find: "needle"}, 41); err != nil ||
		!strings.Contains(shown, "needle") || !utf8.ValidString(shown) {
		t.Errorf("got %q, %v", shown, err)
	}
	for want, in := range map[string]outputInput{"does not occur": {Find: "needle", Offset: 1001}, "past the end": {Offset: len(whole)}} {
		if _, err := page(whole, in, 41); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v", in, err)
		}
	}
}
