package doctor

import (
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/config"
)

// Setting is a value in force, under its key in a config file.
type Setting struct {
	Name    string   `json:"name"`
	Value   any      `json:"value"`
	Sources []string `json:"sources"` // files, variables and flags, or "default"
}

// Text formats the value.
func (s Setting) Text() string {
	if list, ok := s.Value.([]string); ok {
		return strings.Join(list, ", ")
	}
	return fmt.Sprint(s.Value)
}

// Settings lists every setting. It shows no secret, even one in the wrong place.
func Settings(c *config.Config) []Setting {
	var all []Setting
	for _, key := range config.Keys() {
		sources := c.Sources[key.Name]
		if len(sources) == 0 {
			sources = []string{"default"}
		}
		flatten(key.Name, reflect.ValueOf(c.Value(key)), func(name string, value any) {
			if written, isText := value.(string); isText {
				value = c.Secrets().Mask(hide(name, written, c.Getenv))
			}
			all = append(all, Setting{Name: name, Value: value, Sources: sources})
		})
	}
	return all
}

// flatten gives each entry of a table its dotted key, and leaves out the empty ones.
func flatten(name string, value reflect.Value, add func(name string, value any)) {
	switch value.Kind() {
	case reflect.Map:
		keys := value.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			written := key.String()
			if strings.ContainsAny(written, "./: ") {
				written = strconv.Quote(written)
			}
			flatten(name+"."+written, value.MapIndex(key), add)
		}
	case reflect.Struct:
		for field, entry := range value.Fields() {
			if !entry.IsZero() || entry.CanFloat() { // a price of zero is a price
				flatten(name+"."+field.Tag.Get("toml"), reflect.Indirect(entry), add)
			}
		}
	case reflect.Interface:
		flatten(name, value.Elem(), add)
	case reflect.Slice:
		add(name, reflect.AppendSlice(reflect.MakeSlice(value.Type(), 0, 0), value).Interface())
	default:
		add(name, value.Interface())
	}
}

func hide(name, value string, getenv func(string) string) string {
	const hidden = "hidden"
	if name == "nats" && value != "" {
		return bus.Servers{URL: value}.String()
	}
	if strings.HasSuffix(name, ".key-env") && getenv(value) == "" && value != strings.ToUpper(value) {
		return "(" + hidden + ": it is not the name of a variable)"
	}
	if program, _, more := strings.Cut(strings.TrimSpace(value), " "); strings.HasSuffix(name, ".key-command") && more {
		return program + " (the rest is " + hidden + ")"
	}
	if strings.Contains(name, ".headers.") && !strings.Contains(value, "${") {
		return "(" + hidden + ")"
	}
	address, err := url.Parse(value)
	if err != nil || address.Host == "" || address.User == nil && address.RawQuery == "" {
		return value
	}
	if address.User != nil {
		address.User = url.User(hidden)
	}
	if address.RawQuery != "" {
		address.RawQuery = hidden
	}
	return address.String()
}
