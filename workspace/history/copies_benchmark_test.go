package history_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/internal/protocol"
)

// BenchmarkCopy times a child's copy of 30,000 files beside `git worktree add` there. The
// first copy includes the workspace's first snapshot. Nothing is removed until the end, since
// ext4 is slow to make files where others have just gone.
func BenchmarkCopy(b *testing.B) {
	r := newRig(b, gitInit)
	for n := range 30_000 {
		r.Put(fmt.Sprintf("pkg%d/sub%d/file%d.go", n/1000, n/25%40, n), strings.Repeat(fmt.Sprintln("line", n), 100))
	}
	r.sh("git add .; git -c gc.auto=0 -c maintenance.auto=false commit -qm all; git gc -q")
	timed := func(act func()) time.Duration {
		r.sh("sync")
		began := time.Now()
		act()
		return time.Since(began)
	}
	var request protocol.CopyRequest
	copyOnce := func() { request, _ = r.copyOf(r.Workspace) }
	first := timed(copyOnce)
	var inKamaji, inGit time.Duration
	for b.Loop() {
		inKamaji += timed(copyOnce)
		inGit += timed(func() { r.sh("git worktree add -q --detach " + filepath.Join(r.Env["HOME"], request.Child)) })
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(first.Seconds()*1e3, "ms/first-copy")
	b.ReportMetric(inKamaji.Seconds()*1e3/float64(b.N), "ms/copy")
	b.ReportMetric(inGit.Seconds()*1e3/float64(b.N), "ms/git-worktree-add")
	b.ReportMetric(float64(inKamaji)/float64(inGit), "copy/git-worktree-add")
}
