package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/history"
)

// rewinder is the command line of an undo or a redo.
type rewinder struct {
	cmd     *cobra.Command
	request history.Request
	asJSON  *bool
	do      func(context.Context, history.Request) (history.Report, error)
}

func newRewinder(use, short string) *rewinder {
	r := &rewinder{cmd: &cobra.Command{Use: use, Short: short, Args: optionalID}}
	r.cmd.Flags().BoolVar(&r.request.DryRun, "dry-run", false, "list what would change, and change nothing")
	r.cmd.Flags().StringArrayVar(&r.request.Spare, "except", nil, "leave this file or folder as it is; repeatable")
	r.asJSON = addJSONFlag(r.cmd)
	return r
}

func newUndo() *cobra.Command {
	r := newRewinder("undo [ID]", "Take back what a session's last turn changed, and keep everyone else's changes")
	r.cmd.Flags().Uint64Var(&r.request.After, "to", 0, "take back all after this event, as kamaji log numbers them")
	r.cmd.Flags().BoolVarP(&r.request.TakeInferred, "yes", "y", false, "take back inferred changes too, without asking")
	r.cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, args []string) error {
		r.do = a.History.Undo
		if cmd.Flags().Changed("to") {
			r.request.After = max(r.request.After, 1) // nothing comes before the first event
		}
		if err := r.aim(a, args); err != nil {
			return err
		}
		return r.finish("Undid", "Would undo")
	})
	return r.cmd
}

func newRedo() *cobra.Command {
	r := newRewinder("redo [ID]", "Put back what the last undo took")
	r.cmd.RunE = withApp(func(_ *cobra.Command, a *app.App, args []string) error {
		r.do = a.History.Redo
		if err := r.aim(a, args); err != nil {
			return err
		}
		return r.finish("Redid", "Would redo")
	})
	return r.cmd
}

func (r *rewinder) aim(a *app.App, args []string) error {
	name, err := sessionOrLatest(r.cmd.Context(), a, args)
	if err != nil {
		return err
	}
	session, err := a.TopLevel(r.cmd.Context(), name)
	r.request.Session, r.request.From = session.ID, a.Config.Workspace
	for i, path := range r.request.Spare {
		r.request.Spare[i] = workspace.Abs(a.Config.Workspace, filepath.Clean(path))
	}
	return err
}

// confirm asks which of the inferred changes to take back, and aims the request at that very undo.
func (r *rewinder) confirm(terminal *console.Terminal, report history.Report) bool {
	inferred := report.Inferred()
	r.request.After, r.request.TakeInferred = report.After, true
	question := "These changed while a command ran. If you saved one yourself meanwhile, leave it out.\n"
	for i, change := range inferred {
		question += fmt.Sprintf("%4d  %s\n", i+1, describeChange(change))
	}
	for {
		answer, open := terminal.Line(question + "Undo? [y] all  [n] none  or the numbers to leave out: ")
		switch word := strings.ToLower(answer); {
		case !open, word == "", word == "n", word == "no":
			return false
		case word == "y", word == "yes":
			return true
		}
		if paths, understood := pickPaths(answer, inferred); understood {
			r.request.Spare = append(r.request.Spare, paths...)
			return true
		}
		question = ""
	}
}

func pickPaths(answer string, listed []events.FileChange) (paths []string, understood bool) {
	for word := range strings.FieldsSeq(strings.ReplaceAll(answer, ",", " ")) {
		n, err := strconv.Atoi(word)
		if err != nil || n < 1 || n > len(listed) {
			return nil, false
		}
		paths = append(paths, listed[n-1].Path)
	}
	return paths, len(paths) > 0
}

func describeChange(change events.FileChange) string {
	if change.Before.Kind == events.Folder || change.After.Kind == events.Folder {
		change.Path += "/"
	}
	return fmt.Sprintf("%-6s  %s", history.Verb(change), shownPath(change.Path))
}

func (r *rewinder) finish(did, would string) error {
	report, err := r.do(r.cmd.Context(), r.request)
	if errors.Is(err, history.ErrInferred) {
		if terminal := console.OpenTerminal(); terminal != nil {
			if !r.confirm(terminal, report) {
				return errors.New("nothing was changed")
			}
			report, err = r.do(r.cmd.Context(), r.request)
		}
	}
	conflict, unconfirmed := errors.Is(err, history.ErrConflict), errors.Is(err, history.ErrInferred)
	if conflict {
		err = fmt.Errorf("%w; settle those files by hand, or leave each out with --except", err)
	} else if unconfirmed {
		err = fmt.Errorf("%w; pass --yes, with --except for each that you saved yourself", err)
	}
	switch out := r.cmd.OutOrStdout(); {
	case err != nil && !conflict && !unconfirmed:
	case *r.asJSON:
		err = errors.Join(err, printJSON(r.cmd, report))
	case conflict:
		for _, one := range report.Conflicts {
			fmt.Fprintf(out, "conflict  %s: %s\n", shownPath(one.Path), text.OneLine(one.Reason, cellLength))
		}
		r.printWhere(out, report)
	case r.request.DryRun, unconfirmed:
		printRewind(out, would, report)
		r.printWhere(out, report)
	default:
		printRewind(out, did, report)
		r.printWhere(out, report)
	}
	if err == nil && !r.request.DryRun {
		return report.Shortfall()
	}
	return err
}

func (r *rewinder) printWhere(out io.Writer, report history.Report) {
	if report.Workspace != r.request.From {
		fmt.Fprintf(out, "The paths are relative to %s.\n", shownPath(report.Workspace))
	}
	if report.Head != nil {
		fmt.Fprintln(out, text.Clean(report.Head.String()))
	}
}

func printRewind(out io.Writer, verb string, report history.Report) {
	heading := verb + " " + console.Count(len(report.Changes), "change")
	if report.Prompt != "" {
		heading += " made for: " + text.OneLine(report.Prompt, 80)
	}
	fmt.Fprintln(out, heading)
	for _, change := range report.Changes {
		line := "  " + describeChange(change)
		if change.Inferred {
			line += "  (inferred)"
		}
		fmt.Fprintln(out, line)
	}
	printLeftOut(out, "Not on record, so left as they are:", report.LeftOut)
	if len(report.Hosts) > 0 {
		fmt.Fprintf(out, "What was sent to %s cannot be taken back.\n", text.OneLine(strings.Join(report.Hosts, ", "), cellLength))
	}
	if report.Commands > 0 {
		fmt.Fprintf(out, "%s ran. Whatever that did outside the workspace or on the network stays.\n", console.Count(report.Commands, "command"))
	}
}
