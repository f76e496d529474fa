package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/ledger"
)

func newForget() *cobra.Command {
	cmd := &cobra.Command{Use: "forget ID", Short: "Erase a session and its children from the disk", Args: between(1, 1)}
	addErasingFlags(cmd)
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, args []string) error {
		family, named, err := a.Ledger.FindFamily(cmd.Context(), args[0], a.Config.Workspace)
		if err != nil {
			return err
		}
		if named != family.Root {
			return bus.Invalid("session %s is a child agent's, and its parent holds its task and its report; `kamaji forget %s` erases them all", named, family.Root)
		}
		return erase(cmd, a, []ledger.Family{family})
	})
	return cmd
}

func newPrune() *cobra.Command {
	cmd := &cobra.Command{Use: "prune --older-than AGE", Short: "Erase the sessions of every workspace that have been quiet for long", Args: between(0, 0)}
	addErasingFlags(cmd)
	olderThan := cmd.Flags().String("older-than", "", "an age, such as 12h, 30d or 8w")
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, _ []string) error {
		age, err := parseAge(*olderThan)
		if err != nil {
			return usageError(cmd, err)
		}
		families, err := a.Ledger.Families(cmd.Context())
		if err != nil {
			return err
		}
		limit := time.Now().Add(-age)
		families = slices.DeleteFunc(families, func(f ledger.Family) bool { return !f.QuietSince(limit) })
		if len(families) == 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "No session is that old.")
			return nil
		}
		return erase(cmd, a, families)
	})
	return cmd
}

// parseAge takes no minutes: someone who writes 6m may well mean months.
func parseAge(written string) (time.Duration, error) {
	const day, century = 24 * time.Hour, 36500 * 24 * time.Hour
	written = strings.ToLower(strings.TrimSpace(written))
	word := strings.TrimLeft(written, "0123456789. ")
	count, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(written, word)), 64)
	for name, unit := range map[string]time.Duration{"hours": time.Hour, "days": day, "weeks": 7 * day} {
		if err == nil && word != "" && strings.HasPrefix(name, word) {
			return time.Duration(min(count*float64(unit), float64(century))), nil
		}
	}
	return 0, errors.New("--older-than needs a number of hours, days or weeks, such as 12h, 30d or 8w")
}

func addErasingFlags(cmd *cobra.Command) {
	cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.Flags().Bool("dry-run", false, "only list what would be erased")
}

func erase(cmd *cobra.Command, a *app.App, families []ledger.Family) error {
	families, err := a.Ledger.WithSideQuestions(cmd.Context(), families)
	if err != nil {
		return err
	}
	var list []ledger.Summary
	var size int64
	for _, family := range families {
		list = append(list, family.Sessions...)
	}
	for _, session := range list {
		size += session.Bytes
	}
	what := fmt.Sprintf("%s (%s)", console.Count(max(len(list), 1), "session"), shortSize(size))
	if err := printSessions(cmd, list); err != nil {
		return err
	}
	if dry, _ := cmd.Flags().GetBool("dry-run"); dry {
		fmt.Fprintf(cmd.ErrOrStderr(), "Would erase %s.\n", what)
		return nil
	}
	if yes, _ := cmd.Flags().GetBool("yes"); !yes {
		terminal := console.OpenTerminal()
		if terminal == nil {
			return bus.Invalid("nothing was erased: there is no terminal to ask on; give --yes to erase %s for good", what)
		}
		answer := make(chan bool, 1)
		go func() { answer <- terminal.Confirm("Erase " + what + " for good?") }()
		select {
		case <-cmd.Context().Done():
			return cmd.Context().Err()
		case yes = <-answer:
		}
		if !yes {
			return errors.New("nothing was erased")
		}
	}
	if err := a.Forget(cmd.Context(), families); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Erased %s. Exports, forks and the workspace's files keep their own copies.\n", what)
	return nil
}
