package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// Report is what an undo or a redo did, or would do.
type Report struct {
	// After is the event since which all is taken back. Pass it on from a dry
	// run to have that very undo made.
	After     uint64     `json:"after"`
	Prompt    string     `json:"prompt,omitempty"` // of the first turn concerned
	Workspace string     `json:"workspace"`        // to which the paths are relative
	Head      *MovedHead `json:"head,omitempty"`
	// Changes is what becomes of each file. One that is inferred is known only to
	// have changed while a command ran, so it may be the user's own work.
	Changes   []events.FileChange `json:"changes"`
	Conflicts []Conflict          `json:"conflicts,omitempty"`
	LeftOut   []events.LeftOut    `json:"left_out,omitempty"`
	// Commands counts the commands, whose effects outside the workspace and on the
	// network stay. Hosts are those that calls named.
	Commands int      `json:"commands,omitempty"`
	Hosts    []string `json:"hosts,omitempty"`

	unseen bool // commands ran, and nothing that they changed is on record
}

// Inferred returns the changes that may be the user's own.
func (r Report) Inferred() []events.FileChange {
	return slices.DeleteFunc(slices.Clone(r.Changes), func(change events.FileChange) bool { return !change.Inferred })
}

// Shortfall tells why an undo that was made may not have taken everything back.
func (r Report) Shortfall() error {
	switch at := slices.IndexFunc(r.LeftOut, IsLoss); {
	case at >= 0:
		return fmt.Errorf("the undo is incomplete, since not all was on record: look at %q. A redo puts back what the undo took", r.LeftOut[at].Path)
	case r.unseen:
		return errors.New("that turn ran commands, but no change of theirs is on record; undo again for the turn before it")
	}
	return nil
}

// Verb words what a change does to its file.
func Verb(change events.FileChange) string {
	switch {
	case change.After.Kind == "":
		return "remove"
	case change.Before.Kind == "":
		return "create"
	case change.Before.Kind == change.After.Kind && change.Before.Hash == change.After.Hash:
		return "chmod"
	}
	return "modify"
}

func (r Report) forAgent() string {
	const limit = 2000
	var done, stay []string
	for _, change := range r.Changes {
		done = append(done, Verb(change)+" "+change.Path)
	}
	for _, left := range r.LeftOut {
		stay = append(stay, left.Path)
	}
	told := " What that did: " + cmp.Or(text.Clip(strings.Join(done, ", "), limit), "nothing") + "."
	if len(stay) > 0 {
		told += " It could not restore: " + text.Clip(strings.Join(stay, ", "), limit) + "."
	}
	if r.Head != nil {
		told += " Git's HEAD was left at " + describeHead(r.Head.Now) + "."
	}
	return told + " Read a file again before you edit it."
}
