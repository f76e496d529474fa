package display

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/patch"
	"github.com/kamaji/kamaji/internal/text"
)

// WholeFile stands in for a hunk's index.
const WholeFile = -1

// Review is a session's changes, with the user's comments and what they have dropped. The zero Review is empty.
type Review struct {
	client.Review
	Comments []client.Comment

	// marks outlast a load, so a hunk stays dropped in any view of the changes in which it reads the same.
	marks   map[change]bool
	changes [][]change // of each file
	dropped [][]bool   // the marks again, by index, since a hunk can be too long to look up for each frame
}

// change identifies a hunk, or a file that has none, by its content and not by its line numbers.
type change struct {
	path, content string
	nth           int // among those that read the same
}

// Load shows other changes of the same session.
func (r *Review) Load(review client.Review) {
	r.Review, r.changes, r.dropped = review, make([][]change, len(review.Files)), make([][]bool, len(review.Files))
	seen := map[change]int{}
	for i, file := range review.Files {
		add := func(content string) {
			first := change{path: file.Path, content: content}
			c := change{file.Path, content, seen[first]}
			seen[first]++
			r.changes[i], r.dropped[i] = append(r.changes[i], c), append(r.dropped[i], r.marks[c])
		}
		for _, hunk := range file.Hunks {
			_, lines, _ := strings.Cut(hunk.Patch, "\n")
			add(lines)
		}
		if len(file.Hunks) == 0 {
			add("") // the user has seen no content, so the mark is for the path
		}
	}
}

// Dropped reports whether a hunk, or all of a file, is dropped.
func (r *Review) Dropped(file, hunk int) bool {
	if hunk == WholeFile {
		return !slices.Contains(r.dropped[file], false)
	}
	return r.dropped[file][hunk]
}

// Partly reports whether some of a file's hunks are dropped, and not all.
func (r *Review) Partly(file int) bool {
	return slices.Contains(r.dropped[file], true) && !r.Dropped(file, WholeFile)
}

// Toggle drops a hunk or a file, or takes it again.
func (r *Review) Toggle(file, hunk int) {
	if r.marks == nil {
		r.marks = map[change]bool{}
	}
	drop := !r.Dropped(file, hunk)
	for i, c := range r.changes[file] {
		if hunk != WholeFile && hunk != i {
			continue
		}
		r.dropped[file][i], r.marks[c] = drop, true
		if !drop {
			delete(r.marks, c)
		}
	}
}

// TakeAll clears every mark. Call it once the marks have been acted on.
func (r *Review) TakeAll() {
	r.marks = nil
	r.Load(r.Review)
}

// Selection returns what is dropped among the changes that are shown.
func (r *Review) Selection() client.Selection {
	selection, taken := r.Select(), map[string]bool{}
	for i, file := range r.Files {
		taken[file.Path] = taken[file.Path] || !r.Dropped(i, WholeFile)
	}
	for i, file := range r.Files {
		if !taken[file.Path] || len(file.Hunks) == 0 && r.Dropped(i, WholeFile) {
			selection.Files = append(selection.Files, file.Path)
			continue
		}
		for j, hunk := range file.Hunks {
			if r.dropped[i][j] {
				selection.Hunks = append(selection.Hunks, hunk.ID)
			}
		}
	}
	selection.Files = slices.Compact(selection.Files)
	return selection
}

// DroppedNote counts what is dropped, as in "1 file and 2 hunks". It is empty if nothing is.
func DroppedNote(selection client.Selection) string {
	var parts []string
	if n := len(selection.Files); n > 0 {
		parts = append(parts, Count(n, "file"))
	}
	if n := len(selection.Hunks); n > 0 {
		parts = append(parts, Count(n, "hunk"))
	}
	return strings.Join(parts, " and ")
}

// Warnings are what the user should know before accepting the changes that are shown.
func (r *Review) Warnings() (warnings []string) {
	shown := map[change]bool{}
	for _, c := range slices.Concat(r.changes...) {
		shown[c] = true
	}
	var paths []string
	for c := range r.marks {
		if !shown[c] && slices.ContainsFunc(r.Files, func(file client.ReviewFile) bool { return file.Path == c.path }) {
			paths = append(paths, c.path)
		}
	}
	slices.Sort(paths)
	if len(paths) > 0 {
		warnings = append(warnings, "What you dropped in "+text.OneLine(strings.Join(slices.Compact(paths), ", "), lineLength)+
			" reads differently now, and is no longer dropped.")
	}
	if n := len(r.Comments); n > 0 {
		warnings = append(warnings, Count(n, "comment")+" will not be sent.")
	}
	return warnings
}

func (r *Review) commentAt(path string, row patch.Row) int {
	return slices.IndexFunc(r.Comments, func(c client.Comment) bool {
		return c.Row.Number == row.Number && c.Row.Kind == row.Kind && c.Path == path && c.Row.Text == row.Text
	})
}

// Comment returns the comment on a line or, for the zero row, on a file.
func (r *Review) Comment(path string, row patch.Row) string {
	if at := r.commentAt(path, row); at >= 0 {
		return r.Comments[at].Text
	}
	return ""
}

// SetComment replaces a line's comment. A blank one deletes it.
func (r *Review) SetComment(path string, row patch.Row, comment string) {
	if at := r.commentAt(path, row); at >= 0 {
		r.Comments = slices.Delete(r.Comments, at, at+1)
	}
	if comment = strings.TrimSpace(comment); comment != "" {
		r.Comments = append(r.Comments, client.Comment{Path: path, Row: row, Text: comment})
	}
}

// Scope says which turns' changes are shown.
func (r *Review) Scope() string {
	for _, turn := range r.Turns {
		if turn.Number == r.Turn {
			return TurnLabel(turn)
		}
	}
	return "all turns"
}

// TurnLabel names a turn by its number and its prompt.
func TurnLabel(turn client.ReviewTurn) string {
	return strings.TrimSuffix(fmt.Sprintf("turn %d: %s", turn.Number, text.OneLine(turn.Prompt, lineLength)), ": ")
}
