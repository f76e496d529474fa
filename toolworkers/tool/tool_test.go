package tool_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

type input struct {
	Path  string `json:"path" jsonschema:"where"`
	Count int    `json:"count,omitempty"`
	Parts []struct {
		On bool `json:"on"`
	} `json:"parts,omitempty"`
}

func probe() *tool.Tool {
	return tool.Define(tool.Definition[input]{
		Name: "probe", Synonyms: map[string]string{"file": "path", "enabled": "on", "why": ""},
		FromText: func(text string) (input, error) {
			if text == "" {
				return input{}, errors.New("name a path")
			}
			return input{Path: text}, nil
		},
		Subject: func(in input) string { return in.Path },
		Effects: func(_ *tool.Call, in input) (events.Effects, error) {
			return events.Effects{Reads: []string{in.Path}}, nil
		},
	})
}

func TestTheSchemaIsPlain(t *testing.T) {
	got := string(probe().Schema())
	if strings.Contains(got, "null") || strings.Contains(got, "additionalProperties") ||
		!strings.Contains(got, `"description":"where"`) || !strings.Contains(got, `"required":["path"]`) {
		t.Errorf("got %s", got)
	}
}

func TestUnambiguousInputIsAccepted(t *testing.T) {
	for given, want := range map[string]string{
		`{"file":"a","count":null}`:                                   `{"path":"a"}`,
		`{"path":"7","count":"7"}`:                                    `{"count":7,"path":"7"}`,
		`{"path":"a","count":2.0}`:                                    `{"count":2,"path":"a"}`,
		`{"path":"a","parts":"[{\"enabled\":\"true\"}]"}`:             `{"parts":[{"on":true}],"path":"a"}`,
		`"\ufeff {\"path\":\"a\"}\r\n"`:                               `{"path":"a"}`,
		`{"path":"a","parts":{"on":true},"why":"b"}`:                  `{"parts":[{"on":true}],"path":"a"}`,
		`{"Path":1.50,"count":"","parts":[{"on":"True"},{"on":0}]}`:   `{"parts":[{"on":true},{"on":false}],"path":"1.50"}`,
		`{"arguments":{"path":["a"],"file":["a"],"explanation":"b"}}`: `{"path":"a"}`,
		`"{a,b}"`: `{"path":"{a,b}"}`,
	} {
		if bound, err := probe().Bind(&tool.Call{}, json.RawMessage(given)); err != nil || string(bound.Input) != want {
			t.Errorf("%s gave %+v, %v", given, bound, err)
		}
	}
}

func TestBadInputIsRefusedInOneLine(t *testing.T) {
	for given, why := range map[string]string{
		`{}`: "path", `{"path":["a","b"]}`: "string", `{"path":"a","count":1.5}`: "integer",
		`{"path":"a","append":true}`: `no argument "append"`,
		`{"path":"a","file":"b"}`:    "twice", `"{\"path\":\"a"`: "not valid", `[1]`: "JSON object", `""`: "name a path",
	} {
		_, err := probe().Bind(&tool.Call{}, json.RawMessage(given))
		if err == nil {
			t.Fatalf("%s was taken", given)
		}
		if cause, advice, _ := strings.Cut(err.Error(), ". Send "); !strings.Contains(cause, why) ||
			advice != `{"path": "..."}; optional: count, parts` {
			t.Errorf("%s gave %v", given, err)
		}
	}
}

func TestAPlansTitleIsOneCleanLine(t *testing.T) {
	bound, err := probe().Bind(&tool.Call{}, json.RawMessage(`"a\n\u001b[2Jb"`))
	if err != nil || bound.Plan.Title != "probe a b" || bound.Plan.Effects.Reads[0] != "a\n\x1b[2Jb" {
		t.Errorf("got %+v, %v", bound, err)
	}
}
