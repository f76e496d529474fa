package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/files/internal/placeholder"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/secrets"
)

// action is what a change does to the existing content.
type action int

const (
	editing action = iota
	overwriting
	appending
	deleting
)

// change is a tool's planned change to a file, as text.
type change struct {
	action   action
	text     string // all of the new text or, if appending, what is added
	summary  string
	metadata changeMetadata
}

type changeMetadata struct {
	Path            string `json:"path"`
	Created         bool   `json:"created"`
	Bytes           int    `json:"bytes,omitempty"`
	Characters      int    `json:"characters,omitempty"`
	Replacements    int    `json:"replacements,omitempty"`
	Append          bool   `json:"append"`
	LeadingNewline  bool   `json:"leading_newline"`
	TrailingNewline bool   `json:"trailing_newline"`
	Backup          string `json:"backup,omitempty"`
}

// draft is a change with its exact bytes and its diff.
type draft struct {
	change
	old   *original
	added []byte // what an append writes
	after []byte // the whole file; nil when it is deleted, or is large and appended to
	diff  string
	// In a move, the target's draft has movedFrom and the source's draft has moved.
	movedFrom *original
	moved     bool
}

// planner decides a change. It touches no file.
type planner[Input any] func(*tool.Call, *original, Input) (change, error)

// defineWriteTool defines a tool that changes the first file that it writes. The preview
// and the run share one plan, so what is approved is what is done.
func defineWriteTool[Input interface{ encodingName() string }](
	sf *seenFiles, definition tool.Definition[Input], plan planner[Input],
) *tool.Tool {
	definition.Family, definition.Kind = family, tool.Write
	definition.Unlisted = append(definition.Unlisted, encodingArgument)
	work := func(call *tool.Call, path string, in Input) (*draft, error) {
		old, err := load(call.Workspace, path)
		if err == nil {
			err = old.decodeAs(in.encodingName())
		}
		if err != nil {
			return nil, err
		}
		return newDraft(call, old, func(old *original) (change, error) { return plan(call, old, in) })
	}
	definition.Preview = func(_ context.Context, call *tool.Call, in Input) (tool.Preview, error) {
		effects, err := definition.Effects(call, in)
		if err != nil {
			return tool.Preview{}, err
		}
		next, err := work(call, effects.Writes[0], in)
		if err != nil {
			return tool.Preview{}, err
		}
		return sf.preview(call, next)
	}
	definition.Run = func(ctx context.Context, call *tool.Call, in Input) (tool.Result, error) {
		defer workspace.Lock(ctx, call.Workspace)()
		next, err := work(call, call.Approved.Writes[0], in)
		if err == nil {
			err = sf.checkBeforeWrite(ctx, call, next)
		}
		if err == nil && len(call.Approved.Writes) > 1 {
			err = next.backUp(call, call.Approved.Writes[1])
		}
		if err == nil {
			err = next.write(call.Workspace)
		}
		if err != nil {
			return tool.Result{}, err
		}
		next.metadata.Path = next.old.path
		next.metadata.Created = !next.old.exists
		result := sf.report(ctx, call, next)
		result.Metadata = next.metadata
		return result, nil
	}
	return tool.Define(definition)
}

// newDraft plans a change, and refuses one that would damage the file.
func newDraft(call *tool.Call, old *original, plan func(*original) (change, error)) (*draft, error) {
	planned, err := planForEncoding(call, old, plan)
	if err != nil {
		return nil, err
	}
	next, whole := &draft{change: planned, old: old}, planned.text
	if next.action == appending {
		whole = old.text + planned.text
	}
	if call.Secrets.HasMask(whole) && strings.Count(whole, secrets.MaskPrefix) > strings.Count(old.text, secrets.MaskPrefix) {
		return nil, fmt.Errorf("not written: the text holds %s...], which only stands in for a secret, "+
			"and would destroy it. Edit around that part with replace_in_file", secrets.MaskPrefix)
	}
	if comment, lost := placeholder.Find(old.text, whole); lost > 0 {
		return nil, old.unchanged(fmt.Errorf("%q would replace %d of its lines, and is written to the file as it is. "+
			"Send those lines in full, or edit only the ones that change", text.OneLine(comment, 120), lost))
	}
	encoded, err := old.encoding.Encode(planned.text)
	if err != nil {
		return nil, old.unchanged(err)
	}
	next.assemble(whole, encoded)
	return next, nil
}

// assemble computes the file's bytes and its diff from its whole new text.
func (d *draft) assemble(whole string, encoded []byte) {
	var before, after []byte
	if d.old.exists {
		before = []byte(d.old.text)
	}
	if d.action != deleting {
		after = []byte(whole)
	}
	if d.action != appending || len(d.old.content) == 0 {
		encoded = slices.Concat(d.old.encoding.BOM(), encoded)
	}
	switch {
	case d.action == deleting:
	case d.action == appending:
		d.added = encoded
		if !d.old.large {
			d.after = append(append([]byte{}, d.old.content...), encoded...)
		}
	case d.action == overwriting && whole == "":
		d.after = []byte{}
	default:
		d.after = append([]byte{}, encoded...)
	}
	switch {
	case d.old.large:
		d.diff = fmt.Sprintf("%s has %d bytes, too many to compare. It gets:\n%s",
			d.old.name(), d.old.info.Size, workspace.Diff(d.old.name(), []byte{}, []byte(d.text)))
	case d.old.encoding == textfile.PDF:
		d.diff = "Binary file " + d.old.name() + " changes\n"
	default:
		d.diff = workspace.Diff(d.old.name(), before, after)
	}
}

// afterHash is "" for a file that is deleted.
func (d *draft) afterHash() string {
	if d.after == nil {
		return ""
	}
	return events.ContentHash(d.after)
}

func (sf *seenFiles) preview(call *tool.Call, drafts ...*draft) (preview tool.Preview, _ error) {
	for _, next := range drafts {
		preview.Diff += next.diff
		if !next.old.large {
			preview.Edits = append(preview.Edits, events.Edit{Path: next.old.path, Before: next.old.version, After: next.afterHash()})
		}
	}
	// A preview's error is shown only to an agent that may read the files.
	return preview, sf.check(call, drafts, func(string) bool { return true })
}

func (sf *seenFiles) checkBeforeWrite(ctx context.Context, call *tool.Call, drafts ...*draft) error {
	if err := sf.check(call, drafts, func(path string) bool { return paths.MayRead(ctx, call, path) }); err != nil {
		return err
	}
	return ctx.Err()
}

func (sf *seenFiles) check(call *tool.Call, drafts []*draft, mayRead func(path string) bool) error {
	for _, next := range drafts {
		if err := sf.requireKnown(call, next, mayRead); err != nil {
			return err
		}
		if next.old.exists && next.action != deleting && next.afterHash() != next.old.version {
			if err := workspace.CheckWritable(call.Workspace, next.old.path); err != nil {
				return err
			}
		}
	}
	return nil
}

// maxDiffShown limits the diff in an edit's result: enough for a model to check its place.
const maxDiffShown = 2000

func (sf *seenFiles) report(ctx context.Context, call *tool.Call, drafts ...*draft) (result tool.Result) {
	var summaries []string
	for _, next := range drafts {
		old, summary := next.old, next.summary
		// Permission to write is not permission to read.
		if next.action == editing || !old.exists || paths.MayRead(ctx, call, old.path) {
			result.Diff += next.diff
		}
		if _, hunks, ok := strings.Cut(call.Secrets.Mask(next.diff), "\n@@"); ok && next.action == editing && old.exists {
			if !call.ForPerson {
				hunks = text.Clip(hunks, max(maxDiffShown/len(drafts), maxDiffShown/8))
			}
			summary += "\n@@" + hunks
		}
		if summary != "" {
			summaries = append(summaries, summary)
		}
		if next.after != nil && next.fullyKnown(call) {
			if result.Seen == nil {
				result.Seen = map[string]string{}
			}
			result.Seen[old.path] = sf.remember(next.after)
		}
	}
	result.Output = strings.Join(summaries, "\n")
	return result
}

// fullyKnown reports whether the agent knows all of the new content. An edit does not
// show it the lines that it has not read.
func (d *draft) fullyKnown(call *tool.Call) bool {
	if d.movedFrom != nil {
		return call.Seen[d.movedFrom.path] == d.movedFrom.version
	}
	return d.action == overwriting || len(d.old.content) == 0 || call.Seen[d.old.path] == d.old.version
}

func (d *draft) write(root string) error {
	switch {
	case d.action == appending:
		return workspace.Append(root, d.old.path, d.added)
	case d.afterHash() == d.old.version:
		return nil // a new modification time would trigger rebuilds
	case d.action == deleting:
		return workspace.Remove(root, d.old.path)
	case d.movedFrom != nil:
		return workspace.Put(root, d.old.path, bytes.NewReader(d.after), d.movedFrom.info.Mode)
	}
	return workspace.WriteFile(root, d.old.path, d.after)
}

// writeAll makes every change or, if one fails, rolls the others back. Deletions
// come last, so that a crash leaves the source of an unfinished move in place.
func writeAll(root string, drafts []*draft) error {
	var writes, deletions []*draft
	for _, d := range drafts {
		if d.action == deleting {
			deletions = append(deletions, d)
		} else {
			writes = append(writes, d)
		}
	}
	ordered := slices.Concat(writes, deletions)
	var folders []string
	for i, d := range ordered {
		folders = append(folders, missingFolders(root, d.old.path)...)
		if err := d.write(root); err != nil {
			return rollBack(root, ordered[:i+1], folders, err)
		}
	}
	return nil
}

// missingFolders lists the folders that writing a file would make, outermost first.
func missingFolders(root, path string) []string {
	folder := filepath.Dir(path)
	if _, err := workspace.Stat(root, folder); folder == path || !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return append(missingFolders(root, folder), folder)
}

func rollBack(root string, begun []*draft, folders []string, cause error) error {
	var failure error
	for _, d := range slices.Backward(begun) {
		failure = errors.Join(failure, d.old.restore(root))
	}
	for _, folder := range slices.Backward(folders) {
		if info, err := workspace.Stat(root, folder); err == nil && info.Mode.IsDir() {
			_ = workspace.Remove(root, folder) // it stays if someone else has used it
		}
	}
	if failure != nil {
		return fmt.Errorf("%w. The patch is partly applied, since these could not be put back; `kamaji undo` can do that later:\n%w",
			cause, failure)
	}
	return fmt.Errorf("%w. No file was changed", cause)
}

func (o *original) restore(root string) error {
	if !o.exists {
		if info, err := workspace.Stat(root, o.path); err == nil && info.Mode.IsRegular() {
			return workspace.Remove(root, o.path)
		}
		return nil
	}
	if now, err := workspace.Hash(root, o.path); err == nil && now == o.version {
		return nil
	}
	return workspace.Put(root, o.path, bytes.NewReader(o.content), o.info.Mode)
}
