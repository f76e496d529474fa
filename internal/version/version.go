// Package version describes the running build.
package version

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/kamaji/kamaji/events"
)

// Build is what `kamaji version` reports.
type Build struct {
	Version     string `json:"version"`
	Go          string `json:"go"`
	Platform    string `json:"platform"`
	EventFormat int    `json:"event_format"`
}

// Current returns the running build, as the Go tool stamped it.
func Current() Build {
	build := Build{Version: "(devel)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, EventFormat: events.Version}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		build.Version = info.Main.Version
	}
	return build
}

func (b Build) String() string {
	return fmt.Sprintf("kamaji %s, %s %s, event format %d", b.Version, b.Go, b.Platform, b.EventFormat)
}
