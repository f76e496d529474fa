package openai

import (
	"encoding/json"
	"net/url"
	"reflect"
	"testing"

	sdk "github.com/openai/openai-go/v3"
	api "github.com/openai/openai-go/v3/responses"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/internal/wire"
)

func TestMessagesAreEncodedAsTheSDKEncodesThem(t *testing.T) {
	call := events.Call{ID: "c1", Name: "view", Input: json.RawMessage(`{"file_path":"a"}`)}
	pictures := []wire.Picture{{MediaType: "image/png", Data: []byte("png")}}
	picture := pictures[0].URL()
	chatPictured := func(text string) sdk.ChatCompletionMessageParamUnion {
		return sdk.UserMessage([]sdk.ChatCompletionContentPartUnionParam{
			sdk.TextContentPart(text), sdk.ImageContentPart(sdk.ChatCompletionContentPartImageImageURLParam{URL: picture}),
		})
	}
	item := func(role api.EasyInputMessageRole, content api.EasyInputMessageContentUnionParam) api.EasyInputMessageParam {
		return api.EasyInputMessageParam{Type: api.EasyInputMessageTypeMessage, Role: role, Content: content}
	}
	result := func(output api.ResponseInputItemFunctionCallOutputOutputUnionParam) api.ResponseInputItemFunctionCallOutputParam {
		return api.ResponseInputItemFunctionCallOutputParam{CallID: sdk.String(call.ID), Output: output}
	}
	for name, test := range map[string]struct {
		message         wire.Message
		chat, responses []any
	}{
		"a prompt": {
			wire.Message{Message: models.Message{Role: models.User, Text: "<why>"}},
			[]any{sdk.UserMessage("<why>")},
			[]any{item(api.EasyInputMessageRoleUser, api.EasyInputMessageContentUnionParam{OfString: sdk.String("<why>")})},
		},
		"a picture with no words": {
			wire.Message{Message: models.Message{Role: models.User}, Pictures: pictures},
			[]any{chatPictured("")},
			[]any{item(api.EasyInputMessageRoleUser,
				api.EasyInputMessageContentUnionParam{OfInputItemContentList: api.ResponseInputMessageContentListParam{
					{OfInputText: &api.ResponseInputTextParam{}},
					{OfInputImage: &api.ResponseInputImageParam{Detail: api.ResponseInputImageDetailAuto, ImageURL: sdk.String(picture)}},
				}})},
		},
		"a reply with a call": {
			wire.Message{Message: models.Message{Role: models.Assistant, Text: "looking", Calls: []events.Call{call}}},
			[]any{sdk.ChatCompletionAssistantMessageParam{
				Content: sdk.ChatCompletionAssistantMessageParamContentUnion{OfString: sdk.String("looking")},
				ToolCalls: []sdk.ChatCompletionMessageToolCallUnionParam{{OfFunction: &sdk.ChatCompletionMessageFunctionToolCallParam{
					ID: call.ID, Function: sdk.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name,
						Arguments: string(call.Input)},
				}}},
			}},
			[]any{
				item(api.EasyInputMessageRoleAssistant, api.EasyInputMessageContentUnionParam{OfString: sdk.String("looking")}),
				api.ResponseFunctionToolCallParam{CallID: call.ID, Name: call.Name, Arguments: string(call.Input)},
			},
		},
		"a result": {
			wire.Message{Message: models.Message{Role: models.Tool, Text: "read", Answers: call}},
			[]any{sdk.ToolMessage("read", call.ID)},
			[]any{result(api.ResponseInputItemFunctionCallOutputOutputUnionParam{OfString: sdk.String("read")})},
		},
		"a result with a picture": {
			wire.Message{Message: models.Message{Role: models.Tool, Text: "read", Answers: call}, Pictures: pictures},
			[]any{sdk.ToolMessage("read", call.ID), chatPictured("The images from call c1:")},
			[]any{result(api.ResponseInputItemFunctionCallOutputOutputUnionParam{
				OfResponseFunctionCallOutputItemArray: api.ResponseFunctionCallOutputItemListParam{
					{OfInputText: &api.ResponseInputTextContentParam{Text: "read"}},
					{OfInputImage: &api.ResponseInputImageContentParam{
						Detail: api.ResponseInputImageContentDetailAuto, ImageURL: sdk.String(picture),
					}},
				},
			})},
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := &wire.Server{URL: &url.URL{Host: Host}}
			encodesAs(t, NewChat(server), test.message, test.chat)
			encodesAs(t, NewResponses(server), test.message, test.responses)
		})
	}
}

func encodesAs(t *testing.T, dialect wire.Dialect, message wire.Message, elements []any) {
	t.Helper()
	decoded := func(list []byte, err error) (values []any) {
		if err == nil {
			err = json.Unmarshal(list, &values)
		}
		if err != nil {
			t.Fatal(err)
		}
		return values
	}
	entry, err := dialect.Encode(message)
	list := "[" + string(entry.Body)
	if entry.Deferred != nil {
		list += "," + string(entry.Deferred)
	}
	if got, want := decoded([]byte(list+"]"), err), decoded(json.Marshal(elements)); !reflect.DeepEqual(got, want) {
		t.Errorf("%T sends\n%v, and the SDK\n%v", dialect, got, want)
	}
}
