package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/internal/app"
)

func newUsage() *cobra.Command {
	cmd := command("usage", "Total the tokens, cache hits and cost of all sessions, by day, model, persona and workspace", between(0, 0))
	asJSON := addJSONFlag(cmd)
	by := cmd.Flags().StringSlice("by", nil, "group only by these: day, model, persona, workspace")
	since := cmd.Flags().String("since", "", "the first day, such as 2026-12-01, today or yesterday; or an age, such as 12h or 7d")
	until := cmd.Flags().String("until", "", "the last day, or an age, likewise")
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, _ []string) error {
		query, err := usageQuery(*by, *since, *until, time.Now())
		if err != nil {
			return usageError(cmd, err)
		}
		usage, err := a.Usage(cmd.Context(), query)
		if err != nil {
			return err
		}
		defer warn(cmd, display.UsageCaveats(usage)...) // below the table
		switch {
		case *asJSON:
			return printJSON(cmd, usage.Rows...)
		case len(usage.Rows) == 0:
			cmd.PrintErrln("No model request was recorded in that time.")
			return nil
		}
		return printTable(cmd, display.UsageTable(usage, query.By))
	})
	return cmd
}

func usageQuery(by []string, since, until string, now time.Time) (query client.UsageQuery, err error) {
	if query.By, err = client.ParseUsageGroups(by); err != nil {
		return query, err
	}
	if query.Since, _, err = parsePeriod("--since", since, now); err != nil {
		return query, err
	}
	if _, query.Before, err = parsePeriod("--until", until, now); err != nil {
		return query, err
	}
	if !query.Before.IsZero() && !query.Since.Before(query.Before) {
		return query, errors.New("--since must be earlier than --until")
	}
	return query, nil
}

// parsePeriod returns the start and the end of a local day. For an age or a time, both are that moment.
func parsePeriod(flag, written string, now time.Time) (start, end time.Time, err error) {
	written = strings.TrimSpace(written)
	switch strings.ToLower(written) {
	case "":
		return start, end, nil
	case "today":
		written = now.Format(time.DateOnly)
	case "yesterday":
		written = now.AddDate(0, 0, -1).Format(time.DateOnly)
	}
	if day, err := time.ParseInLocation(time.DateOnly, written, now.Location()); err == nil {
		return day, day.AddDate(0, 0, 1), nil
	}
	if at, err := time.Parse(time.RFC3339, written); err == nil {
		return at, at, nil
	}
	if age, err := parseAge(written); err == nil {
		return now.Add(-age), now.Add(-age), nil
	}
	return start, end, fmt.Errorf("%s cannot be %q; give a day such as 2026-12-01, today or yesterday, or an age such as 12h, 7d or 8w",
		flag, written)
}
