package events

func init() { register[InstructionsGiven]() }

// SlashCommand is what a message of the form /name stands for. The model gets it in place of the message's text.
type SlashCommand struct {
	Name   string       `json:"name"`
	Source string       `json:"source,omitempty"` // its file, or its MCP server
	Parts  []PromptPart `json:"parts"`
}

// PromptPart is text, or a shell command whose output takes its place. The loop runs that with a call that is
// judged as the agent's own.
type PromptPart struct {
	Text  string `json:"text,omitempty"`
	Shell string `json:"shell,omitempty"`
}

// InstructionsGiven gives the model the instructions of subfolders that its calls have reached.
type InstructionsGiven struct {
	Files []string `json:"files"` // from the workspace
	Text  string   `json:"text"`
}

func (InstructionsGiven) EventType() Type { return "instructions.given" }
