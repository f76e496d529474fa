package web

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/client/patch"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/web/internal/page"
)

const errStale = forbiddenError("The changes are no longer the ones that you saw. Look at them again.")

// seen returns the changes at a place, if they are still those that a form was drawn from.
func (s *Server) seen(ctx context.Context, at page.Place, form url.Values) (client.Summary, client.Review, error) {
	session, err := s.topLevel(ctx, at)
	if err != nil {
		return session, client.Review{}, err
	}
	changes, err := s.options.Client.Review(ctx, session, at.Turn)
	if err == nil && changes.Version != form.Get("version") {
		err = errStale
	}
	return session, changes, err
}

// choose takes or drops a file or a hunk. No file changes until the choice is accepted or reverted.
func (s *Server) choose(ctx context.Context, at page.Place, form url.Values) (string, error) {
	session, changes, err := s.seen(ctx, at, form)
	if err != nil {
		return "", err
	}
	file, fileErr := strconv.Atoi(form.Get("file"))
	hunk, hunkErr := strconv.Atoi(form.Get("hunk"))
	if fileErr != nil || hunkErr != nil || file < 0 || file >= len(changes.Files) ||
		hunk < display.WholeFile || hunk >= len(changes.Files[file].Hunks) {
		return "", client.Invalid("The changes have no such file or hunk.")
	}
	s.reviews.edit(session.ID, func(r *review) {
		r.show(&changes)
		if r.stop != nil {
			err = errAccepting
		} else if r.Dropped(file, hunk) != form.Has("drop") {
			r.Toggle(file, hunk)
		}
	})
	return "", err
}

// comment is about a line as the user saw it, so it holds even if the agent has changed that since. A blank one deletes.
func (s *Server) comment(ctx context.Context, at page.Place, form url.Values) (string, error) {
	session, err := s.topLevel(ctx, at)
	if err != nil {
		return "", err
	}
	var row patch.Row
	if kind := form.Get("kind"); kind != "" {
		row.Kind, row.Text = patch.Kind(kind[0]), form.Get("line")
		row.Number, err = strconv.Atoi(form.Get("number"))
	}
	if err != nil || form.Get("path") == "" {
		return "", client.Invalid("Name the file and the line that the comment is about.")
	}
	s.reviews.edit(session.ID, func(r *review) { r.SetComment(form.Get("path"), row, form.Get("text")) })
	return "", nil
}

// sendBack gives the agent the comments, the user's note, and the cause of a refused accept.
func (s *Server) sendBack(ctx context.Context, at page.Place, form url.Values) (string, error) {
	session, can, err := s.controlled(ctx, at)
	if err != nil {
		return "", err
	}
	var comments []client.Comment
	s.reviews.edit(session.ID, func(r *review) { comments = slices.Clone(r.Comments) })
	message := client.CommentMessage(comments, strings.TrimSpace(form.Get("text")))
	switch {
	case message == "" && session.Refused == nil:
		err = client.Invalid("Comment on a line, or type a message first.")
	case can.Steer:
		err = taken(s.options.Client.Steer(ctx, session.ID, events.UserMessage{Text: message}))
	case can.Send:
		var request client.TurnRequest
		if request, err = s.options.Client.SendBack(ctx, session, message); err == nil {
			request.Settings.Rights, request.Detach = s.ceiling.limit(request.Settings.Rights), session.Detached
			err = s.turns.start(ctx, session, request)
		}
	default:
		err = takesNoMessage(can)
	}
	if err != nil {
		return "", err
	}
	s.reviews.edit(session.ID, func(r *review) {
		r.Failure = ""
		r.Comments = slices.DeleteFunc(r.Comments, func(c client.Comment) bool { return slices.Contains(comments, c) })
	})
	return session.ID, nil
}

// mayWrite fails unless the page's permissions would allow, or ask about, writing some of a session's files.
func (s *Server) mayWrite(ctx context.Context, session client.Summary, paths []string) error {
	read, err := s.read(ctx, session)
	if err != nil {
		return err
	} else if err := s.ceiling.holds(session.Workspace, s.ceiling.Rights, read.Tree.Grants); err != nil { // a check would have those
		return forbiddenError(err.Error())
	}
	write := events.PermissionRequested{Plan: events.Plan{Effects: events.Effects{Writes: paths}}}
	reason, err := s.options.Client.Denies(ctx, client.Access(s.ceiling), &write)
	if reason != "" {
		return forbiddenError("This page may not change those files: " + reason)
	}
	return err
}

// selected returns what is dropped, and the paths that have something taken and something dropped.
func (s *Server) selected(changes client.Review) (selection client.Selection, taken, dropped []string) {
	s.reviews.edit(changes.Session, func(r *review) {
		r.show(&changes)
		selection = r.Selection()
		for i, file := range r.Files {
			if !r.Dropped(i, display.WholeFile) {
				taken = append(taken, file.Path)
			}
			if r.Dropped(i, display.WholeFile) || r.Partly(i) {
				dropped = append(dropped, file.Path)
			}
		}
	})
	return selection, taken, dropped
}

// revert takes what is dropped out of the files now.
func (s *Server) revert(ctx context.Context, at page.Place, form url.Values) (string, error) {
	session, changes, err := s.seen(ctx, at, form)
	if err != nil {
		return "", err
	}
	selection, _, paths := s.selected(changes)
	if len(paths) == 0 {
		return "", client.Invalid("Drop a file or a hunk first.")
	} else if err := s.mayWrite(ctx, session, paths); err != nil {
		return "", err
	}
	report, err := s.options.Client.Drop(ctx, session.ID, selection)
	if errors.Is(err, client.ErrConflict) {
		reasons := []string{"Nothing was reverted, because later changes would be lost:"}
		for _, conflict := range report.Conflicts {
			reasons = append(reasons, conflict.Path+": "+conflict.Reason)
		}
		return "", forbiddenError(strings.Join(reasons, "\n"))
	} else if err == nil {
		s.reviews.edit(session.ID, func(r *review) { r.TakeAll() })
	}
	return "", err
}

const errAccepting = forbiddenError("This task is being accepted. Wait for its check, or stop that.")

// accept merges a task's work or, if the form has a branch, commits it there. It returns when that
// is over or the check has begun, and goes on if the page is closed.
func (s *Server) accept(ctx context.Context, at page.Place, form url.Values) (string, error) {
	at.Turn = 0
	session, changes, err := s.seen(ctx, at, form)
	if err != nil {
		return "", err
	}
	request := client.AcceptRequest{Session: session.ID, Branch: strings.TrimSpace(form.Get("branch")), Message: form.Get("message")}
	if form.Has("branch") && request.Branch == "" {
		return "", client.Invalid("Name the branch.")
	}
	var paths []string
	request.Drop, paths, _ = s.selected(changes)
	if err := s.mayWrite(ctx, session, paths); err != nil {
		return "", err
	}
	running, stop := context.WithCancel(s.turns.ctx)
	s.reviews.edit(session.ID, func(r *review) {
		if r.stop != nil {
			err = errAccepting
		} else {
			r.stop, r.Accepting, r.Check, r.Failure = stop, true, "", ""
		}
	})
	answered := make(chan error, 1)
	if err == nil {
		err = s.turns.spawn(func() {
			defer stop()
			s.runAccept(running, request, answered)
		})
	}
	if err != nil {
		stop()
		return "", err
	}
	return "", <-answered
}

// runAccept sends one error: nil when the check begins, or else how the accept ended.
func (s *Server) runAccept(ctx context.Context, request client.AcceptRequest, answered chan<- error) {
	checked := false
	request.RunCheck = func(ctx context.Context, check client.TurnRequest) (client.Outcome, error) {
		s.reviews.edit(request.Session, func(r *review) { r.Check = check.Session })
		if !checked {
			checked = true
			answered <- nil
		}
		check.Settings.Rights = s.ceiling.limit(check.Settings.Rights)
		return s.options.Client.Run(ctx, check)
	}
	accepted, err := s.options.Client.Accept(ctx, request)
	s.reviews.edit(request.Session, func(r *review) {
		r.stop, r.Accepting = nil, false
		switch {
		case err == nil:
			*r = review{Review: page.Review{Skipped: accepted.Skipped}}
		case errors.Is(err, client.ErrRefused):
			err = nil // the ledger has the cause, and every page shows it
		case ctx.Err() != nil:
			r.Failure = "The check was stopped. Nothing was changed."
		case checked:
			r.Failure = err.Error()
		}
	})
	if !checked {
		answered <- err
	}
}
