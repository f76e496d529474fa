package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/workspace"
)

func newBlame() *cobra.Command {
	cmd := command("blame FILE[:LINE]", "Trace lines to the agent, prompt, call and approval that wrote them", between(1, 1))
	asJSON := addJSONFlag(cmd)
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, args []string) error {
		name, number, one := splitLine(args[0])
		file, err := filepath.EvalSymlinks(workspace.Abs(a.Config.Workspace, name))
		if err != nil {
			return client.Invalid("cannot blame %s: %w", name, err)
		}
		lines, err := a.Blame(cmd.Context(), file)
		switch {
		case err != nil:
			return err
		case one && (number < 1 || number > len(lines)):
			return client.Invalid("%s has %s, and no line %d", name, display.Count(len(lines), "line"), number)
		case one:
			lines = lines[number-1 : number]
		}
		if !*asJSON {
			return printBlame(cmd.OutOrStdout(), lines)
		}
		rows := make([]blameRow, len(lines))
		for i, line := range lines {
			rows[i] = blameRowOf(line)
		}
		return printJSON(cmd, rows...)
	})
	return cmd
}

// splitLine takes a name that ends like a line number for a file if there is one.
func splitLine(argument string) (name string, line int, numbered bool) {
	at := strings.LastIndexByte(argument, ':')
	line, err := strconv.Atoi(argument[at+1:])
	if _, absent := os.Lstat(argument); at < 0 || err != nil || absent == nil {
		return argument, 0, false
	}
	return argument[:at], line, true
}

// blameRow has its first fields null for a line that no agent wrote.
type blameRow struct {
	Line     int             `json:"line"`
	Text     string          `json:"text"`
	Session  *string         `json:"session"`
	Seq      *uint64         `json:"seq"`
	Agent    *string         `json:"agent"`
	Prompt   *string         `json:"prompt"`
	Request  string          `json:"request,omitempty"`
	Time     time.Time       `json:"time,omitzero"`
	Call     string          `json:"call,omitempty"`
	Title    string          `json:"title,omitempty"`
	Decision events.Decision `json:"decision,omitempty"`
	By       events.Decider  `json:"by,omitempty"`
	Rule     string          `json:"rule,omitempty"`
	Inferred bool            `json:"inferred,omitempty"`
}

func blameRowOf(line client.BlameLine) blameRow {
	o := line.Origin
	if o == nil {
		return blameRow{Line: line.Number, Text: line.Text}
	}
	return blameRow{
		Line: line.Number, Text: line.Text, Session: &o.Session, Seq: &o.Seq, Agent: &o.Agent, Prompt: &o.Prompt, Request: o.Request,
		Time: o.Time, Call: o.Call, Title: o.Title, Decision: o.Approval.Decision, By: o.Approval.By,
		Rule: o.Approval.Rule, Inferred: o.Inferred,
	}
}

// printBlame marks each line with its call, and then describes each call once.
func printBlame(out io.Writer, lines []client.BlameLine) error {
	var listing, calls strings.Builder
	marks, width := map[*client.BlameOrigin]string{nil: ""}, 0
	for _, line := range lines {
		if o := line.Origin; o != nil && marks[o] == "" {
			marks[o] = fmt.Sprintf("%s:%d %s", display.ShortID(o.Session), o.Seq, text.OneLine(o.Agent, 20))
			width = max(width, len(marks[o]))
			fmt.Fprintf(&calls, "\n%s, %s\n%s", marks[o], o.Time.Local().Format("2006-01-02 15:04"), describeOrigin(o))
		}
	}
	for _, line := range lines {
		fmt.Fprintf(&listing, "%-*s %4d  %s\n", width, marks[line.Origin], line.Number, line.Text)
	}
	_, err := io.WriteString(out, text.Visible(listing.String()+cmp.Or(calls.String(), "\nNo agent wrote any of this.\n")))
	return err
}

func describeOrigin(o *client.BlameOrigin) string {
	call, approval := o.Title, fmt.Sprintf("%s, by %s %s", o.Approval.Decision, o.Approval.By, o.Approval.Rule)
	if o.Inferred {
		call += " (inferred: the file changed while this ran)"
	}
	var described strings.Builder
	for _, row := range [][2]string{{"request", o.Request}, {"prompt", o.Prompt}, {"call", call}, {"approval", approval}} {
		if row[1] != "" {
			fmt.Fprintf(&described, "  %-9s %s\n", row[0], text.OneLine(row[1], 2*cellLength))
		}
	}
	return described.String()
}
