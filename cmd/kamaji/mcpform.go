package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/client"

	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpregistry"
)

// settingsForm fills a server's settings from flags, and asks for the required rest.
type settingsForm struct {
	ctx      context.Context
	terminal *console.Terminal // nil if nobody is asked
	given    map[string]string

	known, missing, secrets []string
	err                     error
}

func (f *settingsForm) fill(setting mcpregistry.Setting) string {
	f.known = append(f.known, setting.Name)
	value := f.given[setting.Name]
	if value == "" && setting.Required && f.terminal != nil && f.err == nil {
		value, f.err = f.ask(setting)
	}
	switch {
	case value == "" && setting.Required && setting.Default == "":
		f.missing = append(f.missing, text.OneLine(fmt.Sprintf("--set %s=VALUE  %s", setting.Name, setting.Description), cellLength))
	case value != "" && len(setting.Choices) > 0 && !slices.Contains(setting.Choices, value):
		f.err = client.Invalid("%s must be one of: %s", setting.Name, strings.Join(setting.Choices, ", "))
	case value != "" && setting.Secret && !strings.Contains(value, "${"):
		f.secrets = append(f.secrets, value)
	}
	return value
}

func (f *settingsForm) ask(setting mcpregistry.Setting) (string, error) {
	fallback := setting.Default
	if os.Getenv(setting.Name) != "" {
		fallback = "${" + setting.Name + "}"
	}
	question := setting.Name
	for _, note := range [][2]string{{"(%s)", setting.Description}, {"<%s>", strings.Join(setting.Choices, ", ")}, {"[%s]", fallback}} {
		if note[1] != "" {
			question += " " + fmt.Sprintf(note[0], text.OneLine(note[1], cellLength))
		}
	}
	value, err := f.terminal.Ask(f.ctx, text.Visible(question)+": ", setting.Secret)
	if err != nil {
		return "", errors.New("nothing was installed")
	}
	if value == "" && fallback != setting.Default {
		value = fallback
	}
	return value, nil
}

func (f *settingsForm) problem() error {
	for _, name := range slices.Sorted(maps.Keys(f.given)) {
		if !slices.Contains(f.known, name) {
			return client.Invalid("it has no setting %s; it has: %s", name, cmp.Or(strings.Join(f.known, ", "), "none"))
		}
	}
	if f.err == nil && len(f.missing) > 0 {
		return client.Invalid("nothing was installed, because it needs:\n  %s", strings.Join(f.missing, "\n  "))
	}
	return f.err
}

// describe shows all that will run, but for the secrets that were just given.
func (f *settingsForm) describe(entry mcpconfig.Entry) string {
	hide := func(shown string) string {
		for _, secret := range f.secrets {
			shown = strings.ReplaceAll(shown, secret, "HIDDEN")
		}
		return shown
	}
	words := []string{entry.Command}
	for _, argument := range entry.Args {
		words = append(words, hide(argument))
	}
	shown := "It runs this, as you:\n  " + rule.Line(words...) + "\n"
	settings, separator := entry.Env, "="
	if entry.URL != "" {
		shown, settings, separator = "Its calls are sent to:\n  "+hide(entry.URL)+"\n", entry.Headers, ": "
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		shown += "  with " + name + separator + hide(settings[name]) + "\n"
	}
	return shown
}
