// Package outcome tells a model how a command ended, and what to do about it.
package outcome

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace/pathglob"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

type Outcome struct {
	process.Exit
	Command   string
	Output    string
	Timeout   time.Duration
	Sandboxed bool
	// UnsandboxAdvice replaces the advice on leaving the sandbox, for a tool that cannot ask to.
	UnsandboxAdvice string
}

// Facts are the metadata that all commands' results share.
type Facts struct {
	Command   string   `json:"command"`
	ExitCode  *int     `json:"exit_code,omitempty"` // absent while it runs
	TimedOut  bool     `json:"timed_out,omitempty"`
	Sandboxed bool     `json:"sandboxed,omitempty"`
	SetAside  []string `json:"set_aside,omitempty"`
	Discarded []string `json:"discarded,omitempty"`
	// SandboxSuspected is set if the command failed, and the result names the sandbox as a possible cause.
	SandboxSuspected bool `json:"sandbox_suspected,omitempty"`
}

func (o Outcome) Facts() Facts {
	failed := o.Failed() || len(o.PipeFailures) > 0
	return Facts{
		Command: o.Command, ExitCode: &o.Code, TimedOut: o.TimedOut, Sandboxed: o.Sandboxed,
		SetAside: o.Quarantined, Discarded: o.discarded(),
		SandboxSuspected: o.Sandboxed && failed && o.sandboxNotes()+o.sandboxAdvice() != "",
	}
}

// Failed reports whether the command did not do all that it set out to. As in the
// shell, a failure before a pipe does not count. Nor does a new file that was discarded,
// which tests often leave behind.
func (o Outcome) Failed() bool {
	return o.Code != 0 || o.TimedOut || len(o.Quarantined) > 0 || len(o.Discarded.Changed) > 0
}

// Result returns the output, and after it how the command ended and any advice.
// They come last because a long result is clipped in the middle.
func (o Outcome) Result(metadata any) tool.Result {
	notes := Append(o.status(), o.pipeNotes(), o.sandboxNotes(), o.advice(generalHints), o.sandboxAdvice())
	if o.UnsandboxAdvice != "" {
		notes = strings.ReplaceAll(notes, askOutside, o.UnsandboxAdvice)
	}
	output := Append(o.Output, notes)
	return tool.Result{Output: output, Metadata: metadata, ExitCode: &o.Code, Failed: o.Failed(), PipeFailures: o.PipeFailures}
}

func (o Outcome) status() string {
	switch {
	case o.TimedOut:
		return fmt.Sprintf("[Timed out after %g s, and stopped with all that it started.]", o.Timeout.Seconds())
	case o.Signal != 0:
		return fmt.Sprintf("[exit code %d: ended by %s]", o.Code, unix.SignalName(o.Signal))
	case o.Code != 0:
		return fmt.Sprintf("[exit code %d]", o.Code)
	}
	return ""
}

func (o Outcome) pipeNotes() (notes string) {
	for _, failure := range o.PipeFailures {
		notes = Append(notes, fmt.Sprintf("[`%s` failed with exit code %d, before a pipe.]", failure.Command, failure.ExitCode))
	}
	return notes
}

// Append puts each note that is not empty on a line of its own after the output.
func Append(output string, notes ...string) string {
	for _, note := range notes {
		if note == "" {
			continue
		}
		if output != "" && !strings.HasSuffix(output, "\n") {
			output += "\n"
		}
		output += note
	}
	return output
}

// sandboxNotes explains what the sandbox stopped, or may have stopped.
func (o Outcome) sandboxNotes() (notes string) {
	const shown = 5
	for _, refusal := range o.RefusedHosts[:min(len(o.RefusedHosts), shown)] {
		notes = Append(notes, "[Sandbox: "+refusal+"]")
	}
	for _, why := range o.RefusedWrites {
		notes = Append(notes, "[Sandbox: "+why+". "+askOutside+"]")
	}
	return Append(notes, SetAside(o.Quarantined), o.discardedNote(), o.hiddenHomeNote())
}

// sandboxAdvice guesses from the output, unless the sandbox itself reported what it stopped.
func (o Outcome) sandboxAdvice() string {
	if !o.Sandboxed || o.RefusedWrites != nil {
		return ""
	}
	return o.advice(sandboxHints)
}

// SetAside explains what happened to the protected paths that a command created.
func SetAside(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	return fmt.Sprintf("[Sandbox: commands may not create %s, so each was renamed to end in %s. %s]",
		listSome(paths), sandbox.QuarantineSuffix, askOutside)
}

func (o Outcome) discarded() []string { return slices.Concat(o.Discarded.Changed, o.Discarded.Created) }

func (o Outcome) discardedNote() string {
	if len(o.discarded()) == 0 {
		return ""
	}
	return fmt.Sprintf("[Sandbox: this command may not change %s, so that was not kept. "+
		"Where an agent may not edit, only build output is. %s]", listSome(o.discarded()), askOutside)
}

// hiddenHomeNote names the rule that would show what a command looked for in the home folder.
// Output counts only after a failure, and never for the home folder itself, which many programs print.
func (o Outcome) hiddenHomeNote() string {
	missed := o.Visibility.HiddenPaths(o.Command)
	if o.Code != 0 || len(o.PipeFailures) > 0 {
		output := text.Clip(o.Output, 2*searchLimit)
		if strings.Contains(output, "No module named") || strings.Contains(output, "Cannot find") {
			output += "\n" + o.Visibility.LinkedPackages()
		}
		named := o.Visibility.HiddenPaths(output)
		missed = append(missed, slices.DeleteFunc(named, func(path string) bool { return path == "~" || slices.Contains(missed, path) })...)
	}
	if len(missed) == 0 {
		return ""
	}
	const shown = 3
	var flags []string
	for _, path := range missed[:min(len(missed), shown)] {
		flags = append(flags, "--allow "+rule.Quote(rule.Rule{Kind: rule.Read, Pattern: "~" + pathglob.Quote(path[1:])}.String()))
	}
	return fmt.Sprintf("[Sandbox: the home folder is hidden, and %s with it. "+
		"The user can show it with %s. The file tools can ask to read it.]", listSome(missed), strings.Join(flags, " "))
}

func listSome(names []string) string {
	const shown = 10
	list := strings.Join(names[:min(len(names), shown)], ", ")
	if len(names) > shown {
		list += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return list
}
