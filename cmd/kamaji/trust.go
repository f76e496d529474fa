package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/kamaji/kamaji/client"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/trust"
)

func newTrust() *cobra.Command {
	cmd := command("trust", "Let this workspace's own config, MCP servers, tools, hooks, personas and workflows take effect, "+
		"as they are now", between(0, 0))
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	status := cmd.Flags().Bool("status", false, "only list the files, and whether each is trusted")
	withdraw := cmd.Flags().Bool("revoke", false, "trust none of them any more")
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := config.Locate(".", os.Getenv)
		if err != nil {
			return err
		}
		switch {
		case *withdraw && *status:
			err = usageError(cmd, errors.New("give --status or --revoke, not both"))
		case *withdraw:
			err = c.Trust().Accept(nil)
		case !*status:
			err = acceptFiles(cmd, c, *yes)
		}
		if err != nil {
			return err
		}
		return printTrust(cmd, c.OwnFiles(), *asJSON)
	}
	return cmd
}

func acceptFiles(cmd *cobra.Command, c *config.Config, yes bool) error {
	files := c.OwnFiles()
	pending, err := c.PendingTrust(files)
	if len(pending) == 0 {
		return err
	}
	if !yes {
		if err := confirmTrust(cmd, pending); err != nil {
			return err
		}
	}
	return c.Trust().Accept(files)
}

func confirmTrust(cmd *cobra.Command, pending []trust.File) error {
	shown := ""
	for _, file := range pending {
		shown += fmt.Sprintf("%s (%s):\n", file.Name, file.Status)
		for line := range strings.Lines(userfile.Decode(file.Content)) {
			shown += "  | " + strings.TrimSuffix(line, "\n") + "\n"
		}
	}
	cmd.PrintErr(text.Visible(shown))
	terminal := console.OpenTerminal()
	if terminal == nil {
		return client.Invalid("nothing was trusted, because there is no terminal to ask on; add --yes to trust these files")
	}
	if !terminal.Confirm(cmd.Context(), "These files can run programs as you, and change what agents may do. Trust them?") {
		return errors.New("nothing was trusted")
	}
	return nil
}

func printTrust(cmd *cobra.Command, files []trust.File, asJSON bool) error {
	if asJSON {
		return printJSON(cmd, files...)
	}
	if len(files) == 0 {
		cmd.Printf("This workspace has nothing to trust: no %s, no hooks, and no config, tools, personas or workflows in .kamaji.\n",
			trust.ServersFile)
	}
	var rows [][]string
	for _, file := range files {
		status := string(file.Status)
		if file.Status != trust.Trusted {
			status += ", " + file.Effect()
		}
		rows = append(rows, []string{file.Name, status, file.Problem})
	}
	return printTable(cmd, rows)
}
