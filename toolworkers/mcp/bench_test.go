package mcp_test

import (
	"testing"

	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcptest"
)

// BenchmarkCall times a whole recorded turn of one call, to a server of 200 tools.
func BenchmarkCall(b *testing.B) {
	for _, owner := range []string{"own", "shared"} {
		b.Run(owner, func(b *testing.B) {
			site := kt.NewSite(b)
			mcptest.Configure(b, site.Home, entries{"s": mcptest.Entry(b, mcptest.Many)})
			k := site.Start(app.Services{})
			if owner == "shared" {
				share(k, protocol.ServerStart{Name: "s"})
			}
			expectShout(k)
			for b.Loop() {
				expectShout(k)
			}
		})
	}
}
