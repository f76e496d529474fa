package mcpconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

// translate rewrites OpenCode's or Codex's file as one of Kamaji's, with each server on the line that it had.
func translate(file, content string) (_ string, err error) {
	switch name := path.Base(file); {
	case strings.HasPrefix(name, "opencode."):
		return fromOpenCode(file, content)
	case name == "config.toml":
		return fromCodex(file, content)
	}
	return content, nil
}

func fromOpenCode(file, content string) (string, error) {
	root, err := parseJSON(file, content)
	if err != nil {
		return "", err
	}
	list := root.Find("/mcp")
	if list == nil {
		return "", nil
	}
	if nested := list.Find("/servers"); nested != nil && nested.Find("/type") == nil { // since its version 2
		list = nested
	}
	written := string(hujson.Value{Value: list.Value}.Pack())
	written = strings.NewReplacer("${env:", "${env:", "{env:", "${env:", "{file:", "${file:").Replace(written)
	return fmt.Sprintf("%s{%q: %s}", strings.Repeat("\n", lineAt(content, list.StartOffset)-1), listKey, written), nil
}

func fromCodex(file, content string) (string, error) {
	var config struct {
		Servers map[string]map[string]any `toml:"mcp_servers"` // decodeEntry gives the values their types
	}
	if err := toml.Unmarshal([]byte(content), &config); err != nil {
		line := 1
		if invalid, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = invalid.Position()
		}
		return "", fmt.Errorf("%s:%d: %w", file, line, err)
	}
	lines := strings.Split(content, "\n")
	out := make([]string, len(lines))
	for _, name := range slices.Sorted(maps.Keys(config.Servers)) {
		entry, err := json.Marshal(codexEntry(config.Servers[name]))
		if err != nil {
			return "", fmt.Errorf("%s: the server %q: %w", file, name, err)
		}
		at := slices.IndexFunc(lines, func(line string) bool {
			return strings.HasPrefix(strings.NewReplacer(`"`, "", "'", "", " ", "").Replace(line), "[mcp_servers."+name+"]")
		})
		out[max(at, 0)] += fmt.Sprintf("%s: %s,", []byte(hujson.String(name)), entry)
	}
	return fmt.Sprintf("{%q: {%s}}", listKey, strings.Join(out, "\n")), nil
}

// codexEntry turns the keys that name variables into ${NAME}.
func codexEntry(entry map[string]any) map[string]any {
	set := func(table, key, value string) {
		values, ok := entry[table].(map[string]any)
		if !ok {
			values = map[string]any{}
			entry[table] = values
		}
		values[key] = value
	}
	if variable, ok := entry["bearer_token_env_var"].(string); ok {
		set("http_headers", "Authorization", "Bearer ${"+variable+"}")
		delete(entry, "bearer_token_env_var")
	}
	if headers, ok := entry["env_http_headers"].(map[string]any); ok {
		for header, variable := range headers {
			set("http_headers", header, fmt.Sprintf("${%v:-}", variable))
		}
		delete(entry, "env_http_headers")
	}
	if variables, ok := entry["env_vars"].([]any); ok {
		for _, variable := range variables {
			if name, ok := variable.(string); ok {
				set("env", name, "${"+name+":-}")
			}
		}
		delete(entry, "env_vars")
	}
	return entry
}
