package display

import (
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// describeHook gives a note only to a run that has something to tell, since a hook may run at every step.
func describeHook(run events.HookFinished) Description {
	var told []string
	tell := func(applies bool, what string) {
		if applies {
			told = append(told, strings.TrimSuffix(text.OneLine(what, 2*lineLength), ":"))
		}
	}
	blocks := run.Decision == events.HookBlocks
	tell(run.Problem != "", run.Problem)
	tell(blocks, "objects: "+run.Reason)
	tell(run.Decision == events.HookAsks, "asks for your approval: "+run.Reason)
	tell(run.EndsTurn, "ends the turn")
	tell(run.Message != "", run.Message)
	tell(run.NewCall != nil, "changed the call's arguments")
	tell(run.NewOutput != nil, "replaced the call's output")
	tell(len(run.Changes) > 0, "changed "+fileCount(run.Changes))

	name := fmt.Sprintf("%s hook `%s`", run.Event, text.OneLine(run.Name, 60))
	d := Description{known: true, summary: name + ": done"}
	d.Failed = run.Problem != "" || blocks || run.ExitCode != nil && *run.ExitCode != 0
	if told != nil {
		d.Note, d.summary = name+": "+strings.Join(told, "; "), ""
	}
	for _, part := range []string{run.Problem, run.Reason, run.Message, run.Context, run.Output} {
		d.Text = strings.TrimSpace(d.Text + "\n" + part)
	}
	if run.NewCall != nil {
		d.Text = strings.TrimSpace(d.Text + "\n" + string(run.NewCall.Input))
	}
	return d
}
