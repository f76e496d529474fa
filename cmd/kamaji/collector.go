package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// gcPercent does not count NATS's storage blocks towards how much the heap may grow. They hold no
// pointers, so collecting is cheap, yet Go would allow as much garbage again. A large heap grows as usual.
func gcPercent(live, scanned uint64) int {
	const blocks, leastGrowth, leastPercent = 16 << 20, 2 << 20, 20
	growth := max(live-min(live, blocks), scanned, leastGrowth)
	return int(min(max(100*growth/max(live, 1), leastPercent), 100))
}

// paceCollector applies gcPercent after each collection, unless the user has set GOGC. In interleaved
// runs with and without it, the time to the first request was a tenth shorter with it.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	sizes := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	var pace func(current int)
	pace = func(current int) {
		metrics.Read(sizes)
		percent := gcPercent(sizes[0].Value.Uint64(), sizes[1].Value.Uint64())
		if percent != current {
			debug.SetGCPercent(percent)
		}
		runtime.AddCleanup(new(*byte), pace, percent)
	}
	const startUp = 200 // puts off the first collection from 4 MB to 8, which is more than a start needs
	debug.SetGCPercent(startUp)
	runtime.AddCleanup(new(*byte), pace, startUp)
}
