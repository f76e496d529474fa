package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/kamaji/kamaji/client"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpregistry"
)

// installation is one run of `mcp install`.
type installation struct {
	*placement
	name, version string
	yes, hosted   bool
}

func newMCPInstall() *cobra.Command {
	cmd := &cobra.Command{
		Use: "install NAME", Short: "Add a server from the registry at an exact version, and check that it answers", Args: between(1, 1),
		Example: "  kamaji mcp install com.example/teapot --version 1.2.3 --set 'TEA_TOKEN=${TEA_TOKEN}'",
	}
	i := &installation{placement: addPlacementFlags(cmd)}
	cmd.Flags().StringVarP(&i.version, "version", "v", mcpregistry.Latest, "the version to install")
	cmd.Flags().StringVar(&i.name, "name", "", "what to call it here")
	cmd.Flags().StringArray("set", nil, "NAME=VALUE for one of its settings; repeatable")
	cmd.Flags().BoolVar(&i.hosted, "hosted", false, "use its publisher's address, where it has a package too")
	cmd.Flags().BoolVarP(&i.yes, "yes", "y", false, "do not ask")
	cmd.RunE = withServices(func(cmd *cobra.Command, a *app.App, args []string) error {
		entry, err := i.prepare(cmd, a, args[0])
		if err == nil {
			err = i.add(cmd, a.Config, i.name, entry)
		}
		if err != nil {
			return err
		}
		cmd.PrintErrln("Checking that it answers; the first start downloads it.")
		server, err := a.CheckServer(cmd.Context(), i.name)
		if err != nil {
			return fmt.Errorf("%w\nIts entry is kept: fix that, or run `kamaji mcp remove %s`", err, rule.Line(i.name))
		}
		printLine(cmd, "%s answers. Tools: %s. It starts on first use.", i.name, toolCount(server))
		return nil
	})
	return cmd
}

// prepare returns the entry that the user has agreed to.
func (i *installation) prepare(cmd *cobra.Command, a *app.App, wanted string) (entry mcpconfig.Entry, err error) {
	form := &settingsForm{ctx: cmd.Context()}
	if form.given, err = flagPairs(cmd, "set", "="); err != nil {
		return entry, err
	}
	registry, err := mcpregistry.New(os.Getenv)
	if err != nil {
		return entry, err
	}
	server, err := registry.Find(cmd.Context(), wanted, cmp.Or(i.version, mcpregistry.Latest))
	if err != nil {
		return entry, err
	}
	i.name = cmp.Or(i.name, server.ShortName())
	if !i.force && mcpconfig.Has(i.file(a.Config), i.name) {
		return entry, client.Invalid("there is a server %q already; add --name to give this one another name, "+
			"or --force to replace it", i.name)
	}
	cmd.PrintErrln(text.OneLine(fmt.Sprintf("%s %s (%s): %s", server.Name, server.Version, server.Status, server.Description),
		2*cellLength))
	if !i.yes {
		form.terminal = console.OpenTerminal()
	}
	entry, err = server.Entry(i.hosted, form.fill)
	entry.Limits = i.limits
	if err = cmp.Or(err, form.problem(), i.check(a.Config, i.name, entry)); err != nil {
		return entry, err
	}
	if i.workspace && len(form.secrets) > 0 {
		return entry, client.Invalid("a secret does not belong in a workspace's file; give it as --set 'NAME=${VARIABLE}'")
	}
	cmd.PrintErr(text.Visible(form.describe(entry)))
	return entry, i.confirm(form)
}

func (i *installation) confirm(form *settingsForm) error {
	if i.yes {
		return nil
	} else if form.terminal == nil {
		return client.Invalid("nothing was installed, because there is no terminal to ask on; add --yes to install it")
	}
	if !form.terminal.Confirm(form.ctx, "The registry does not review its servers. Install it?") {
		return errors.New("nothing was installed")
	}
	return nil
}
