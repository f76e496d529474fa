package files

import (
	"context"
	"fmt"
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

// action is how a change treats what is there.
type action int

const (
	editing action = iota
	overwriting
	appending
	deleting
)

// change is what a tool makes of an original.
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

// draft is a change worked out to the byte.
type draft struct {
	change
	old   *original
	added []byte // what an append writes
	after []byte // the whole file; nil when it is deleted, or is large and appended to
	diff  string
	// movedFrom is the file whose content and mode this one takes over, and moved is
	// set in that file's own draft.
	movedFrom *original
	moved     bool
}

// planner decides a change. It touches no file.
type planner[Input any] func(*tool.Call, *original, Input) (change, error)

// changing defines a tool that changes the first file that it writes. The preview
// and the run share one plan, so what is approved is what is done.
func changing[Input interface{ encodingName() string }](d *desk, definition tool.Definition[Input], plan planner[Input]) *tool.Tool {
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
		made, err := work(call, effects.Writes[0], in)
		if err != nil {
			return tool.Preview{}, err
		}
		return d.preview(call, made)
	}
	definition.Run = func(ctx context.Context, call *tool.Call, in Input) (tool.Result, error) {
		defer workspace.Lock(ctx, call.Workspace)()
		made, err := work(call, call.Approved.Writes[0], in)
		if err == nil {
			err = d.admit(ctx, call, made)
		}
		if err == nil && len(call.Approved.Writes) > 1 {
			err = made.backUp(call, call.Approved.Writes[1])
		}
		if err == nil {
			err = made.write(call.Workspace)
		}
		if err != nil {
			return tool.Result{}, err
		}
		made.metadata.Path, made.metadata.Created = made.old.path, !made.old.exists
		result := d.report(ctx, call, made)
		result.Metadata = made.metadata
		return result, nil
	}
	return tool.Define(definition)
}

// newDraft plans a change, and refuses one that would damage the file.
func newDraft(call *tool.Call, old *original, plan func(*original) (change, error)) (*draft, error) {
	planned, err := planSafely(call, old, plan)
	if err != nil {
		return nil, err
	}
	made, whole := &draft{change: planned, old: old}, planned.text
	if made.action == appending {
		whole = old.text + planned.text
	}
	if call.Secrets.HasMask(whole) && strings.Count(whole, secrets.MaskPrefix) > strings.Count(old.text, secrets.MaskPrefix) {
		return nil, fmt.Errorf("not written: the text holds %s...], which only stands in for a secret, and would destroy it. Edit around that part with replace_in_file", secrets.MaskPrefix)
	}
	if comment, lost := placeholder.Find(old.text, whole); lost > 0 {
		return nil, old.unchanged(fmt.Errorf("%q would replace %d of its lines, and is written to the file as it is. Send those lines in full, or edit only the ones that change", text.OneLine(comment, 120), lost))
	}
	encoded, err := old.encoding.Encode(planned.text)
	if err != nil {
		return nil, old.unchanged(err)
	}
	made.assemble(whole, encoded)
	return made, nil
}

// assemble works out the file's bytes and its diff from its whole new text.
func (d *draft) assemble(whole string, encoded []byte) {
	var before, after []byte
	if d.old.exists {
		before = []byte(d.old.text)
	}
	if d.action != deleting {
		after = []byte(whole)
	}
	if d.action != appending || len(d.old.content) == 0 {
		encoded = slices.Concat(d.old.encoding.Mark(), encoded)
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
		d.diff = fmt.Sprintf("%s has %d bytes, too many to compare. It gets:\n%s", d.old.name(), d.old.info.Size, workspace.Diff(d.old.name(), []byte{}, []byte(d.text)))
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

func (d *desk) preview(call *tool.Call, drafts ...*draft) (preview tool.Preview, _ error) {
	for _, made := range drafts {
		preview.Diff += made.diff
		if !made.old.large {
			preview.Edits = append(preview.Edits, events.Edit{Path: made.old.path, Before: made.old.version, After: made.afterHash()})
		}
	}
	// A preview's error is shown only to an agent that may read the files.
	return preview, d.check(call, drafts, func(string) bool { return true })
}

// admit is the last check before a running call writes.
func (d *desk) admit(ctx context.Context, call *tool.Call, drafts ...*draft) error {
	if err := d.check(call, drafts, func(path string) bool { return paths.MayRead(ctx, call, path) }); err != nil {
		return err
	}
	return ctx.Err()
}

func (d *desk) check(call *tool.Call, drafts []*draft, mayRead func(path string) bool) error {
	for _, made := range drafts {
		if err := d.requireKnown(call, made, mayRead); err != nil {
			return err
		}
		if made.old.exists && made.action != deleting && made.afterHash() != made.old.version {
			if err := workspace.CheckWritable(call.Workspace, made.old.path); err != nil {
				return err
			}
		}
	}
	return nil
}

// maxEcho is how much of an edit's diff a model is shown: enough to see that it
// landed in the right place.
const maxEcho = 2000

func (d *desk) report(ctx context.Context, call *tool.Call, drafts ...*draft) (result tool.Result) {
	var summaries []string
	for _, made := range drafts {
		old, summary := made.old, made.summary
		// Permission to write is not permission to read.
		if made.action == editing || !old.exists || paths.MayRead(ctx, call, old.path) {
			result.Diff += made.diff
		}
		if _, hunks, ok := strings.Cut(call.Secrets.Mask(made.diff), "\n@@"); ok && made.action == editing && old.exists {
			if !call.ForPerson {
				hunks = text.Clip(hunks, max(maxEcho/len(drafts), maxEcho/8))
			}
			summary += "\n@@" + hunks
		}
		if summary != "" {
			summaries = append(summaries, summary)
		}
		if made.after != nil && made.leavesKnown(call) {
			if result.Seen == nil {
				result.Seen = map[string]string{}
			}
			result.Seen[old.path] = d.keep(made.after)
		}
	}
	result.Output = strings.Join(summaries, "\n")
	return result
}

// leavesKnown reports whether the agent knows all of the new content. An edit teaches
// it nothing of the lines that it has not read.
func (d *draft) leavesKnown(call *tool.Call) bool {
	if d.movedFrom != nil {
		return call.Seen[d.movedFrom.path] == d.movedFrom.version
	}
	return d.action == overwriting || len(d.old.content) == 0 || call.Seen[d.old.path] == d.old.version
}
