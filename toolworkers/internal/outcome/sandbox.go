package outcome

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/workspace/pathglob"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

// sandboxNotes explains what the sandbox stopped, or may have stopped.
func (o Outcome) sandboxNotes() (notes string) {
	const shown = 5
	for _, refusal := range o.Refused[:min(len(o.Refused), shown)] {
		notes = Append(notes, "[Sandbox: "+refusal+"]")
	}
	for _, why := range o.Kept {
		notes = Append(notes, "[Sandbox: "+why+". "+askOutside+"]")
	}
	return Append(notes, SetAside(o.SetAside), o.discardedNote(), o.hiddenHomeNote())
}

// sandboxAdvice guesses from the output, unless the sandbox itself reported what it stopped.
func (o Outcome) sandboxAdvice() string {
	if !o.Sandboxed || o.Kept != nil {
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
		listSome(paths), sandbox.SetAsideSuffix, askOutside)
}

func (o Outcome) discarded() []string { return slices.Concat(o.Discarded.Changed, o.Discarded.Created) }

func (o Outcome) discardedNote() string {
	if len(o.discarded()) == 0 {
		return ""
	}
	return fmt.Sprintf("[Sandbox: this command may not change %s, so that was not kept. Where an agent may not edit, only build output is. %s]",
		listSome(o.discarded()), askOutside)
}

// hiddenHomeNote names the rule that would show what a command looked for in the home folder.
// Output counts only after a failure, and never for the home folder itself, which many programs print.
func (o Outcome) hiddenHomeNote() string {
	missed := o.Sight.Missed(o.Command)
	if o.Code != 0 || len(o.PipeFailures) > 0 {
		output := text.Clip(o.Output, 2*searchLimit)
		if strings.Contains(output, "No module named") || strings.Contains(output, "Cannot find") {
			output += "\n" + o.Sight.LinkedPackages()
		}
		named := o.Sight.Missed(output)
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
