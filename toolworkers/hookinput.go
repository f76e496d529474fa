package toolworkers

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/nats-io/nuid"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

// hookStdin is a hook's input, in Claude Code's format.
type hookStdin struct {
	Session    string           `json:"session_id"`
	Transcript string           `json:"transcript_path"`
	Cwd        string           `json:"cwd"`
	Event      events.HookEvent `json:"hook_event_name"`
	Mode       string           `json:"permission_mode"`
	Model      string           `json:"model,omitempty"`

	AgentID         string `json:"agent_id,omitempty"`
	AgentType       string `json:"agent_type,omitempty"`
	AgentTranscript string `json:"agent_transcript_path,omitempty"`

	Tool       string        `json:"tool_name,omitempty"`
	Input      any           `json:"tool_input,omitempty"`
	Call       string        `json:"tool_use_id,omitempty"`
	Response   *hookResponse `json:"tool_response,omitempty"`
	Error      string        `json:"error,omitempty"`
	DurationMS int64         `json:"duration_ms,omitempty"`

	Prompt       string  `json:"prompt,omitempty"`
	StopActive   *bool   `json:"stop_hook_active,omitempty"`
	LastMessage  string  `json:"last_assistant_message,omitempty"`
	Source       string  `json:"source,omitempty"`
	Reason       string  `json:"reason,omitempty"`
	Trigger      string  `json:"trigger,omitempty"`
	Instructions *string `json:"custom_instructions,omitempty"`
	Message      string  `json:"message,omitempty"`
	Title        string  `json:"title,omitempty"`
	Notification string  `json:"notification_type,omitempty"`
}

// hookResponse has the fields that scripts read of Claude Code's results. Kamaji keeps a command's two streams together.
type hookResponse struct {
	Stdout      string `json:"stdout"`
	Stderr      string `json:"stderr"`
	Interrupted bool   `json:"interrupted"`
	Success     bool   `json:"success"`
	FilePath    string `json:"filePath,omitempty"`
}

func hookInput(job protocol.Job, run protocol.HookRun, target hookTarget, transcript string) []byte {
	in := hookStdin{
		Session: job.Root, Transcript: transcript, Cwd: job.Access.Workspace, Event: run.Event, Mode: permissionMode(job.Access),
		Model: run.Model,
	}
	if job.Session != job.Root {
		in.AgentID, in.AgentType = job.Session, run.Agent
	}
	if target.input != nil {
		in.Tool, in.Call, in.DurationMS = run.Matched, run.Call, run.Result.DurationMS
		decoder := json.NewDecoder(bytes.NewReader(jsonLines(target.input))) // to drop the escapes that it came with
		decoder.UseNumber()
		_ = decoder.Decode(&in.Input) // it has just been encoded
	}
	switch run.Event {
	case events.PostToolUse:
		in.Response = &hookResponse{Stdout: run.Result.Output, Success: true, FilePath: target.Path}
	case events.PostToolUseFailure:
		in.Error = run.Result.Output
	case events.UserPromptSubmit:
		in.Prompt = run.Text
	case events.AgentStop:
		in.StopActive, in.LastMessage = &run.Continued, run.Text
	case events.SubagentStop:
		in.StopActive, in.LastMessage, in.AgentTranscript = &run.Continued, run.Text, transcript
	case events.SessionStart:
		in.Source = run.Matched
	case events.SessionEnd:
		in.Reason = run.Matched
	case events.PreCompact:
		in.Trigger, in.Instructions = run.Matched, new("")
	case events.Notification:
		in.Message, in.Title, in.Notification = run.Text, "Kamaji", run.Matched
	}
	return jsonLines(in)
}

// jsonLines leaves <, > and & as they are, since a script may search its input with grep.
func jsonLines[T any](values ...T) []byte {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	for _, value := range values {
		_ = encoder.Encode(value) // these types always encode
	}
	return plain.Bytes()
}

func permissionMode(access protocol.Access) string {
	switch profile := access.Rights.Profile; {
	case access.ReadOnly, profile == "read-only":
		return "plan"
	case profile == "dev":
		return "acceptEdits"
	case profile == "production":
		return "dontAsk"
	case profile == "unrestricted":
		return "bypassPermissions"
	}
	return "default"
}

// transcriptLine is a line of a transcript, with the fields that scripts read of Claude Code's.
type transcriptLine struct {
	Type    string `json:"type"`
	Message struct {
		Role    string           `json:"role"`
		Content []transcriptText `json:"content"`
	} `json:"message"`
}

type transcriptText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// writeTranscript puts the conversation in a private file that the hook can read. Without one, the hook gets an empty file.
func (s *service) writeTranscript(scope process.Scope, run protocol.HookRun) (path string, remove func()) {
	if len(run.Transcript) == 0 {
		return os.DevNull, func() {}
	}
	lines := make([]transcriptLine, len(run.Transcript))
	for i, message := range run.Transcript {
		lines[i].Type = "assistant"
		if message.FromUser {
			lines[i].Type = "user"
		}
		lines[i].Message.Role, lines[i].Message.Content = lines[i].Type, []transcriptText{{"text", message.Text}}
	}
	folder, seenAs := os.TempDir(), os.TempDir()
	if own := sandbox.TemporaryFolder(s.StateDir, scope.Session); scope.Confinement.Sandbox && own != "" {
		folder, seenAs = own, "/tmp"
		_ = os.MkdirAll(folder, 0o700) // creating the file reports a failure
	}
	name := "kamaji-transcript-" + nuid.Next() + ".jsonl"
	file, err := os.OpenFile(filepath.Join(folder, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return os.DevNull, func() {}
	}
	defer file.Close()
	remove = func() { _ = os.Remove(file.Name()) }
	if _, err := file.Write(jsonLines(lines...)); err != nil {
		return os.DevNull, remove
	}
	return filepath.Join(seenAs, name), remove
}
