package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kamaji/kamaji/client"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
)

func newMCP() *cobra.Command {
	cmd := &cobra.Command{Use: "mcp", Short: "Find, install and run MCP servers", Args: noSuchCommand, SuggestionsMinimumDistance: 2}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(newMCPList(), newMCPStatus(), newMCPStart(), newMCPStop(), newMCPAdd(), newMCPRemove(),
		newMCPLogin(), newMCPLogout(), newMCPBrowse(), newMCPInstall(), newMCPServe())
	return cmd
}

// printLine prints a line that holds a server's or a publisher's words.
func printLine(cmd *cobra.Command, format string, values ...any) {
	cmd.Println(text.Clean(fmt.Sprintf(format, values...)))
}

// withServers makes a command's function from one that prints the servers.
func withServers(keep func(client.Server) bool, asJSON *bool, show func(*cobra.Command, []client.Server) error) runFunc {
	return withServices(func(cmd *cobra.Command, a *app.App, _ []string) error {
		servers, err := a.Servers(cmd.Context())
		if err != nil {
			return err
		}
		warn(cmd, slices.Concat(servers.Problems, servers.Ignored)...)
		none := len(servers.List) == 0
		kept := slices.DeleteFunc(servers.List, func(server client.Server) bool { return !keep(server) })
		switch {
		case *asJSON:
			return printJSON(cmd, kept...)
		case none:
			printLine(cmd, "No MCP server is in use. `kamaji mcp browse` finds some, and `kamaji mcp add` adds your own to %s.",
				mcpconfig.UserFile(a.Config))
		case len(kept) == 0:
			printLine(cmd, "No MCP server is running. Each starts on first use, or with `kamaji mcp start`.")
		default:
			return show(cmd, kept)
		}
		return nil
	})
}

func stateOf(server client.Server) string {
	if server.Shared {
		return string(server.State) + ", shared"
	}
	return string(server.State)
}

func toolCount(server client.Server) string {
	if server.Tools == nil {
		return "-"
	}
	return strconv.Itoa(*server.Tools)
}

func newMCPList() *cobra.Command {
	cmd := command("list", "List the servers, without starting any", between(0, 0))
	running := cmd.Flags().BoolP("running", "r", false, "only those that are running")
	keep := func(server client.Server) bool { return !*running || server.State == client.ServerRunning }
	cmd.RunE = withServers(keep, addJSONFlag(cmd), func(cmd *cobra.Command, servers []client.Server) error {
		rows := [][]string{{"NAME", "VERSION", "STATE", "TOOLS", "RUNS", "DESCRIPTION"}}
		for _, s := range servers {
			rows = append(rows, []string{
				s.Name, cmp.Or(s.Version, "-"), stateOf(s), toolCount(s), text.OneLine(s.Target, 60), s.Description,
			})
		}
		return printTable(cmd, rows)
	})
	return cmd
}

func newMCPStatus() *cobra.Command {
	cmd := command("status", "Show each server's uptime, requests, latency, success rate and memory", between(0, 0))
	cmd.RunE = withServers(func(client.Server) bool { return true }, addJSONFlag(cmd), printServerStatus)
	return cmd
}

func printServerStatus(cmd *cobra.Command, servers []client.Server) error {
	rows := [][]string{{"NAME", "STATE", "MEASURED"}}
	var total client.ServerUsage
	for _, s := range servers {
		rows = append(rows, []string{s.Name, stateOf(s), cmp.Or(s.String(), "-")})
		total.Requests, total.Failures = total.Requests+s.Requests, total.Failures+s.Failures
		total.BusyMS, total.MemoryBytes = total.BusyMS+s.BusyMS, total.MemoryBytes+s.MemoryBytes
	}
	if err := printTable(cmd, rows); err != nil {
		return err
	}
	if measured := total.String(); measured != "" {
		printLine(cmd, "\nIn all: %s", measured)
	}
	for _, s := range servers {
		if s.Problem != "" {
			printLine(cmd, "\n%s: %s", s.Name, strings.ReplaceAll(s.Problem, "\n", "\n  "))
		}
	}
	return nil
}

func newMCPStart() *cobra.Command {
	cmd := &cobra.Command{
		Use: "start NAME", Short: "Start a server that stays up, and that all sessions share", Args: between(1, 1),
		Example: "  kamaji mcp start github\n  kamaji mcp start database --args '--port 8080' --args --debug",
	}
	more := cmd.Flags().StringSliceP("args", "a", nil, "more arguments for the server, separated by commas or spaces; repeatable")
	asJSON := addJSONFlag(cmd)
	cmd.RunE = withServices(func(cmd *cobra.Command, a *app.App, args []string) error {
		request := client.ServerStart{Name: args[0]}
		for _, line := range *more {
			words, err := mcpconfig.Split(line)
			if err != nil {
				return usageError(cmd, fmt.Errorf("cannot read --args %q (%w); put single quotes around an argument "+
					"with special characters", line, err))
			}
			request.Args = append(request.Args, words...)
		}
		server, err := a.StartServer(cmd.Context(), request)
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(cmd, server)
		}
		printLine(cmd, "%s is running: %s\nTools: %s. Sessions share it until `kamaji mcp stop %s`.",
			server.Name, server.Target, toolCount(server), rule.Line(server.Name))
		return nil
	})
	return cmd
}

func newMCPStop() *cobra.Command {
	cmd := command("stop NAME", "Stop a server that `mcp start` started", between(1, 1))
	cmd.RunE = withServices(func(cmd *cobra.Command, a *app.App, args []string) error {
		stopped, err := a.StopServer(cmd.Context(), args[0])
		if stopped {
			printLine(cmd, "%s is stopped.", args[0])
		} else if err == nil {
			printLine(cmd, "%s was not started with `kamaji mcp start`. A session's own copy ends with that session.", args[0])
		}
		return err
	})
	return cmd
}
