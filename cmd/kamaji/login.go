package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/models/providers"
)

// oneProvider repeats no argument, because a second one is most likely the key.
func oneProvider(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return usageError(cmd, errors.New("give only the provider; type or pipe in the key, to keep it out of your shell's history"))
	}
	return nil
}

func newLogin() *cobra.Command {
	cmd := command("login [PROVIDER]", "Check a provider's key, typed or from standard input, and keep it", oneProvider)
	cmd.Long = cmd.Short + ".\n" +
		"It goes in the system's keyring or, where there is none or KAMAJI_HOME is set, in a file that only you can read."
	workspace := cmd.Flags().String("workspace-id", "", "the workspace, for a key of Anthropic's that spans several")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		set := providers.New(c, os.Environ())
		var terminal *console.Terminal
		if console.IsTerminal(cmd.InOrStdin()) {
			terminal = console.OpenTerminal()
		}
		account, err := askProvider(cmd, terminal, set, args)
		if err != nil {
			return err
		}
		credential := client.Credential{Provider: account.Provider, Workspace: *workspace}
		if credential.Key, err = askKey(cmd, terminal, account); err != nil {
			return err
		}
		done, err := set.Login(cmd.Context(), credential)
		if errors.Is(err, client.ErrNeedsWorkspace) {
			if terminal == nil {
				return client.Invalid("%w; add --workspace-id ID", err)
			}
			credential.Workspace, err = terminal.Ask(cmd.Context(), "This key spans several workspaces. Workspace ID: ", false)
			if err == nil {
				done, err = set.Login(cmd.Context(), credential)
			}
		}
		if err != nil {
			return err
		}
		lines := append(display.LoggedIn(done), fmt.Sprintf("Start with: kamaji --model %s", done.Provider))
		_, err = fmt.Fprintln(cmd.OutOrStdout(), text.Clean(strings.Join(lines, "\n")))
		return err
	}
	return cmd
}

func askProvider(cmd *cobra.Command, terminal *console.Terminal, set *providers.Set, args []string) (client.Account, error) {
	if len(args) > 0 {
		return set.Account(args[0])
	}
	var names []string
	for _, account := range set.Accounts() {
		if account.NeedsKey {
			names = append(names, account.Provider)
		}
	}
	if terminal == nil {
		return client.Account{}, usageError(cmd, fmt.Errorf("name a provider: %s", strings.Join(names, ", ")))
	}
	name, err := terminal.Ask(cmd.Context(), text.Clean(strings.Join(names, ", "))+"\nProvider: ", false)
	if err != nil {
		return client.Account{}, noKeyKept(cmd)
	}
	return set.Account(name)
}

func askKey(cmd *cobra.Command, terminal *console.Terminal, account client.Account) (string, error) {
	if terminal == nil {
		key, err := argumentOrInput(cmd, "-")
		return userfile.Decode([]byte(key)), err
	}
	question := fmt.Sprintf("Key for %s (not shown): ", text.Clean(account.Provider))
	if account.KeyPage != "" {
		question = "Get a key at " + account.KeyPage + "\n" + question
	}
	key, err := terminal.Ask(cmd.Context(), question, true)
	if err != nil {
		return "", noKeyKept(cmd)
	}
	return key, nil
}

func noKeyKept(cmd *cobra.Command) error {
	return cmp.Or(cmd.Context().Err(), errors.New("no key was kept"))
}

func newLogout() *cobra.Command {
	cmd := command("logout PROVIDER", "Remove the key that login kept", cobra.MatchAll(oneProvider, between(1, 1)))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		done, err := providers.New(c, os.Environ()).Logout(cmd.Context(), args[0])
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), text.Clean(display.LoggedOut(done)))
		}
		return err
	}
	return cmd
}
