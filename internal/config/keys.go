package config

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/kamaji/kamaji/permissions/rule"
)

// Key describes one setting. The tags of [Settings] are the only list of them.
type Key struct {
	Name   string
	Env    string // its variable, if it has one
	Usage  string // set if it is also a flag
	Repeat bool

	choices []string
	field   int
}

// Keys lists the settings.
func Keys() []Key {
	var keys []Key
	for field := range reflect.TypeFor[Settings]().Fields() {
		key := Key{
			Name: field.Tag.Get("toml"), Env: field.Tag.Get("env"), Usage: field.Tag.Get("usage"),
			Repeat: field.Type.Kind() == reflect.Slice, field: field.Index[0],
		}
		if choices := field.Tag.Get("choices"); choices != "" {
			key.choices = strings.Split(choices, ",")
		}
		keys = append(keys, key)
	}
	return keys
}

func (k Key) in(settings *Settings) reflect.Value {
	return reflect.ValueOf(settings).Elem().Field(k.field)
}

// example is a line that sets the key.
func (k Key) example() string {
	switch kind := k.in(&Settings{}).Kind(); {
	case k.choices != nil:
		return fmt.Sprintf("%s = %q", k.Name, k.choices[1])
	case kind == reflect.Slice:
		return k.Name + ` = ["one", "another"]`
	case kind == reflect.Map:
		return "[" + k.Name + ".NAME]"
	case kind == reflect.Bool:
		return k.Name + " = true"
	case kind == reflect.String:
		return k.Name + ` = "text in quotes"`
	}
	return k.Name + " = 10"
}

// Value returns a setting's value.
func (c *Config) Value(key Key) any { return key.in(&c.Settings).Interface() }

// set takes a value from one layer.
func (c *Config) set(key Key, value reflect.Value, source string) error {
	field := key.in(&c.Settings)
	switch field.Kind() {
	case reflect.Slice:
		if key.Name == fallbackKey {
			return c.setFallback(value.Interface().([]string), source)
		}
		if action := rule.Action(key.Name); action == rule.Allow || action == rule.Deny {
			entries, err := rule.ParseAll(action, source, value.Interface().([]string))
			if err != nil {
				return err
			}
			c.Rules = append(c.Rules, entries...)
		}
		field.Set(reflect.AppendSlice(field, value))
	case reflect.Map:
		if field.IsNil() {
			field.Set(reflect.MakeMap(field.Type()))
		}
		for name, entry := range value.Seq2() {
			field.SetMapIndex(name, entry)
		}
	default:
		field.Set(value)
		c.Sources[key.Name] = nil
	}
	if !slices.Contains(c.Sources[key.Name], source) {
		c.Sources[key.Name] = append(c.Sources[key.Name], source)
	}
	return key.check(field)
}

func (k Key) check(field reflect.Value) error {
	if field.Kind() == reflect.String {
		field.SetString(strings.TrimSpace(field.String()))
	}
	switch {
	case field.CanInt() && field.Int() < 0, field.CanFloat() && !(field.Float() >= 0 && field.Float() <= math.MaxFloat64):
		return errors.New("it must be zero or more")
	case k.choices == nil || field.String() == "" && k.in(new(defaults())).IsZero():
		return nil
	}
	field.SetString(strings.ToLower(field.String()))
	if !slices.Contains(k.choices, field.String()) {
		return fmt.Errorf("%q is not one of %s", field.String(), strings.Join(k.choices, ", "))
	}
	return nil
}

// override applies the environment, then the flags.
func (c *Config) override(flags map[string][]string) error {
	for _, key := range Keys() {
		if value := c.Getenv(key.Env); key.Env != "" && strings.TrimSpace(value) != "" {
			if err := c.setFromText(key, value, key.Env); err != nil {
				return err
			}
		}
		for _, value := range flags[key.Name] {
			if err := c.setFromText(key, value, "--"+key.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Config) setFromText(key Key, text, source string) error {
	var value any
	var err error
	switch key.in(&c.Settings).Kind() {
	case reflect.Int:
		if value, err = strconv.Atoi(strings.TrimSpace(text)); err != nil {
			err = fmt.Errorf("%q is not a whole number", text)
		}
	case reflect.Float64:
		if value, err = strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(text), "$"), 64); err != nil {
			err = fmt.Errorf("%q is not a number such as 2.50", text)
		}
	case reflect.Bool:
		value, err = strconv.ParseBool(text)
	case reflect.Slice:
		value = []string{text}
	default:
		value = text
	}
	if err == nil {
		err = c.set(key, reflect.ValueOf(value), source)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	return nil
}
