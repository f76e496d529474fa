// Package persona loads the Markdown files that define agents.
package persona

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/userfile"
)

// Default is the persona of a session that names none.
const Default = "kamaji"

const BuiltIn = "built-in"

//go:embed builtin/*.md
var builtin embed.FS

// Persona is an agent's prompt, tools and restrictions.
type Persona struct {
	protocol.Persona
	Prompt string
	// RestrictedBy is a file that is not trusted, and so only adds restrictions.
	RestrictedBy string
	// Foreign is set if it was written for another agent, whose names for tools have been translated.
	Foreign bool
	// ModelHint is a model that is used only if the session's provider has it.
	ModelHint string
}

type Set struct {
	List     []Persona
	Problems []string // files that were skipped, and why

	// broken holds the error of each name whose last file was skipped. The persona that the file would have replaced
	// is not used instead, since it may have more rights.
	broken       map[string]string
	defaultTools []string
}

// Load returns the built-in personas and a project's. A later one replaces an earlier one of its name, unless it is
// not trusted.
func Load(project protocol.Project) Set {
	set := Set{Problems: slices.Clone(project.Unlisted), broken: map[string]string{}}
	files, _ := fs.ReadDir(builtin, "builtin") // embedded, so it is there
	for _, file := range files {
		content, err := builtin.ReadFile("builtin/" + file.Name())
		set.add(file.Name(), protocol.File{Path: BuiltIn, Text: string(content)}, err)
	}
	for _, file := range project.Personas {
		var err error
		if file.Problem != "" {
			err = errors.New(file.Problem)
		}
		set.add(filepath.Base(file.Path), file, err)
	}
	return set
}

func (s *Set) add(base string, file protocol.File, err error) {
	var loaded Persona
	name := strings.ToLower(strings.TrimSuffix(base, filepath.Ext(base)))
	switch {
	case err != nil:
	case file.Format == protocol.FormatClaude:
		loaded, err = parseClaude(name, file.Text)
		name = loaded.Name
	default:
		loaded, err = Parse(name, file.Text)
	}
	loaded.Source = file.Path
	if err == nil && file.Untrusted {
		if s.broken[name] != "" {
			return
		}
		loaded = s.restrictOnly(loaded)
	}
	s.List = slices.DeleteFunc(s.List, func(p Persona) bool { return p.Name == name })
	delete(s.broken, name)
	if err != nil {
		s.broken[name] = userfile.Skipped(file.Path, err)
		s.Problems = append(s.Problems, s.broken[name])
		return
	}
	if loaded.Tools == nil {
		loaded.Tools = s.defaultTools
	}
	if name == Default {
		s.defaultTools = loaded.Tools
	}
	s.List = append(s.List, loaded)
	slices.SortFunc(s.List, func(a, b Persona) int { return strings.Compare(a.Name, b.Name) })
}

// restrictOnly limits a persona from an untrusted file: it cannot set a model, and it can only add restrictions to an
// existing persona.
func (s *Set) restrictOnly(untrusted Persona) Persona {
	const until = "until you run `kamaji trust`"
	at := slices.IndexFunc(s.List, func(p Persona) bool { return p.Name == untrusted.Name })
	if at >= 0 {
		problem := fmt.Sprintf("%s does not replace %s %s; only its restrictions hold", untrusted.Source, untrusted.Name, until)
		s.Problems = append(s.Problems, problem)
		kept := s.List[at]
		kept.Deny, kept.ReadOnly = slices.Concat(kept.Deny, untrusted.Deny), kept.ReadOnly || untrusted.ReadOnly
		if len(kept.Only) == 0 {
			kept.Only = untrusted.Only
		}
		kept.Foreign = kept.Foreign || untrusted.Foreign
		kept.RestrictedBy = untrusted.Source
		return kept
	}
	if untrusted.Model != "" {
		s.Problems = append(s.Problems, fmt.Sprintf("ignoring the model in %s %s", untrusted.Source, until))
		untrusted.Model = ""
	}
	return untrusted
}

// Files names the user's and the workspace's files that make up a persona.
func (p Persona) Files() []string {
	return slices.DeleteFunc([]string{p.Source, p.RestrictedBy}, func(file string) bool { return file == "" || file == BuiltIn })
}

// Find returns a persona by its name, in any letter case.
func (s *Set) Find(name string) (Persona, error) {
	wanted := strings.ToLower(strings.TrimPrefix(strings.TrimSpace(name), "@"))
	if problem := s.broken[wanted]; problem != "" {
		return Persona{}, fmt.Errorf("the agent %s cannot be used until its file is fixed or removed. %s", wanted, problem)
	}
	names := make([]string, len(s.List))
	for i, candidate := range s.List {
		if candidate.Name == wanted {
			return candidate, nil
		}
		names[i] = candidate.Name
	}
	return Persona{}, errors.New(strings.Join(append(
		[]string{fmt.Sprintf("there is no agent %q; choose one of %s", name, strings.Join(names, ", "))}, s.Problems...), "\n"))
}

// CutMention returns the persona that a message addresses with @, if any, and the rest of the message. The @name
// is its first word, or the last of its only line. Elsewhere it is as likely a decorator or somebody's handle.
func (s *Set) CutMention(message string) (name, rest string) {
	trimmed := strings.TrimSpace(message)
	first, last := strings.IndexFunc(trimmed+" ", unicode.IsSpace), strings.LastIndexByte(trimmed, ' ')+1
	if name := s.named(trimmed[:first]); name != "" {
		return name, trimmed[first:]
	}
	before := strings.ToLower(" " + trimmed[:last])
	afterArticle := strings.HasSuffix(before, " the ") || strings.HasSuffix(before, " a ") || strings.HasSuffix(before, " an ")
	if name := s.named(trimmed[last:]); name != "" && !afterArticle && !strings.Contains(trimmed, "\n") {
		return name, trimmed[:last]
	}
	return "", message
}

// FirstNamed returns the first persona that a message names with @, anywhere.
func (s *Set) FirstNamed(message string) string {
	for word := range strings.FieldsSeq(message) {
		if name := s.named(word); name != "" {
			return name
		}
	}
	return ""
}

func (s *Set) named(word string) string {
	name, mentioned := strings.CutPrefix(strings.ToLower(strings.Trim(word, "(),;:!?.")), "@")
	if !mentioned || strings.HasPrefix(name, "@") {
		return ""
	}
	if _, err := s.Find(name); err != nil && s.broken[name] == "" {
		return ""
	}
	return name
}
