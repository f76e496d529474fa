package elicit

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// answered runs a request with answers separated by bars. Once they run out, the question is withdrawn.
func answered(t *testing.T, request *sdk.ElicitParams, answers string) (result, asked string) {
	t.Helper()
	left := strings.Split(answers, "|")
	got, err := Run(t.Context(), "s", request, func(_ context.Context, q protocol.ServerQuestion) (resolution protocol.Resolution) {
		asked += q.Question + " " + strings.Join(q.Options, "/") + "\n"
		if len(left) > 0 {
			resolution, left = protocol.Resolution{Decision: events.Allow, Text: left[0]}, left[1:]
		}
		return resolution
	})
	if err != nil {
		return err.Error(), asked
	}
	content, _ := json.Marshal(got.Content)
	return got.Action + " " + string(content), asked
}

func TestAFieldIsAskedForUntilTheAnswerFits(t *testing.T) {
	for _, c := range []struct{ field, answers, want, shown string }{
		{`{"type":"integer","minimum":1,"maximum":9}`, "-|x|1.5|10|3", "3", "a whole number (1 to 9)"},
		{`{"type":"number","default":2500000}`, "NaN|-", "2500000", "`-` for 2500000"},
		{`{"type":"boolean","title":"Sure"}`, "maybe|n", "false", "Yes/No/Decline"},
		{`{"type":"string","format":"email"}`, "me|Me <a@b.example>|a@b.example", `"a@b.example"`, "an email address"},
		{`{"type":"string","format":"date"}`, "2030-02-30|2030-02-28", `"2030-02-28"`, "does not fit"},
		{`{"type":"string","maxLength":2}`, "abc|äö", `"äö"`, "at most 2 characters"},
		{`{"type":"string","enum":["r","g"],"enumNames":["Red","Green"]}`, "blue|green", `"g"`, "Red/Green/Decline"},
		{`{"type":"string","enum":["accept","decline"]}`, "decline", `"decline"`, "accept/decline\n"},
		{`{"type":"string","oneOf":[{"const":"a","title":"Same"},{"const":"b","title":"Same"}]}`, "Same (2)", `"b"`, "Same/Same (2)"},
		{`{"type":"array","minItems":2,"items":{"anyOf":[{"const":"a"},{"const":"b"}]}}`, "a|a,c|b, A", `["b","a"]`, "from: a, b"},
	} {
		schema := json.RawMessage(`{"required":["f"],"properties":{"f":` + c.field + `}}`)
		got, asked := answered(t, &sdk.ElicitParams{RequestedSchema: schema}, c.answers)
		if got != `accept {"f":`+c.want+`}` || !strings.Contains(asked, c.shown) {
			t.Errorf("%s gave %s after:\n%s", c.field, got, asked)
		}
	}
}

func TestHowARequestEnds(t *testing.T) {
	two := &sdk.ElicitParams{RequestedSchema: json.RawMessage(`{"properties":{"a":{"type":"string"},"b":{"type":"string"}}}`)}
	for _, c := range []struct {
		request       *sdk.ElicitParams
		answers, want string
	}{
		{two, "x|-|Send", `accept {"a":"x"}`},
		{two, "x|y|Change|-|z|yes", `accept {"a":"x","b":"z"}`},
		{two, "x|y|no", "decline null"},
		{two, "x", "cancel null"},
		{&sdk.ElicitParams{Message: "Go on?"}, "what|Accept", "accept {}"},
		{&sdk.ElicitParams{URL: "https://a.example/"}, "Done", "accept null"},
		{&sdk.ElicitParams{URL: "file:///etc/passwd"}, "Done", "the address must start with"},
	} {
		if got, asked := answered(t, c.request, c.answers); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s gave %s after:\n%s", c.answers, got, asked)
		}
	}
}
