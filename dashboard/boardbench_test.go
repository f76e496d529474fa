package dashboard

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

// BenchmarkKeyOnTheBoard times an arrow key on a board of 32 isolated tasks in a repository of 10,000 files. Each streams
// 50 words a second and writes a file about every second. They run in this very process, which is harder on it than real ones are.
func BenchmarkKeyOnTheBoard(b *testing.B) {
	const tasks, files = 32, 10_000
	site := developing(b)
	for i := range files {
		content := fmt.Sprintf("package part // %d\n%s", i, strings.Repeat("// a line of text\n", 100))
		site.Put(fmt.Sprintf("part%d/file%d.go", i/100, i), content)
	}
	commit := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a")
	commit.Dir = site.Workspace
	kamajitest.Must(b, commit.Run())
	started := make(chan struct{}) // so that the first tasks do not slow the copying for the last
	site.Env["KAMAJI_MAX_TASKS"], site.Flags["max-steps"] = "0", []string{"100000"}
	work := func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
		select {
		case <-started:
		case <-ctx.Done():
			return events.ModelReplied{}, ctx.Err()
		}
		step := len(request.Messages)
		reply := writes(fmt.Sprintf("file%d.go", step), "package p\n")
		reply.Text = fmt.Sprint("Step ", step, ". ", paragraph, paragraph)
		return reply, nil
	}
	r := newRig(site, scripted.Model{Script: work, Pace: 20 * time.Millisecond, Window: 100_000_000}.Open)
	r.SetSize(160, 50)
	r.start(Options{}).press("F6")
	for i := range tasks {
		r.startTask(fmt.Sprint("task ", i))
	}
	close(started)
	r.see(fmt.Sprint(tasks, " working"), "2 files")
	r.press("Home")
	r.timeCursor(b, "↓", "↑")
}

// BenchmarkKeyInAHugeReview times an arrow key in a highlighted diff of 200,000 lines.
func BenchmarkKeyInAHugeReview(b *testing.B) {
	r := newRig(kamajitest.NewSite(b), play(shell(`seq -f 'var n = f("x", %g) // a line' 200000 > big.go`), scripted.Say("Done.")))
	r.SetSize(160, 50)
	r.prompt("go").idle(1)
	r.press("F5")
	r.see("+200000")
	r.timeCursor(b, "End", "Home")
}

// timeCursor presses two keys in turn, and times each until the frame in which the cursor has moved.
// It rests between them, so that whatever a key sets off is under way when the next one comes.
func (r *rig) timeCursor(b *testing.B, keys ...string) {
	const rest = 100 * time.Millisecond
	x, y := r.find("▶")
	moved, there := make(chan struct{}, 1), true
	r.mu.Lock()
	r.painted = func() {
		if now := strings.HasPrefix(string(r.shown[y*r.width+x].Runes), "▶"); now != there {
			there = now
			moved <- struct{}{}
		}
	}
	r.mu.Unlock()
	var times []time.Duration
	for b.Loop() {
		event, began := key(keys[len(times)%2]), time.Now()
		r.post(event)
		<-moved
		times = append(times, time.Since(began))
		time.Sleep(rest)
	}
	r.mu.Lock()
	r.painted = nil
	r.mu.Unlock()
	slices.Sort(times)
	b.ReportMetric(0, "ns/op") // it would count the rests
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
}
