package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace/copypath"
	"github.com/kamaji/kamaji/workspace/worktree"
)

// repeat makes a call again, and returns how its outcome differs.
func (e *execution) repeat(
	ctx context.Context, a *replica, call events.Call, recorded events.ToolFinished,
) (diff string, denied bool, err error) {
	if recorded.Output, err = ledger.FullOutput(ctx, recorded, e.recording.Blob); err != nil {
		return "", false, err
	}
	jobsWrote := e.jobsWrote
	now, err := e.follow(ctx, a, call, recorded)
	if err != nil {
		return "", false, err
	}
	e.outputIDs = append(e.outputIDs, recorded.OutputID(), now.OutputID())
	plan, denied := a.starts[recorded.Call].Plan, now.Status == events.StatusDenied
	if j := e.jobs.find(recorded.Job.ID); !denied && (j != nil || recorded.Job.ID+now.Job.ID != "") {
		if j == nil {
			j = &job{recordedID: recorded.Job.ID, id: now.Job.ID}
			e.jobs = append(e.jobs, j)
		}
		recorded, now = j.take(recorded, now)
		jobsWrote = true
	}
	// What a job wrote is reported by the next call that may change files.
	e.jobsWrote = e.jobs.anyRunning() || jobsWrote && (recorded.Snapshots.After == "" || now.Snapshots.After == "")
	return e.compare(ctx, a, plan, recorded, now, jobsWrote), denied, nil
}

// follow makes a call and, if its job had ended by then, waits for that.
func (e *execution) follow(ctx context.Context, a *replica, call events.Call, recorded events.ToolFinished) (events.ToolFinished, error) {
	if j := e.jobs.find(recorded.Job.ID); j != nil && j.id == "" {
		return j.latest, nil
	}
	now, err := e.call(ctx, a, call)
	if err == nil && now.Status == events.StatusError && strings.HasPrefix(now.Output, protocol.HeldPrefix) {
		now, err = e.call(ctx, a, call) // as the recorded model did, if it was held too
	}
	if err != nil || !now.Job.Running || recorded.Job.Running || recorded.ExitCode == nil {
		return now, err
	}
	wait := json.RawMessage(fmt.Sprintf(`{"id":%q,"wait":%d}`, now.Job.ID, maxJobWait/time.Second))
	rest, err := e.call(ctx, a, events.Call{ID: call.ID + "-end", Name: protocol.ToolJob, Input: wait})
	return followedBy(now, rest), err
}

// maxJobWait bounds the wait for a job that takes longer than it did.
const maxJobWait = time.Minute

// followedBy joins two results of one job.
func followedBy(first, next events.ToolFinished) events.ToolFinished {
	next.Output, next.Changes = first.Output+"\n"+next.Output, slices.Concat(first.Changes, next.Changes)
	return next
}

func (e *execution) compare(ctx context.Context, a *replica, plan events.Plan, recorded, now events.ToolFinished, jobsWrote bool) string {
	used := accessOf(plan)
	c := comparison{
		listsBranch: used.listsBranch,
		recordedAt:  pathsOf(a.recorded.Workspace, a.recorded.Origin, a.top),
		nowAt:       pathsOf(a.workspace, e.Origin, worktree.Find(a.workspace).Top),
		remade: func(ids []string) []string {
			old := worktree.ExistingObjects(ctx, worktree.Find(e.Origin), ids)
			return slices.DeleteFunc(worktree.ExistingObjects(ctx, worktree.Find(a.workspace), ids), func(id string) bool {
				return slices.Contains(old, id)
			})
		},
	}
	files := fileComparison{
		comparison: c, workspace: a.workspace, recordedText: e.recordedText, nowText: e.nowText,
		named: plan.Effects.Writes, onlyNamed: jobsWrote,
	}
	files.exact = used.onlyContent && !slices.ContainsFunc(used.reads, e.outputs.holds)
	ofFiles, varied := files.compare(ctx, recorded.FileHistory, now.FileHistory)
	if !files.exact {
		e.outputs = append(e.outputs, slices.DeleteFunc(slices.Concat(varied, used.writes), func(name string) bool {
			return name == "" || name == "/dev/null"
		})...)
	}
	c.exact = e.outputs.isExact(used, recorded, now)
	_, toRecorded := e.jobs.renamers()
	was, is := c.normalize(shown(recorded), toRecorded.Replace(shown(now)))
	if now.Status == events.StatusDenied {
		ofFiles = ""
	}
	return diffOf("", was, is) + ofFiles
}

// pathsOf lists the paths of a workspace, and then of the top of its working tree. A copy goes by its origin's too.
func pathsOf(workspace, origin, top string) []string {
	return []string{workspace, origin, top, copypath.Of(workspace, origin).Original}
}

// call makes a turn of one call, through the loop, the policy and the workers. The result has all of its output.
func (e *execution) call(ctx context.Context, a *replica, call events.Call) (events.ToolFinished, error) {
	places := map[string]string{e.Origin: e.Scratch.Workspace}
	for _, other := range e.sessions {
		places[other.recorded.Workspace] = other.workspace
	}
	if origin := a.recorded.Origin; origin != "" { // in a copy, the original's path meant the copy
		places[origin] = a.workspace
	}
	toNow, _ := e.jobs.renamers()
	call.Input = json.RawMessage(toNow.Replace(string(relocate(call.Input, places))))
	if a.starts[call.ID].Tool == protocol.ToolOutput { // an output's id follows from its content, which may vary
		call.Input = json.RawMessage(strings.NewReplacer(e.outputIDs...).Replace(string(call.Input)))
	}
	request := protocol.TurnRequest{
		Session: a.id, Workspace: a.workspace, Origin: e.Origin, Settings: events.Settings{Rights: e.Rights},
		Goal: events.GoalCalls, Calls: []events.Call{call}, Client: a.client,
	}
	if a.hasModel {
		request.Goal, request.Settings.Model, request.Message.Text, request.Calls = events.GoalAnswer, modelName(a.window), "Go on.", nil
		e.ScriptedModel.swap(call)
	}
	outcome, err := e.Client.Run(ctx, request)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return events.ToolFinished{}, err
	}
	result, err := e.result(ctx, a)
	if err == nil && result.Call == "" {
		err = fmt.Errorf("%s could not be called again: %s", call.Name, outcome.Message)
	}
	return result, err
}

// result reads the first of a session's latest turn. The turn may have waited for that call's job too.
func (e *execution) result(ctx context.Context, a *replica) (result events.ToolFinished, _ error) {
	err := e.Ledger.Read(ctx, ledger.Session(a.id).After(a.read), func(commit ledger.Commit) (err error) {
		for _, event := range commit.Events {
			e.nowText.Add(event)
			finished, ok := event.Data.(events.ToolFinished)
			if finished.Output, err = ledger.FullOutput(ctx, finished, e.Ledger.Blob); err != nil {
				return err
			}
			if ok && result.Call == "" {
				result = finished
			} else if finished.Job.ID != "" && finished.Job.ID == result.Job.ID {
				result = followedBy(result, finished)
			}
		}
		a.read = commit.Position
		return nil
	})
	return result, err
}
