package toolworkers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/project"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace/copypath"
	"github.com/kamaji/kamaji/workspace/pathglob"
	"github.com/kamaji/kamaji/workspace/sandbox"
	"github.com/kamaji/kamaji/workspace/secrets"
)

const maxDiff = 256 << 10

func (s *service) newCall(ctx context.Context, job protocol.Job) *tool.Call {
	return &tool.Call{
		Temporary: sync.OnceValue(func() sandbox.Temporary { return s.temporary(ctx, job) }),
		Workspace: job.Access.Workspace, Origin: job.Access.Origin, Root: job.Root, Session: job.Session, ID: job.Call.ID,
		ForPerson: job.ForPerson, Scripted: job.Scripted, OutputLimit: job.OutputLimit, Secrets: s.Secrets,
		Seen: job.Seen, Check: job.Check, RunsCheck: job.RunsCheck,
	}
}

func (s *service) plan(ctx context.Context, job protocol.Job) (planned protocol.Planned, _ error) {
	defer func() {
		if fault := recover(); fault != nil {
			planned.Invalid = panicError(job.Call.Name, fault).Error()
		}
	}()
	setting := s.newCall(ctx, job)
	t, bound, err := s.registry.bind(setting, job.Call)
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
	if job.Hooked {
		for _, target := range hookTargets(setting, t, bound) {
			planned.HookTargets = append(planned.HookTargets, target.HookTarget)
		}
	}
	if root := job.Access.Workspace; !job.Scripted && !job.RunsCheck {
		planned.Instructions = project.InstructionsAlong(root, project.Reached(root, bound.Plan.Effects, job.Call.Input))
	}
	planned.MountsCopy = copypath.Of(job.Access.Workspace, job.Access.Origin).Mounts()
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

// hidden returns the files that an agent may not read without asking. On an error it hides everything.
func (s *service) hidden(ctx context.Context, access protocol.Access) protocol.Hidden {
	hidden, err := protocol.ListHidden.Call(ctx, s.Bus, access)
	if err != nil {
		return protocol.Hidden{Inside: []string{"**"}, Outside: []string{"/**"}, Denied: []string{"**"}}
	}
	return hidden
}

// hiddenFromHistory returns the patterns of the files whose content a call must not bring
// into the ledger. Permission to write a file is not permission to read it.
func (s *service) hiddenFromHistory(ctx context.Context, job protocol.Job, approved events.Effects) []string {
	patterns := s.hidden(ctx, job.Access).Inside
	for _, file := range approved.Reads {
		if len(patterns) > 0 && slices.Contains(approved.Writes, file) {
			patterns = append(patterns, "!"+pathglob.Quote(file))
		}
	}
	return patterns
}

// questionDiff returns what a question shows of an edit. A question is recorded before
// it is answered, so of a hidden file it shows only what the model wrote.
func (s *service) questionDiff(ctx context.Context, job protocol.Job, effects events.Effects, preview tool.Preview) string {
	existing := slices.DeleteFunc(slices.Clone(effects.Writes), func(file string) bool {
		return slices.ContainsFunc(preview.Edits, func(edit events.Edit) bool { return edit.Path == file && edit.Before == "" })
	})
	if preview.Diff == "" || len(existing) == 0 {
		return preview.Diff
	}
	at := slices.IndexFunc(existing, s.hidden(ctx, job.Access).Matcher(job.Access.Workspace))
	if at < 0 {
		return preview.Diff
	}
	return paths.Show(existing[at]) + " is protected, so its content is not shown. The call gives:\n" + listArguments(job.Call.Input)
}

func listArguments(input json.RawMessage) string {
	var arguments map[string]json.RawMessage
	if json.Unmarshal(input, &arguments) != nil {
		return string(input) + "\n"
	}
	var listed strings.Builder
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		value := string(arguments[name])
		_ = json.Unmarshal(arguments[name], &value) // a value that is not a string stays JSON
		fmt.Fprintf(&listed, "%s: %s\n", name, strings.ReplaceAll(strings.TrimSuffix(value, "\n"), "\n", "\n  "))
	}
	return listed.String()
}
