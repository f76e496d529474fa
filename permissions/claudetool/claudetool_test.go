package claudetool

import (
	"encoding/json"
	"reflect"
	"testing"
)

func TestMatcher(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"", "Bash"}: true, {"*", "Bash"}: true, {"Edit|Write", "Write"}: true, {"Edit, Write", "Write"}: true,
		{"Edit", "MultiEdit"}: false, {"Edit.*", "MultiEdit"}: true, {"mcp__a__.*", "mcp__a__b"}: true, {"^Edit$", "MultiEdit"}: false,
	} {
		if matches, err := Matcher(pair[0]); err != nil || matches(pair[1]) != want {
			t.Errorf("%q: want %v; error %v", pair, want, err)
		}
	}
}

func TestMayCover(t *testing.T) {
	for c, want := range map[[4]string]bool{
		{"Bash(git push *)", "Bash", "cd a &&  git   push", ""}: true, {"Bash(git push:*)", "Bash", "git pull", ""}: false,
		{"Edit(*.ts)", "Write", "", "/w/src/a.ts"}: true, {"Edit(/src/**)", "Edit", "", "/w/src/a.ts"}: true,
		{"Edit(*.ts)", "Edit", "", "/w/a.go"}: false, {"Bash", "Edit", "", "/w/a.go"}: false,
	} {
		if MayCover(c[0], []string{c[1]}, c[2], c[3]) != want {
			t.Errorf("%q: want %v", c, want)
		}
	}
}

func TestInputsConvertBothWays(t *testing.T) {
	for tool, pair := range map[string][2]string{
		"shell_execute": {`{"command":"a","timeout":30,"background":true}`, `{"command":"a","timeout":30000,"run_in_background":true}`},
		"edit":          {`{"path":"a","old":"b","new":"c"}`, `{"file_path":"a","old_string":"b","new_string":"c"}`},
		"view":          {`{"path":"a","offset":0}`, `{"file_path":"a","offset":1}`},
	} {
		var own, theirs Input
		if json.Unmarshal([]byte(pair[0]), &own) != nil || json.Unmarshal([]byte(pair[1]), &theirs) != nil {
			t.Fatal(tool)
		}
		if !reflect.DeepEqual(ToClaude(tool, own), theirs) || !reflect.DeepEqual(FromClaude(tool, theirs), own) {
			t.Errorf("%s: got %s and %s", tool, ToClaude(tool, own), FromClaude(tool, theirs))
		}
	}
}
