package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/kamaji/kamaji/client"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/cmd/kamaji/internal/doctor"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/models/providers"
)

func setupCommands() []*cobra.Command {
	return []*cobra.Command{newLogin(), newLogout(), newModels(), newConfig(), newDoctor()}
}

func newModels() *cobra.Command {
	cmd := &cobra.Command{
		Use: "models [WORD]", Short: "Ask the providers for their models", Args: between(0, 1),
		Long: "Ask the providers for their models, or for those with WORD in their names.\n" +
			"Prices are in US dollars per million tokens; the built-in ones are those of " + providers.PricesDate() + ".",
	}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		word := strings.ToLower(strings.Join(args, ""))
		all := providers.New(c, os.Environ()).List(cmd.Context())
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		var found []client.ListedModel
		for _, provider := range all {
			found = append(found, provider.Models...)
		}
		for _, provider := range all {
			if provider.Problem != "" && (provider.SetUp || provider.Name == word) {
				cmd.PrintErrln("kamaji:", text.Clean(provider.Problem))
			}
		}
		if len(found) == 0 {
			return client.Invalid("no provider can be used; run `kamaji login`, set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, " +
				"or start Ollama. `kamaji demo` needs none")
		}
		found = slices.DeleteFunc(found, func(m client.ListedModel) bool { return !strings.Contains(strings.ToLower(m.Name), word) })
		switch {
		case len(found) == 0:
			return fmt.Errorf("no model has %q in its name; `kamaji models` lists them all", word)
		case *asJSON:
			return printJSON(cmd, found...)
		}
		return printModels(cmd, found)
	}
	return cmd
}

func printModels(cmd *cobra.Command, found []client.ListedModel) error {
	const unknown = "unknown"
	price := func(dollars *float64) string {
		if dollars == nil {
			return unknown
		}
		return fmt.Sprintf("%.5g", *dollars)
	}
	rows := [][]string{{"NAME", "WINDOW", "$/M IN", "$/M OUT"}}
	for _, model := range found {
		window := unknown
		if model.Window > 0 {
			window = strconv.Itoa(model.Window)
		}
		rows = append(rows, []string{model.Name, window, price(model.InputPrice), price(model.OutputPrice)})
	}
	return printTable(cmd, rows)
}

func newConfig() *cobra.Command {
	cmd := command("config", "Show each setting, and where it came from", between(0, 0))
	addSettingFlags(cmd)
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, doctor.Settings(c)...)
		}
		cmd.PrintErr(text.Clean(fmt.Sprintf("Your config is %s, and the state is in %s.\n", c.UserFile(), c.StateDir)))
		rows := [][]string{{"SETTING", "VALUE", "FROM"}}
		for _, setting := range doctor.Settings(c) {
			rows = append(rows, []string{setting.Name, cmp.Or(setting.Text(), "-"), strings.Join(setting.Sources, ", ")})
		}
		return printTable(cmd, rows)
	}
	return cmd
}

func newDoctor() *cobra.Command {
	cmd := command("doctor", "Check all that Kamaji needs, and say how to fix what is wrong", between(0, 0))
	addSettingFlags(cmd, "model")
	live := cmd.Flags().Bool("live", false, "also have the model call one tool, in two tiny requests that may cost money")
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		const indent = "\n                      "
		failed := false
		subject := doctor.Subject{Workspace: ".", Getenv: os.Getenv, Environ: os.Environ(), Live: *live}
		if model := cmd.Flags().Lookup("model"); model.Changed {
			subject.Flags = map[string][]string{model.Name: {model.Value.String()}}
		}
		doctor.Check(cmd.Context(), subject, func(finding doctor.Finding) {
			failed = failed || finding.Status == doctor.Failed
			switch {
			case cmp.Or(err, cmd.Context().Err()) != nil:
			case *asJSON:
				err = printJSON(cmd, finding)
			default:
				line := fmt.Sprintf("%-8s %-12s %s", finding.Status, finding.Check, strings.ReplaceAll(finding.Detail, "\n", indent))
				_, err = fmt.Fprintln(cmd.OutOrStdout(), text.Clean(line))
			}
		})
		if err = cmp.Or(err, cmd.Context().Err()); err == nil && failed {
			return exitError{status: exitFailed}
		}
		return err
	}
	return cmd
}
