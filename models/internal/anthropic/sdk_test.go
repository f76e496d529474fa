package anthropic

import (
	"encoding/json"
	"reflect"
	"testing"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/internal/wire"
)

func sameJSON(t *testing.T, ours []byte, theirs any) {
	t.Helper()
	encoded, err := json.Marshal(theirs)
	var got, want any
	if err != nil || json.Unmarshal(ours, &got) != nil || json.Unmarshal(encoded, &want) != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("Kamaji sends\n%s, and the SDK\n%s (%v)", ours, encoded, err)
	}
}

func TestMessagesAreEncodedAsTheSDKEncodesThem(t *testing.T) {
	r := reader{Draft: wire.Draft{Stream: func(models.Delta) {}}, byIndex: map[int]*block{}}
	for _, event := range []string{
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"s"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"redacted_thinking","data":"d"}}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"text","text":"<looking>"}}`,
		`{"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"c1","name":"view","input":{}}}`,
	} {
		if _, err := r.read([]byte(event)); err != nil {
			t.Fatal(err)
		}
	}
	reply, err := r.reply()
	if err != nil {
		t.Fatal(err)
	}
	pictures := []wire.Picture{{MediaType: "image/png", Data: []byte("png")}}
	image := sdk.NewImageBlockBase64("image/png", pictures[0].Base64())
	for _, test := range []struct {
		message wire.Message
		want    []any
	}{
		{wire.Message{Message: models.Message{Role: models.User, Text: "why"}, Pictures: pictures}, []any{sdk.NewTextBlock("why"), image}},
		{
			wire.Message{Message: models.Message{Role: models.Assistant, Text: reply.Text, Opaque: reply.Opaque, Calls: reply.Calls}},
			[]any{
				sdk.NewThinkingBlock("s", ""), sdk.NewRedactedThinkingBlock("d"), sdk.NewTextBlock("<looking>"),
				sdk.NewToolUseBlock("c1", struct{}{}, "view"),
			},
		},
		{
			wire.Message{Message: models.Message{Role: models.Tool, Text: "no", Failed: true, Answers: reply.Calls[0]}, Pictures: pictures},
			[]any{sdk.ToolResultBlockParam{ToolUseID: "c1", IsError: sdk.Bool(true), Content: []sdk.ToolResultBlockParamContentUnion{
				{OfText: &sdk.TextBlockParam{Text: "no"}}, {OfImage: image.OfImage},
			}}},
		},
	} {
		entry, err := messages{}.Encode(test.message)
		if err != nil {
			t.Fatal(err)
		}
		sameJSON(t, []byte("["+string(entry.Body)+"]"), test.want)
	}
}

func TestTheHeadIsEncodedAsTheSDKEncodesIt(t *testing.T) {
	adaptive := &sdk.ThinkingConfigAdaptiveParam{Display: sdk.ThinkingConfigAdaptiveDisplaySummarized}
	for effort, test := range map[string]struct {
		budgeted bool
		thinking sdk.ThinkingConfigParamUnion
		output   sdk.OutputConfigParam
	}{
		"":     {},
		"none": {thinking: sdk.ThinkingConfigParamUnion{OfDisabled: new(sdk.NewThinkingConfigDisabledParam())}},
		"low":  {budgeted: true, thinking: sdk.ThinkingConfigParamOfEnabled(2048)},
		"high": {thinking: sdk.ThinkingConfigParamUnion{OfAdaptive: adaptive}, output: sdk.OutputConfigParam{Effort: "high"}},
	} {
		ours, err := json.Marshal(messages{}.head(wire.Request{
			Model: "m", System: "Be brief.", Effort: effort, Traits: wire.Traits{MaxOutput: 9000, Budgeted: test.budgeted},
			Tools: []events.ToolSchema{{Name: "view", Description: "Shows.",
				Schema: json.RawMessage(`{"type":"object","required":["a"]}`)}},
		}))
		if err != nil {
			t.Fatal(err)
		}
		cached := sdk.NewCacheControlEphemeralParam()
		theirs := sdk.MessageNewParams{
			Model: "m", MaxTokens: 9000, Thinking: test.thinking, OutputConfig: test.output, CacheControl: cached,
			System: []sdk.TextBlockParam{{Text: "Be brief.", CacheControl: cached}},
			Tools: []sdk.ToolUnionParam{{OfTool: &sdk.ToolParam{
				Name: "view", Description: sdk.String("Shows."), InputSchema: sdk.ToolInputSchemaParam{Required: []string{"a"}},
			}}},
		}
		theirs.SetExtraFields(map[string]any{"stream": true})
		sameJSON(t, ours, theirs)
	}
}
