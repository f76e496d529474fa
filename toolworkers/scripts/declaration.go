package scripts

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/syntax"

	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/rule"
)

const (
	defaultTimeout = time.Minute
	maxTimeout     = 2 * time.Hour
	keys           = "description, schema, command, timeout, hosts and unsandboxed"
)

// declaration is one tool's file.
type declaration struct {
	description string
	schema      json.RawMessage
	schemaLine  int
	command     string
	timeout     time.Duration
	hosts       []string
	unsandboxed bool
}

// parse names the line in its error.
func parse(content string) (declaration, error) {
	d, err := parseKeys(content)
	return d, userfile.NoteWhitespace(content, err)
}

func parseKeys(content string) (declaration, error) {
	top, err := userfile.ParseYAML(content, "description")
	if err != nil {
		return declaration{}, err
	}
	if top.Kind != yaml.MappingNode {
		return declaration{}, errors.New("line 1: write it as key: value; the keys are " + keys)
	}
	d, seen := declaration{timeout: defaultTimeout}, map[string]bool{}
	for pair := range slices.Chunk(top.Content, 2) {
		key := strings.ToLower(pair[0].Value)
		if err = d.set(key, pair[1]); seen[key] {
			err = errors.New("is given twice")
		}
		seen[key] = true
		if err != nil {
			return d, fmt.Errorf("line %d: %s %w", pair[0].Line, pair[0].Value, err)
		}
	}
	if d.description == "" || d.command == "" {
		return d, fmt.Errorf("line %d: a tool needs a description and a command", top.Line)
	}
	return d, nil
}

func (d *declaration) set(key string, value *yaml.Node) (err error) {
	switch key {
	case "name": // the file's name counts
	case "description":
		d.description, err = textIn(value)
	case "command":
		d.command, err = commandIn(value)
	case "schema":
		d.schemaLine = value.Line
		d.schema, err = schemaIn(value)
	case "timeout":
		d.timeout, err = timeoutIn(value)
	case "hosts":
		d.hosts, err = hostsIn(value)
	case "unsandboxed":
		if value.Decode(&d.unsandboxed) != nil {
			err = errors.New("must be true or false")
		}
	default:
		err = errors.New("is not a key; the keys are " + keys)
	}
	return err
}

func textIn(value *yaml.Node) (text string, _ error) {
	if value.Decode(&text) != nil {
		return "", errors.New("must be text; put | after the colon, and the text indented on the next line")
	}
	return strings.TrimSpace(text), nil
}

func commandIn(value *yaml.Node) (string, error) {
	command, err := textIn(value)
	if err != nil {
		return "", err
	}
	if _, err := syntax.NewParser().Parse(strings.NewReader(command), ""); err != nil {
		return "", fmt.Errorf("is not valid shell: at %w", err)
	}
	return command, nil
}

func timeoutIn(value *yaml.Node) (time.Duration, error) {
	written := value.Value
	if _, err := strconv.ParseFloat(written, 64); err == nil {
		written += "s"
	}
	timeout, err := time.ParseDuration(written)
	if err != nil || timeout <= 0 || timeout > maxTimeout {
		return 0, fmt.Errorf("must be seconds, or a time such as 5m, and at most %g hours", maxTimeout.Hours())
	}
	return timeout, nil
}

func hostsIn(value *yaml.Node) (hosts []string, _ error) {
	if value.Kind == yaml.ScalarNode && !userfile.IsNull(value) {
		hosts = strings.Fields(strings.ReplaceAll(value.Value, ",", " "))
	} else if value.Decode(&hosts) != nil {
		return nil, errors.New("must be a list of host names")
	}
	for i, host := range hosts {
		hosts[i] = strings.ToLower(host)
		if _, err := rule.Parse("net(" + host + ")"); err != nil || strings.ContainsAny(host, "*/") {
			return nil, fmt.Errorf("has %q; give a host's name alone, such as api.example.com", host)
		}
	}
	return hosts, nil
}

func schemaIn(value *yaml.Node) (json.RawMessage, error) {
	var open map[string]any // a schema's keywords are open-ended
	if err := value.Decode(&open); err != nil {
		return nil, fmt.Errorf("must be a JSON Schema, written in YAML or JSON: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	if open == nil {
		return nil, nil
	}
	var tree jsonschema.Schema
	encoded, err := json.Marshal(open)
	if err == nil {
		err = json.Unmarshal(encoded, &tree)
	}
	if err == nil {
		_, err = tree.Resolve(nil)
	}
	if err == nil {
		err = checkWords(&tree)
	}
	if err != nil {
		return nil, fmt.Errorf("is not a valid JSON Schema: %w", err)
	}
	return encoded, nil
}

// checkWords refuses what a validator passes over in silence: a misspelt type or
// keyword, and arguments that are not under properties.
func checkWords(tree *jsonschema.Schema) error {
	if tree == nil {
		return nil
	}
	for word := range tree.Extra {
		if !strings.HasPrefix(word, "x-") {
			return fmt.Errorf("%q is no keyword; arguments go under properties", word)
		}
	}
	types := []string{"string", "integer", "number", "boolean", "array", "object", "null"}
	for _, named := range append([]string{tree.Type}, tree.Types...) {
		if named != "" && !slices.Contains(types, named) {
			return fmt.Errorf("%q is no type; choose %s", named, strings.Join(types, ", "))
		}
	}
	for _, property := range tree.Properties {
		if err := checkWords(property); err != nil {
			return err
		}
	}
	return checkWords(tree.Items)
}
