package mcpconfig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/kamaji/kamaji/internal/text"
)

// Entry is a server as a file has it.
type Entry struct {
	Type        string            `json:"type,omitempty"`
	Description string            `json:"description,omitempty"`
	Command     string            `json:"command,omitempty"`
	Args        []string          `json:"args,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	EnvFile     string            `json:"envFile,omitempty"`
	Dir         string            `json:"cwd,omitempty"`
	URL         string            `json:"url,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
	OAuth       OAuth             `json:"oauth,omitzero"`
	Disabled    bool              `json:"disabled,omitempty"`
	Limits
}

// Limits restrict a server. Zero is the default.
type Limits struct {
	Sandbox        bool    `json:"sandbox,omitempty"`
	MaxMemoryMB    float64 `json:"maxMemoryMB,omitempty"`
	MaxCPUPercent  float64 `json:"maxCPUPercent,omitempty"` // of one core
	TimeoutSeconds float64 `json:"timeoutSeconds,omitempty"`
	StartupSeconds float64 `json:"startupSeconds,omitempty"`
}

// looseString is a string that may also be written as a bare number or boolean.
type looseString string

func (w *looseString) UnmarshalJSON(raw []byte) error {
	if strings.ContainsAny(string(raw[:1]), `"[{n`) {
		return json.Unmarshal(raw, (*string)(w))
	}
	*w = looseString(raw)
	return nil
}

// into, intoList and intoTable return the reader of one key. Its error says what the value must be.
func into[T any](target *T, wanted string) func([]byte) error {
	return func(raw []byte) error {
		var quoted string
		if json.Unmarshal(raw, target) == nil ||
			json.Unmarshal(raw, &quoted) == nil && json.Unmarshal([]byte(strings.ToLower(quoted)), target) == nil {
			return nil
		}
		return errors.New(wanted)
	}
}

func intoText(target *string) func([]byte) error { return into(target, "text") }

func intoList(target *[]string) func([]byte) error {
	return func(raw []byte) error {
		var values []looseString
		if json.Unmarshal(raw, &values) != nil {
			return errors.New(`a list of texts, such as ["-y", "name"]`)
		}
		for _, w := range values {
			*target = append(*target, string(w))
		}
		return nil
	}
}

func intoTable(target *map[string]string) func([]byte) error {
	return func(raw []byte) error {
		var values map[string]looseString
		if json.Unmarshal(raw, &values) != nil {
			return errors.New(`an object of texts, such as {"NAME": "value"}`)
		}
		*target = map[string]string{}
		for name, w := range values {
			(*target)[name] = string(w)
		}
		return nil
	}
}

// decodeEntry accepts other agents' names for a key, and returns the keys that only they have.
func decodeEntry(value hujson.Value) (e Entry, ignored []string, err error) {
	value = value.Clone()
	value.Standardize()
	object, ok := value.Value.(*hujson.Object)
	if !ok {
		return e, nil, errors.New(`it must be an object with a "command" or a "url"`)
	}
	const number, flag = "a number", "true or false"
	var argv []string
	var timeout float64
	enabled := true
	readers := map[string]func([]byte) error{
		"type": intoText(&e.Type), "description": intoText(&e.Description), "cwd": intoText(&e.Dir), "url": intoText(&e.URL),
		"args": intoList(&e.Args), "env": intoTable(&e.Env), "envfile": intoText(&e.EnvFile), "headers": intoTable(&e.Headers),
		"scopes": e.OAuth.readScopes,
		"oauth": func(raw []byte) (err error) {
			ignored, err = e.OAuth.decode(raw)
			return err
		},
		"disabled": into(&e.Disabled, flag), "enabled": into(&enabled, flag), "sandbox": into(&e.Sandbox, flag),
		"maxmemorymb": into(&e.MaxMemoryMB, number), "maxcpupercent": into(&e.MaxCPUPercent, number), "timeout": into(&timeout, number),
		"timeoutseconds": into(&e.TimeoutSeconds, number), "startupseconds": into(&e.StartupSeconds, number),
		"command": func(raw []byte) error {
			if intoList(&argv)(raw) == nil {
				return nil
			}
			return intoText(&e.Command)(raw)
		},
	}
	unknown, err := readMembers(object, readers)
	if err != nil {
		return e, nil, err
	}
	if len(argv) > 0 {
		e.Command, e.Args = argv[0], append(argv[1:], e.Args...)
	}
	if timeout >= 1000 { // some agents count it in milliseconds, and some in seconds
		timeout /= 1000
	}
	e.TimeoutSeconds = cmp.Or(e.TimeoutSeconds, timeout)
	e.Disabled = e.Disabled || !enabled
	return e, append(unknown, ignored...), nil
}

func readMembers(object *hujson.Object, readers map[string]func([]byte) error) (ignored []string, _ error) {
	synonyms := map[string]string{
		"transport": "type", "transporttype": "type", "serverurl": "url", "httpurl": "url", "environment": "env", "arguments": "args",
		"httpheaders": "headers", "startuptimeoutsec": "startupseconds", "tooltimeoutsec": "timeoutseconds",
		"auth": "oauth", "scope": "scopes",
	}
	seen := map[string]bool{}
	for _, member := range object.Members {
		written := nameOf(member)
		key := cmp.Or(synonyms[fold(written)], fold(written))
		read, known := readers[key]
		switch {
		case known && seen[key] && key != "type":
			return nil, fmt.Errorf("it has %q twice", written)
		case known:
			seen[key] = true
			if err := read(member.Value.Pack()); err != nil {
				return nil, fmt.Errorf("%q must be %w", written, err)
			}
		default:
			// Ignoring a mistyped "sandbox" would run the server without one.
			for _, near := range slices.Sorted(maps.Keys(readers)) {
				if len(key) < 40 &&
					(text.Distance(near, key) <= len(near)/4 || strings.HasPrefix(key, "max") && strings.HasPrefix(near, key)) {
					return nil, fmt.Errorf("it has the unknown key %q (did you mean %q?)", written, near)
				}
			}
			ignored = append(ignored, strconv.Quote(text.Head(written, 100)))
		}
	}
	return ignored, nil
}
