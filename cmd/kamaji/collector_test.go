package main

import "testing"

func TestOnlyASmallHeapIsCollectedSooner(t *testing.T) {
	const mb = 1 << 20
	for _, c := range []struct {
		live, scanned uint64
		want          int
	}{
		{0, 0, 100},
		{2 * mb, mb, 100},
		{8 * mb, mb, 25},
		{10 * mb, 6 * mb, 60},
		{16 * mb, mb, 20},
		{100 * mb, 130 * mb, 100}, // stacks are scanned, and are not heap
		{1000 * mb, mb, 98},
	} {
		if got := gcPercent(c.live, c.scanned); got != c.want {
			t.Errorf("with %d MB live and %d MB scanned: %d%%, want %d%%", c.live/mb, c.scanned/mb, got, c.want)
		}
	}
}
