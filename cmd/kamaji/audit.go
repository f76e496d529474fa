package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/permissions/audit"
	"github.com/kamaji/kamaji/permissions/rule"
)

func addAllFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("all", false, "the sessions of every workspace, not just this one")
}

// readDecisions reads those of the session that args name and its children, or
// else of this workspace, or of all.
func readDecisions(cmd *cobra.Command, a *app.App, args []string, all bool, each func(audit.Decision) error) error {
	onDamage := func(damage client.DamageError) { warn(cmd, "some decisions are left out: "+damage.Error()) }
	return a.Decisions(cmd.Context(), strings.Join(args, ""), all, onDamage, each)
}

func decisionCells(d audit.Decision) []string {
	asker := strings.Join(append([]string{d.Agent}, d.For...), " for ")
	return []string{d.Time.Local().Format("2006-01-02 15:04:05"), display.ShortID(d.Session), asker, d.Tool}
}

func newAudit() *cobra.Command {
	cmd := command("audit [ID]", "List every decision in this workspace, or in one session and its children", optionalID)
	asJSON, all := addJSONFlag(cmd), addAllFlag(cmd)
	asCSV := cmd.Flags().Bool("csv", false, "print CSV, whose cells stay text in a spreadsheet")
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, args []string) error {
		switch {
		case *asJSON && *asCSV:
			return usageError(cmd, errors.New("give --json or --csv, not both"))
		case *asJSON:
			return readDecisions(cmd, a, args, *all, func(d audit.Decision) error { return printJSON(cmd, d) })
		case *asCSV:
			out := csv.NewWriter(cmd.OutOrStdout())
			err := errors.Join(out.Write(audit.Columns()),
				readDecisions(cmd, a, args, *all, func(d audit.Decision) error { return out.Write(d.Cells()) }))
			out.Flush()
			return errors.Join(err, out.Error())
		}
		rows := [][]string{{"TIME", "SESSION", "ASKED BY", "TOOL", "DECISION", "DECIDED BY", "SCOPE", "RUNS", "EFFECTS"}}
		err := readDecisions(cmd, a, args, *all, func(d audit.Decision) error {
			scope := "this call"
			if len(d.Scope) > 0 {
				scope = rule.Describe(d.Scope)
			}
			runs := display.Runs(d.Effects, d.Sandbox)
			if runs == "" || d.Decision == events.Deny {
				runs = "-"
			}
			decider := strings.Join(strings.Fields(fmt.Sprint(d.By, " ", d.User, " ", d.Rule)), " ")
			rows = append(rows, append(decisionCells(d), string(d.Decision), decider, text.Visible(scope), runs, text.Visible(d.What())))
			return nil
		})
		if err != nil {
			return err
		}
		return printTable(cmd, rows)
	})
	return cmd
}

func newRuleTest() *cobra.Command {
	cmd := command("test RULE [ID]", "Show what a rule would have changed in the recorded sessions", between(1, 2))
	asJSON, all := addJSONFlag(cmd), addAllFlag(cmd)
	denying := cmd.Flags().Bool("deny", false, "try it as a deny rule")
	cmd.RunE = withServices(func(cmd *cobra.Command, a *app.App, args []string) error {
		rules, err := parseRules(args[:1])
		if err != nil {
			return err
		}
		action := rule.Allow
		if *denying {
			action = rule.Deny
		}
		trial, err := a.TryRule(cmd.Context(), action, rules[0])
		if err != nil {
			return err
		}
		var changes []audit.Change
		total := 0
		err = readDecisions(cmd, a, args[1:], *all, func(d audit.Decision) error {
			change, changed, err := trial.Try(cmd.Context(), d)
			total++
			if changed {
				changes = append(changes, change)
			}
			return err
		})
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, changes...)
		}
		cmd.Printf("%s %s would have changed %d of %d decisions.\n", action, text.Visible(rules[0].String()), len(changes), total)
		return printChanges(cmd, changes)
	})
	return cmd
}

func printChanges(cmd *cobra.Command, changes []audit.Change) error {
	if len(changes) == 0 {
		return nil
	}
	rows := [][]string{{}, {"TIME", "SESSION", "ASKED BY", "TOOL", "WAS", "WOULD BE", "EFFECTS"}}
	for _, change := range changes {
		rows = append(rows, append(decisionCells(change.Decision), string(change.Was), string(change.Would), text.Visible(change.What())))
	}
	return printTable(cmd, rows)
}
