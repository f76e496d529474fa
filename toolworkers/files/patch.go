package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/files/internal/splice"
	"github.com/kamaji/kamaji/toolworkers/internal/patchtext"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

// maxPatched bounds the content of all the files of a patch, which is held in memory.
const maxPatched = 100 << 20

type patchInput struct {
	Patch  string `json:"input"`
	Folder string `json:"workdir,omitempty"`
	encoded
}

type patchMetadata struct {
	Added   []string `json:"added,omitempty"`
	Updated []string `json:"updated,omitempty"`
	Deleted []string `json:"deleted,omitempty"`
}

func (sf *seenFiles) applyPatch() *tool.Tool {
	return tool.Define(tool.Definition[patchInput]{
		Name: "apply_patch", Family: family, Kind: tool.Write,
		Description: "Change files, all or none. input: *** Begin Patch; then *** Add File: P (+lines), *** Delete File: P, " +
			"or *** Update File: P (*** Move to: Q; @@ chunks of context, -old, +new lines); *** End Patch.",
		Unlisted: []string{"workdir", encodingArgument},
		Synonyms: map[string]string{
			"patch": "input", "patchText": "input", "diff": "input", "content": "input", "text": "input", "cwd": "workdir",
		},
		FromText: func(text string) (patchInput, error) { return patchInput{Patch: text}, nil },
		Subject:  patchInput.subject,
		Effects:  patchEffects,
		Preview: func(_ context.Context, call *tool.Call, in patchInput) (tool.Preview, error) {
			drafts, err := in.drafts(call)
			if err != nil {
				return tool.Preview{}, err
			}
			return sf.preview(call, drafts...)
		},
		Run: sf.runPatch,
	})
}

func (in patchInput) subject() string {
	sections, _ := patchtext.Parse(in.Patch) // the effects report a failure
	var names []string
	for _, section := range sections {
		names = append(names, section.Path)
	}
	return strings.Join(slices.Compact(names), ", ")
}

// filePatch is all that a patch does to one file. Paths are resolved.
type filePatch struct {
	path, target string // target is set for a move
	entry        string // path, with a final link not followed
	sections     []patchtext.Section
}

func (f filePatch) last() patchtext.Section { return f.sections[len(f.sections)-1] }

// files groups the sections by file. The files must not depend on one another, so
// that a patch that a crash cut off can be finished from any state.
func (in patchInput) files(call *tool.Call) (files []filePatch, _ error) {
	sections, err := patchtext.Parse(in.Patch)
	if err != nil {
		return nil, err
	}
	for _, section := range sections {
		next, err := in.resolve(call, section)
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(files, func(f filePatch) bool { return f.path == next.path })
		conflicts := slices.ContainsFunc(files, func(f filePatch) bool {
			return f.target == next.path || next.target != "" && (next.target == f.path || next.target == f.target)
		})
		switch {
		case conflicts || at >= 0 && files[at].target+next.target != "":
			return nil, fmt.Errorf("the section for %s shares a path with a move in the same patch; send the move in a patch of its own",
				paths.Show(section.Path))
		case at >= 0:
			files[at].sections = append(files[at].sections, section)
			files[at].entry = next.entry
		default:
			files = append(files, next)
		}
	}
	return files, nil
}

func (in patchInput) resolve(call *tool.Call, section patchtext.Section) (filePatch, error) {
	written := paths.Join(in.Folder, section.Path)
	effects, err := writing(call, written)
	if err != nil {
		return filePatch{}, err
	}
	file := filePatch{path: effects.Writes[0], sections: []patchtext.Section{section}}
	if file.entry, err = paths.ResolveEntry(call, written); err != nil || section.MoveTo == "" {
		return file, err
	}
	if effects, err = writing(call, paths.Join(in.Folder, section.MoveTo)); err == nil && effects.Writes[0] != file.path {
		file.target = effects.Writes[0]
	}
	return file, err
}

func patchEffects(call *tool.Call, in patchInput) (effects events.Effects, _ error) {
	files, err := in.files(call)
	for _, file := range files {
		effects.Writes = append(effects.Writes, file.path)
		if file.target != "" {
			effects.Writes = append(effects.Writes, file.target)
		}
		if file.sections[0].Kind == patchtext.Update {
			effects.Reads = append(effects.Reads, file.path)
		}
	}
	return effects, err
}

func (in patchInput) drafts(call *tool.Call) (drafts []*draft, _ error) {
	files, err := in.files(call)
	if err != nil {
		return nil, err
	}
	size := 0
	for _, file := range files {
		more, err := file.drafts(call, in.Encoding)
		if err != nil {
			return nil, fmt.Errorf("no file was changed. %w", err)
		}
		for _, next := range more {
			size += len(next.old.content)
			if size > maxPatched {
				return nil, fmt.Errorf("the files of this patch have more than %d MB; send it in parts", maxPatched>>20)
			}
		}
		drafts = append(drafts, more...)
	}
	return drafts, nil
}

func (f filePatch) drafts(call *tool.Call, encoding string) ([]*draft, error) {
	old, err := loadForPatch(call, f.path, encoding)
	if err != nil {
		return nil, err
	}
	if f.target != "" || f.last().Kind == patchtext.Delete {
		if info, _ := workspace.Stat(call.Workspace, f.entry); info.Mode.Type() == fs.ModeSymlink {
			return nil, contentFree(fmt.Errorf("%s is a symbolic link; delete or move it with a command", paths.Show(f.entry)))
		}
	}
	if f.target != "" {
		return f.move(call, old)
	}
	if isDone(call, old) {
		return nil, nil
	}
	next, err := f.edit(call, old)
	return []*draft{next}, err
}

func loadForPatch(call *tool.Call, path, encoding string) (*original, error) {
	old, err := load(call.Workspace, path)
	switch {
	case err != nil:
		return nil, err
	case old.large:
		return nil, old.requireEditable()
	}
	return old, old.decodeAs(encoding)
}

// isDone reports whether a file is already as the approved plan leaves it, as it is
// when a crash came between two files.
func isDone(call *tool.Call, old *original) bool {
	planned, found := plannedFor(call, old.path)
	return found && planned.After == old.version && planned.Before != planned.After
}

func (f filePatch) edit(call *tool.Call, old *original) (*draft, error) {
	return newDraft(call, old, func(old *original) (change, error) { return f.plan(call, old) })
}

func (f filePatch) plan(call *tool.Call, old *original) (change, error) {
	planned, exists := change{action: editing, text: old.text}, old.exists
	for i, section := range f.sections {
		switch {
		case section.Kind == patchtext.Add:
			planned, exists = overwrite(old, section.Content), true
		case !exists:
			return change{}, contentFree(fmt.Errorf("%s does not exist; glob finds a file by its name, and %q creates one",
				old.name(), patchtext.Add))
		case section.Kind == patchtext.Delete:
			planned, exists = change{action: deleting}, false
		case i == 0 && !old.encoding.IsText():
			return change{}, old.unchanged(errBinary)
		default:
			text, err := splice.Patch(planned.text, section.Chunks)
			if miss := (splice.ChunkMiss{}); errors.As(err, &miss) {
				err = fmt.Errorf("%w. %s", err, explainMiss(call, call.Secrets.Mask(planned.text), miss.Edit))
			}
			if err != nil {
				return change{}, fmt.Errorf("In %s, %w", old.name(), err)
			}
			planned.text = text
		}
	}
	switch {
	case planned.action == deleting:
		planned.summary = "Deleted " + old.name()
	case old.exists:
		planned.summary = "Updated " + old.name()
	default:
		planned.summary = "Added " + old.name()
	}
	return planned, nil
}

// move returns the drafts that write the target and delete the source.
func (f filePatch) move(call *tool.Call, source *original) ([]*draft, error) {
	target, err := loadForPatch(call, f.target, "")
	if err != nil {
		return nil, err
	}
	remove := &draft{change: change{action: deleting}, old: source, moved: true}
	if planned, found := plannedFor(call, f.target); found && planned.After == target.version {
		return []*draft{remove}, nil // written before a crash
	}
	write := &draft{old: target, movedFrom: source, after: source.content}
	if !source.exists || len(f.last().Chunks) > 0 {
		edited, err := f.edit(call, source)
		if err != nil {
			return nil, err
		}
		write.after = append([]byte{}, edited.after...)
		remove.diff = edited.diff
	}
	write.change = change{action: overwriting, summary: fmt.Sprintf("Moved %s to %s", source.name(), target.name())}
	write.diff = fmt.Sprintf("rename from %s\nrename to %s\n", source.name(), target.name())
	if target.exists {
		write.diff += workspace.Diff(target.name(), target.content, write.after)
	}
	return []*draft{write, remove}, nil
}

func (sf *seenFiles) runPatch(ctx context.Context, call *tool.Call, in patchInput) (tool.Result, error) {
	defer workspace.Lock(ctx, call.Workspace)()
	drafts, err := in.drafts(call)
	if err != nil {
		return tool.Result{}, err
	}
	var metadata patchMetadata
	for _, next := range drafts {
		switch path := next.old.path; {
		case !slices.Contains(call.Approved.Writes, path):
			return tool.Result{}, fmt.Errorf("%s %w", next.old.name(), workspace.ErrLink)
		case next.action == deleting:
			metadata.Deleted = append(metadata.Deleted, path)
		case next.old.exists:
			metadata.Updated = append(metadata.Updated, path)
		default:
			metadata.Added = append(metadata.Added, path)
		}
	}
	if err := sf.checkBeforeWrite(ctx, call, drafts...); err != nil {
		return tool.Result{}, fmt.Errorf("no file was changed. %w", err)
	}
	if err := writeAll(call.Workspace, drafts); err != nil {
		return tool.Result{}, err
	}
	result := sf.report(ctx, call, drafts...)
	result.Output = cmp.Or(result.Output, "The files are already as the patch leaves them")
	result.Metadata = metadata
	return result, nil
}
