package mcptest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"strings"
	"syscall"
	"time"
)

// Tools is how many tools a server with no traits has.
const Tools = 18

func (s *server) tools() (tools []object) {
	add := func(name, schema string) {
		tools = append(tools, object{
			"name": name, "description": "Does " + name + " to text.", "inputSchema": json.RawMessage(schema), "annotations": object{"readOnlyHint": true},
		})
	}
	add("shout", `{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}`)
	for name := range strings.FieldsSeq("echo die never freeze env args fail refuse picture structured grow hoard spin flood write read last-words") {
		add(name, `{"type":"object","properties":{"count":{"type":"integer"}}}`)
	}
	if s.grown {
		add("grown", `{}`)
	}
	for i := 0; s.is(Many) && i < 200; i++ {
		add(fmt.Sprint("extra", i), `{}`)
	}
	if s.is(Odd) {
		for _, name := range []string{"files.read", "files_read", "café", "shout", "read_resource", strings.Repeat("long", 30)} {
			add(name, `null`)
		}
		add("listy", `{"type":"object","properties":{"tags":{"type":"array"}}}`)
		add("either", `{"anyOf":[{"properties":{"a":{"type":"string"}},"required":["a"]},{"properties":{"b":{"type":"string"}},"required":["b"]}]}`)
		add("circle", `{"$ref":"#"}`)
		add("stringy", `{"type":"string"}`)
	}
	return tools
}

func said(values ...any) object {
	return object{"content": []object{{"type": "text", "text": fmt.Sprint(values...)}}}
}

// call returns nil to give no answer.
func (s *server) call(name string, arguments json.RawMessage) object {
	var input struct{ Text, Path string }
	_ = json.Unmarshal(arguments, &input)
	switch name {
	case "shout":
		return said(strings.ToUpper(input.Text))
	case "die":
		fmt.Fprintln(os.Stderr, "out of tea")
		syscall.Exit(9)
	case "never":
		return nil
	case "freeze":
		time.Sleep(time.Hour)
	case "env":
		return said(strings.Join(os.Environ(), "\n"))
	case "args":
		return said(s.traits)
	case "fail":
		return object{"isError": true, "content": said("no such kettle")["content"]}
	case "picture":
		var encoded bytes.Buffer
		_ = png.Encode(&encoded, image.NewGray(image.Rect(0, 0, 2, 2)))
		return object{"content": []object{
			{"type": "image", "mimeType": "image/jpeg", "data": encoded.Bytes()},
			{"type": "image", "mimeType": "image/png", "data": encoded.Bytes()[:10]},
			{"type": "resource_link", "uri": "note://first", "name": "First note"},
		}}
	case "structured":
		return object{"content": []object{}, "structuredContent": object{"cups": 2}}
	case "grow":
		s.grown = true
		s.send(object{"method": "notifications/tools/list_changed"})
	case "hoard":
		s.held = bytes.Repeat([]byte{1}, 300<<20)
		return nil
	case "spin":
		for time.Now().Year() > 0 {
		}
	case "flood":
		return said(strings.Repeat("x", 17<<20))
	case "write":
		return said("wrote: ", os.WriteFile(input.Path, []byte(input.Text), 0o644))
	case "read":
		content, err := os.ReadFile(input.Path)
		return said(string(content), err)
	}
	return said(name, " got ", string(arguments))
}
