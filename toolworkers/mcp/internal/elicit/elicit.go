// Package elicit turns an MCP server's request for input into questions to a person, one for each field.
package elicit

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

// The actions that end a request.
const (
	Accept  = "accept"
	Decline = "decline"
	Cancel  = "cancel" // nobody chose: the turn was interrupted, or the call ended
)

const (
	maxFields  = 50
	maxChoices = 500
	maxMessage = 8 << 10
	maxLabel   = 500

	declineOption = "Decline"
	sendOption    = "Send"
	changeOption  = "Change"
	doneOption    = "Done"
)

// Asker puts a question to a person. The zero resolution means that it was withdrawn.
type Asker func(context.Context, protocol.ServerQuestion) protocol.Resolution

type form struct {
	server, message string
	asker           Asker
}

// Run asks what a server wants to know. Its error is for the server.
func Run(ctx context.Context, server string, request *sdk.ElicitParams, ask Asker) (*sdk.ElicitResult, error) {
	f := form{server: server, message: text.Clip(text.Clean(strings.TrimSpace(request.Message)), maxMessage), asker: ask}
	if request.URL != "" {
		return f.visit(ctx, request.URL)
	}
	fields, err := fieldsOf(request.RequestedSchema)
	if err != nil {
		return nil, err
	}
	return f.fill(ctx, fields), nil
}

// fieldsOf puts the required fields first. The SDK does not keep the server's own order.
func fieldsOf(requested any) (fields []field, _ error) {
	var schema jsonschema.Schema
	encoded, _ := json.Marshal(requested) // it came as JSON
	if requested != nil {
		if err := json.Unmarshal(encoded, &schema); err != nil {
			return nil, err
		}
	}
	if len(schema.Properties) > maxFields {
		return nil, fmt.Errorf("a form can have at most %d fields", maxFields)
	}
	for _, name := range slices.Concat(schema.Required, slices.Sorted(maps.Keys(schema.Properties))) {
		property := schema.Properties[name]
		if property == nil {
			continue
		}
		delete(schema.Properties, name)
		f, err := newField(name, property, slices.Contains(schema.Required, name))
		if err != nil {
			return nil, err
		}
		fields = append(fields, f)
	}
	return fields, nil
}

// ask returns an answer, or else the action that ends the request.
func (f form) ask(ctx context.Context, body string, options []string, secret bool) (answer, end string) {
	question := protocol.QuestionInput{Question: strings.TrimSpace("The MCP server " + f.server + " " + body), Options: options}
	resolution := f.asker(ctx, protocol.ServerQuestion{QuestionInput: question, Server: f.server, Secret: secret})
	switch resolution.Decision {
	case "":
		return "", Cancel
	case events.Deny:
		return "", Decline
	}
	return strings.TrimSpace(resolution.Text), ""
}

// choose asks until one of the options is chosen. Yes stands for the first.
func (f form) choose(ctx context.Context, body string, options ...string) (chosen, end string) {
	for complaint := ""; ; complaint = "\n\nChoose one of the options." {
		answer, end := f.ask(ctx, body+complaint, append(slices.Clone(options), declineOption), false)
		yes, isBoolean := readBoolean(answer)
		switch at := slices.IndexFunc(options, func(option string) bool { return strings.EqualFold(option, answer) }); {
		case end != "":
			return "", end
		case at >= 0:
			return options[at], ""
		case yes:
			return options[0], ""
		case isBoolean || strings.EqualFold(answer, declineOption):
			return "", Decline
		}
	}
}

// visit shows the address first and as code, so that the server's message cannot hide or disguise it.
func (f form) visit(ctx context.Context, address string) (*sdk.ElicitResult, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" || len(address) > maxMessage {
		return nil, fmt.Errorf("the address must start with http:// or https://, and have at most %d bytes", maxMessage)
	}
	body := fmt.Sprintf("wants you to open this page in your browser:\n\n    %s\n\n%s", text.Visible(parsed.String()), f.message)
	if _, end := f.choose(ctx, body, doneOption); end != "" {
		return &sdk.ElicitResult{Action: end}, nil
	}
	return &sdk.ElicitResult{Action: Accept}, nil
}

// fill lets the person look over a form of several fields before it is sent.
func (f form) fill(ctx context.Context, fields []field) *sdk.ElicitResult {
	for {
		content, summary := map[string]any{}, "" // the types are the server's to choose
		for i, field := range fields {
			place := ""
			if len(fields) > 1 {
				place = fmt.Sprintf("(%d of %d) ", i+1, len(fields))
			}
			value, end := f.askField(ctx, place, field)
			if end != "" {
				return &sdk.ElicitResult{Action: end}
			}
			if value != nil {
				content[field.name] = value
				fields[i].preset = value
				summary += fmt.Sprintf("\n- %s: %s", field.title, field.show(value))
			}
		}
		chosen, end := sendOption, ""
		switch {
		case len(fields) == 0:
			chosen, end = f.choose(ctx, "asks: "+f.message, "Accept")
		case len(fields) > 1:
			chosen, end = f.choose(ctx, "will get these answers:\n"+summary, sendOption, changeOption)
		}
		if end != "" {
			return &sdk.ElicitResult{Action: end}
		} else if chosen != changeOption {
			return &sdk.ElicitResult{Action: Accept, Content: content}
		}
	}
}

// askField asks until the answer fits. The value is nil for a field that is left out.
func (f form) askField(ctx context.Context, place string, field field) (value any, end string) {
	for complaint := ""; ; complaint = "That answer does not fit. " {
		body := fmt.Sprintf("asks: %s\n\n%s%s\n\n%s%s", f.message, place, field.label(), complaint, field.hint())
		answer, end := f.ask(ctx, body, field.options(), field.secret)
		if _, isChoice := field.choice(answer); end == "" && !isChoice && strings.EqualFold(answer, declineOption) {
			end = Decline
		}
		if value, fits := field.read(answer); fits || end != "" {
			return value, end
		}
	}
}
