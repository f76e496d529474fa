package scripts

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/permissions/rule"
)

func FuzzParse(f *testing.F) {
	f.Add("description: a\ncommand: |\n  cat <<E\n  b\n  E\ntimeout: 1.5\nhosts: " +
		"a.example, b\nschema: {properties: {a: {type: array, items: {$ref: '#'}}}}")
	f.Add("{description: &a a, command: *a, hosts: [a, ~], schema: {$ref: '#/$defs/a', $defs: {a: {}}}}")
	f.Fuzz(func(t *testing.T, content string) {
		d, err := parse(content)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "line ") {
				t.Fatalf("%q names no line", err)
			}
			return
		}
		if d.description == "" || d.command == "" || d.timeout <= 0 || d.timeout > maxTimeout || d.schema != nil && !json.Valid(d.schema) {
			t.Fatalf("accepted %+v", d)
		}
		for _, host := range d.hosts {
			if _, err := rule.Parse("net(" + host + ")"); err != nil {
				t.Fatalf("no rule could name the host %q", host)
			}
		}
	})
}
