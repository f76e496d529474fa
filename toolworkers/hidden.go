package toolworkers

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// hidden returns the files that an agent may not read without asking. On an error it hides everything.
func (s *service) hidden(ctx context.Context, standing protocol.Standing) protocol.Hidden {
	hidden, err := protocol.ListHidden.Call(ctx, s.Bus, standing)
	if err != nil {
		return protocol.Hidden{Inside: []string{"**"}, Outside: []string{"/**"}, Denied: []string{"**"}}
	}
	return hidden
}

// hiddenFromHistory returns the patterns of the files whose content a call must not bring
// into the ledger. Permission to write a file is not permission to read it.
func (s *service) hiddenFromHistory(ctx context.Context, job protocol.Job, approved events.Effects) []string {
	patterns := s.hidden(ctx, job.Standing).Inside
	for _, file := range approved.Reads {
		if len(patterns) > 0 && slices.Contains(approved.Writes, file) {
			patterns = append(patterns, "!"+pathglob.Quote(file))
		}
	}
	return patterns
}

// questionDiff returns what a question shows of an edit. A question is recorded before
// it is answered, so of a hidden file it shows only what the model wrote.
func (s *service) questionDiff(ctx context.Context, job protocol.Job, effects events.Effects, preview tool.Preview) string {
	existing := slices.DeleteFunc(slices.Clone(effects.Writes), func(file string) bool {
		return slices.ContainsFunc(preview.Edits, func(edit events.Edit) bool { return edit.Path == file && edit.Before == "" })
	})
	if preview.Diff == "" || len(existing) == 0 {
		return preview.Diff
	}
	at := slices.IndexFunc(existing, s.hidden(ctx, job.Standing).Matcher(job.Standing.Workspace))
	if at < 0 {
		return preview.Diff
	}
	return paths.Show(existing[at]) + " is protected, so its content is not shown. The call gives:\n" + listArguments(job.Call.Input)
}

func listArguments(input json.RawMessage) string {
	var arguments map[string]json.RawMessage
	if json.Unmarshal(input, &arguments) != nil {
		return string(input) + "\n"
	}
	var listed strings.Builder
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		value := string(arguments[name])
		_ = json.Unmarshal(arguments[name], &value) // a value that is not a string stays JSON
		fmt.Fprintf(&listed, "%s: %s\n", name, strings.ReplaceAll(strings.TrimSuffix(value, "\n"), "\n", "\n  "))
	}
	return listed.String()
}
