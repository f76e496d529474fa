package shell

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/internal/outcome"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace/secrets"
)

const (
	maxRunning = 32 // in one session
	maxKept    = 64 // in all, before the oldest that have ended are forgotten
	pollEvery  = 50 * time.Millisecond
)

// job is a command that goes on after its call has returned.
type job struct {
	id, root, session, command string
	folder                     workdir
	sandboxed                  bool
	process                    *process.Process
	output                     backlog
	started                    time.Time
	timeout                    time.Duration
	timedOut, stopped          atomic.Bool
	// mustFinish is set from when a slow command becomes a job until its own agent
	// has been told that its shell ended.
	mustFinish atomic.Bool
}

// newJob names the job after its call, so that the name is the same in a replay
// and means no other job after a restart.
func newJob(call *tool.Call, command string, folder workdir) *job {
	hash := events.ContentHash([]byte(call.Session + "\x00" + call.ID))
	return &job{
		id: "j" + hash[len(hash)-6:], root: call.Root, session: call.Session, command: command, folder: folder,
		sandboxed: call.Confinement.Sandbox, output: backlog{secrets: call.Secrets}, started: time.Now(),
	}
}

func (j *job) usage() string {
	return fmt.Sprintf(`%s {"id":%q} reads its new output; add "wait":SECONDS, or "stop":true. It ends when Kamaji does.`, jobName, j.id)
}

func (j *job) leftRunning() string {
	return fmt.Sprintf("[It left something running, as job %s. %s]", j.id, j.usage())
}

// start sends the shell's output to a writer. What is printed after the shell ends goes to the backlog.
func (j *job) start(runner *process.Runner, call *tool.Call, output io.Writer) (err error) {
	j.process, err = runner.Start(process.Command{
		Script: j.folder.script(j.command), Stdout: output, Later: &j.output, Scope: call.Scope(),
	})
	return err
}

// running does not count what a slow command left behind, which may be a server.
func (j *job) running() bool {
	if j.mustFinish.Load() {
		return !j.process.Ended()
	}
	return j.process.Running()
}

// limit stops the job after a time, unless that is zero.
func (j *job) limit(timeout time.Duration) {
	j.timeout = timeout
	if timeout > 0 {
		time.AfterFunc(timeout, func() {
			if j.process.Running() {
				j.timedOut.Store(true)
				j.process.Stop()
			}
		})
	}
}

// watch passes the job's output on until it ends, prints a text, or time is up.
func (j *job) watch(ctx context.Context, call *tool.Call, limit time.Duration, until string) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for recent, done := "", j.process.Done(); ctx.Err() == nil && j.running(); {
		fresh := j.output.take(false)
		fmt.Fprint(call.Stream, fresh)
		recent = text.Tail(recent, len(until)) + fresh
		if until != "" && strings.Contains(recent, until) {
			return
		}
		select {
		case <-ctx.Done():
		case <-poll.C:
		case <-done:
			done = nil // what it left running is found by polling
		}
	}
}

// report gives the output that is new, and the job's status.
func (j *job) report(call *tool.Call, setAside []string) (result tool.Result) {
	// Only the agent that ran a command has to wait for it, and gets its changes.
	status := events.JobStatus{ID: j.id, MustFinish: j.mustFinish.Load() && call.Session == j.session, Running: j.running()}
	if status.MustFinish && !status.Running {
		j.mustFinish.Store(false)
		setAside = append(setAside, j.process.Quarantine()...)
	}
	remains := status.Running || j.process.Running()
	fmt.Fprint(call.Stream, j.output.take(!remains))
	if status.Running {
		facts := outcome.Facts{Command: j.command, Sandboxed: j.sandboxed, SetAside: setAside}
		result.Output = outcome.Append(call.Stream.Text(), outcome.SetAside(setAside), fmt.Sprintf("[Job %s is running.]", j.id))
		result.Metadata = metadata{Facts: facts, Workdir: j.folder, Job: j.id, Running: true}
	} else {
		result = j.finalReport(call.Stream.Text(), setAside, remains)
	}
	result.Job = status
	if status.MustFinish {
		result.Follows.ID = j.id
		if status.Running {
			result.Follows.Ended = j.process.Done()
		}
	}
	return result
}

func (j *job) finalReport(output string, setAside []string, remains bool) tool.Result {
	ended := outcome.Outcome{Exit: j.process.Wait(), Command: j.command, Output: output, Timeout: j.timeout, Sandboxed: j.sandboxed}
	ended.TimedOut = j.timedOut.Load()
	ended.Quarantined = setAside
	facts := metadata{Facts: ended.Facts(), Workdir: j.folder, Job: j.id, Running: remains}
	if j.stopped.Load() {
		return tool.Result{
			Output: outcome.Append(output, outcome.SetAside(setAside), fmt.Sprintf("[Job %s was stopped.]", j.id)), Metadata: facts,
		}
	}
	result, note := ended.Result(facts), fmt.Sprintf("[Job %s has ended.]", j.id)
	if remains {
		note = "[The command has ended.]\n" + j.leftRunning()
	}
	result.Output = outcome.Append(result.Output, note)
	return result
}

// jobs are those of all sessions, oldest first.
type jobs struct {
	mu  sync.Mutex
	all []*job
}

func (js *jobs) add(added *job) {
	js.mu.Lock()
	defer js.mu.Unlock()
	for len(js.all) >= maxKept {
		oldest := slices.IndexFunc(js.all, func(j *job) bool { return !j.mustFinish.Load() && !j.process.Running() })
		if oldest < 0 {
			break
		}
		js.all = slices.Delete(js.all, oldest, oldest+1)
	}
	js.all = append(js.all, added)
}

// of returns the jobs of a top-level session and its children.
func (js *jobs) of(root string) []*job {
	js.mu.Lock()
	defer js.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(js.all), func(j *job) bool { return j.root != root })
}

func (js *jobs) running(root string) int {
	return len(slices.DeleteFunc(js.of(root), func(j *job) bool { return !j.process.Running() }))
}

const workspacePoll = 250 * time.Millisecond

// stopWhenRemoved stops the job when its workspace is removed, as a child agent's private
// copy is once it has been merged. Nobody would get what it did from then on.
func (j *job) stopWhenRemoved(workspace string) {
	folder, err := os.Open(workspace) // kept open, so that a new folder cannot reuse its inode
	if err != nil {
		return
	}
	go func() {
		defer folder.Close()
		original, _ := folder.Stat()
		for ; j.process.Running(); time.Sleep(workspacePoll) {
			if now, err := os.Stat(workspace); os.IsNotExist(err) || err == nil && !os.SameFile(original, now) {
				j.stopped.Store(true)
				j.process.Stop()
				return
			}
		}
	}()
}

// maxBacklog is how much of a job's newest unread output is always kept.
const maxBacklog = 512 << 10

// backlog is the output of a job that nobody has read yet. It is masked before
// it is cut anywhere, so that no part of a secret shows.
type backlog struct {
	secrets secrets.Set

	mu      sync.Mutex
	cleaner text.Cleaner
	unread  []byte
	dropped int
	read    string // the end of what has been taken
}

func (b *backlog) Write(piece []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unread = append(b.unread, b.cleaner.Clean(piece)...)
	if len(b.unread) > 2*maxBacklog {
		all := b.secrets.Mask(string(b.unread))
		kept := text.Tail(all, maxBacklog)
		b.unread = append(b.unread[:0], kept...)
		b.dropped += len(all) - len(kept)
	}
	return len(piece), nil
}

// take empties the backlog. Unless last is set, it holds back what may be the start of a secret.
func (b *backlog) take(last bool) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := b.secrets.Mask(string(b.unread))
	if b.dropped > 0 {
		taken = fmt.Sprintf("[... %d bytes were not kept ...]\n%s", b.dropped, taken)
	}
	b.unread, b.dropped = nil, 0
	if last {
		taken += b.cleaner.Flush()
	} else {
		safe := len(taken) - b.secrets.Unfinished(taken)
		taken, b.unread = taken[:safe], []byte(taken[safe:])
	}
	b.read = text.Tail(b.read+text.Tail(taken, maxRecent), maxRecent)
	return taken
}

// maxRecent is how much of a job's output a person is shown.
const maxRecent = 8 << 10

// recent returns the end of the output, and takes nothing.
func (b *backlog) recent() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	unread := b.secrets.Mask(string(b.unread))
	return text.Tail(b.read+unread[:len(unread)-b.secrets.Unfinished(unread)], maxRecent)
}
