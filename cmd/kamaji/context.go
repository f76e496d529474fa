package main

import (
	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/internal/app"
)

func newContext() *cobra.Command {
	cmd := command("context [ID]", "Show what fills the model's window, and what each compaction dropped", optionalID)
	asJSON := addJSONFlag(cmd)
	all := cmd.Flags().Bool("all", false, "list the outputs of every compaction, not only of the latest")
	cmd.RunE = withServices(func(cmd *cobra.Command, a *app.App, args []string) error {
		session, err := a.NewestConversation(cmd.Context())
		if len(args) > 0 {
			session, err = a.Find(cmd.Context(), args[0])
		}
		if err != nil {
			return err
		}
		window, err := a.Context(cmd.Context(), session.ID)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, window)
		}
		return printSections(cmd, display.ContextReport(window, *all))
	})
	return cmd
}

func printSections(cmd *cobra.Command, sections []display.Section) error {
	for i, section := range sections {
		if i > 0 {
			cmd.Println()
		}
		cmd.Println(section.Heading)
		var indented [][]string
		for _, row := range section.Rows {
			indented = append(indented, append([]string{""}, row...))
		}
		if err := printTable(cmd, indented); err != nil {
			return err
		}
	}
	return nil
}
