package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/permissions/rule"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/permissions/trust"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
)

// placement is where a new entry goes, and what it is held to.
type placement struct {
	workspace, force bool
	limits           mcpconfig.Limits
}

func addPlacementFlags(cmd *cobra.Command) *placement {
	p, flags := &placement{}, cmd.Flags()
	flags.BoolVar(&p.workspace, "workspace", false, "put it in this workspace's .mcp.json, not in your own list")
	flags.BoolVar(&p.force, "force", false, "replace a server of the same name")
	flags.BoolVar(&p.limits.Sandbox, "sandbox", false, "run it in the sandbox, with no network")
	flags.Float64Var(&p.limits.MaxMemoryMB, "max-memory", 0, "stop it if it holds more megabytes than this")
	flags.Float64Var(&p.limits.MaxCPUPercent, "max-cpu", 0, "slow it to this percentage of one core")
	return p
}

func (p *placement) file(c *config.Config) string {
	if p.workspace {
		return mcpconfig.WorkspaceFile(c)
	}
	return mcpconfig.UserFile(c)
}

// check refuses an entry that would be skipped. Its variables may be set later.
func (p *placement) check(c *config.Config, name string, entry mcpconfig.Entry) error {
	if _, err := entry.Resolve(c, name, p.file(c)); err != nil && !errors.Is(err, mcpconfig.ErrUnset) {
		return client.Invalid("%s cannot be added: %w", name, err)
	}
	return nil
}

func (p *placement) add(cmd *cobra.Command, c *config.Config, name string, entry mcpconfig.Entry) error {
	if err := mcpconfig.Add(c, p.file(c), name, entry, p.force); err != nil {
		return err
	}
	printLine(cmd, "Added %s to %s. Its tools are named %sTOOL.", name, p.file(c), mcpconfig.Prefix(name))
	if entry.URL != "" && len(entry.Headers) == 0 {
		printLine(cmd, "If it needs a login, run `kamaji mcp login %s`.", rule.Line(name))
	}
	if _, err := c.Trust().Read(trust.ServersFile); p.workspace && err != nil {
		warn(cmd, err.Error())
	}
	return nil
}

// flagPairs reads a repeated flag whose values are a name, a separator and a value.
func flagPairs(cmd *cobra.Command, flag, separator string) (map[string]string, error) {
	given, _ := cmd.Flags().GetStringArray(flag)
	read := map[string]string{}
	for _, pair := range given {
		name, value, ok := strings.Cut(pair, separator)
		name = strings.TrimSpace(name)
		if !ok || name == "" {
			return nil, usageError(cmd, fmt.Errorf("--%s takes NAME%sVALUE", flag, separator))
		}
		read[name] = strings.TrimSpace(value)
	}
	return read, nil
}

func newMCPAdd() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME URL|-- COMMAND [ARGUMENT...]", Short: "Add a server by its address or its command", Args: between(2, 1000),
		Example: `  kamaji mcp add files -- npx -y @modelcontextprotocol/server-filesystem .
  kamaji mcp add tickets https://example.com/mcp --header 'Authorization: Bearer ${TICKETS_TOKEN}'`,
	}
	place := addPlacementFlags(cmd)
	cmd.Flags().StringArrayP("env", "e", nil, "NAME=VALUE for its environment; repeatable")
	cmd.Flags().StringArrayP("header", "H", nil, "'NAME: VALUE' for its requests; repeatable")
	transport := cmd.Flags().StringP("transport", "t", "", "stdio, http or sse, where the address or command does not tell")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return usageError(cmd, fmt.Errorf("%w (put -- before the server's command)", err))
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := config.Locate(".", os.Getenv)
		if err != nil {
			return err
		}
		entry := mcpconfig.Entry{Type: *transport, Args: args[2:], Limits: place.limits}
		if entry.Env, err = flagPairs(cmd, "env", "="); err == nil {
			entry.Headers, err = flagPairs(cmd, "header", ":")
		}
		if err != nil {
			return err
		}
		if entry, err = entry.WithTarget(c, args[0], args[1]); err != nil {
			return usageError(cmd, err)
		}
		if err := place.check(c, args[0], entry); err != nil {
			return err
		}
		return place.add(cmd, c, args[0], entry)
	}
	return cmd
}

func newMCPRemove() *cobra.Command {
	cmd := command("remove NAME", "Stop a server and take it out of its file", between(1, 1))
	workspace := cmd.Flags().Bool("workspace", false, "take it from this workspace's .mcp.json, where your own list has the name too")
	cmd.RunE = withServices(func(cmd *cobra.Command, a *app.App, args []string) error {
		name, file := args[0], mcpconfig.UserFile(a.Config)
		if *workspace || !mcpconfig.Has(file, name) {
			file = mcpconfig.WorkspaceFile(a.Config)
		}
		if !mcpconfig.Has(file, name) {
			_, problems := mcpconfig.Load(a.Config)
			warn(cmd, problems...)
			return client.Invalid("there is no MCP server %q to remove; `kamaji mcp list` shows them", name)
		}
		if _, err := a.StopServer(cmd.Context(), name); err != nil && !client.IsInvalid(err) {
			return err
		}
		if err := mcpconfig.Remove(a.Config, file, name); err != nil {
			return err
		}
		printLine(cmd, "Removed %s from %s.", name, file)
		return nil
	})
	return cmd
}
