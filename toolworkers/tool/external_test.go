package tool_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/toolworkers/tool"
)

func external(schema string) (*tool.Tool, error) {
	return tool.FromSchema(tool.Definition[json.RawMessage]{Name: "t"}, json.RawMessage(schema))
}

func TestAnExternalSchemaIsShownInAPortableForm(t *testing.T) {
	for _, c := range [][2]string{
		{``, `{}`},
		{`null`, `{}`},
		{`{"$schema":"http://json-schema.org/draft-04/schema#","properties":null,"required":["gone"]}`, `{}`},
		{`{"properties":{"a":{"type":["array","null"]},"b":true}}`, `{"a":{"items":{},"type":["array","null"]},"b":{}}`},
		{
			`{"properties":{"a":{"type":"array","items":[{"type":"array"}]}}}`,
			`{"a":{"items":{"anyOf":[{"items":{},"type":"array"}]},"type":"array"}}`,
		},
		{`{"properties":{"a":{"type":"str","description":5,"required":true,"exclusiveMinimum":true}}}`, `{"a":{}}`},
		{
			`{"properties":{"$ref":{"default":{"type":"array"}},"n":{"maximum":9007199254740993}}}`,
			`{"$ref":{"default":{"type":"array"}},"n":{"maximum":9007199254740993}}`,
		},
		{
			`{"oneOf":[{"properties":{"k":{"const":1}},"required":["k"]},{"properties":{"k":{"const":2}}}]}`,
			`{"k":{"anyOf":[{"const":1},{"const":2}]}}`,
		},
		{`{"$ref":"#/$defs/n","$defs":{"n":{"properties":{"next":{"$ref":"#/$defs/n"}}}}}`, `{"next":{}}`},
		{`{"properties":{"a":{"$ref":"https://example.com/s","title":"A"}}}`, `{"a":{"title":"A"}}`},
	} {
		given, want := c[0], c[1]
		got, err := external(given)
		want = `{"properties":` + want + `,"type":"object"}`
		if err != nil {
			t.Errorf("%s: %v", given, err)
		} else if string(got.Schema()) != want {
			t.Errorf("%s\n gave %s\n want %s", given, got.Schema(), want)
		}
	}
	for _, unusable := range []string{`[]`, `"object"`, `{"type":"array"}`, `{`} {
		if _, err := external(unusable); err == nil {
			t.Errorf("%s was taken", unusable)
		}
	}
}

func TestReferencesCannotBlowASchemaUp(t *testing.T) {
	var levels []string
	for i := range 60 {
		levels = append(levels, fmt.Sprintf(`"d%d":{"properties":{"a":{"$ref":"#/$defs/d%d"},"b":{"$ref":"#/$defs/d%[2]d"}}}`, i, i+1))
	}
	wide := `{"$defs":{"big":{"description":"` + strings.Repeat("x", 100_000) + `"}},"allOf":[` +
		strings.Repeat(`{"properties":{"z":{"$ref":"#/$defs/big"}}},`, 500) + `{}]}`
	for _, schema := range []string{`{"$ref":"#/$defs/d0","$defs":{` + strings.Join(levels, ",") + `}}`, wide} {
		if got, err := external(schema); err != nil || len(got.Schema()) > 1<<20 {
			t.Errorf("it grew, or failed: %v", err)
		}
	}
}

func TestAnExternalToolsInput(t *testing.T) {
	const schema = `{"properties":{"n":{"type":"integer"},"s":{"type":"string"},"l":{"$ref":"#/$defs/l"}},` +
		`"required":["n"],"$defs":{"l":{"type":"array"}}}`
	for _, c := range []struct{ schema, input, want string }{
		{schema, `{"n": 1, "other": null}`, `{"n":1,"other":null}`},
		{schema, `{"n":"1","s":null,"l":"[1]"}`, `{"l":[1],"n":1}`},
		{schema, `"{\"n\":1,\"s\":\"2\"}"`, `{"n":1,"s":"2"}`},
		{schema, `{"n":"one"}`, ""},
		{schema, `{"n":null}`, ""},
		{schema, `[1]`, ""},
		{`{"properties":{"s":{"pattern":"(?=x)"}}}`, `{"s":"y"}`, `{"s":"y"}`},
		{`{"allOf":[{"$ref":"#"}]}`, `{}`, `{}`},
	} {
		made, err := external(c.schema)
		if err != nil {
			t.Fatal(err)
		}
		if bound, err := made.Bind(&tool.Call{}, json.RawMessage(c.input)); (err != nil) != (c.want == "") ||
			err == nil && string(bound.Input) != c.want {
			t.Errorf("%s gave %+v, %v", c.input, bound, err)
		}
	}
}
