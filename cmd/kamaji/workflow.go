package main

import (
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/client"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/agents/workflow"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
)

func newWorkflow() *cobra.Command {
	cmd := &cobra.Command{
		Use: "workflow", Short: "List and run workflows: graphs of tool steps and agent steps", Args: noSuchCommand,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newWorkflowList(), newWorkflowRun())
	return cmd
}

func newWorkflowList() *cobra.Command {
	cmd := command("list", "List the workflows", between(0, 0))
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		library := workflow.List(c.ConfigDir, c.Trust())
		warn(cmd, library.Problems...)
		if *asJSON {
			return printJSON(cmd, library.List...)
		}
		rows := [][]string{{"NAME", "INPUTS", "DESCRIPTION", "SOURCE"}}
		for _, flow := range library.List {
			rows = append(rows, []string{flow.Name, flow.InputNames(), flow.Description, flow.Source})
		}
		return printTable(cmd, rows)
	}
	return cmd
}

func newWorkflowRun() *cobra.Command {
	cmd := command("run FILE|NAME", "Run a workflow and print the output of its last steps", between(1, 1))
	addSettingFlags(cmd)
	addWaitingFlags(cmd)
	chosen, format := addSessionFlags(cmd), addFormatFlags(cmd)
	isolate := addIsolateFlag(cmd)
	pairs := cmd.Flags().StringArray("input", nil, "give an input, as KEY=VALUE; repeatable")
	cmd.RunE = chosen.withSession(func(cmd *cobra.Command, a *app.App, session client.Summary, args []string) error {
		given := map[string]string{}
		for _, pair := range *pairs {
			key, value, paired := strings.Cut(pair, "=")
			if _, repeated := given[key]; !paired || repeated {
				return usageError(cmd, fmt.Errorf("--input %q: give each input once, as KEY=VALUE", pair))
			}
			given[key] = value
		}
		library := workflow.List(a.Config.ConfigDir, a.Config.Trust())
		flow, err := library.Find(args[0])
		if err != nil {
			return err
		}
		warn(cmd, library.Problems...)
		request := a.Turn(session, events.GoalWorkflow)
		request.Isolate = *isolate
		if request.Workflow, err = flow.Start(given); err != nil {
			return err
		}
		return runTurn(cmd, a, request, session, *format)
	})
	return cmd
}
