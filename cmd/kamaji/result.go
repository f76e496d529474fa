package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

// turnFormat is what a turn puts on standard output. With neither, it is the answer.
type turnFormat struct{ events, result bool }

func addFormatFlags(cmd *cobra.Command) *turnFormat {
	format := &turnFormat{}
	cmd.Flags().BoolVar(&format.events, "json", false, jsonUsage)
	cmd.Flags().BoolVar(&format.result, "result", false, "print one JSON object that tells how the turn ended, in place of the answer")
	return format
}

// turnResult is what --result prints. Lists are never null.
type turnResult struct {
	Session string                `json:"session"`
	Reason  events.Reason         `json:"reason"`
	Message string                `json:"message,omitempty"`
	Answer  string                `json:"answer"`
	Output  json.RawMessage       `json:"output,omitempty"`
	Steps   int                   `json:"steps"`
	Usage   events.Usage          `json:"usage"`
	CostUSD *float64              `json:"cost_usd"` // null if a price is unknown
	Files   []string              `json:"files"`
	Denied  []protocol.Denial     `json:"denied"`
	Check   *protocol.CheckResult `json:"check"`
}

func resultOf(session string, outcome protocol.Outcome) turnResult {
	result := turnResult{
		Session: session, Reason: outcome.Reason, Message: outcome.Message, Answer: strings.TrimSpace(outcome.Answer), Output: outcome.Output,
		Steps: outcome.Spend.Steps, Usage: outcome.Spend.Usage, Check: outcome.Check,
		Files: append([]string{}, outcome.Files...), Denied: append([]protocol.Denial{}, outcome.Denied...),
	}
	if !outcome.Spend.Unpriced {
		result.CostUSD = &outcome.Spend.CostUSD
	}
	return result
}

// print writes the end of a turn.
func (f turnFormat) print(cmd *cobra.Command, session string, outcome protocol.Outcome) (err error) {
	switch answer := strings.TrimSpace(text.Clean(outcome.Answer)); {
	case f.result:
		err = printJSON(cmd, resultOf(session, outcome))
	case !f.events && answer != "":
		fmt.Fprintln(cmd.OutOrStdout(), answer)
	}
	if f.events {
		return err
	}
	summary := outcome.Spend.String()
	if denied := len(outcome.Denied); denied > 0 {
		summary += "; " + console.Count(denied, "call") + " denied"
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "[session %s: %s]\n", shortID(session), summary)
	return err
}
