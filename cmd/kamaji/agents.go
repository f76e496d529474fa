package main

import (
	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/internal/app"
)

func newAgents() *cobra.Command {
	cmd := command("agents", "List the personas", between(0, 0))
	asJSON := addJSONFlag(cmd)
	cmd.RunE = withServices(func(cmd *cobra.Command, a *app.App, _ []string) error {
		personas, err := a.Personas(cmd.Context())
		if err != nil {
			return err
		}
		warn(cmd, a.Problems(cmd.Context())...)
		if *asJSON {
			return printJSON(cmd, personas.List...)
		}
		rows := [][]string{{"NAME", "DESCRIPTION", "SOURCE"}}
		for _, persona := range personas.List {
			rows = append(rows, []string{persona.Name, persona.Description, persona.Source})
		}
		return printTable(cmd, rows)
	})
	return cmd
}
