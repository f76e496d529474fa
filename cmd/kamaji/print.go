package main

import (
	"bufio"
	"encoding/json"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/internal/text"
)

// warn reports what was skipped.
func warn(cmd *cobra.Command, problems ...string) {
	for _, problem := range problems {
		cmd.PrintErrln("kamaji:", text.Clean(problem))
	}
}

const jsonUsage = "print one JSON object a line"

func addJSONFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, jsonUsage)
}

func printJSON[Row any](cmd *cobra.Command, rows ...Row) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for _, row := range rows {
		if err := encoder.Encode(row); err != nil {
			return err
		}
	}
	return out.Flush()
}

const cellLength = 200

// printTable keeps each cell on one line, whatever it holds.
func printTable(cmd *cobra.Command, rows [][]string) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	var line []byte
	for _, row := range rows {
		line = line[:0]
		for i, cell := range row {
			if i > 0 {
				line = append(line, '\t')
			}
			line = append(line, text.OneLine(cell, cellLength)...)
		}
		line = append(line, '\n')
		_, _ = table.Write(line) // out keeps the failure for Flush
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return out.Flush()
}
