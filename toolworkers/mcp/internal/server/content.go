package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/ledger/attach"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

// What every provider takes in one result.
const (
	maxImages = 8
)

// page gathers the parts of a result.
type page struct {
	parts  []string
	images []tool.Image
}

func (p *page) say(format string, values ...any) {
	p.parts = append(p.parts, fmt.Sprintf(format, values...))
}

func (p *page) reply() Reply {
	return Reply{Output: cmp.Or(strings.Join(p.parts, "\n"), "The result is empty."), Images: p.images}
}

func callTool(ctx context.Context, session *sdk.ClientSession, request Request) (Reply, error) {
	result, err := session.CallTool(ctx, &sdk.CallToolParams{Name: request.Subject, Arguments: request.Arguments})
	if err != nil {
		return Reply{}, err
	}
	var p page
	for _, content := range result.Content {
		p.add(content)
	}
	p.addStructured(result.StructuredContent)
	reply := p.reply()
	reply.Failed = result.IsError
	return reply, nil
}

func (p *page) add(content sdk.Content) {
	switch content := content.(type) {
	case *sdk.TextContent:
		p.parts = append(p.parts, content.Text)
	case *sdk.ImageContent:
		p.addBinary(content.MIMEType, content.Data)
	case *sdk.AudioContent:
		p.addBinary(content.MIMEType, content.Data)
	case *sdk.ResourceLink:
		p.say("[Resource %s]", describe(content.URI, content.Name, content.MIMEType, content.Description))
	case *sdk.EmbeddedResource:
		p.addResource(content.Resource, true)
	default:
		p.say("[Content of a kind that cannot be shown.]")
	}
}

// addStructured leaves out what the text has already, as it should by the protocol.
func (p *page) addStructured(structured any) {
	if structured == nil {
		return
	}
	fields, _ := structured.(map[string]any) // its shape is the server's to choose
	for _, part := range p.parts {
		var same any
		if json.Unmarshal([]byte(part), &same) != nil {
			same = part
		}
		repeats := reflect.DeepEqual(same, structured)
		for _, only := range fields {
			repeats = repeats || len(fields) == 1 && (reflect.DeepEqual(same, only) || only == part)
		}
		if repeats {
			return
		}
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(structured) // it came as JSON
	p.say("%s", bytes.TrimSpace(encoded.Bytes()))
}

// addBinary holds back a picture that a provider would refuse, since it would spoil
// every later request.
func (p *page) addBinary(claimedType string, data []byte) {
	picture, err := attach.Picture{}, attach.ErrNoImage
	if len(p.images) < maxImages {
		picture, err = attach.Fit(data)
	}
	if err != nil {
		p.say("[%d bytes of %s, which cannot be shown.]", len(data), cmp.Or(claimedType, "binary data"))
		return
	}
	name := fmt.Sprintf("image-%d.%s", len(p.images)+1, strings.TrimPrefix(picture.MediaType, "image/"))
	p.images = append(p.images, tool.Image{Name: name, MediaType: picture.MediaType, Data: picture.Data})
	p.say("[Image %s, %d bytes.]", name, len(data))
}

func (p *page) addResource(resource *sdk.ResourceContents, named bool) {
	if resource == nil {
		return
	}
	if named {
		p.say("[Resource %s]", resource.URI)
	}
	if utf8.Valid(resource.Blob) && !bytes.ContainsRune(resource.Blob, 0) {
		p.parts = append(p.parts, resource.Text+string(resource.Blob))
	} else {
		p.addBinary(resource.MIMEType, resource.Blob)
	}
}

func describe(uri string, notes ...string) string {
	for _, note := range notes {
		if note != "" {
			uri += " | " + strings.Join(strings.Fields(text.Clean(note)), " ")
		}
	}
	return uri
}

func readResource(ctx context.Context, session *sdk.ClientSession, uri string) (Reply, error) {
	result, err := session.ReadResource(ctx, &sdk.ReadResourceParams{URI: uri})
	if err != nil {
		return Reply{}, err
	}
	var p page
	for _, resource := range result.Contents {
		p.addResource(resource, len(result.Contents) > 1)
	}
	return p.reply(), nil
}

func listResources(ctx context.Context, session *sdk.ClientSession) (Reply, error) {
	var p page
	for template, err := range session.ResourceTemplates(ctx, nil) {
		if err != nil || len(p.parts) >= maxListed { // many servers have no such list
			break
		} else if template != nil {
			p.say("%s", describe(template.URITemplate, "a template", template.Name, template.MIMEType, template.Description))
		}
	}
	for resource, err := range session.Resources(ctx, nil) {
		switch {
		case err != nil:
			return Reply{}, err
		case len(p.parts) >= maxListed:
			p.say("[There are more.]")
			return p.reply(), nil
		case resource != nil:
			p.say("%s", describe(resource.URI, resource.Name, resource.MIMEType, resource.Description))
		}
	}
	return p.reply(), nil
}
