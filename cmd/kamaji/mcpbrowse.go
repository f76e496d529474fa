package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpregistry"
)

func newMCPBrowse() *cobra.Command {
	const most = 10_000
	cmd := command("browse [WORD...]", "Search the MCP registry, or list some of each category", between(0, 100))
	category := cmd.Flags().StringP("category", "c", "", mcpregistry.Categories)
	limit := cmd.Flags().Int("limit", 20, "how many servers a page has")
	page := cmd.Flags().Int("page", 1, "which page to show")
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		if min(*limit, *page) < 1 || max(*limit, *page) > most {
			return usageError(cmd, fmt.Errorf("--limit and --page must be from 1 to %d", most))
		}
		registry, err := mcpregistry.New(os.Getenv)
		if err != nil {
			return err
		}
		end := *page * *limit
		found, err := registry.Browse(cmd.Context(), *category, words, end+1)
		if err != nil {
			return err
		}
		err = printListings(cmd, found[min(len(found), end-*limit):min(len(found), end)], *asJSON)
		if len(found) > end {
			cmd.PrintErrf("There are more: add --page %d.\n", *page+1)
		}
		return err
	}
	return cmd
}

func printListings(cmd *cobra.Command, servers []mcpregistry.Server, asJSON bool) error {
	type listing struct {
		Name        string `json:"name"`
		Version     string `json:"version"`
		Description string `json:"description"`
		Status      string `json:"status"`
		Category    string `json:"category,omitempty"`
	}
	var listings []listing
	slices.SortStableFunc(servers, mcpregistry.ByCategory)
	for _, s := range servers {
		listings = append(listings, listing{s.Name, s.Version, s.Description, s.Status, s.Category})
	}
	if asJSON {
		return printJSON(cmd, listings...)
	}
	for i, l := range listings {
		switch {
		case i == 0 && l.Category != "":
			printLine(cmd, "%s:", l.Category)
		case i > 0 && l.Category != listings[i-1].Category:
			printLine(cmd, "\n%s:", l.Category)
		}
		if l.Status != "active" {
			l.Version += " (" + l.Status + ")"
		}
		printLine(cmd, "%s\n    %s", text.OneLine(l.Name+" "+l.Version, cellLength), text.OneLine(l.Description, cellLength))
	}
	if len(listings) == 0 {
		printLine(cmd, "No server was found. The registry looks for the first word in servers' names.")
	}
	return nil
}
