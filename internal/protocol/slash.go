package protocol

import (
	"strings"
	"unicode"

	"github.com/kamaji/kamaji/bus"
)

// FindSlashCommands lists what can be typed as /name in a workspace, or finds one of them.
var FindSlashCommands = bus.Endpoint[SlashQuery, SlashCommands]{Subject: "project.commands"}

type SlashQuery struct {
	Workspace string `json:"workspace"`
	// Name, if set, asks for that one with its body. The list is then empty if the name is more likely a path,
	// and any other unknown name is an error.
	Name string `json:"name,omitempty"`
	// Arguments are what was typed after the name. Only an MCP server needs them.
	Arguments string `json:"arguments,omitempty"`
}

type SlashCommands struct {
	List     []SlashCommand `json:"list"`
	Problems []string       `json:"problems,omitempty"` // files that were skipped, and why
}

type SlashKind string

const (
	SlashFile   SlashKind = "file"
	SlashSkill  SlashKind = "skill"
	SlashPrompt SlashKind = "prompt" // of an MCP server
)

// Format names the program whose rules a file is read by. The empty one is Kamaji.
type Format string

const (
	FormatClaude   Format = "claude"
	FormatOpenCode Format = "opencode"
)

// SlashCommand is a command file, a skill or an MCP server's prompt.
type SlashCommand struct {
	Name         string    `json:"name"` // with no slash
	Description  string    `json:"description"`
	ArgumentHint string    `json:"argument_hint,omitempty"`
	Kind         SlashKind `json:"kind"`
	Source       string    `json:"source"` // its file, or its server
	// Personal is set if it is the user's own, and not the project's.
	Personal bool   `json:"personal,omitempty"`
	Format   Format `json:"format,omitempty"`

	Body      string   `json:"body,omitempty"`
	Arguments []string `json:"arguments,omitempty"` // the names of the positions
	Agent     string   `json:"agent,omitempty"`
	Model     string   `json:"model,omitempty"`
	// Disallowed names Claude Code's tools that the turn may not use.
	Disallowed []string `json:"disallowed,omitempty"`
	// Target is its file, with links resolved.
	Target string `json:"target,omitempty"`
}

// HeldPrefix starts the result of a call that waits for the model to read a subfolder's instructions.
const HeldPrefix = "Not run yet: first read the instructions from "

// MaxSlashName bounds a command's name, in bytes.
const MaxSlashName = 200

// CutSlash takes "/name arguments" apart. The name is empty if the message cannot be a command.
func CutSlash(message string) (name, arguments string) {
	rest, slashed := strings.CutPrefix(message, "/")
	name = rest
	if end := strings.IndexFunc(rest, unicode.IsSpace); end >= 0 {
		name = rest[:end]
	}
	odd := func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) && !strings.ContainsRune("-_.:/", r)
	}
	if !slashed || name == "" || len(name) > MaxSlashName || strings.ContainsFunc(name, odd) {
		return "", ""
	}
	return name, strings.TrimSpace(rest[len(name):])
}
