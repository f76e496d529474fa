package persona

import (
	"slices"
	"testing"
)

func TestAClaudeAgentHasNoOtherWayToAToolThatItLacks(t *testing.T) {
	for _, c := range []struct {
		front, tool string
		has         bool
	}{
		{"tools: Read, WebFetch", "download", false},
		{"tools: Read, WebFetch", "fetch", true},
		{"tools: WebFetch, Write", "download", true},
		{"disallowedTools: Write", "apply_patch", false},
		{"disallowedTools: Write", "download", false},
		{"disallowedTools: Bash", "task", false},
		{"disallowedTools: AskUserQuestion", "task", true},
		{"tools: Read, Task\ndisallowedTools: Bash", "task", true},
	} {
		p, err := parseClaude("a", "---\nname: a\n"+c.front+"\n---\nWork.")
		named := "tool(" + c.tool + ")"
		if has := (p.Only == nil || slices.Contains(p.Only, named)) && !slices.Contains(p.Deny, named); err != nil || has != c.has {
			t.Errorf("%q: has %s: %v, want %v; error %v", c.front, c.tool, has, c.has, err)
		}
	}
}
