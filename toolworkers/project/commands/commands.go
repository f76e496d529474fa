// Package commands finds what can be typed as /name: command files and skills.
package commands

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/toolworkers/skills/skill"
	"github.com/kamaji/kamaji/workspace/filelinks"
	"github.com/kamaji/kamaji/workspace/secrets"
)

const (
	maxFileSize       = 256 << 10
	descriptionLength = 200
	hintLength        = 100
)

// Library is where the user's own commands are.
type Library struct {
	skill.Library
	OpenCodeDir string // its config folder
}

// Set is the commands of one workspace.
type Set struct {
	named    map[string]command // by [key]
	problems []string
}

// command has a problem if its file is broken. It still hides an earlier one of its name, which the user did not mean.
type command struct {
	protocol.SlashCommand
	problem string
}

func key(name string) string { return strings.ToLower(strings.ReplaceAll(name, "/", ":")) }

// Load reads the user's commands, then those of each folder from the repository's root down to the workspace. A later
// one replaces an earlier one of its name.
func (l Library) Load(workspace string) *Set {
	s := &Set{named: map[string]command{}}
	s.search("", l.OpenCodeDir, filepath.Join(l.Home, ".claude"), l.ConfigDir)
	folders := userfile.FromRoot(workspace)
	for _, folder := range folders {
		if folder != filepath.Clean(l.Home) {
			s.search(folders[0], filepath.Join(folder, ".opencode"), filepath.Join(folder, ".claude"), filepath.Join(folder, ".kamaji"))
		}
	}
	for _, found := range l.Library.Load(workspace).List {
		if other, taken := s.named[key(found.Name)]; !taken || other.Format == protocol.FormatClaude {
			s.add("", protocol.SlashCommand{
				Name: found.Name, Kind: protocol.SlashSkill, Source: found.Source, Format: protocol.FormatClaude,
				Personal: !strings.HasPrefix(found.Source, folders[0]+"/"),
			})
		}
	}
	return s
}

// search reads one scope. The repository is empty for the user's own.
func (s *Set) search(repository, openCode, claude, kamaji string) {
	for _, place := range []struct {
		format       protocol.Format
		parent, name string
	}{
		{protocol.FormatOpenCode, openCode, "command"}, {protocol.FormatOpenCode, openCode, "commands"},
		{protocol.FormatClaude, claude, "commands"}, {"", kamaji, "commands"},
	} {
		if !filepath.IsAbs(place.parent) {
			continue
		}
		folder := filepath.Join(place.parent, place.name)
		files, err := userfile.MarkdownFiles(folder)
		if err != nil {
			s.problems = append(s.problems, err.Error())
		}
		for _, file := range files {
			name := strings.Join(strings.Fields(strings.TrimSuffix(file, path.Ext(file))), "-")
			if place.format != protocol.FormatOpenCode {
				name = strings.ReplaceAll(name, "/", ":")
			}
			s.add(repository, protocol.SlashCommand{
				Name: name, Kind: protocol.SlashFile, Source: filepath.Join(folder, file), Format: place.format, Personal: repository == "",
			})
		}
	}
}

var errNotInvocable = errors.New("only an agent may load it")

func (s *Set) add(repository string, found protocol.SlashCommand) {
	loaded := command{SlashCommand: found}
	err := loaded.read(repository)
	if errors.Is(err, errNotInvocable) {
		return
	}
	if err != nil {
		loaded.problem = userfile.Skipped(found.Source, err)
		s.problems = append(s.problems, loaded.problem)
	}
	s.named[key(found.Name)] = loaded
}

func (c *command) read(repository string) error {
	if typed, _ := protocol.CutSlash("/" + c.Name); typed != c.Name {
		return errors.New("name the file with letters, digits and -_.: only")
	}
	content, err := secrets.ReadForModel(c.Source, maxFileSize)
	if err != nil {
		return err
	}
	if repository != "" && !userfile.Within(repository, c.Source) {
		return errors.New("it is a link that leads out of the repository; copy the file in")
	}
	c.Target, _ = filelinks.Target(c.Source)
	return c.parse(userfile.Decode(content))
}

func (c *command) parse(content string) error {
	front, body, err := userfile.SplitEntries(content)
	switch {
	case err != nil:
		return err
	case strings.ContainsRune(content, 0):
		return errors.New("line 1: it is not text; save it as UTF-8")
	case front.Is("user-invocable", false):
		return errNotInvocable
	case body == "" && c.Kind == protocol.SlashFile:
		return fmt.Errorf("line %d: it has no prompt; write one below the front matter", 1+strings.Count(content, "\n"))
	}
	c.Body, c.Model = body, front.Text("model")
	c.Description = text.OneLine(cmp.Or(front.Prose("description"), userfile.FirstLine(body)), descriptionLength)
	c.ArgumentHint = text.OneLine(front.Prose("argument-hint"), hintLength)
	c.Disallowed = front.List("disallowed-tools", "disallowedtools")
	if c.Format != protocol.FormatOpenCode {
		c.Arguments = front.List("arguments")
		c.ArgumentHint = cmp.Or(c.ArgumentHint, text.OneLine(strings.Join(c.Arguments, " "), hintLength))
	}
	if c.Format != protocol.FormatClaude || strings.EqualFold(front.Text("context"), "fork") {
		c.Agent = front.Text("agent")
	}
	return front.Err
}

// AddPrompt lists an MCP server's prompt. Only its server can give its body.
func (s *Set) AddPrompt(prompt protocol.Prompt) {
	s.named[key(prompt.Name)] = command{SlashCommand: protocol.SlashCommand{
		Name: prompt.Name, Kind: protocol.SlashPrompt, Source: prompt.Server,
		Description: text.OneLine(prompt.Description, descriptionLength), ArgumentHint: text.OneLine(prompt.Hint(), hintLength),
	}}
}

// List describes the commands that work, by name, without their bodies.
func (s *Set) List() protocol.SlashCommands {
	listed := protocol.SlashCommands{Problems: s.problems}
	for _, name := range slices.Sorted(maps.Keys(s.named)) {
		if found := s.named[name]; found.problem == "" {
			found.Body = ""
			listed.List = append(listed.List, found.SlashCommand)
		}
	}
	return listed
}

// Find returns the command that a typed name means, or none if the name is more likely a path.
func (s *Set) Find(name string) ([]protocol.SlashCommand, error) {
	matches := s.matches(key(name))
	switch {
	case len(matches) == 1 && matches[0].problem != "":
		return nil, bus.Invalid("/%s cannot be used until its file is fixed. %s", name, matches[0].problem)
	case len(matches) == 1 && matches[0].Kind == protocol.SlashPrompt:
		return nil, bus.Invalid("there is no command /%s (did you mean /%s?)", name, matches[0].Name)
	case len(matches) == 1:
		return []protocol.SlashCommand{matches[0].SlashCommand}, nil
	case len(matches) > 1:
		return nil, bus.Invalid("/%s could mean %s; type the whole name", name, spell(matches))
	}
	if _, err := os.Lstat("/" + strings.TrimRight(name, ":")); err == nil || strings.ContainsAny(name, "/.") {
		return nil, nil
	}
	return nil, bus.Invalid("there is no command /%s%s. To send it as text, put a space before the /", name, s.suggest(key(name)))
}

func (s *Set) matches(wanted string) (matches []command) {
	unscoped := strings.TrimPrefix(strings.TrimPrefix(wanted, "project:"), "user:")
	for _, name := range []string{wanted, unscoped} {
		if found, ok := s.named[name]; ok {
			return []command{found}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.named)) {
		if strings.HasSuffix(name, ":"+unscoped) {
			matches = append(matches, s.named[name])
		}
	}
	return matches
}

func (s *Set) suggest(wanted string) string {
	const most, slips = 8, 2
	var all, near []command
	for _, name := range slices.Sorted(maps.Keys(s.named)) {
		all = append(all, s.named[name])
		if strings.Contains(name, wanted) || text.Distance(name, wanted) <= min(slips, len(wanted)/2) {
			near = append(near, s.named[name])
		}
	}
	switch {
	case len(near) > 0:
		return " (did you mean " + spell(near[:min(len(near), most)]) + "?)"
	case len(all) == 0:
		return "; a file .kamaji/commands/" + wanted + ".md would add it"
	case len(all) > most:
		return fmt.Sprintf("; try %s, or one of %d more", spell(all[:most]), len(all)-most)
	}
	return "; try " + spell(all)
}

func spell(commands []command) string {
	names := make([]string, len(commands))
	for i, c := range commands {
		names[i] = "/" + c.Name
	}
	return strings.Join(names, ", ")
}
