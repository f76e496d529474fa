package main

import (
	"fmt"
	"math"
	"os"

	"github.com/kamaji/kamaji/client"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/permissions/rule"
)

const ruleHelp = `A rule names an effect:
  read(GLOB)  write(GLOB)  shell(LEADING WORDS)  shell(=EXACT LINE)  net(HOST)  tool(NAME)
A deny rule wins in every profile.`

func permissionCommands() []*cobra.Command {
	const short = "Keep stored rules, and see how calls are judged"
	permissions := &cobra.Command{
		Use: "permissions", Short: short, Long: short + ".\n\n" + ruleHelp, Args: noSuchCommand,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },

		SuggestionsMinimumDistance: 2,
	}
	permissions.AddCommand(newRuleList(), newRuleAdd(rule.Allow), newRuleAdd(rule.Deny), newRevoke(),
		newExplain(), newRuleTest(), newAudit())
	return []*cobra.Command{permissions, newTrust()}
}

type listedRule struct {
	Action rule.Action `json:"action"`
	Rule   string      `json:"rule"`
	Scope  string      `json:"scope"`
	Source string      `json:"source"`
}

func newRuleList() *cobra.Command {
	cmd := command("list", "List the rules that hold in this workspace", between(0, 0))
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		var listed []listedRule
		add := func(scope string, entries []rule.Entry) {
			for _, entry := range entries {
				listed = append(listed, listedRule{entry.Action, entry.Rule.String(), scope, entry.Source})
			}
		}
		for _, user := range []bool{false, true} {
			file, scope := ruleFile(c, user)
			entries, err := file.Entries()
			if err != nil {
				return client.Invalid("%w", err)
			}
			add(scope, entries)
		}
		add("config", c.Rules)
		warn(cmd, c.HookProblems()...)
		if *asJSON {
			return printJSON(cmd, listed...)
		}
		cmd.PrintErrf("The profile is %s.\n", c.Profile)
		if len(listed) == 0 {
			cmd.PrintErrln("There are no rules. Add one as in: kamaji permissions allow 'shell(go test)'")
			return nil
		}
		rows := [][]string{{"ACTION", "RULE", "SCOPE", "SOURCE"}}
		for _, r := range listed {
			rows = append(rows, []string{string(r.Action), text.Visible(r.Rule), r.Scope, r.Source})
		}
		return printTable(cmd, rows)
	}
	return cmd
}

func ruleFile(c *config.Config, user bool) (file rule.File, scope string) {
	if user {
		return rule.UserFile(c.ConfigDir), "user"
	}
	return rule.WorkspaceFile(c.ConfigDir, c.Workspace), "workspace"
}

func parseRules(args []string) ([]rule.Rule, error) {
	rules, err := rule.ParseEach(args)
	if err != nil {
		return nil, client.Invalid("%w", err)
	}
	return rules, nil
}

func newRuleAdd(action rule.Action) *cobra.Command {
	short := fmt.Sprintf("Always %s what a rule covers, in this workspace", action)
	cmd := command(string(action)+" RULE...", short, between(1, math.MaxInt))
	cmd.Long = short + ".\n\n" + ruleHelp
	user := cmd.Flags().Bool("user", false, "in every workspace")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		rules, err := parseRules(args)
		if err != nil {
			return err
		}
		c, err := config.Locate(".", os.Getenv)
		if err != nil {
			return err
		}
		stored, err := rule.Stored(c.ConfigDir, c.Workspace)
		if err != nil {
			return client.Invalid("%w", err)
		}
		file, scope := ruleFile(c, *user)
		if err := file.Add(action, rules...); err != nil {
			return err
		}
		for _, r := range rules {
			cmd.Printf("Stored for the %s: %s %s\n", scope, action, text.Visible(r.String()))
			for _, other := range stored {
				if action == rule.Allow && other.Action == rule.Deny && other.Rule.String() == r.String() {
					cmd.PrintErrf("It has no effect while %s denies it; revoke it, and allow it again.\n", text.Clean(other.Source))
				}
			}
		}
		return nil
	}
	return cmd
}

func newRevoke() *cobra.Command {
	cmd := command("revoke RULE...", "Remove a stored rule, whether it allows or denies", between(1, math.MaxInt))
	user := cmd.Flags().Bool("user", false, "the user's rule, even if this workspace has the same one")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		rules, err := parseRules(args)
		if err != nil {
			return err
		}
		c, err := config.Locate(".", os.Getenv)
		for _, r := range rules {
			if err == nil {
				err = revoke(cmd, c, r, *user)
			}
		}
		return err
	}
	return cmd
}

// revoke takes the workspace's rule if there is one, and else the user's.
func revoke(cmd *cobra.Command, c *config.Config, r rule.Rule, user bool) error {
	file, scope := ruleFile(c, user)
	removed, err := file.Remove(r)
	for _, entry := range removed {
		cmd.Printf("Revoked for the %s: %s %s\n", scope, entry.Action, text.Visible(r.String()))
	}
	switch {
	case err != nil || len(removed) > 0:
		return err
	case !user:
		return revoke(cmd, c, r, true)
	}
	return fmt.Errorf("there is no stored rule %s; `kamaji permissions list` shows each rule and where it is set", r)
}
