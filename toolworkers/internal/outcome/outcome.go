// Package outcome tells a model how a command ended, and what to do about it.
package outcome

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

// Outcome is a command that has ended.
type Outcome struct {
	process.Exit
	Command   string
	Output    string
	Timeout   time.Duration
	Sandboxed bool
	// WayOut replaces the advice on leaving the sandbox, for a tool that cannot ask to.
	WayOut string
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

// Facts returns the outcome as metadata.
func (o Outcome) Facts() Facts {
	failed := o.Failed() || len(o.PipeFailures) > 0
	return Facts{
		Command: o.Command, ExitCode: &o.Code, TimedOut: o.TimedOut, Sandboxed: o.Sandboxed,
		SetAside: o.SetAside, Discarded: o.discarded(), SandboxSuspected: o.Sandboxed && failed && o.sandboxNotes()+o.sandboxAdvice() != "",
	}
}

// Failed reports whether the command did not do all that it set out to. As in the
// shell, a failure before a pipe does not count. Nor does a new file that was discarded,
// which tests often leave behind.
func (o Outcome) Failed() bool {
	return o.Code != 0 || o.TimedOut || len(o.SetAside) > 0 || len(o.Discarded.Changed) > 0
}

// Result returns the output, and after it how the command ended and any advice.
// They come last because a long result is clipped in the middle.
func (o Outcome) Result(metadata any) tool.Result {
	notes := Append(o.status(), o.pipeNotes(), o.sandboxNotes(), o.advice(generalHints), o.sandboxAdvice())
	if o.WayOut != "" {
		notes = strings.ReplaceAll(notes, askOutside, o.WayOut)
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
