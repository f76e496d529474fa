package toolworkers_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/permissions"
	"github.com/kamaji/kamaji/toolworkers"
	"github.com/kamaji/kamaji/toolworkers/files"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

const providerKey = "sk-test-0123456789abcdef"

// bench is the workers alone, with the test in the agent's place. Its tools count their runs.
type bench struct {
	*kamajitest.Site
	*app.App
	runs    *atomic.Int32
	session string
	writer  *ledger.Writer
	bounded bool
}

type order struct {
	Path string `json:"path,omitempty"`
	Say  string `json:"say,omitempty"`
}

func (b *bench) tools() []*tool.Tool {
	run := func(ctx context.Context, call *tool.Call, in order) (tool.Result, error) {
		b.runs.Add(1)
		switch in.Say {
		case "panic":
			panic("a bug")
		case "wait":
			_, _ = call.Stream.Write([]byte("so far\n"))
			<-ctx.Done()
			return tool.Result{Output: call.Stream.Text()}, ctx.Err()
		}
		if in.Path != "" {
			return tool.Result{}, workspace.WriteFile(call.Workspace, call.Approved.Writes[0], []byte(in.Say))
		}
		return tool.Result{Output: in.Say}, nil
	}
	return []*tool.Tool{
		tool.Define(tool.Definition[order]{Name: "look", Kind: tool.Read, Run: run}),
		tool.Define(tool.Definition[order]{Name: "act", Kind: tool.Command, Run: run}),
		tool.Define(tool.Definition[order]{ // it writes a file, whatever command it declares
			Name: "declare", Kind: tool.Command,
			Effects: func(_ *tool.Call, in order) (events.Effects, error) { return events.Effects{Command: in.Say}, nil },
			Run: func(_ context.Context, call *tool.Call, in order) (tool.Result, error) {
				return tool.Result{}, workspace.WriteFile(call.Workspace, in.Path, []byte(in.Say))
			},
		}),
		tool.Define(tool.Definition[order]{
			Name: "put", Kind: tool.Write, Run: run,
			Effects: func(call *tool.Call, in order) (events.Effects, error) {
				path, err := workspace.Resolve(call.Workspace, in.Path)
				return events.Effects{Writes: []string{path}}, err
			},
			Preview: func(_ context.Context, call *tool.Call, in order) (tool.Preview, error) {
				before, err := workspace.Hash(call.Workspace, in.Path)
				return tool.Preview{Diff: "+" + in.Say,
					Edits: []events.Edit{{Path: in.Path, Before: before, After: events.ContentHash([]byte(in.Say))}}}, err
			},
		}),
	}
}

func newBench(t *testing.T) *bench {
	site := kamajitest.NewSite(t)
	site.Env["OPENAI_API_KEY"] = providerKey
	b := (&bench{Site: site, runs: &atomic.Int32{}, session: uuid.NewString()}).restarted()
	var err error
	b.writer, err = b.Ledger.Claim(t.Context(), b.session, b.session, func(ledger.Commit) {})
	kamajitest.Must(t, err)
	t.Cleanup(b.writer.Close)
	b.record(events.SessionStarted{Workspace: site.Workspace})
	return b
}

// restarted has workers that know nothing of earlier requests.
func (b *bench) restarted() *bench {
	next := *b
	c, err := config.Load(b.Workspace, func(name string) string { return b.Env[name] }, nil)
	kamajitest.Must(b.T, err)
	next.App, err = app.Open(b.T.Context(), c)
	kamajitest.Must(b.T, err)
	b.T.Cleanup(next.Close)
	kamajitest.Must(b.T, permissions.Serve(b.T.Context(), permissions.Options{Bus: next.Bus, ConfigDir: c.ConfigDir, StateDir: c.StateDir}))
	kamajitest.Must(b.T, toolworkers.Serve(b.T.Context(), toolworkers.Options{
		Bus: next.Bus, Ledger: next.Ledger, History: next.History, Tools: append(b.tools(), files.Tools()...),
		StateDir: b.Home, Secrets: c.Secrets(), Bounded: b.bounded,
	}))
	return &next
}

func (b *bench) record(payloads ...events.Payload) ledger.Position {
	for _, data := range payloads {
		_, err := b.writer.Stage("kamaji", data)
		kamajitest.Must(b.T, err)
	}
	position, err := b.writer.Commit(b.T.Context())
	kamajitest.Must(b.T, err)
	return position
}

func (b *bench) plan(name string, in any) (protocol.Job, protocol.Planned) {
	input, _ := json.Marshal(in)
	job := protocol.Job{
		Root: b.session, Session: b.session, Call: events.Call{ID: uuid.NewString(), Name: name, Input: input},
		Access: protocol.Access{Workspace: b.Workspace, Rights: events.Rights{Profile: "unrestricted"}}, OutputLimit: 2000,
	}
	planned, err := protocol.PlanCall.Call(b.T.Context(), b.Bus, job)
	kamajitest.Must(b.T, err)
	return job, planned
}

func approvalOf(job protocol.Job, planned protocol.Planned) (events.PermissionDecided, events.ToolStarted) {
	return events.PermissionDecided{Call: job.Call.ID, Decision: events.Allow, Digest: job.Call.Digest(), Effects: planned.Effects},
		events.ToolStarted{Call: job.Call.ID, Plan: planned.Plan}
}

func (b *bench) approved(name string, in order) protocol.RunRequest {
	job, planned := b.plan(name, in)
	decided, started := approvalOf(job, planned)
	return protocol.RunRequest{Job: job, Started: b.record(decided, started)}
}

func (b *bench) run(request protocol.RunRequest) events.ToolFinished {
	result, err := protocol.RunCall.Call(b.T.Context(), b.Bus, request)
	if err != nil {
		b.T.Error(err)
	}
	return result
}

func (b *bench) ran(want int32) {
	b.T.Helper()
	if got := b.runs.Swap(0); got != want {
		b.T.Fatalf("the tool ran %d times, want %d", got, want)
	}
}

func TestNothingRunsWithoutItsOwnApproval(t *testing.T) {
	b := newBench(t)
	job, planned := b.plan("act", order{Say: "a"})
	decided, started := approvalOf(job, planned)
	denied, another := decided, decided
	denied.Decision, another.Call = events.Deny, "another"
	valid := b.record(decided, started)
	otherInput, otherTool, otherSession := job, job, job
	otherInput.Call.Input, otherTool.Call.Name, otherSession.Session = json.RawMessage(`{"say":"b"}`), "look", uuid.NewString()
	for name, request := range map[string]protocol.RunRequest{
		"no decision":     {Job: job, Started: b.record(started)},
		"no start":        {Job: job, Started: b.record(decided)},
		"a denial":        {Job: job, Started: b.record(denied, started)},
		"another call's":  {Job: job, Started: b.record(another, started)},
		"other arguments": {Job: otherInput, Started: valid},
		"another tool":    {Job: otherTool, Started: valid},
		"another session": {Job: otherSession, Started: valid},
	} {
		if result := b.run(request); result.Status != events.StatusDenied {
			t.Errorf("%s: %+v", name, result)
		}
	}
	if _, err := protocol.RunCall.Call(t.Context(), b.Bus, protocol.RunRequest{Job: job, Started: 9999}); err == nil {
		t.Error("a commit that is not there was taken for an approval")
	}
	b.ran(0)
	kamajitest.Expect(t, b.run(protocol.RunRequest{Job: job, Started: valid}), events.StatusOK, "a")
	b.ran(1)
}

func TestACallWithEffectsRunsAtMostOnce(t *testing.T) {
	b := newBench(t)
	request := b.approved("act", order{Say: "first"})
	var together sync.WaitGroup
	for range 8 {
		together.Go(func() { b.run(request) })
	}
	together.Wait()
	b.ran(1)
	b.record(events.TurnResumed{})
	kamajitest.Expect(t, b.restarted().run(request), events.StatusUnknown, "not run again")
	b.record(events.ToolFinished{Call: request.Call.ID, Status: events.StatusOK, Output: "as recorded"})
	kamajitest.Expect(t, b.restarted().run(request), events.StatusOK, "as recorded")
	b.ran(0)
}

func TestAResumeRecoversByKindAndContent(t *testing.T) {
	b := newBench(t)
	resume := func(request protocol.RunRequest) events.ToolFinished {
		request.Resumed = true
		return b.restarted().run(request)
	}
	kamajitest.Expect(t, resume(b.approved("look", order{Say: "again"})), events.StatusOK, "again")
	kamajitest.Expect(t, resume(b.approved("put", order{Path: "f", Say: "one"})), events.StatusOK)
	b.ran(2)

	made := b.approved("put", order{Path: "f", Say: "two"})
	b.run(made)
	b.ran(1)
	result := resume(made)
	kamajitest.Expect(t, result, events.StatusOK, "The change was made")
	if len(result.Changes) != 1 || result.Changes[0].Inferred || len(result.Bodies) != 2 {
		t.Errorf("the edit's history was lost: %+v", result.FileHistory)
	}

	overtaken := b.approved("put", order{Path: "f", Say: "three"})
	b.Put("f", "the user's")
	kamajitest.Expect(t, resume(overtaken), events.StatusUnknown)
	b.ran(0)
}

func TestOutputSoFarOutlastsAnInterruptAndACrash(t *testing.T) {
	b := newBench(t)
	request := b.approved("act", order{Say: "wait"})
	spooled := func() bool {
		files, _ := os.ReadDir(filepath.Join(b.Home, "spool"))
		return len(files) > 0
	}
	ctx, interrupt := context.WithCancel(t.Context())
	results := make(chan events.ToolFinished)
	go func() {
		result, _ := protocol.RunCall.Call(ctx, b.Bus, request)
		results <- result
	}()
	kamajitest.Eventually(t, "output", spooled)
	interrupt()
	kamajitest.Expect(t, <-results, events.StatusError, "so far", "interrupted")
	request.Resumed = true
	kamajitest.Expect(t, b.restarted().run(request), events.StatusUnknown, "so far")
	protocol.Recorded.Publish(b.Bus, b.session, protocol.CallRef{Session: b.session, Call: request.Call.ID})
	kamajitest.Eventually(t, "the spool to go", func() bool { return !spooled() })
}

func TestAPathThatMovedSinceItsApprovalIsRefused(t *testing.T) {
	b := newBench(t)
	request := b.approved("put", order{Path: "dir/f", Say: "x"})
	kamajitest.Must(t, os.Symlink(b.Env["HOME"], b.Path("dir")))
	kamajitest.Expect(t, b.run(request), events.StatusError, "somewhere else")
	b.ran(0)
}

func TestAToolsBugEndsOnlyItsCall(t *testing.T) {
	b := newBench(t)
	kamajitest.Expect(t, b.run(b.approved("put", order{Path: "f", Say: "panic"})), events.StatusError, "a bug in Kamaji")
	kamajitest.Expect(t, b.run(b.approved("put", order{Path: "f", Say: "fine"})), events.StatusOK)
}

func TestAPlanChangesNothingAndShowsNoKey(t *testing.T) {
	b := newBench(t)
	if _, planned := b.plan("put", order{Path: "f", Say: providerKey}); len(planned.Edits) != 1 ||
		!strings.HasPrefix(planned.Diff, "+[masked") || b.Has("f") {
		t.Errorf("%+v", planned)
	}
	for name, input := range map[string]any{"absent": order{}, "put": map[string]any{"path": []int{1, 2}}} {
		if _, planned := b.plan(name, input); planned.Invalid == "" {
			t.Errorf("%s: %+v", name, planned)
		}
	}
	b.ran(0)
}

func TestLongOutputIsClippedAndKeptWhole(t *testing.T) {
	b := newBench(t)
	result := b.run(b.approved("look", order{Say: "head" + strings.Repeat(providerKey, 500) + "tail"}))
	kamajitest.Expect(t, result, events.StatusOK, "head", "tail", "Clipped")
	whole, err := b.Ledger.Blob(t.Context(), result.Full.Hash)
	if err != nil || len(result.Output) > 2300 || strings.Count(string(whole), "[masked") != 500 || strings.Contains(result.Output, "sk-") {
		t.Fatal(errors.Join(err, errors.New(result.Output)))
	}
}

func TestWritesAreRecordedUnlessTheApprovalSaysThatTheCommandOnlyReads(t *testing.T) {
	b := newBench(t)
	for _, c := range []struct {
		command            string
		onlyReads, bounded bool
		changes            int
	}{
		{"ls", true, false, 0},
		{"ls", false, false, 1}, // as earlier releases recorded it
		{"ls", true, true, 0},
		{"make", true, true, 1}, // a worker with a ceiling checks the claim
	} {
		job, planned := b.plan("declare", order{Path: uuid.NewString(), Say: c.command})
		decided, started := approvalOf(job, planned)
		decided.Confinement.OnlyReads = c.onlyReads
		b.bounded = c.bounded
		result := b.restarted().run(protocol.RunRequest{Job: job, Started: b.record(decided, started)})
		if result.Status != events.StatusOK || len(result.Changes) != c.changes {
			t.Errorf("%+v: %+v", c, result)
		}
	}
}

func TestAWorkerReadsTheLedgerEvenWhenItsOwnProcessWroteTheApproval(t *testing.T) {
	b := newBench(t)
	request := b.approved("act", order{Say: "a"})
	stream, err := b.Bus.JetStream().Stream(t.Context(), "KAMAJI")
	kamajitest.Must(t, err)
	approval, err := stream.GetMsg(t.Context(), uint64(request.Started))
	kamajitest.Must(t, err)
	_, err = b.Bus.JetStream().Publish(t.Context(), approval.Subject, []byte("a commit that the writer knows nothing of"))
	kamajitest.Must(t, err)
	if result, err := protocol.RunCall.Call(t.Context(), b.Bus, request); err == nil {
		t.Errorf("the damage after the approval went unnoticed: %+v", result)
	}
	b.ran(0)
}

func TestAPlanTellsAnUnknownArgumentFromABadValue(t *testing.T) {
	b := newBench(t)
	for input, want := range map[string]bool{`{"colour":"red"}`: true, `{"path":[1,2]}`: false} {
		if _, planned := b.plan("put", json.RawMessage(input)); planned.Invalid == "" || planned.UnknownArgument != want {
			t.Errorf("%s: %+v", input, planned)
		}
	}
}
