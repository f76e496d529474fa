package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/ledger"
)

const whatSignaturesProve = `A signature shows that nothing has changed since a holder of that key signed it. It does not show
that what was recorded is true, or when it was; and whoever can read the key can rewrite and sign again.`

func newVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [ID|FILE]",
		Short: "Check that nothing was altered or lost in the ledger, a session or an export; - reads standard input",
		Args:  between(0, 1),
	}
	asJSON := addJSONFlag(cmd)
	signer := cmd.Flags().String("signer", "", "fail unless the key with this fingerprint signed all of it")
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, args []string) error {
		name := strings.Join(args, "")
		verify, isFile := verifySessions, namesExport(name)
		if isFile {
			verify = verifyExport
		}
		report, err := verify(cmd, a, name)
		if err != nil {
			return err
		}
		if *signer != "" && (!strings.EqualFold(*signer, report.Signer) || len(report.Unsigned) > 0) {
			report.Faults = append(report.Faults, "not all of it is signed by key "+*signer)
		}
		if *asJSON {
			err = printJSON(cmd, report)
		} else {
			own, _ := a.Ledger.Fingerprint() // with no key, no signature is ours
			printReport(cmd.OutOrStdout(), report, own, !isFile)
		}
		if err == nil && report.Err() != nil {
			return exitError{status: exitFailed}
		}
		return err
	})
	return cmd
}

// namesExport tells a file's name from a session's, which has no dot or slash.
func namesExport(name string) bool {
	info, err := os.Stat(name)
	return name == "-" || strings.ContainsAny(name, "./") || err == nil && !info.IsDir() && name != ledger.Last
}

func verifySessions(cmd *cobra.Command, a *app.App, name string) (ledger.Report, error) {
	scope, workspace := ledger.All(), ""
	if name != "" {
		family, _, err := a.Ledger.FindFamily(cmd.Context(), name, a.Config.Workspace)
		if err != nil {
			return ledger.Report{}, err
		}
		// A tree that is all lost has no workspace, and then every one is checked.
		root, _ := a.Ledger.Find(cmd.Context(), family.Root, "")
		scope, workspace = ledger.Tree(family.Root), root.Workspace
	}
	report, err := a.Ledger.Verify(cmd.Context(), scope)
	if err != nil {
		return report, err
	}
	faults, err := a.History.Verify(cmd.Context(), workspace)
	report.Faults = append(report.Faults, faults...)
	return report, err
}

func verifyExport(cmd *cobra.Command, _ *app.App, name string) (ledger.Report, error) {
	return fromExport(cmd, name, ledger.VerifyExport)
}

func printReport(out io.Writer, report ledger.Report, ownKey string, ofLedger bool) {
	for _, damage := range report.Damage {
		fmt.Fprintln(out, text.Clean(damage.Error()))
		if ofLedger {
			fmt.Fprintln(out, "  To salvage it:", text.Clean(damage.Remedy()))
		}
	}
	for _, line := range slices.Concat(report.Faults, report.Unfinished) {
		fmt.Fprintln(out, text.Clean(line))
	}
	if len(report.SetAside) > 0 {
		fmt.Fprintf(out, "Damaged or half-written bytes were taken out of the store, and are kept until you delete them:\n  %s\n", strings.Join(report.SetAside, "\n  "))
	}
	if report.Err() != nil {
		fmt.Fprintf(out, "FAILED: %s found in %s.\n", console.Count(len(report.Damage)+len(report.Faults), "fault"), console.Count(report.Sessions, "session"))
		return
	}
	fmt.Fprintf(out, "Intact: %s.\n", contents(report))
	switch report.Signer {
	case "":
		fmt.Fprintln(out, "Nothing is signed: the signing key cannot be read. `kamaji export` names the cause.")
		return
	case ownKey:
		fmt.Fprintf(out, "Signed by this ledger's key, %s.\n", report.Signer)
	default:
		fmt.Fprintf(out, "Signed by another ledger's key, %s. Anyone can make a key: compare it with what `kamaji verify` prints there.\n", report.Signer)
	}
	for _, session := range report.Unsigned {
		fmt.Fprintf(out, "But not the end of session %s, where a cut would not show. A crash can cause this; its next turn signs it.\n", session)
	}
	fmt.Fprintln(out, whatSignaturesProve)
}

func contents(report ledger.Report) string {
	bodies := fmt.Sprintf("%d bodies", report.Bodies)
	if report.Bodies == 1 {
		bodies = "1 body"
	}
	return fmt.Sprintf("%s, %s, %s", console.Count(report.Sessions, "session"), console.Count(report.Events, "event"), bodies)
}
