package main

import (
	"bufio"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/toolworkers/mcp"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
)

// withLogins needs no bus, so that no token passes over one.
func withLogins(run func(cmd *cobra.Command, servers *mcp.Servers, name string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		c, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		servers := mcp.New(c, nil, os.Environ())
		defer servers.Close()
		return run(cmd, servers, args[0])
	}
}

func newMCPLogin() *cobra.Command {
	cmd := command("login NAME", "Log in to a remote server with your browser, and keep its tokens", between(1, 1))
	scopes := cmd.Flags().StringSlice("scope", nil, "a scope to ask for, besides those that the server names; repeatable")
	noBrowser := cmd.Flags().Bool("no-browser", false, "only print the address")
	cmd.RunE = withLogins(func(cmd *cobra.Command, servers *mcp.Servers, name string) error {
		pasted := make(chan string, 1)
		open := func(page string) {
			printLine(cmd, "To log in to %s, open:\n\n  %s\n", name, page)
			printLine(cmd, "If the browser is on another machine, paste the address that it ends at.")
			if !*noBrowser {
				openBrowser(page)
			}
			go func() {
				for lines := bufio.NewScanner(cmd.InOrStdin()); lines.Scan(); {
					if strings.Contains(lines.Text(), "?") {
						pasted <- strings.TrimSpace(lines.Text())
						return
					}
				}
			}()
		}
		options := mcp.LoginOptions{Scopes: strings.Fields(strings.Join(*scopes, " ")), Open: open, Pasted: pasted}
		done, err := servers.Login(cmd.Context(), name, options)
		if err == nil {
			printLine(cmd, "Logged in to %s. Tools: %d. The login is kept in %s.", name, done.Tools, done.KeptIn)
		}
		return err
	})
	return cmd
}

// openBrowser ignores a failure, since the address is printed too.
func openBrowser(page string) {
	argv, _ := mcpconfig.Split(os.Getenv("BROWSER"))
	switch {
	case len(argv) > 0:
	case runtime.GOOS == "darwin":
		argv = []string{"open"}
	case os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "":
		argv = []string{"xdg-open"}
	default:
		return
	}
	if browser := exec.Command(argv[0], append(argv[1:], page)...); browser.Start() == nil {
		go func() { _ = browser.Wait() }()
	}
}

func newMCPLogout() *cobra.Command {
	cmd := command("logout NAME|URL", "Delete the tokens that `mcp login` kept", between(1, 1))
	cmd.RunE = withLogins(func(cmd *cobra.Command, servers *mcp.Servers, name string) error {
		removed, err := servers.Logout(cmd.Context(), name)
		if removed {
			printLine(cmd, "Logged out of %s.", name)
		} else if err == nil {
			printLine(cmd, "No login is kept for %s.", name)
		}
		return err
	})
	return cmd
}
