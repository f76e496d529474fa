package dashboard

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/workspace"
)

const (
	suggestionRows    = 8
	maxSuggestedFiles = 50_000
	filesFreshFor     = 10 * time.Second
)

// suggestions are the ways to finish the word before the cursor.
type suggestions struct {
	list   []suggestion
	chosen int
	moved  bool // the user has picked among them

	files     []string // of the workspace
	filesAt   time.Time
	searching bool
	tabbed    string // the word at which Tab came before its search had ended
}

type suggestion struct {
	word  string // that replaces the typed one
	about string
	// takesArguments keeps Enter from running a command whose name it has only completed.
	takesArguments bool
}

// word returns the word before the cursor, and where it starts.
func (c *composer) word() (word string, start int) {
	_, _, cursor := c.field.GetSelection()
	before := c.field.GetText()[:cursor]
	start = strings.LastIndexAny(before, " \t\n") + 1
	return before[start:], start
}

func (c *composer) replaceWord(with string) {
	word, start := c.word()
	c.field.Replace(start, start+len(word), with)
}

// suggest offers commands after a leading slash, and agents and files after an at sign.
func (d *dashboard) suggest() {
	s := &d.composer.suggestions
	s.list, s.chosen, s.moved = nil, 0, false
	switch word, start := d.composer.word(); {
	case start == 0 && strings.HasPrefix(word, "/"):
		s.list = d.suggestCommands(word)
	case strings.HasPrefix(word, "@") && !strings.HasPrefix(d.composer.field.GetText(), "!"):
		for _, persona := range d.info.personas.List {
			if start == 0 && strings.HasPrefix(persona.Name, strings.ToLower(word[1:])) {
				s.list = append(s.list, suggestion{word: "@" + persona.Name, about: persona.Description})
			}
		}
		d.suggestFiles(word)
	}
}

// suggestFiles searches off the dashboard's goroutine, one search at a time, so
// that a large workspace does not slow the keys.
func (d *dashboard) suggestFiles(word string) {
	s := &d.composer.suggestions
	if word == "@" || s.searching {
		return
	}
	files := s.files
	if time.Since(s.filesAt) > filesFreshFor {
		files, s.filesAt = nil, time.Now()
	}
	s.searching = true
	search := func(ctx context.Context) ([]int, error) {
		if files == nil {
			files = d.workspaceFiles(ctx)
		}
		return rank(word[1:], files), nil
	}
	fetch(d, search, func(found []int) {
		s.files, s.searching = files, false
		if now, _ := d.composer.word(); now != word {
			if now != s.tabbed {
				s.tabbed = ""
			}
			d.suggest()
			return
		}
		for _, i := range found[:min(len(found), 4*suggestionRows)] {
			s.list = append(s.list, suggestion{word: client.Mention(files[i])})
		}
		if s.tabbed == word && len(s.list) > 0 {
			d.accept(s.list[0])
		}
		s.tabbed = ""
	})
}

func (d *dashboard) workspaceFiles(ctx context.Context) (files []string) {
	var mu sync.Mutex
	// A walk that fails still offers what it met.
	_ = workspace.Walker{Getenv: d.Config.Getenv}.Walk(ctx, d.Config.Workspace, ".", func(entry workspace.Entry) error {
		mu.Lock()
		defer mu.Unlock()
		if len(files) == maxSuggestedFiles {
			return fs.SkipAll
		}
		if !entry.Type.IsDir() {
			files = append(files, entry.Path)
		}
		return nil
	})
	slices.Sort(files)
	return files
}

// complete finishes the word before the cursor as a path, as a shell does.
func (d *dashboard) complete() {
	word, _ := d.composer.word()
	if s := &d.composer.suggestions; s.searching && strings.HasPrefix(word, "@") {
		s.tabbed = word
		return
	}
	typed, attaches := strings.CutPrefix(word, "@")
	folder, prefix := path.Split(typed)
	entries, _ := os.ReadDir(d.absolute(cmp.Or(folder, "."))) // no folder, no completion
	var found []suggestion
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, prefix) && (prefix != "" || name[0] != '.') {
			if entry.IsDir() {
				name += "/"
			}
			found = append(found, suggestion{word: folder + name})
			if attaches {
				found[len(found)-1].word = client.Mention(folder + name)
			}
		}
	}
	if len(found) == 1 {
		d.accept(found[0])
		return
	}
	d.composer.suggestions.list, d.composer.suggestions.chosen = found, 0
}

func (d *dashboard) accept(chosen suggestion) {
	if !strings.HasSuffix(chosen.word, "/") {
		chosen.word += " "
	}
	d.composer.replaceWord(text.Clean(chosen.word))
	d.composer.suggestions.list = nil
}

func (d *dashboard) suggestionKeys() []binding {
	s := &d.composer.suggestions
	if len(s.list) == 0 {
		return nil
	}
	move := func(by int) func() {
		return func() { s.chosen, s.moved = (s.chosen+by+len(s.list))%len(s.list), true }
	}
	chosen := s.list[s.chosen]
	accept := func() { d.accept(chosen) }
	bindings := []binding{
		{"Tab", "complete", accept}, {"↑↓ ↑", "choose", move(-1)}, {"↓", "", move(1)}, {"Esc", "close", func() { s.list = nil }},
	}
	// Enter takes only a suggestion that the user has seen to be the one.
	switch word, start := d.composer.word(); {
	case !s.moved && (!strings.HasPrefix(chosen.word, strings.ToLower(word)) || chosen.about == ""):
	case start == 0 && chosen.word[0] == '/' && chosen.about != "" && (!chosen.takesArguments || chosen.word == word):
		bindings = append(bindings, binding{"Enter", "run", func() { accept(); d.submit() }})
	case s.moved || chosen.word != strings.ToLower(word):
		bindings = append(bindings, binding{"Enter", "take", accept})
	}
	return bindings
}

func (d *dashboard) drawSuggestions(c canvas) {
	s := d.composer.suggestions
	if len(s.list) == 0 {
		return
	}
	_, c = c.rows(-min(len(s.list), suggestionRows))
	c.surface = d.theme.panel
	c.clear()
	first := max(s.chosen-c.height+1, 0)
	for row, offered := range s.list[first:min(first+c.height, len(s.list))] {
		line := styled.Of(styled.Plain, offered.word)
		if offered.about != "" {
			line = line.Pad(max(line.Width(), 20)).Add(styled.Faint, " "+offered.about)
		}
		c.line(row, listRow(line, first+row == s.chosen, c.width))
	}
}
