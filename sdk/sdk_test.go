package sdk_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/sdk"
)

// The test binary is a worker when it is started under this name.
const workerName = "worker"

func TestMain(m *testing.M) {
	if os.Args[0] == workerName {
		log.Fatal(sdk.Worker{Tools: tools(), Ready: func() { log.Print("ready") }}.Serve(context.Background()))
	}
	os.Exit(m.Run())
}

type (
	none  struct{}
	order struct {
		Item  string   `json:"item" jsonschema:"what to brew"`
		Count int64    `json:"count,omitempty"`
		With  []string `json:"with,omitempty"`
	}
)

// wait notes each run in a file, and ends when another appears.
func wait(ctx context.Context, call sdk.Call, _ none) (string, error) {
	runs, _ := os.ReadFile(filepath.Join(call.Workspace, "runs"))
	if err := os.WriteFile(filepath.Join(call.Workspace, "runs"), append(runs, 'x'), 0o644); err != nil {
		return "", err
	}
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(call.Workspace, "go")); err == nil {
			return "went", nil
		}
	}
	return "so far", ctx.Err()
}

func tools() []sdk.Tool {
	simple := func(name string, timeout time.Duration, run func(context.Context, sdk.Call, none) (string, error)) sdk.Tool {
		return sdk.Func[none]{Name: name, Description: "For tests.", Timeout: timeout, Run: run}
	}
	return []sdk.Tool{
		sdk.Func[order]{Name: "brew", Description: "Make a pot of tea.",
			Run: func(_ context.Context, _ sdk.Call, in order) (string, error) {
				if in.Item == "coffee" {
					return "", errors.New("this is a teapot")
				}
				return fmt.Sprint(in.Count, " ", in.Item, in.With), nil
			}},
		simple("wait", 0, wait),
		simple("slow", time.Second, wait),
		simple("stuck", 0, func(_ context.Context, call sdk.Call, _ none) (string, error) {
			return wait(context.Background(), call, none{})
		}),
		simple("panic", 0, func(context.Context, sdk.Call, none) (string, error) { panic("a bug") }),
	}
}

// start runs a worker's program until the test ends, and returns when it is ready.
func start(site *kt.Site, program string) *exec.Cmd {
	worker := exec.Command(program)
	worker.Args[0], worker.Env = workerName, site.Environ()
	stderr, err := worker.StderrPipe()
	kt.Must(site.T, err)
	kt.Must(site.T, worker.Start())
	site.T.Cleanup(func() { _, _ = worker.Process.Kill(), worker.Wait() })
	if line, _ := bufio.NewReader(stderr).ReadString('\n'); !strings.HasSuffix(line, "ready\n") {
		site.T.Fatalf("the worker said %q", line)
	}
	return worker
}

func newSite(t *testing.T) (*kt.Site, *exec.Cmd) {
	t.Parallel()
	self, err := os.Executable()
	kt.Must(t, err)
	site := kt.NewSite(t)
	return site, start(site, self)
}

// begin makes a call, and returns a function that waits for its result.
func begin(ctx context.Context, k *kt.Kamaji, name string) func() events.ToolFinished {
	request := k.Turn(k.NewSession(), events.GoalCalls)
	request.Calls = []events.Call{{Name: name, Input: []byte("{}")}}
	var outcome protocol.Outcome
	ended := make(chan error, 1)
	go func() {
		var err error
		outcome, err = protocol.RunTurn.Call(ctx, k.Bus, request)
		ended <- err
	}()
	return func() events.ToolFinished {
		kt.Must(k.T, <-ended)
		return outcome.Results[0]
	}
}

func awaitRuns(site *kt.Site, n int) {
	kt.Eventually(site.T, "the tool to run", func() bool { return len(site.Get("runs")) >= n })
}

func TestAgentsInAnyProcessFindAndCallATool(t *testing.T) {
	site, _ := newSite(t)
	for range 2 {
		k := site.Play(scripted.Use("tool_search", `{"query":"tea"}`),
			scripted.Use("tool_run", `{"name":"worker__brew","input":{"item":"oolong","count":9007199254740993,"with":["milk"]}}`),
			scripted.Say("done"))
		session, _ := k.Run("go")
		results := kt.Of[events.ToolFinished](k.Events(session))
		kt.Expect(t, results[0], events.StatusOK, "worker__brew: Make a pot of tea.", "what to brew")
		kt.Expect(t, results[1], events.StatusOK, "9007199254740993 oolong[milk]")
	}
}

func TestHowACallEnds(t *testing.T) {
	site, _ := newSite(t)
	k := site.Start(app.Services{})
	kt.Expect(t, k.Tool("worker__panic", ""), events.StatusUnknown, "a bug")
	kt.Expect(t, k.Tool("worker__brew", `{"item":"coffee"}`), events.StatusError, "Error: this is a teapot")
	kt.Expect(t, k.Tool("worker__brew", `{"item":"tea","cups":2}`), events.StatusError, "invalid input", "cups")
	kt.Expect(t, k.Tool("worker__brew", `{}`), events.StatusError, "invalid input", "item")
	kt.Expect(t, k.Tool("worker__slow", ""), events.StatusError, "Timed out after 1s")
	long := k.Tool("worker__brew", kt.Input{"item": strings.Repeat("tea ", 300_000)})
	kt.Expect(t, long, events.StatusOK)
	if long.Full.Size < 1_200_000 {
		t.Errorf("%d bytes came back", long.Full.Size)
	}
}

func TestACallNeedsPermission(t *testing.T) {
	site, _ := newSite(t)
	site.Put("go", "")
	for _, profile := range []string{"read-only", "ask", "dev", "production"} {
		site.Flags = map[string][]string{"profile": {profile}}
		kt.Expect(t, site.Start(app.Services{}).Tool("worker__wait", ""), events.StatusDenied)
	}
	site.Flags["allow"] = []string{"tool(worker__*)"}
	result := site.Start(app.Services{}).Tool("worker__wait", "")
	kt.Expect(t, result, events.StatusOK)
	if site.Get("runs") != "x" || len(result.Changes) != 1 {
		t.Errorf("it ran %q, and the record has %+v", site.Get("runs"), result.Changes)
	}
}

func TestAnInterruptReachesTheTool(t *testing.T) {
	site, _ := newSite(t)
	ctx, interrupt := context.WithCancel(t.Context())
	result := begin(ctx, site.Start(app.Services{}), "worker__wait")
	awaitRuns(site, 1)
	interrupt()
	kt.Expect(t, result(), events.StatusError, "so far")
}

func TestAToolThatWillNotStopEndsAsUnknown(t *testing.T) {
	site, _ := newSite(t)
	ctx, interrupt := context.WithCancel(t.Context())
	result := begin(ctx, site.Start(app.Services{}), "worker__stuck")
	awaitRuns(site, 1)
	interrupt()
	kt.Expect(t, result(), events.StatusUnknown, "did not stop")
}

func TestACallOutlastsTheHostAndTheWorkerOutlastsEveryone(t *testing.T) {
	site, _ := newSite(t)
	host, k := site.Start(app.Services{}), site.Start(app.Services{})
	result := begin(t.Context(), k, "worker__wait")
	awaitRuns(site, 1)
	host.Close()
	site.Put("go", "")
	kt.Expect(t, result(), events.StatusOK, "went")
	k.Close()
	kt.Expect(t, site.Start(app.Services{}).Tool("worker__wait", ""), events.StatusOK, "went")
	if site.Get("runs") != "xx" {
		t.Errorf("two calls ran %d times", len(site.Get("runs")))
	}
}

func TestAWorkerThatDiesLeavesItsCallUnknown(t *testing.T) {
	site, worker := newSite(t)
	k := site.Start(app.Services{})
	result := begin(t.Context(), k, "worker__wait")
	awaitRuns(site, 1)
	kt.Must(t, worker.Process.Kill())
	kt.Expect(t, result(), events.StatusUnknown, "may have taken effect")
	kt.Expect(t, k.Tool("worker__wait", ""), events.StatusError, "there is no tool")
	start(site, worker.Path)
	kt.Expect(t, k.Tool("worker__brew", `{"item":"tea"}`), events.StatusOK)
}

func TestAResumeDoesNotRepeatACall(t *testing.T) {
	site, _ := newSite(t)
	crashed := site.Start(app.Services{})
	begin(t.Context(), crashed, "worker__wait")
	awaitRuns(site, 1)
	crashed.Close()
	k := site.Start(app.Services{})
	session, err := k.ToResume(t.Context(), "")
	kt.Must(t, err)
	var outcome protocol.Outcome
	kt.Eventually(t, "the session to be free", func() bool {
		outcome, err = protocol.RunTurn.Call(t.Context(), k.Bus, protocol.TurnRequest{Session: session.ID, Resume: true})
		return err == nil
	})
	kt.Expect(t, outcome.Results[0], events.StatusUnknown, "not run again")
	if site.Get("runs") != "x" {
		t.Errorf("it ran %d times", len(site.Get("runs")))
	}
}

func TestAFrozenWorkerHoldsUpOnlyItsOwnCalls(t *testing.T) {
	site, worker := newSite(t)
	kt.Must(t, worker.Process.Signal(syscall.SIGSTOP)) // it was first, and still is not the host
	k := site.Start(app.Services{})
	ctx, interrupt := context.WithCancel(t.Context())
	var results []func() events.ToolFinished
	for range 9 { // more than the commands' pool holds
		results = append(results, begin(ctx, k, "worker__wait"))
	}
	kt.Expect(t, k.Tool("tool_search", "tea"), events.StatusOK, "worker__brew")
	kt.Expect(t, k.Tool("shell_execute", "echo fine"), events.StatusOK, "fine")
	kt.Expect(t, k.Tool("worker__slow", ""), events.StatusUnknown)
	interrupt()
	for _, result := range results {
		if got := result(); got.Status == events.StatusOK {
			t.Errorf("a call to a frozen worker gave %+v", got)
		}
	}
	kt.Must(t, worker.Process.Signal(syscall.SIGCONT))
	kt.Expect(t, k.Tool("worker__brew", `{"item":"tea"}`), events.StatusOK)
	if site.Has("runs") {
		t.Error("the worker ran a call that had been given up")
	}
}

func TestStoppingAWorkerCancelsItsCallsAndWithdrawsItsTools(t *testing.T) {
	t.Parallel()
	site := kt.NewSite(t)
	k := site.Start(app.Services{})
	ctx, stop := context.WithCancel(t.Context())
	ready, ended := make(chan error, 2), make(chan error, 1)
	go func() {
		err := sdk.Worker{Home: site.Home, Tools: tools(), Ready: func() { ready <- nil }}.Serve(ctx)
		ready <- err
		ended <- err
	}()
	kt.Must(t, <-ready)
	result := begin(t.Context(), k, "worker__wait")
	awaitRuns(site, 1)
	stop()
	kt.Must(t, <-ended)
	kt.Expect(t, result(), events.StatusError, "so far")
	kt.Expect(t, k.Tool("worker__wait", ""), events.StatusError, "there is no tool")
}

func TestAMalformedWorkerIsRefused(t *testing.T) {
	site, _ := newSite(t)
	named := func(name string) sdk.Tool { return sdk.Func[none]{Name: name, Description: "A.", Run: wait} }
	for want, given := range map[string][]sdk.Tool{
		"at least one tool":        nil,
		"none that is nil":         {nil},
		"given twice":              {named("a"), named("a")},
		"lower-case letters":       {named("../A")},
		"needs a Description":      {sdk.Func[none]{Name: "a", Run: wait}},
		"another worker serves it": {named("brew")},
		`the type "object"`: {sdk.Func[string]{Name: "a", Description: "A.",
			Run: func(context.Context, sdk.Call, string) (string, error) { return "", nil }}},
		"chan": {sdk.Func[chan int]{Name: "a", Description: "A.",
			Run: func(context.Context, sdk.Call, chan int) (string, error) { return "", nil }}},
	} {
		ctx, stop := context.WithCancel(t.Context())
		if err := (sdk.Worker{Home: site.Home, Tools: given, Ready: stop}).Serve(ctx); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		stop()
	}
}
