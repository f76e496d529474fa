package toolworkers

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace/copypath"
	"github.com/kamaji/kamaji/workspace/sandbox"
	"github.com/kamaji/kamaji/workspace/secrets"
)

// maxDiff bounds the diff that a question or a result carries.
const maxDiff = 256 << 10

func (s *service) newCall(ctx context.Context, job protocol.Job) *tool.Call {
	return &tool.Call{
		Temporary: sync.OnceValue(func() sandbox.Temporary { return s.temporary(ctx, job) }),
		Workspace: job.Standing.Workspace, Origin: job.Standing.Origin, Root: job.Root, Session: job.Session, ID: job.Call.ID,
		ForPerson: job.ForPerson, Scripted: job.Scripted, OutputLimit: job.OutputLimit, Secrets: s.Secrets,
		Seen: job.Seen, Check: job.Check, Judging: job.Judging,
	}
}

func (s *service) plan(ctx context.Context, job protocol.Job) (planned protocol.Planned, _ error) {
	defer func() {
		if fault := recover(); fault != nil {
			planned.Invalid = panicError(job.Call.Name, fault).Error()
		}
	}()
	t, bound, err := s.registry.bind(s.newCall(ctx, job), job.Call)
	if t != nil {
		planned.Tool, planned.Aliases = t.Name, t.Aliases
	}
	if err != nil {
		planned.Invalid = text.Clip(err.Error(), job.OutputLimit)
		planned.UnknownArgument = errors.Is(err, tool.ErrUnknownArgument)
		return planned, nil
	}
	if protocol.IsExternal(t.Name) && s.Secrets.HasMask(string(job.Call.Input)) {
		planned.Invalid = "not run: the arguments hold " + secrets.MaskPrefix + "...], which only stands in for a secret, " +
			"and would take its place in whatever is written. Leave that part out"
		return planned, nil
	}
	planned.Plan = bound.Plan
	planned.MountsCopy = copypath.Of(job.Standing.Workspace, job.Standing.Origin).Mounts()
	if bound.Run == nil {
		planned.Hosted = bound.Input
	}
	if bound.Preview != nil {
		preview, err := bound.Preview(ctx)
		if err != nil {
			planned.ContentFree = errors.As(err, &tool.ContentFreeError{})
			planned.Problem = text.Clip(s.Secrets.Mask(s.withSandboxTmp(job, err.Error())), job.OutputLimit)
		}
		planned.Diff = text.Clip(s.Secrets.Mask(s.questionDiff(ctx, job, bound.Plan.Effects, preview)), maxDiff)
		planned.Edits = preview.Edits
	}
	return planned, nil
}

// panicError reports a tool's panic, which must not end every session in the process.
func panicError(name string, fault any) error {
	return fmt.Errorf("%s failed on a bug in Kamaji (%v); do the work another way", name, fault)
}
