package search_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/toolworkers/search"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

// BenchmarkGrep searches Go's own source. Where ripgrep is installed it runs in
// turn on the same files, and x-ripgrep is our time over its time.
func BenchmarkGrep(b *testing.B) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	kamajitest.Must(b, err)
	root, err := filepath.EvalSymlinks(filepath.Join(strings.TrimSpace(string(goroot)), "src"))
	kamajitest.Must(b, err)
	tools := search.Tools(os.Getenv)
	grep := tools[slices.IndexFunc(tools, func(t *tool.Tool) bool { return t.Name == "grep" })]
	ripgrep, _ := exec.LookPath("rg")
	for _, c := range []struct{ name, pattern string }{
		{"absent", "noSuchWordAnywhere"}, {"absent-common-letters", "testreturnerror"},
		{"regex", `func.*Context\(`}, {"any-case", "(?i)nosuchwordanywhere"},
	} {
		b.Run(c.name, func(b *testing.B) {
			raw, _ := json.Marshal(c.pattern)
			var theirs time.Duration
			run := func() {
				call := &tool.Call{Workspace: root}
				bound, err := grep.Bind(call, raw)
				kamajitest.Must(b, err)
				call.Approved = bound.Plan.Effects
				_, err = bound.Run(b.Context())
				kamajitest.Must(b, err)
			}
			run() // so that neither pays for a cold disk
			for b.Loop() {
				run()
				if ripgrep != "" {
					b.StopTimer()
					began := time.Now()
					_ = exec.Command(ripgrep, "--no-config", "--max-filesize=1M",
						"--count", "--", c.pattern, root).Run() // it exits 1 on no match
					theirs += time.Since(began)
					b.StartTimer()
				}
			}
			if theirs > 0 {
				b.ReportMetric(float64(b.Elapsed())/float64(theirs), "x-ripgrep")
			}
		})
	}
}
