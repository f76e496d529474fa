package agents_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/agents/workflow"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

func TestIndependentStepsRunTogether(t *testing.T) {
	t.Parallel()
	k, _ := start(t, silent)
	outcome, _ := finish(k, flowRequest(k, `steps:
  - {id: left, tool: shell_execute, input: {command: "touch l; until [ -f r ]; do sleep 0.01; done; echo L", timeout: 120}}
  - {id: right, tool: shell_execute, input: {command: "touch r; until [ -f l ]; do sleep 0.01; done; echo R", timeout: 120}}
  - {id: both, needs: [left, right], tool: file_write, input: {file_path: out, content: "{{ steps.left.output }}{{ steps.right.output }}"}}
`, nil), events.ReasonDone)
	equal(t, "the joined outputs", k.Get("out"), "LR")
	contains(t, outcome.Answer, "out")
}

func TestAgentStepsThatWriteTogetherAreMerged(t *testing.T) {
	t.Parallel()
	both := together(2)
	k, _ := start(t, cast{"ALPHA": both(steps(write("a", "A"), say("first"))), "BRAVO": both(steps(write("b", "B"), say("second")))}.script)
	outcome, _ := finish(k, flowRequest(k,
		"steps:\n  - {id: a, agent: kamaji, prompt: ALPHA}\n  - {id: b, agent: writer, prompt: BRAVO}\n", nil), events.ReasonDone)
	equal(t, "the files", k.Get("a")+k.Get("b"), "AB")
	equal(t, "the answer", outcome.Answer, "## a\nfirst\n\n## b\nsecond")
}

func TestAFailedStepStopsAWorkflowUnlessItMayFail(t *testing.T) {
	t.Parallel()
	k, _ := start(t, silent)
	outcome, _ := finish(k, flowRequest(k, `steps:
  - {id: soft, may_fail: true, tool: shell_execute, input: {command: false}}
  - {id: hard, needs: soft, tool: shell_execute, input: {command: "echo soft={{ steps.soft.status }}; exit 3"}}
  - {id: late, needs: hard, tool: shell_execute, input: {command: touch late}}
`, nil), events.ReasonError)
	contains(t, outcome.Message, "the step hard (line 3)", "soft=error", "1 of 3 steps were not run")
	equal(t, "the late step ran", k.Has("late"), false)
}

func TestStepsAreHeldToThePermissions(t *testing.T) {
	t.Parallel()
	k, _ := start(t, silent, flag("profile", "ask"))
	outcome, _ := finish(k, flowRequest(k, "steps: [{id: a, may_fail: true, tool: shell_execute, input: {command: touch f}}]", nil),
		events.ReasonError)
	contains(t, outcome.Message, "denied")
	equal(t, "it ran", k.Has("f"), false)
}

func TestAStepThatCouldNeverRunIsRefusedBeforeAnyDoes(t *testing.T) {
	t.Parallel()
	k, _ := start(t, silent)
	for step, want := range map[string]string{
		`tool: no_such_tool`:        "no_such_tool",
		`agent: nobody, prompt: hi`: `no agent "nobody"`,
		`tool: view, input: {file_path: "{{ steps.a.output }}", colour: red}`: `"colour"`,
	} {
		request := flowRequest(k, "steps:\n  - {id: a, tool: shell_execute, input: {command: touch ran}}\n  - {id: "+
			"b, needs: a, "+step+"}\n", nil)
		_, err := protocol.RunTurn.Call(t.Context(), k.Bus, request)
		contains(t, fmt.Sprint(err), "line 3", want)
	}
	equal(t, "a step ran", k.Has("ran"), false)
}

func TestTheBuiltInWorkflowsRun(t *testing.T) {
	t.Parallel()
	k, _ := start(t, steps(say("my findings")), flag("check", "echo checked"))
	equal(t, "git init", k.Tool("shell_execute", "git init -q").Status, events.StatusOK)
	library := workflow.List(k.Home, k.Config.Trust())
	for name, c := range map[string]struct {
		inputs map[string]string
		want   string
	}{"review": {nil, "my findings"}, "fix-bug": {map[string]string{"bug": "it is wrong"}, "checked"}} {
		flow, err := library.Find(name)
		must(t, err)
		request := k.Turn(k.NewSession(), events.GoalWorkflow)
		request.Workflow, err = flow.Start(c.inputs)
		must(t, err)
		outcome, _ := finish(k, request, events.ReasonDone)
		contains(t, outcome.Answer, c.want)
	}
}

func TestAWorkflowsConflictNamesNoToolOfAnAgent(t *testing.T) {
	t.Parallel()
	both := together(2)
	k, _ := start(t, cast{"ALPHA": both(steps(write("f", "A"), say("first"))), "BRAVO": both(steps(write("f", "B"), say("second")))}.script)
	const source = "steps:\n  - {id: a, agent: kamaji, prompt: ALPHA}\n  - {id: b, agent: kamaji, prompt: BRAVO}\n"
	outcome, _ := finish(k, flowRequest(k, source, nil), events.ReasonError)
	contains(t, outcome.Message, "CONFLICT", "kamaji diff")
	equal(t, "it names agent_manager", strings.Contains(outcome.Message, "agent_manager"), false)
}
