package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/client/transcript"
	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/web"
)

func newExport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export ID|--all",
		Short: "Write a session, with its children and bodies, to standard output as signed JSON Lines",
		Args:  between(0, 1),
	}
	all := cmd.Flags().Bool("all", false, "every session of every workspace: the backup")
	markdown := cmd.Flags().Bool("markdown", false, "a transcript for reading, which cannot be imported")
	html := cmd.Flags().Bool("html", false, "the browser page's read-only view as one file, which cannot be imported")
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, args []string) (err error) {
		if *html && (*all || *markdown) {
			return usageError(cmd, errors.New("--html takes one session, and neither --all nor --markdown"))
		}
		if *all == (len(args) == 1) {
			return usageError(cmd, errors.New("name one session, or give --all"))
		}
		scope, families := ledger.All(), make([]ledger.Family, 1)
		if *all {
			families, err = a.Ledger.Families(cmd.Context())
		} else {
			families[0], _, err = a.Ledger.FindFamily(cmd.Context(), args[0], a.Config.Workspace)
			scope = ledger.Tree(families[0].Root)
		}
		var report ledger.Report
		switch {
		case err != nil:
		case *html:
			report, err = web.Export(cmd.Context(), cmd.OutOrStdout(), a.Ledger, a.History, families[0])
		case *markdown:
			report, err = exportMarkdown(cmd, a, families)
		default:
			report, err = a.Ledger.Export(cmd.Context(), scope, cmd.OutOrStdout())
		}
		if err == nil && report.Err() != nil {
			return fmt.Errorf("the export is usable, but holds only what is intact:\n%w", report.Err())
		}
		return err
	})
	return cmd
}

func exportMarkdown(cmd *cobra.Command, a *app.App, families []ledger.Family) (report ledger.Report, err error) {
	out := bufio.NewWriter(cmd.OutOrStdout())
	note := func(damage ledger.DamageError) { report.Damage = append(report.Damage, damage) }
	for _, family := range slices.Backward(families) {
		slices.SortStableFunc(family.Sessions, func(a, b ledger.Summary) int { return a.Started.Compare(b.Started) })
		for _, session := range family.Sessions {
			err := a.Ledger.Read(cmd.Context(), ledger.Session(session.ID).OnDamage(note), func(commit ledger.Commit) (err error) {
				for _, event := range commit.Events {
					_, err = out.WriteString(transcript.Markdown(event))
				}
				return err
			})
			if err != nil {
				return report, err
			}
		}
	}
	return report, out.Flush()
}

// fromExport hands read a file, or standard input if the name is "-".
func fromExport[Result any](cmd *cobra.Command, name string, read func(io.Reader) (Result, error)) (result Result, err error) {
	if name == "-" {
		return read(cmd.InOrStdin())
	}
	file, err := os.Open(name)
	if err != nil {
		return result, bus.InvalidError{Err: err}
	}
	defer file.Close()
	if result, err = read(file); err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return result, err
}

func newImport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Check an export and add what the ledger lacks of it; - reads standard input",
		Args:  between(1, 1),
	}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, args []string) error {
		done, err := fromExport(cmd, args[0], func(file io.Reader) (ledger.Imported, error) { return a.Import(cmd.Context(), file) })
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, done)
		}
		for _, root := range done.Roots {
			fmt.Fprintln(cmd.OutOrStdout(), root)
		}
		notes := cmd.ErrOrStderr()
		fmt.Fprintf(notes, "[the export has %s; %s added]\n", contents(done.Report), console.Count(done.Added, "event"))
		for _, loss := range done.Damage {
			fmt.Fprintf(notes, "[before it was exported, %s]\n", text.Clean(loss.Error()))
		}
		if own, _ := a.Ledger.Fingerprint(); done.Added > 0 && own != done.Signer {
			fmt.Fprintf(notes, "[signed by another ledger's key, %s; a session goes on with the rights that it records, so read one that is not yours before you resume it]\n", done.Signer)
		}
		return nil
	})
	return cmd
}
