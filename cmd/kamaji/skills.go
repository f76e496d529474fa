package main

import (
	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/text"
)

func newSkills() *cobra.Command {
	cmd := command("skills", "List the skills", between(0, 0))
	asJSON := addJSONFlag(cmd)
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, _ []string) error {
		skills := a.Skills().Load(a.Config.Workspace)
		warn(cmd, skills.Problems...)
		switch {
		case *asJSON:
			return printJSON(cmd, skills.List...)
		case len(skills.List) == 0:
			cmd.PrintErrln(skills.Describe())
			return nil
		}
		const descriptionLength = 70
		rows := [][]string{{"NAME", "DESCRIPTION", "SOURCE"}}
		for _, found := range skills.List {
			rows = append(rows, []string{found.Name, text.OneLine(found.Description, descriptionLength), found.Source})
		}
		return printTable(cmd, rows)
	})
	return cmd
}
