package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// gcPercent leaves NATS's blocks out of what the heap may grow by. They cost a collection
// nothing, and Go would match them with as much garbage. A large heap grows as usual.
func gcPercent(live, scanned uint64) int {
	const blocks, leastGrowth, leastPercent = 16 << 20, 2 << 20, 20
	growth := max(live-min(live, blocks), scanned, leastGrowth)
	return int(min(max(100*growth/max(live, 1), leastPercent), 100))
}

// paceCollector applies gcPercent after each collection, unless the user has set GOGC.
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
