package prompt

import (
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

const (
	rulesLength = 400
	checkLength = 400
)

// Rights are a turn's rights, and the verdicts on an ordinary edit, command and host.
type Rights struct {
	events.Rights
	Edit, Command, Host protocol.Verdict
}

func (r Rights) String() string {
	phrases := map[protocol.Ruling]string{
		protocol.RulingAllow: "are allowed", protocol.RulingAsk: "ask the user first", protocol.RulingDeny: "are denied",
	}
	sentences := fmt.Sprintf("Profile: %s. Edits %s. Commands that do more than read %s.", r.Profile, phrases[r.Edit.Ruling], phrases[r.Command.Ruling])
	if r.Edit.Ruling == protocol.RulingAllow && r.Command.Ruling == protocol.RulingAllow {
		sentences = fmt.Sprintf("Profile: %s. Edits and commands are allowed.", r.Profile)
	}
	if len(r.Allow) > 0 {
		sentences += " Also allowed: " + text.OneLine(strings.Join(r.Allow, ", "), rulesLength) + "."
	}
	if r.Command.Confinement.Sandbox {
		hosts := map[protocol.Ruling]string{
			protocol.RulingAllow: "is allowed", protocol.RulingAsk: "asks the user while the command waits", protocol.RulingDeny: "is denied unless a net rule allows it",
		}[r.Host.Ruling]
		writable := "the workspace"
		if r.Command.Confinement.OutputOnly {
			writable = "files that git ignores"
		}
		return sentences + "\nSandbox: commands write only to " + writable + ", a private /tmp and build caches. The home folder is hidden. Each network host " + hosts + "."
	}
	return sentences + "\nSandbox: none; a command that runs can use the network."
}

// Check describes the project's check. decides is set if the turn is done only when it passes.
func Check(command string, decides bool) string {
	command = text.OneLine(command, checkLength)
	switch {
	case command == "":
		return ""
	case decides:
		return "Check: `" + command + "`. It is run when you answer, and the work is done only if it passes. Do not change what it does."
	}
	return "Check: `" + command + "`"
}

func (f Facts) environment() string {
	lines := []string{
		"Workspace: " + f.Workspace + " (paths are relative to it)",
		fmt.Sprintf("System: %s. Shell: %s. Date: %s", f.System, f.Shell, f.Date),
		f.Environment.Permissions,
	}
	switch git := "Git branch: " + f.Environment.Branch; {
	case f.Environment.Branch == "":
		lines = append(lines, "Git: no repository that git can read")
	case f.Status == "":
		lines = append(lines, git)
	default:
		lines = append(lines, git+". Status at the start: "+f.Status)
	}
	return strings.Join(append(lines, f.Environment.Check), "\n")
}
