package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/rule"
)

const maxFileSize = 1 << 20

func (c *Config) readUserFile() error {
	content, err := userfile.ReadBytes(c.UserFile(), maxFileSize)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot read the config: %w", err)
	}
	return c.apply(c.UserFile(), content)
}

// Check fails if the content of a config file would not load.
func Check(path string, content []byte) error {
	return (&Config{Sources: map[string][]string{}}).apply(path, content)
}

func (c *Config) apply(path string, saved []byte) error {
	content := userfile.Decode(saved)
	if line := invalidLine(content); line > 0 {
		return fmt.Errorf("%s:%d: %w", path, line, userfile.ErrNotUTF8)
	}
	var layer Settings
	if err := toml.NewDecoder(strings.NewReader(content)).DisallowUnknownFields().Decode(&layer); err != nil {
		return explain(path, content, err)
	}
	var written map[string]any // only its keys are used, to distinguish zero from unset
	if err := toml.Unmarshal([]byte(content), &written); err != nil {
		return explain(path, content, err)
	}
	for _, key := range Keys() {
		isOther := func(name string) bool { return !strings.EqualFold(name, key.Name) }
		spellings := slices.DeleteFunc(slices.Collect(maps.Keys(written)), isOther)
		var err error
		switch {
		case len(spellings) > 1: // the decoder would keep one, and the other may deny something
			err = errors.New("it is set twice, in different letter case; keep one")
		case len(spellings) == 1:
			err = c.set(key, key.in(&layer), path)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %s: %w", path, lineOf(content, key, err), key.Name, err)
		}
	}
	return nil
}

// invalidLine returns the first line with an invalid byte outside a comment, or 0.
func invalidLine(content string) int {
	if userfile.CheckValue(content) == nil {
		return 0
	}
	var parser unstable.Parser
	var check func(nodes unstable.Iterator) int
	check = func(nodes unstable.Iterator) (line int) {
		for line == 0 && nodes.Next() {
			node := nodes.Node()
			raw := content[node.Raw.Offset:][:node.Raw.Length]
			if at := strings.IndexRune(raw, utf8.RuneError); at >= 0 && (node.Kind == unstable.String || node.Kind == unstable.Key) {
				return 1 + strings.Count(content[:int(node.Raw.Offset)+at], "\n")
			}
			line = check(node.Children())
		}
		return line
	}
	for parser.Reset([]byte(content)); parser.NextExpression(); { // the decoder reports a syntax error
		if line := check(parser.Expression().Children()); line > 0 {
			return line
		}
	}
	return 0
}

// lineOf finds where a key is set or, in a list of rules, where the malformed one is.
func lineOf(content string, key Key, problem error) int {
	lines := strings.Split(content, "\n")
	at := max(slices.IndexFunc(lines, key.startsLine), 0)
	if malformed, ok := errors.AsType[rule.SyntaxError](problem); ok {
		at += max(slices.IndexFunc(lines[at:], func(line string) bool {
			return strings.Contains(line, malformed.Text+`"`) || strings.Contains(line, malformed.Text+"'")
		}), 0)
	}
	return at + 1
}

func (k Key) startsLine(line string) bool {
	name, _, _ := strings.Cut(line, "=")
	return strings.EqualFold(strings.Trim(name, " \t\"'"), k.Name)
}

func explain(path, content string, err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := &unknown.Errors[0]
		line, _ := first.Position()
		return fmt.Errorf("%s:%d: there is no setting %q; %s", path, line, strings.Join(first.Key(), "."), remedy(first.Key()))
	}
	malformed, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %w", path, err)
	}
	line, column := malformed.Position()
	problem := strings.TrimPrefix(err.Error(), "toml: ")
	example := `model = "ollama/qwen3"`
	if strings.HasPrefix(problem, "cannot decode") { // the rest of it names Go's types
		problem = "this value is of the wrong kind"
	}
	lines := strings.Split(content, "\n")
	if line >= 1 && line <= len(lines) && column >= 1 && column <= len(lines[line-1]) {
		// The library names only the first byte of a pasted quotation mark or space.
		if r, size := utf8.DecodeRuneInString(lines[line-1][column-1:]); size > 1 {
			problem = fmt.Sprintf("%#U is not allowed here; TOML needs plain spaces, letters and quotation marks", r)
		}
	}
	if line >= 1 && line <= len(lines) {
		for _, key := range Keys() {
			if key.startsLine(lines[line-1]) {
				example = key.example()
			}
		}
		for _, list := range []string{`command = ["pylsp", "-v"]`, `extensions = [".py"]`} { // of a language server
			if name, _, _ := strings.Cut(list, " "); (Key{Name: name}).startsLine(lines[line-1]) {
				example = list
			}
		}
	}
	return fmt.Errorf("%s:%d:%d: %s; correct it, as in: %s", path, line, column, problem, example)
}

func remedy(written toml.Key) string {
	last := strings.ReplaceAll(written[len(written)-1], "_", "-")
	at := slices.IndexFunc(Keys(), func(key Key) bool { return strings.EqualFold(key.Name, last) })
	switch {
	case at >= 0 && len(written) == 1:
		return "write " + Keys()[at].Name
	case at >= 0 && last == written[len(written)-1]:
		return knownKeys(written) + ", and " + last + " belongs above the first [table]"
	}
	return knownKeys(written)
}

func knownKeys(key toml.Key) string {
	switch strings.ToLower(key[0]) {
	case "providers":
		return "a provider has api, base-url, key-env, key-command, key-header, headers, model, context-tokens, text-calls, " +
			"small, images and idle-seconds"
	case "lsp-servers":
		return "a language server has command, extensions, options and disabled"
	case "prices":
		return "a price has input, output, cache-read and cache-write"
	}
	var names []string
	for _, known := range Keys() {
		names = append(names, known.Name)
	}
	return "the settings are " + strings.Join(names, ", ")
}
