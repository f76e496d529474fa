package git

import (
	"context"
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/program"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const (
	noConflicts = "No merge conflicts found"
	noMarkers   = "no markers are left; review it, then stage it with git_add"
)

type conflictedFile struct {
	Path      string `json:"path"`
	State     string `json:"state"`
	Conflicts int    `json:"conflicts"`
}

type conflictSummary struct {
	Files []conflictedFile `json:"files"`
}

func (t tools) conflictList() *tool.Tool {
	return tool.Define(tool.Definition[none]{
		Name: "git_conflict_list", Family: family, Kind: tool.Read,
		Description: "List the files with merge conflicts, and the lines of each conflict.",
		FromText:    ignoreText,
		Effects:     readsWorkspace,
		Run:         t.listConflicts,
	})
}

func (t tools) listConflicts(ctx context.Context, call *tool.Call, _ none) (result tool.Result, err error) {
	r, err := t.read(ctx, call.Workspace)
	if err != nil {
		return result, err
	}
	files, err := r.unmerged(ctx, ".")
	if err != nil {
		return result, err
	}
	summary, hidden := conflictSummary{Files: []conflictedFile{}}, unreadable(call)
	for _, u := range files {
		if hidden(u.path) {
			continue
		}
		file, err := r.load(ctx, call, u)
		detail := file.places()
		if err != nil {
			detail = err.Error()
		}
		program.Note(&result, fmt.Sprintf("%s (%s): %s", paths.Show(u.path), u.state(), detail))
		summary.Files = append(summary.Files, conflictedFile{Path: u.path, State: u.state(), Conflicts: len(file.Conflicts)})
	}
	result.Metadata = summary
	if len(files) == 0 {
		result.Output = noConflicts
	}
	noteLeftOut(&result, len(files)-len(summary.Files))
	return result, ctx.Err()
}

// stillMarked warns of the files whose markers git add would take for a resolution.
func (r *reader) stillMarked(ctx context.Context, call *tool.Call, under []string) (warnings []string, err error) {
	files, err := r.unmerged(ctx, under...)
	hidden := unreadable(call)
	for _, u := range files {
		if hidden(u.path) {
			continue
		}
		if file, _ := r.load(ctx, call, u); len(file.Conflicts) > 0 { // one that does not load has no markers to tell of
			warnings = append(warnings, fmt.Sprintf("Warning: %s still has %s. Edit it and stage it again before any commit.", paths.Show(u.path), file.places()))
		}
	}
	return warnings, err
}

func (m marked) places() string {
	if len(m.Conflicts) == 0 {
		return noMarkers
	}
	spans := make([]string, len(m.Conflicts))
	for i, c := range m.Conflicts {
		spans[i] = fmt.Sprintf("%d-%d", c.Open+1, c.Close+1)
	}
	return count(len(spans), "conflict") + ", at lines " + strings.Join(spans, ", ")
}
