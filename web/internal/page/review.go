package page

import (
	"fmt"
	"slices"

	g "maragu.dev/gomponents"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/client/patch"
	"github.com/kamaji/kamaji/events"
)

// Review is a session's changes, and how far the user has come with them.
type Review struct {
	display.Review
	Accepting bool
	Check     string           // the session that runs the check of the latest accept
	Failure   string           // why that accept broke off, which no event tells
	Skipped   []events.LeftOut // by an accept that succeeded
}

// reviewed is one file of a review.
type reviewed struct {
	client.ReviewFile
	review *Review
	at     Place
	index  int
	// comments and choices tell whether it can be commented on, and taken or dropped. whole shows all its rows.
	comments, choices, whole bool
}

// decided reports whether a task's work has been accepted or discarded, so that there is nothing to choose.
func (r *Review) decided() bool {
	return r.Isolation == events.Accepted || r.Isolation == events.Discarded
}

func (r *Renderer) review(at Place, s *Session) (parts []Part) {
	review := s.Review
	if outcome := r.outcome(s); outcome != nil {
		parts = one("outcome", outcome)
	}
	if len(review.Files) > 0 || review.Turn > 0 {
		parts = append(parts, part("scope", review.scope(at, r.whole)))
	}
	if len(review.Comments) > 0 {
		parts = append(parts, part("comments", review.commentList(at)))
	}
	var files []reviewed
	for i, file := range review.Files {
		if at.File == "" || at.File == file.Path {
			files = append(files, reviewed{file, review, at, i, !r.whole, !r.whole && !review.decided(), r.whole || at.File != ""})
		}
	}
	parts = append(parts, r.paged(at, len(files), func(i int) Part {
		key := "change " + files[i].Path
		if i > 0 && files[i-1].Path == files[i].Path {
			key += fmt.Sprint(" ", i)
		}
		return Part{key, r.keep(files[i].identity(), func() g.Node { return files[i].markup() }).HTML}
	})...)
	if len(review.LeftOut) > 0 {
		parts = append(parts, part("left out", leftOut(review.LeftOut, " changed and was not recorded: ")))
	}
	return orElse(parts, "This session has no changes, or all were undone.")
}

// identity is all that a file's markup is made from.
func (f reviewed) identity() string {
	dropped := []bool{f.review.Dropped(f.index, display.WholeFile)}
	for i := range f.Hunks {
		dropped = append(dropped, f.review.Dropped(f.index, i))
	}
	comments := slices.DeleteFunc(slices.Clone(f.review.Comments), func(c client.Comment) bool { return c.Path != f.Path })
	return fmt.Sprint("file ", f.index, f.Path, f.Before, f.After, f.choices, f.whole, dropped, comments)
}

// lines names the part of the file that a hunk is in.
func lines(rows []patch.Row) string {
	numbered := slices.DeleteFunc(slices.Clone(rows), func(row patch.Row) bool { return row.Number == 0 })
	if kept := slices.DeleteFunc(slices.Clone(numbered), func(row patch.Row) bool { return row.Kind == patch.Removed }); len(kept) > 0 {
		numbered = kept
	}
	if len(numbered) == 0 {
		return "no lines"
	} else if len(numbered) == 1 {
		return fmt.Sprint("line ", numbered[0].Number)
	}
	return fmt.Sprintf("lines %d–%d", numbered[0].Number, numbered[len(numbered)-1].Number)
}

// checkCalls returns the calls of the check that an accept is running.
func (r *Renderer) checkCalls(s *Session) (calls g.Group) {
	check := s.Tree.Find(s.Review.Check)
	if check == s.Tree.Root {
		return nil
	}
	for _, entry := range check.Entries {
		if entry.Call != nil {
			calls = append(calls, r.call(entry.Call, true).markup(entry.Call))
		}
	}
	return calls
}
