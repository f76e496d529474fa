package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/text"
)

type toolOutput struct {
	Title    string          `json:"title"`
	Metadata json.RawMessage `json:"metadata"`
	Output   string          `json:"output"`
	Status   events.Status   `json:"status"`
}

func newTool() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tool NAME [INPUT]",
		Short: "Make one tool call, with an agent's permissions and recorded; - reads the input from standard input",
		Example: `  kamaji tool grep 'func main'
  kamaji tool view '{"path":"go.mod","limit":5}'
  kamaji tool --allow 'shell(git commit)' git_commit -- '-v is now the default'`,
		Args: between(1, 2),
	}
	addSettingFlags(cmd, permissionKeys...)
	addRemoteFlags(cmd)
	asJSON := addJSONFlag(cmd)
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, args []string) error {
		input, err := argumentOrInput(cmd, strings.Join(args[1:], ""))
		if err != nil {
			return err
		}
		call, err := client.CallByHand(args[0], input)
		if err != nil {
			return err
		}
		session := a.NewSession()
		silent := console.Watcher{Show: func(events.Event, []display.Change) {}}
		outcome, err := watch(cmd, a, silent, a.CallTurn(session, call), session)
		if err != nil {
			return err
		}
		if len(outcome.Results) == 0 { // interrupted before the call was made
			return exitFor(outcome.TurnFinished)
		}
		result := outcome.Results[0]
		if err := printResult(cmd, a, result, *asJSON); err != nil {
			return err
		}
		if outcome.Reason == events.ReasonDone && result.Status != events.StatusOK {
			return exitError{status: exitFailed}
		}
		return exitFor(outcome.TurnFinished)
	})
	return cmd
}

// printResult prints all of the output, however long.
func printResult(cmd *cobra.Command, a *app.App, result events.ToolFinished, asJSON bool) error {
	output, err := a.FullOutput(context.WithoutCancel(cmd.Context()), result)
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if result.Status != events.StatusOK && result.ExitCode == nil && !asJSON {
		out = cmd.ErrOrStderr()
	}
	// The escapes of tree are its own colours. Any other tool's are a file's content.
	terminal := console.IsTerminal(out) && !asJSON
	clean := terminal
	if result.Tool == "tree" && result.Status == events.StatusOK {
		clean = !terminal || a.Config.Getenv("NO_COLOR") != ""
	}
	if clean {
		output = text.Clean(output)
	}
	if asJSON {
		if result.Metadata == nil {
			result.Metadata = json.RawMessage("{}")
		}
		return printJSON(cmd, toolOutput{Title: result.Title, Metadata: result.Metadata, Output: output, Status: result.Status})
	}
	_, err = io.WriteString(out, output)
	if output != "" && !strings.HasSuffix(output, "\n") {
		fmt.Fprintln(out)
	}
	return err
}
