package events

func init() {
	register[SteeringWithdrawn]()
	register[UserCommand]()
	register[PlanApproved]()
}

// Attachment is a file or a folder that a message names with @. The loop reads it with calls that are
// judged as the agent's own.
type Attachment struct {
	Path   string `json:"path"`
	Folder bool   `json:"folder,omitempty"`
	// First and Last count lines from 1. They are zero for the whole file.
	First int `json:"first,omitempty"`
	Last  int `json:"last,omitempty"`
}

// SteeringWithdrawn takes back the steering messages that were not delivered. The model never gets them.
type SteeringWithdrawn struct{}

// UserCommand is a command that the user ran by hand. The model is told of it before its next step.
// What it changed is the user's work, so it has no file history.
type UserCommand struct {
	ID          string `json:"id"`
	Command     string `json:"command"`
	Output      string `json:"output"`
	Full        Blob   `json:"full,omitzero"` // all of the output, if Output is clipped
	ExitCode    int    `json:"exit_code"`
	Interrupted bool   `json:"interrupted,omitempty"`
	DurationMS  int64  `json:"duration_ms,omitempty"`
}

// Blobs lists the whole output.
func (c UserCommand) Blobs() []Blob {
	if c.Full.Hash == "" {
		return nil
	}
	return []Blob{c.Full}
}

// PlanApproved ends the planning that [TurnStarted.PlanFirst] began.
type PlanApproved struct {
	// Text is the plan as approved. It is empty if the user ended the planning with a new prompt.
	Text   string `json:"text,omitempty"`
	Edited bool   `json:"edited,omitempty"`
	// Profile holds for the rest of the turn, if the user chose another. Permissions are then as in [Environment].
	Profile     string `json:"profile,omitempty"`
	Permissions string `json:"permissions,omitempty"`
}

func (SteeringWithdrawn) EventType() Type { return "steering.withdrawn" }
func (UserCommand) EventType() Type       { return "user.command" }
func (PlanApproved) EventType() Type      { return "plan.approved" }
