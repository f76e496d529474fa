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

	"github.com/kamaji/kamaji/internal/shellsyntax"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/rule"
)

const (
	defaultTimeout = time.Minute
	maxTimeout     = 2 * time.Hour
	keys           = "description, schema, command, timeout, hosts and unsandboxed"
)

type declaration struct {
	description string
	schema      json.RawMessage
	schemaLine  int
	command     string
	timeout     time.Duration
	hosts       []string
	unsandboxed bool
}

// parse's errors name the line.
func parse(content string) (_ declaration, err error) {
	defer func() { err = userfile.HintWhitespace(content, err) }()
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
		err = d.set(key, pair[1])
		if seen[key] {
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
		d.description, err = parseText(value)
	case "command":
		d.command, err = parseCommand(value)
	case "schema":
		d.schemaLine = value.Line
		d.schema, err = parseSchema(value)
	case "timeout":
		d.timeout, err = parseTimeout(value)
	case "hosts":
		d.hosts, err = parseHosts(value)
	case "unsandboxed":
		if value.Decode(&d.unsandboxed) != nil {
			err = errors.New("must be true or false")
		}
	default:
		err = errors.New("is not a key; the keys are " + keys)
	}
	return err
}

func parseText(value *yaml.Node) (text string, _ error) {
	if value.Decode(&text) != nil {
		return "", errors.New("must be text; put | after the colon, and the text indented on the next line")
	}
	return strings.TrimSpace(text), nil
}

func parseCommand(value *yaml.Node) (string, error) {
	command, err := parseText(value)
	if err != nil {
		return "", err
	}
	if _, err := shellsyntax.Parse(command); err != nil {
		return "", fmt.Errorf("is not valid shell: at %w", err)
	}
	return command, nil
}

func parseTimeout(value *yaml.Node) (time.Duration, error) {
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

func parseHosts(value *yaml.Node) (hosts []string, _ error) {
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

func parseSchema(value *yaml.Node) (json.RawMessage, error) {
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
		err = checkKeywords(&tree)
	}
	if err != nil {
		return nil, fmt.Errorf("is not a valid JSON Schema: %w", err)
	}
	return encoded, nil
}

// checkKeywords refuses what a validator silently ignores: a misspelt type or
// keyword, and arguments that are not under properties.
func checkKeywords(tree *jsonschema.Schema) error {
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
		if err := checkKeywords(property); err != nil {
			return err
		}
	}
	return checkKeywords(tree.Items)
}
