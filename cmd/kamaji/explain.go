package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/client"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/permissions/rule"
)

func newExplain() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain TOOL [INPUT] | EFFECT",
		Short: "Show which rule decides a call, without making it",
		Example: `  kamaji permissions explain shell_execute 'go test ./... > log'
  kamaji permissions explain --profile dev 'write(.git/hooks/pre-commit)'`,
		Args: between(1, 2),
	}
	addSettingFlags(cmd, permissionKeys...)
	asJSON := addJSONFlag(cmd)
	cmd.RunE = withServices(func(cmd *cobra.Command, a *app.App, args []string) error {
		input, err := argumentOrInput(cmd, strings.Join(args[1:], ""))
		if err != nil {
			return err
		}
		explanation, err := a.Explain(cmd.Context(), args[0], input)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, explanation)
		}
		return printExplanation(cmd, explanation)
	})
	return cmd
}

func printExplanation(cmd *cobra.Command, e client.Explanation) error {
	shown := fmt.Sprintf("%s, by the %s %s\n", e.Action, e.By, e.Rule)
	if e.Reason != "" {
		shown += "Because: " + e.Reason + "\n"
	}
	if len(e.Scope) > 0 {
		shown += "Allowing it for the session grants: " + strings.Join(e.Scope, ", ") + "\nThat covers " + rule.Describe(e.Scope) + ".\n"
	}
	if e.Confinement.Sandbox {
		shown += "It runs in the sandbox.\n"
	}
	cmd.Print(text.Visible(shown))
	if len(e.Findings) == 0 {
		return nil
	}
	rows := [][]string{{}, {"EFFECT", "RULING", "BY", "SET IN"}}
	for _, f := range e.Findings {
		rows = append(rows, []string{f.Effect, string(f.Action), string(f.By) + " " + f.Rule, cmp.Or(f.Source, "-")})
	}
	return printTable(cmd, rows)
}
