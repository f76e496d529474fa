package git

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/kamaji/kamaji/toolworkers/git/internal/conflict"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/program"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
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
	return tool.Define(tool.Definition[noInput]{
		Name: "git_conflict_list", Family: family, Kind: tool.Read,
		Description: "List the files with merge conflicts, and the lines of each conflict.",
		FromText:    ignoreText,
		Effects:     readsWorkspace,
		Run:         t.listConflicts,
	})
}

func (t tools) listConflicts(ctx context.Context, call *tool.Call, _ noInput) (result tool.Result, err error) {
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
		detail := file.describe()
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

// markerWarnings warns of files that git add would stage with their conflict markers.
func (r *reader) markerWarnings(ctx context.Context, call *tool.Call, under []string) (warnings []string, err error) {
	files, err := r.unmerged(ctx, under...)
	hidden := unreadable(call)
	for _, u := range files {
		if hidden(u.path) {
			continue
		}
		if file, _ := r.load(ctx, call, u); len(file.Conflicts) > 0 { // one that does not load has no markers to report
			warnings = append(warnings,
				fmt.Sprintf("Warning: %s still has %s. Edit it and stage it again before any commit.", paths.Show(u.path), file.describe()))
		}
	}
	return warnings, err
}

func (m parsedFile) describe() string {
	if len(m.Conflicts) == 0 {
		return noMarkers
	}
	spans := make([]string, len(m.Conflicts))
	for i, c := range m.Conflicts {
		spans[i] = fmt.Sprintf("%d-%d", c.Open+1, c.Close+1)
	}
	return count(len(spans), "conflict") + ", at lines " + strings.Join(spans, ", ")
}

const maxConflicted = 10 << 20

// unmerged is a file that the index holds in several versions, by their object
// ids. A version that has no such file has no id.
type unmerged struct {
	path               string
	base, ours, theirs string
	special            bool // a link or a submodule
}

// unmerged lists the conflicted files under some paths. It reads only the index.
func (r *reader) unmerged(ctx context.Context, under ...string) ([]unmerged, error) {
	output, err := r.run(ctx, append([]string{"ls-files", "--unmerged", "-z", "--"}, pathspecs(under...)...)...)
	var files []unmerged
	for _, record := range records(output) {
		entry, path, _ := strings.Cut(record, "\t")
		var mode, id string
		var stage int
		if _, err := fmt.Sscan(entry, &mode, &id, &stage); err != nil || stage < 1 || stage > 3 {
			return nil, fmt.Errorf("git listed %q, which is no entry of an index", record)
		}
		if len(files) == 0 || files[len(files)-1].path != path {
			files = append(files, unmerged{path: path})
		}
		file := &files[len(files)-1]
		*[]*string{&file.base, &file.ours, &file.theirs}[stage-1] = id
		file.special = file.special || !strings.HasPrefix(mode, "100")
	}
	return files, err
}

// state is git's own wording of how the sides differ.
func (u unmerged) state() string {
	switch ours, theirs := u.ours != "", u.theirs != ""; {
	case u.base == "" && ours && theirs:
		return "both added"
	case u.base == "" && ours:
		return "added by us"
	case u.base == "":
		return "added by them"
	case ours && theirs:
		return "both modified"
	case ours:
		return "deleted by them"
	case theirs:
		return "deleted by us"
	}
	return "both deleted"
}

// parsedFile is a conflicted file as it is now in the workspace.
type parsedFile struct {
	conflict.File
	content string
}

// load reads a file's conflicts. Its error says how else to resolve the file.
func (r *reader) load(ctx context.Context, call *tool.Call, u unmerged) (parsedFile, error) {
	const pickOne = "pick one with `git checkout --ours` or `--theirs`, then git_add"
	switch {
	case u.ours == "" || u.theirs == "":
		return parsedFile{}, errors.New("only one side has the file; keep it with git_add, or drop it with `git rm`")
	case u.special:
		return parsedFile{}, errors.New("a side is a link or a submodule; " + pickOne)
	}
	content, err := workspace.ReadFile(call.Workspace, u.path, maxConflicted)
	if err != nil {
		return parsedFile{}, err
	}
	var versions conflict.Versions
	for version, id := range map[*string]string{&versions.Base: u.base, &versions.Ours: u.ours, &versions.Theirs: u.theirs} {
		if id == "" {
			continue
		}
		*version, err = r.run(ctx, "cat-file", "blob", id)
		if errors.Is(err, program.ErrTooMuch) || strings.Contains(*version, "\x00") {
			return parsedFile{}, errors.New("git does not merge such files by line; " + pickOne)
		}
		if err != nil {
			return parsedFile{}, err
		}
	}
	size, err := r.markerSize(ctx, u.path)
	if err != nil {
		return parsedFile{}, err
	}
	file, err := conflict.Parse(string(content), size, versions)
	if err != nil {
		return parsedFile{}, fmt.Errorf("%w; edit the file by hand", err)
	}
	return parsedFile{File: file, content: string(content)}, nil
}

func (r *reader) markerSize(ctx context.Context, path string) (int, error) {
	output, err := r.run(ctx, "check-attr", "-z", "conflict-marker-size", "--", "./"+path)
	if fields := records(output); len(fields) == 3 {
		if size, _ := strconv.Atoi(fields[2]); size > 0 {
			return size, nil
		}
	}
	return conflict.DefaultSize, err
}
