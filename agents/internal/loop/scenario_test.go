package loop_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models"
)

var update = flag.Bool("update", false, "rewrite what the scenarios expect")

// A scenario is what happens to a session, a line at a time. Under each line,
// indented, stands what the loop makes of it. A call's input is its effects, and
// one with "ask":true is a question.
func TestScenarios(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no scenarios")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			s := scenario{t: t, now: time.Date(2026, 1, 1, 9, 0, 0, 0, time.UTC)}
			s.apply(events.SessionStarted{Workspace: "/w"}, events.ContextSet{Model: "m", Window: 1000, System: "rules"})
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, " ") {
					s.out.WriteString(line)
					s.play(strings.TrimSpace(line))
				}
			}
			if got := s.out.String(); *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got != string(want) {
				t.Errorf("it now goes like this; if that is right, run with -update:\n%s", got)
			}
		})
	}
}

type scenario struct {
	t         *testing.T
	state     loop.State
	rederiver loop.Rederiver
	out       strings.Builder
	now       time.Time
	settings  events.Settings
}

func (s *scenario) apply(payloads ...events.Payload) {
	for _, data := range payloads {
		event, err := events.Seal(events.Header{Session: "s", Seq: s.state.Seq + 1, Time: s.now}, data, s.state.Hash)
		if err == nil {
			err = s.rederiver.Apply(event)
		}
		if err != nil {
			s.t.Fatalf("%s%v", &s.out, err)
		}
		s.state.Apply(event)
	}
}

func (s *scenario) record(payloads ...events.Payload) {
	for _, data := range payloads {
		fmt.Fprintf(&s.out, "  %s %s\n", data.EventType(), brief(data))
		s.apply(data)
	}
}

func brief(data events.Payload) string {
	switch data := data.(type) {
	case events.ToolStarted:
		return data.Call
	case events.ToolDeferred:
		return data.Call
	case events.PermissionRequested:
		return data.Call
	case events.PermissionDecided:
		return data.Call + " " + string(data.Decision)
	case events.ToolFinished:
		return fmt.Sprintf("%s %s: %s", data.Call, data.Status, data.Output)
	case events.ModelFailed:
		return fmt.Sprintf("%s, attempt %d, retried %t: %s", data.Kind, data.Attempt, data.RetryInMS > 0, data.Message)
	}
	encoded, _ := events.Encode(data)
	return string(encoded)
}

func (s *scenario) play(line string) {
	verb, rest, _ := strings.Cut(line, " ")
	first, second, _ := strings.Cut(rest, " ")
	switch verb {
	case "", "#":
		return
	case "user":
		s.apply(events.TurnStarted{Goal: events.GoalAnswer, LoopVersion: loop.Version, Settings: s.settings},
			events.UserMessage{Text: rest})
	case "long-user":
		s.apply(events.TurnStarted{Goal: events.GoalAnswer, LoopVersion: loop.Version},
			events.UserMessage{Text: strings.Repeat("word ", 1000)})
	case "released-user":
		s.apply(events.TurnStarted{Goal: events.GoalAnswer}, events.UserMessage{Text: rest})
	case "flawed":
		s.apply(events.ModelReplied{Flaw: events.Flaw(first), Text: second, Request: s.state.RequestDigest()})
	case "job":
		s.apply(events.ToolFinished{Call: first, Status: events.StatusOK, Output: second, Job: events.JobStatus{
			ID: "j1", Running: second == "running", MustFinish: true,
		}})
	case "steer":
		s.apply(events.UserMessage{Text: rest, Steering: true})
	case "reply":
		s.apply(events.ModelReplied{Stop: events.Stop(first), Text: second, Reasoning: "signed", Request: s.state.RequestDigest()})
	case "calls":
		s.apply(events.ModelReplied{Calls: s.state.NameCalls(parseCalls(rest)), Request: s.state.RequestDigest()})
	case "result":
		s.apply(events.ToolFinished{Call: first, Status: events.StatusOK, Output: second})
	case "long-result":
		s.apply(events.ToolFinished{Call: first, Status: events.StatusOK, Output: strings.Repeat("x", 2400)})
	case "answer":
		s.record(s.state.Answered(first, protocol.Resolution{Decision: events.Decision(second), By: events.ByUser})...)
	case "fail":
		s.record(s.state.Failed(models.Failure{Kind: events.FailureKind(first), Message: second}))
	case "models":
		s.settings = events.Settings{Model: first, Fallback: strings.Fields(second), WaitMinutes: 360}
		return
	case "after":
		passed, _ := time.ParseDuration(rest)
		s.now = s.now.Add(passed)
		return
	case "down", "quota": // with the wait that the provider names, if any
		failure := models.Failure{Kind: events.FailurePassing, Message: verb, Unavailable: true}
		if verb == "quota" {
			failure.Kind = events.FailurePermanent
		}
		failure.RetryAfter, _ = time.ParseDuration(rest)
		s.record(s.state.Failed(failure))
	case "switch": // with the problem, if the model cannot be opened
		change := s.state.Next()[0].(loop.Switch).ModelSwitched
		change.Problem = rest
		s.record(change)
	case "wait":
		fmt.Fprintf(&s.out, "  %s\n", s.state.Wait().For)
		return
	case "summary":
		s.apply(s.state.Next()[0].(loop.Compact).Finish(events.ModelReplied{Text: rest}))
	case "interrupt":
		s.apply(events.TurnInterrupted{})
	case "resume":
		s.apply(events.TurnResumed{})
	case "history":
		for _, message := range s.state.History {
			fmt.Fprintf(&s.out, "  %s %.200q, %d bytes, reasoning=%t\n", message.Role, message.Text,
				len(message.Text), message.Reasoning != "")
		}
		return
	default:
		s.t.Fatalf("unknown line %q", line)
	}
	s.advance()
}

// parseCalls reads calls written as ID=ARGUMENTS.
func parseCalls(line string) []events.Call {
	var calls []events.Call
	for _, word := range strings.Fields(line) {
		id, arguments, _ := strings.Cut(word, "=")
		calls = append(calls, models.NewCall(id, "tool", arguments))
	}
	return calls
}

func (s *scenario) advance() {
	for due := s.state.Next(); len(due) > 0; due = s.state.Next() {
		switch action := due[0].(type) {
		case loop.Record:
			s.record(action.Event)
		case loop.Prepare:
			s.prepare(action.Call)
		default:
			for _, action := range due {
				fmt.Fprintf(&s.out, "  -> %s\n", loop.Describe(action))
			}
			return
		}
	}
}

func (s *scenario) prepare(call *loop.Call) {
	var input struct {
		events.Effects
		Ask bool
	}
	if err := json.Unmarshal(call.Input, &input); err != nil {
		s.t.Fatal(err)
	}
	planned, verdict := protocol.Planned{Plan: events.Plan{Effects: input.Effects}}, protocol.Verdict{Action: protocol.ActionAllow}
	if input.Ask {
		verdict.Action = protocol.ActionAsk
	}
	if settled := s.state.Planned(call, planned); settled != nil {
		s.record(settled)
		return
	}
	s.record(loop.Judged(call, planned, verdict)...)
}
