package textcall

import (
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
)

func TestACallWrittenAsElements(t *testing.T) {
	const call = "<function=run>\n<parameter=command>\n  ls\n</parameter>\n<parameter=n>\n5\n</parameter>\n</function>"
	const parsed = `run{"command":"  ls","n":5};`
	tool := events.ToolSchema{Name: "run", Schema: []byte(`{"properties": {"command": {"type": "string"}, "n": {"type": "integer"}}}`)}
	for text, want := range map[string]string{
		call: parsed,
		"<tool_call>\n" + call + "\n</tool_call>\n<tool_call>\n" + call + "\n</tool_call>": parsed + parsed,
		call + "\n</tool_call>":                               parsed,
		"<function=run></function>":                           "run{};",
		strings.Replace(call, "  ls", "[1]", 1):               `run{"command":"[1]","n":5};`,
		strings.Replace(call, "  ls", "a</parameter>\n\n", 1): `run{"command":"a\u003c/parameter\u003e\n\n","n":5};`,
		"Like this:\n" + call:                                 "",
		call + " is how it is done.":                          "",
		"<function=run> opens a call.":                        "",
	} {
		if got := describe(wholeCalls(text, tool)); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
	for cut := len("<function=run>"); cut < len(call); cut++ {
		if got := describe(wholeCalls(call[:cut], tool)); got != "run malformed;" {
			t.Errorf("%q gives %s", call[:cut], got)
		}
	}
	if reply, _, shown, _ := play(listed, "I will look.\n\n"+call+"\n</tool_call>", 3); shown != "I will look." ||
		describe(reply.Calls) != parsed {
		t.Errorf("showed %q, and found %s", shown, describe(reply.Calls))
	}
}
