package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/internal/refine"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const (
	jobName = "shell_job"
	// untilWait bounds a wait for a text that names no time.
	untilWait = 30 * time.Second
)

type jobInput struct {
	ID    string  `json:"id,omitempty" jsonschema:"leave out to list the jobs"`
	Wait  float64 `json:"wait,omitempty" jsonschema:"seconds to wait for it to end"`
	Until string  `json:"until,omitempty" jsonschema:"stop waiting when it prints this text"`
	Stop  bool    `json:"stop,omitempty"`
}

type listed struct {
	Job     string `json:"job"`
	Command string `json:"command"`
	Running bool   `json:"running"`
}

// jobTool needs no permission: it reaches only what the session was allowed to start.
func (s *Shell) jobTool() *tool.Tool {
	return tool.Define(tool.Definition[jobInput]{
		Name: jobName, Family: family, Kind: tool.Self,
		Description: "Read a background job's new output, wait for it, stop it, or list the jobs.",
		Refine:      refine.Range("wait", 0, maxSeconds),
		Synonyms: map[string]string{
			"job": "id", "timeout": "wait", "kill": "stop", "job_id": "id",
			"bash_id": "id", "shell_id": "id", "timeout_ms": "wait_ms", "wait_ms": "wait_ms",
		},
		Adapt:    func(given tool.Arguments) error { return adaptSeconds(given, "wait", "wait_ms") },
		FromText: func(id string) (jobInput, error) { return jobInput{ID: strings.TrimSpace(id)}, nil },
		Subject:  func(in jobInput) string { return in.ID },
		Run:      s.runJobTool,
	})
}

func (s *Shell) runJobTool(ctx context.Context, call *tool.Call, in jobInput) (tool.Result, error) {
	own := s.jobs.of(call.Root)
	if in.ID == "" {
		if in != (jobInput{}) {
			return list(own), errors.New("give the id of the job")
		}
		return list(own), nil
	}
	i := slices.IndexFunc(own, func(j *job) bool { return j.id == in.ID })
	if i < 0 {
		result, id := list(own), text.OneLine(in.ID, 40)
		result.Follows.ID = id // what it changed before a crash may still be on record
		return result, fmt.Errorf("this session has no job %q. "+
			"If it had, the job ended with Kamaji and its outcome is unknown: check what it did before you start it again", id)
	}
	// A wait that ends early stops nothing, so the shorter interpretation is safe.
	j, wait := own[i], cmp.Or(asMilliseconds(call, in.Wait), seconds(in.Wait))
	if wait == 0 && in.Until != "" {
		wait = untilWait
	}
	j.watch(ctx, call, wait, in.Until)
	if in.Stop && ctx.Err() == nil && j.process.Running() {
		j.stopped.Store(true)
		j.process.Stop()
	}
	return j.report(call, nil), ctx.Err()
}

func list(jobs []*job) tool.Result {
	rows := make([]listed, len(jobs))
	lines := make([]string, len(jobs))
	for i, j := range jobs {
		rows[i] = listed{Job: j.id, Command: text.OneLine(j.command, 200), Running: j.process.Running()}
		state := "ended"
		if rows[i].Running {
			state = "running"
		}
		lines[i] = fmt.Sprintf("%s  %-7s  %s", j.id, state, rows[i].Command)
	}
	if len(jobs) == 0 {
		lines = []string{"There are no jobs."}
	}
	return tool.Result{Output: strings.Join(lines, "\n"), Metadata: struct {
		Jobs []listed `json:"jobs"`
	}{rows}}
}
