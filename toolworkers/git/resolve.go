package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/git/internal/conflict"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/program"
	"github.com/kamaji/kamaji/toolworkers/internal/refine"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

type resolveAllInput struct {
	Strategy conflict.Strategy `json:"strategy,omitempty" jsonschema:"side to keep; default both, ours first"`
}

type resolveInput struct {
	Path     string            `json:"path"`
	Strategy conflict.Strategy `json:"strategy,omitempty" jsonschema:"side to keep; default both, ours first"`
	Conflict int               `json:"conflict,omitempty" jsonschema:"just this one of those that are left, from 1"`

	everywhere bool
}

type resolveSummary struct {
	Resolved   []string `json:"resolved"`
	Unresolved []string `json:"unresolved"`
}

var strategies = refine.Enum("strategy", "both", "ours", "theirs")

func (t tools) resolveConflicts() *tool.Tool {
	everywhere := func(in resolveAllInput) resolveInput {
		return resolveInput{Path: ".", Strategy: in.Strategy, everywhere: true}
	}
	return tool.Define(tool.Definition[resolveAllInput]{
		Name: "git_resolve_conflicts", Family: family, Kind: tool.Write,
		Description: "Resolve the merge conflicts in every file by keeping both sides, ours or theirs. It stages nothing.",
		Refine:      strategies,
		FromText: func(text string) (resolveAllInput, error) {
			return resolveAllInput{Strategy: conflict.Strategy(strings.ToLower(strings.TrimSpace(text)))}, nil
		},
		Subject: func(in resolveAllInput) string { return string(in.Strategy) },
		Effects: t.resolveAllEffects,
		Preview: func(ctx context.Context, call *tool.Call, in resolveAllInput) (tool.Preview, error) {
			return t.previewResolve(ctx, call, everywhere(in))
		},
		Run: func(ctx context.Context, call *tool.Call, in resolveAllInput) (tool.Result, error) {
			return t.runResolve(ctx, call, everywhere(in))
		},
	})
}

// resolveAllEffects names each conflicted file, so that rules judge the files
// that change and not the whole workspace.
func (t tools) resolveAllEffects(call *tool.Call, _ resolveAllInput) (events.Effects, error) {
	effects := events.Effects{Reads: []string{"."}}
	r, err := t.read(context.Background(), call.Workspace)
	if err != nil {
		return effects, nil // the call may have to wait for the command that makes the repository
	}
	files, err := r.unmerged(context.Background(), ".")
	for _, file := range files {
		effects.Writes = append(effects.Writes, file.path)
	}
	effects.Reads = append(effects.Reads, effects.Writes...)
	return effects, err
}

func (t tools) conflictResolve() *tool.Tool {
	return tool.Define(tool.Definition[resolveInput]{
		Name: "git_conflict_resolve", Family: family, Kind: tool.Write,
		Description: "Resolve the merge conflicts in one file, or just one of them, " +
			"by keeping both sides, ours or theirs. It stages nothing.",
		Refine:   strategies.And(refine.Min(1, "conflict")),
		Synonyms: paths.Synonyms("path"),
		FromText: func(text string) (resolveInput, error) { return resolveInput{Path: strings.TrimSpace(text)}, nil },
		Subject:  func(in resolveInput) string { return in.Path + " " + string(in.Strategy) },
		Effects: func(call *tool.Call, in resolveInput) (events.Effects, error) {
			path, err := resolveFile(call, in.Path)
			return events.Effects{Reads: []string{path}, Writes: []string{path}}, err
		},
		Preview: t.previewResolve,
		Run:     t.runResolve,
	})
}

type resolution struct {
	path            string
	before, after   string
	resolved, total int   // conflicts
	problem         error // why it is left as it is
}

func (r resolution) diff() string {
	return workspace.Diff(paths.Show(r.path), []byte(r.before), append([]byte{}, r.after...))
}

func (t tools) resolutions(ctx context.Context, call *tool.Call, in resolveInput) ([]resolution, error) {
	path, err := resolveFile(call, in.Path)
	if err != nil {
		return nil, err
	}
	r, err := t.read(ctx, call.Workspace)
	if err != nil {
		return nil, err
	}
	files, err := r.unmerged(ctx, path)
	if err != nil {
		return nil, err
	}
	if !in.everywhere && (len(files) != 1 || files[0].path != path) {
		return nil, fmt.Errorf("%s is not a file with a merge conflict; git_conflict_list names those", paths.Show(in.Path))
	}
	planned := make([]resolution, len(files))
	for i, u := range files {
		file, err := r.load(ctx, call, u)
		chosen := file.Conflicts
		switch {
		case err != nil:
		case len(chosen) == 0:
			err = errors.New(noMarkers)
		case in.Conflict > len(chosen):
			err = fmt.Errorf("there is no conflict %d: it has %s", in.Conflict, file.describe())
		case in.Conflict > 0:
			chosen = chosen[in.Conflict-1 : in.Conflict]
		}
		planned[i] = resolution{path: u.path, problem: err, before: file.content, resolved: len(chosen), total: len(file.Conflicts)}
		if err == nil {
			planned[i].after = file.Resolve(cmp.Or(in.Strategy, conflict.Both), chosen...)
		}
	}
	return planned, ctx.Err()
}

func (t tools) previewResolve(ctx context.Context, call *tool.Call, in resolveInput) (preview tool.Preview, err error) {
	planned, err := t.resolutions(ctx, call, in)
	var problems []error
	for _, r := range planned {
		if r.problem != nil {
			problems = append(problems, fmt.Errorf("%s: %w", paths.Show(r.path), r.problem))
			continue
		}
		preview.Diff += r.diff()
		preview.Edits = append(preview.Edits, events.Edit{
			Path: r.path, Before: events.ContentHash([]byte(r.before)), After: events.ContentHash([]byte(r.after)),
		})
	}
	if err == nil && len(preview.Edits) == 0 {
		err = errors.Join(problems...)
	}
	return preview, err
}

func (t tools) runResolve(ctx context.Context, call *tool.Call, in resolveInput) (tool.Result, error) {
	defer workspace.Lock(ctx, call.Workspace)()
	planned, err := t.resolutions(ctx, call, in)
	if err != nil {
		return tool.Result{}, err
	}
	result, summary := tool.Result{Seen: map[string]string{}}, resolveSummary{Resolved: []string{}, Unresolved: []string{}}
	written := false
	for _, r := range planned {
		if r.problem == nil && !slices.Contains(call.Approved.Writes, r.path) {
			r.problem = errors.New("its conflict arose after this call was approved; make the call again")
		}
		if r.problem == nil {
			r.problem = workspace.WriteFile(call.Workspace, r.path, []byte(r.after))
		}
		if r.problem != nil {
			program.Note(&result, fmt.Sprintf("%s was left as it is: %v", paths.Show(r.path), r.problem))
		} else {
			program.Note(&result, fmt.Sprintf("%s: kept %s in %d of %s", paths.Show(r.path),
				cmp.Or(in.Strategy, conflict.Both), r.resolved, count(r.total, "place")))
			result.Diff += r.diff()
			written = true
			// Resolving a file shows the agent none of it.
			if call.Seen[r.path] == events.ContentHash([]byte(r.before)) {
				result.Seen[r.path] = events.ContentHash([]byte(r.after))
			}
		}
		if r.problem == nil && r.resolved == r.total {
			summary.Resolved = append(summary.Resolved, r.path)
		} else {
			summary.Unresolved = append(summary.Unresolved, r.path)
		}
	}
	result.Metadata = summary
	if len(planned) == 0 {
		result.Output = noConflicts
		return result, nil
	}
	result.Output = fmt.Sprintf("Resolved %d of %d conflicts, counting by file:\n%s", len(summary.Resolved), len(planned), result.Output)
	result.Failed = !written
	if written {
		program.Note(&result,
			"The result needs review, since lines were kept without being understood. Nothing is staged: run the checks, then git_add.")
	}
	return result, nil
}
