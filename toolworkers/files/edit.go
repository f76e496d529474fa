package files

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/files/internal/splice"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/refine"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

// editSynonyms are other tools' names for the arguments of a replacement. An edit's
// "instruction" only describes it.
func editSynonyms() map[string]string {
	synonyms := paths.Synonyms("path", "replace_all all allow_multiple", "expected_replacements count", "insert_text text",
		"old_string old old_text old_str old_content search find", "new_string new new_text new_str new_content replace replacement")
	synonyms["instruction"] = ""
	return synonyms
}

// editEffects counts the file as read too, because a failed match shows some of its lines.
func editEffects(call *tool.Call, path string) (events.Effects, error) {
	effects, err := writing(call, path)
	effects.Reads = effects.Writes
	return effects, err
}

// replacement is the part of an edit's input that all but multiedit share.
type replacement struct {
	All bool `json:"replace_all,omitempty"`
	// Expected is how many matches there must be, all of which are replaced.
	Expected int `json:"expected_replacements,omitempty"`
	encoded
}

func (r replacement) plan(call *tool.Call, old *original, from, to string) (change, error) {
	planned, err := replace(call, old, splice.Edit{Old: from, New: to, All: r.All || r.Expected > 1})
	if found := planned.metadata.Replacements; err == nil && r.Expected > 0 && found != r.Expected {
		return change{}, old.unchanged(fmt.Errorf("the text to replace occurs %d times, not %d", found, r.Expected))
	}
	return planned, err
}

type replaceInput struct {
	Path string `json:"path"`
	Old  string `json:"old_string"`
	New  string `json:"new_string"`
	// After is the line to put New after, in place of a match.
	After *int `json:"insert_line,omitempty"`
	replacement
}

func (sf *seenFiles) replaceInFile() *tool.Tool {
	return defineWriteTool(sf, tool.Definition[replaceInput]{
		Name: "replace_in_file", Aliases: []string{"edit_file"},
		Description: "Replace old_string, copied exactly and without line numbers. It must occur once, unless replace_all.",
		Refine:      refine.Min(0, "insert_line"),
		Unlisted:    []string{"insert_line", "expected_replacements"},
		Synonyms:    editSynonyms(),
		Adapt: func(arguments tool.Arguments) error {
			if arguments.Has("insert_line") {
				arguments.Rename("insert_text", "new_string")
				arguments.SetDefault("old_string", "")
			}
			return nil
		},
		Subject: func(in replaceInput) string { return in.Path },
		Effects: func(call *tool.Call, in replaceInput) (events.Effects, error) { return editEffects(call, in.Path) },
	}, func(call *tool.Call, old *original, in replaceInput) (change, error) {
		if in.After != nil && in.Old == "" {
			return insert(old, *in.After, in.New)
		}
		return in.plan(call, old, in.Old, in.New)
	})
}

func insert(old *original, after int, lines string) (change, error) {
	if err := old.requireEditable(); err != nil {
		return change{}, err
	}
	text, err := splice.Insert(old.text, after, lines)
	if err != nil {
		return change{}, old.unchanged(err)
	}
	return change{action: editing, text: text, summary: fmt.Sprintf("Inserted the text after line %d of %s", after, old.name())}, nil
}

type editInput struct {
	Path   string `json:"path"`
	Old    string `json:"old"`
	New    string `json:"new"`
	Backup bool   `json:"backup,omitempty" jsonschema:"first copy the file to FILE.backup.TIMESTAMP"`
	replacement
}

// adaptEdit keeps the meaning of each name: old stands for every match, and the
// old_string of other agents for exactly one.
func adaptEdit(arguments tool.Arguments) error {
	unique := arguments.Rename("old_string", "old")
	arguments.Rename("new_string", "new")
	arguments.SetDefault("replace_all", !unique)
	return nil
}

func (sf *seenFiles) edit() *tool.Tool {
	return defineWriteTool(sf, tool.Definition[editInput]{
		Name: "edit", Description: "Replace EVERY occurrence of old with new in a file, and say how many there were. " +
			"Given as old_string, it must occur once.",
		Refine: func(schema *jsonschema.Schema) {
			schema.Properties["replace_all"].Description = "default true with old; if false, it must occur once"
		},
		Unlisted: []string{"expected_replacements"}, Synonyms: editSynonyms(), Adapt: adaptEdit,
		Subject: func(in editInput) string { return in.Path },
		Effects: func(call *tool.Call, in editInput) (events.Effects, error) {
			effects, err := editEffects(call, in.Path)
			if err == nil && in.Backup {
				effects.Writes = []string{effects.Writes[0], backupPath(call.Workspace, effects.Writes[0])}
			}
			return effects, err
		},
	}, func(call *tool.Call, old *original, in editInput) (change, error) {
		return in.plan(call, old, in.Old, in.New)
	})
}

// backupPath is stamped with the file's own time, not the clock's, so that the
// path that is approved is the path that is written.
func backupPath(root, path string) string {
	info, _ := workspace.Stat(root, path) // the edit itself reports a missing file
	stamped := path + ".backup." + time.Unix(0, info.ModTime).UTC().Format("20060102-150405")
	candidate := stamped
	for n := 2; ; n++ {
		if _, err := workspace.Stat(root, candidate); err != nil {
			return candidate
		}
		candidate = fmt.Sprint(stamped, "-", n)
	}
}

func (d *draft) backUp(call *tool.Call, path string) error {
	if err := workspace.Put(call.Workspace, path, bytes.NewReader(d.old.content), d.old.info.Mode); err != nil {
		return fmt.Errorf("%s is unchanged, since its backup failed: %w", d.old.name(), err)
	}
	d.metadata.Backup = path
	d.summary += "\nBackup: " + paths.Show(path)
	return nil
}

type multieditInput struct {
	Path  string `json:"path"`
	Edits []struct {
		Old string `json:"old_string" jsonschema:"must occur once, unless replace_all; empty in the first edit to create the file"`
		New string `json:"new_string"`
		All bool   `json:"replace_all,omitempty"`
	} `json:"edits"`
	encoded
}

func (sf *seenFiles) multiedit() *tool.Tool {
	return defineWriteTool(sf, tool.Definition[multieditInput]{
		Name:        "multiedit",
		Description: "Make several replacements in one file, each on the result of the one before. All succeed, or none is made.",
		Refine:      func(schema *jsonschema.Schema) { schema.Properties["edits"].MinItems = new(1) },
		Synonyms:    editSynonyms(),
		Subject:     func(in multieditInput) string { return in.Path },
		Effects:     func(call *tool.Call, in multieditInput) (events.Effects, error) { return editEffects(call, in.Path) },
	}, func(call *tool.Call, old *original, in multieditInput) (change, error) {
		edits := make([]splice.Edit, len(in.Edits))
		for i, edit := range in.Edits {
			edits[i] = splice.Edit(edit)
		}
		return replace(call, old, edits...)
	})
}

// replace plans edits in order. An empty Old in the first one fills a file that
// is missing or empty.
func replace(call *tool.Call, old *original, edits ...splice.Edit) (change, error) {
	if err := old.requireEditable(); err != nil && (old.exists || edits[0].Old != "") {
		return change{}, err
	}
	planned, loose := change{action: editing, text: old.text}, false
	for i, edit := range edits {
		if strings.HasPrefix(edit.Old, "\ufeff") {
			edit.Old, edit.New = old.trimBOM(edit.Old), old.trimBOM(edit.New)
		}
		outcome, err := apply(call, planned.text, edit, i == 0)
		if err != nil && len(edits) > 1 {
			err = fmt.Errorf("in edit %d of %d, %w", i+1, len(edits), err)
		}
		if err != nil {
			return change{}, old.unchanged(err)
		}
		planned.text = outcome.Text
		loose = loose || outcome.Loose
		planned.metadata.Replacements += outcome.Count
	}
	planned.summary = summarizeEdits(old, planned, loose)
	return planned, nil
}

func summarizeEdits(old *original, planned change, loose bool) string {
	summary := fmt.Sprintf("Made %d replacements in %s", planned.metadata.Replacements, old.name())
	switch {
	case !old.exists:
		return "Created " + old.name()
	case planned.text == old.text:
		return old.name() + " already reads that way, so nothing changed"
	case planned.metadata.Replacements == 1:
		summary = "Made 1 replacement in " + old.name()
	}
	if loose {
		summary += ". The text matched only with its whitespace set aside, so the file's own indentation was used"
	}
	return summary
}

func apply(call *tool.Call, text string, edit splice.Edit, first bool) (splice.Outcome, error) {
	switch {
	case edit.Old == edit.New:
		return splice.Outcome{}, contentFree(errors.New("the old and the new text are the same"))
	case edit.Old == "" && !first:
		return splice.Outcome{}, contentFree(errors.New("the text to replace is empty, which only the first edit's may be"))
	case edit.Old == "" && text != "":
		return splice.Outcome{}, errors.New("the text to replace is empty, which creates a file, but this one already exists; " +
			"give text that is in it, or use file_write")
	case edit.Old == "":
		return splice.Outcome{Text: edit.New, Count: 1}, nil
	}
	outcome, err := splice.Apply(text, edit)
	if errors.Is(err, splice.ErrMiss) {
		// Masking comes first, because showing part of a line could cut a key in two.
		err = fmt.Errorf("%w. %s", err, explainMiss(call, call.Secrets.Mask(text), edit))
	}
	return outcome, err
}

// minDistinctive is the shortest new text whose presence suggests that the edit was already made.
const minDistinctive = 12

func explainMiss(call *tool.Call, text string, edit splice.Edit) string {
	var cause string
	number, _, marked := strings.Cut(edit.Old, "│")
	switch {
	case call.Secrets.HasMask(edit.Old):
		cause = "It holds the mask of a secret, which the file does not; match only what is before or after that. "
	case marked && strings.TrimSpace(number) != "" && strings.Trim(number, " \n0123456789") == "":
		cause = "Leave out the line numbers and the │ after them. "
	case len(edit.New) >= minDistinctive && strings.Contains(text, edit.New):
		cause = "The new text is there, so this edit may have been made already. "
	}
	if nearest := splice.Nearest(text, edit.Old); nearest != "" {
		return cause + nearest
	}
	return cause + "No line is like it; view the file again."
}
