package history

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/workspace/gitrepo"
	"github.com/kamaji/kamaji/workspace/worktree"
)

// MovedHead tells that git's HEAD is not where it was before the work that is undone.
// An undo leaves it there.
type MovedHead struct {
	Was events.Head `json:"was"`
	Now events.Head `json:"now"`
	// Back is a command that moves it back, if there is one.
	Back string `json:"back,omitempty"`
	// InUse is set if another working tree has the branch that it was on, so that git will not switch to it.
	InUse bool `json:"in_use,omitempty"`
}

// headSince compares HEAD with where it was before the work. A shallow clone may lack the commit to go back to.
func headSince(ctx context.Context, r gitrepo.Repository, now events.Head, plan rewinding) *MovedHead {
	moved := movedHead(plan.head, now, plan.brought, worktree.CheckedOutElsewhere(r, plan.head.Branch))
	if moved != nil && strings.HasSuffix(moved.Back, " "+shortCommit(plan.head.Commit)) && worktree.Held(ctx, r, []string{plan.head.Commit}) == nil {
		moved.Back = ""
	}
	return moved
}

// movedHead returns nil if it has not moved. brought tells that git wrote files too.
func movedHead(was, now events.Head, brought, inUse bool) *MovedHead {
	if was == now || was == (events.Head{}) || now == (events.Head{}) {
		return nil
	}
	moved := &MovedHead{Was: was, Now: now, InUse: inUse && was.Branch != now.Branch}
	branch, odd := syntax.Quote(was.Branch, syntax.LangPOSIX) // an import may name any
	switch commit := shortCommit(was.Commit); {
	case moved.InUse, odd != nil || !worktree.IsCommit(was.Commit):
	case was.Branch == "":
		moved.Back = "git switch --detach " + commit
	case was.Branch != now.Branch && was.Branch[0] != '-':
		moved.Back = "git switch " + branch
	case brought:
		moved.Back = "git reset --keep " + commit
	default:
		moved.Back = "git reset " + commit
	}
	return moved
}

func shortCommit(commit string) string { return text.Head(commit, 10) }

func describeHead(head events.Head) string {
	return text.OneLine(fmt.Sprintf("%s (%s)", cmp.Or(head.Branch, "no branch"), cmp.Or(shortCommit(head.Commit), "no commit")), 200)
}

func (m MovedHead) String() string {
	if m.InUse {
		return fmt.Sprintf("The work began on %s, which another working tree has checked out. HEAD here is on %s, and is left there.", describeHead(m.Was), describeHead(m.Now))
	}
	told := fmt.Sprintf("HEAD has moved from %s to %s, and is left there.", describeHead(m.Was), describeHead(m.Now))
	if m.Back != "" {
		told += " To go back: " + m.Back
	}
	return told
}
