package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/client"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/tooldoc"
)

func newTools() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tools [NAME]",
		Short: "List the tools, or describe one",
		Long:  "List the tools, or describe one.\nWith --agent or a permission flag, list only those that could be allowed.",
		Args:  between(0, 1),
	}
	narrowing := append([]string{"agent"}, permissionKeys...)
	addSettingFlags(cmd, narrowing...)
	asJSON := addJSONFlag(cmd)
	cmd.RunE = withServices(func(cmd *cobra.Command, a *app.App, args []string) error {
		query := client.ToolQuery{Names: args, Discover: true}
		if slices.ContainsFunc(narrowing, cmd.Flags().Changed) {
			access, err := a.Access(cmd.Context(), a.Config.Agent)
			if err != nil {
				return err
			}
			query.Access = &access
		}
		warn(cmd, a.Problems(cmd.Context())...)
		tools, err := a.Tools(cmd.Context(), query)
		switch {
		case err != nil:
			return err
		case len(args) > 0 && len(tools) == 0:
			return client.Invalid("there is no tool %q, or it is turned off; `kamaji tools` lists the others", args[0])
		case *asJSON:
			return printJSON(cmd, tools...)
		case len(args) > 0:
			return describeTool(cmd, tools[0])
		}
		rows := [][]string{{"NAME", "FAMILY", "DESCRIPTION"}}
		for _, t := range tools {
			rows = append(rows, []string{namesOf(t), t.Family, tooldoc.Summary(t)})
		}
		return printTable(cmd, rows)
	})
	return cmd
}

func namesOf(t client.ToolInfo) string {
	return strings.Join(append([]string{t.Name}, t.Aliases...), ", ")
}

func describeTool(cmd *cobra.Command, t client.ToolInfo) error {
	arguments, err := tooldoc.Arguments(t.Schema)
	if err != nil {
		return err
	}
	cmd.Print(text.Clean(namesOf(t) + ": " + t.Description + "\n\n"))
	if len(arguments) == 0 {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "It takes no arguments.")
		return err
	}
	rows := [][]string{{"ARGUMENT", "TYPE", "NOTES"}}
	for _, argument := range arguments {
		rows = append(rows, []string{argument.Name, argument.Type, argument.Notes})
	}
	return printTable(cmd, rows)
}
