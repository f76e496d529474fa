package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/permissions/trust"
)

// Trust gives access to the workspace's own files that the user has trusted.
func (c *Config) Trust() trust.Store {
	return trust.Store{StateDir: c.StateDir, Workspace: c.Workspace, ConfigDir: c.ConfigDir, Home: c.Getenv("HOME")}
}

// OwnFiles returns the workspace's files that need trust. The user's own config is
// not one, even where it lies in the workspace.
func (c *Config) OwnFiles() []trust.File { return c.withoutUserConfig(c.Trust().Files()) }

func (c *Config) withoutUserConfig(files []trust.File) []trust.File {
	return slices.DeleteFunc(files, func(file trust.File) bool {
		return file.Name == trust.ConfigFile && c.WorkspaceFile() == c.UserFile()
	})
}

func (c *Config) readWorkspace() error {
	for _, file := range c.withoutUserConfig(c.Trust().Settings()) {
		var err error
		if file.Status != trust.Trusted {
			c.Ignored = append(c.Ignored, file)
		}
		switch {
		case file.Name != trust.ConfigFile:
		case file.Status == trust.Trusted:
			err = c.apply(c.WorkspaceFile(), file.Content)
		default:
			err = c.readUntrusted(file)
		}
		if err != nil {
			return err
		}
	}
	c.readHookFiles()
	return nil
}

// readUntrusted applies an untrusted config's restrictions, and those of its last trusted version.
// Otherwise any change to the file, such as a git pull, would remove them.
func (c *Config) readUntrusted(file trust.File) error {
	if err := c.restrict(c.WorkspaceFile()+" (as last trusted)", c.Trust().LastConfig()); err != nil {
		return fmt.Errorf("%w; run `kamaji trust` on the file as it is now", err)
	}
	err := c.restrict(c.WorkspaceFile(), file.Content)
	if file.Status == trust.Unreadable {
		err = errors.New(file.Problem)
	} else if !mayRestrict(userfile.Decode(file.Content)) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("%w. The file is not trusted, but it may hold restrictions, so fix or remove it", err)
	}
	return nil
}

// mayRestrict reports whether a config that cannot be parsed has any trace of a restriction.
func mayRestrict(content string) bool {
	content = strings.ToLower(content)
	traces := strings.Fields("deny disabled max profile read-only read( write( shell( net( tool(")
	return slices.ContainsFunc(traces, func(trace string) bool { return strings.Contains(content, trace) })
}

// restrict applies those settings of a config file that take rights away.
func (c *Config) restrict(source string, content []byte) error {
	file := &Config{Sources: map[string][]string{}}
	if err := file.apply(source, content); err != nil {
		return err
	}
	file.Deny = slices.DeleteFunc(file.Deny, func(denied string) bool { return slices.Contains(c.Deny, denied) })
	for _, key := range Keys() {
		if value := key.in(&file.Settings); len(file.Sources[key.Name]) > 0 && restricts(key.Name, value, key.in(&c.Settings)) {
			if err := c.set(key, value, source); err != nil {
				return err
			}
			c.restricted = true
		}
	}
	return nil
}

// restricts reports whether a key's value allows less than the one in force.
func restricts(key string, value, present reflect.Value) bool {
	switch key {
	case "deny", "disabled-tools":
		return value.Len() > 0
	case fallbackKey:
		return value.Len() == 0 && present.Len() > 0
	case "lsp":
		return value.String() == LSPOff && present.String() != LSPOff
	case "profile":
		return value.String() != present.String() && rule.Within(value.String(), present.String())
	case "max-steps", "max-tokens", "max-unpriced-tokens", "max-depth", "max-parallel", "max-agents":
		return value.Int() > 0 && (present.IsZero() || value.Int() < present.Int())
	case "max-cost":
		return value.Float() > 0 && (present.IsZero() || value.Float() < present.Float())
	}
	return false
}

// Notice tells the user what is being ignored. It is empty if nothing is.
func (c *Config) Notice() string {
	const most = 3
	var named []string
	for _, file := range c.Ignored[:min(len(c.Ignored), most)] {
		if file.Hooks {
			file.Name = "the hooks of " + file.Name
		}
		named = append(named, fmt.Sprintf("%s (%s)", file.Name, file.Status))
	}
	if len(named) == 0 {
		return ""
	}
	if more := len(c.Ignored) - most; more > 0 {
		named = append(named, fmt.Sprintf("%d more", more))
	}
	notice := "ignoring " + strings.Join(named, ", ") + " until you run `kamaji trust`"
	if c.restricted {
		notice += "; the config's restrictions already apply"
	}
	return notice
}
