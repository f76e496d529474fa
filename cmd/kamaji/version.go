package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/internal/version"
)

func newVersion() *cobra.Command {
	cmd := command("version", "Print the version", between(0, 0))
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *asJSON {
			return printJSON(cmd, version.Current())
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), version.Current())
		return err
	}
	return cmd
}
