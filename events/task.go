package events

func init() {
	register[TaskUpdated]()
	register[TaskAccepted]()
	register[TaskRefused]()
	register[TaskDiscarded]()
}

// Isolation says what has become of the work of an isolated session. It is empty for any other session.
type Isolation string

const (
	Unreviewed Isolation = "unreviewed" // the work is in the session's private copy
	Accepted   Isolation = "accepted"
	Discarded  Isolation = "discarded"
)

// Apply folds in a top-level session's next event. A turn after an acceptance or a discard starts new work.
func (i *Isolation) Apply(data Payload) {
	if start, ok := data.(SessionStarted); ok && start.Isolated {
		*i = Unreviewed
	}
	if *i == "" {
		return
	}
	switch data := data.(type) {
	case TurnStarted:
		*i = Unreviewed
	case TaskAccepted:
		*i = Accepted
	case TaskDiscarded:
		*i = Discarded
	case FilesUndone:
		if data.Acceptance > 0 {
			*i = Unreviewed
		}
	case FilesRedone:
		if data.Acceptance > 0 {
			*i = Accepted
		}
	}
}

// TaskUpdated records that an isolated session's copy was made again from the workspace. Its changes are all of the
// session's unreviewed work, as it applies to the new copy.
type TaskUpdated struct {
	// Renewals counts the times that the copy has been made again.
	Renewals int `json:"renewals"`
	// Conflicts are the paths whose changes are not in the new copy. They stay part of the work until they are changed again.
	Conflicts []string `json:"conflicts,omitempty"`
	FileHistory
}

// TaskAccepted records that the user took an isolated session's work. Its changes are those made to the workspace or,
// with a branch, those of the commit.
type TaskAccepted struct {
	Check  string `json:"check,omitempty"` // the command that passed on the merged files
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
	// Except lists the paths whose changes were left out, wholly or in part.
	Except []string `json:"except,omitempty"`
	FileHistory
}

// RefusalCause says why an isolated session's work was not accepted.
type RefusalCause string

const (
	RefusedConflict RefusalCause = "conflict"
	RefusedCheck    RefusalCause = "check"
)

// TaskRefused records an attempt to accept that changed nothing, for a cause that the agent could remove.
type TaskRefused struct {
	Cause     RefusalCause `json:"cause"`
	Conflicts []Conflict   `json:"conflicts,omitempty"`
	// Check is the command that failed on the merged files, and Output the end of what it printed.
	Check  string `json:"check,omitempty"`
	Output string `json:"output,omitempty"`
}

// Conflict is a path that cannot be changed without losing someone else's work.
type Conflict struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// TaskDiscarded records that the user dropped an isolated session's work. The earlier events still hold it.
type TaskDiscarded struct{}

func (TaskUpdated) EventType() Type   { return "task.updated" }
func (TaskAccepted) EventType() Type  { return "task.accepted" }
func (TaskRefused) EventType() Type   { return "task.refused" }
func (TaskDiscarded) EventType() Type { return "task.discarded" }
