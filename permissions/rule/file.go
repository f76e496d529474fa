package rule

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gofrs/flock"

	"github.com/kamaji/kamaji/internal/atomicfile"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/internal/userfile"
)

const (
	formatVersion = "1"
	maxFileSize   = 1 << 20
)

// File holds stored rules, one a line, among comments that a change leaves alone:
//
//	version 1
//	allow shell(go test)
//	deny read(private/**)
type File struct {
	Path  string
	about string // whose rules they are
}

func UserFile(configDir string) File {
	return File{Path: filepath.Join(configDir, "rules", "user.rules"), about: "every workspace"}
}

// WorkspaceFile returns the file of one workspace's rules. It lies outside the
// workspace, where neither an agent nor a clone can supply it.
func WorkspaceFile(configDir, workspace string) File {
	sum := sha256.Sum256([]byte(workspace))
	name := fmt.Sprintf("%s-%x.rules", text.Head(strings.Trim(filepath.Base(workspace), "/."), 40), sum[:12])
	return File{Path: filepath.Join(configDir, "rules", name), about: strconv.Quote(workspace)}
}

// Stored returns the stored rules that hold in a workspace. It fails if either
// file is broken, because the line that cannot be read may be a deny rule.
func Stored(configDir, workspace string) ([]Entry, error) {
	own, ownErr := WorkspaceFile(configDir, workspace).Entries()
	shared, sharedErr := UserFile(configDir).Entries()
	if err := errors.Join(ownErr, sharedErr); err != nil {
		return nil, err
	}
	return append(own, shared...), nil
}

// line is a line of a file. Its entry has no action unless it holds a rule.
type line struct {
	text string
	Entry
}

// Entries returns the file's rules. A file that is not there has none.
func (f File) Entries() ([]Entry, error) {
	lines, err := f.read()
	var entries []Entry
	for _, l := range lines {
		if l.Action != "" {
			entries = append(entries, l.Entry)
		}
	}
	return entries, err
}

func (f File) read() ([]line, error) {
	if _, err := os.Lstat(f.Path); errors.Is(err, fs.ErrNotExist) { // a link to rules that are missing is an error
		return nil, nil
	}
	content, err := userfile.Read(f.Path, maxFileSize)
	if err != nil {
		return nil, fmt.Errorf("cannot read the stored rules: %w", err)
	}
	var lines []line
	for written := range strings.Lines(content) {
		l := line{text: strings.TrimSuffix(written, "\n")}
		l.Source = fmt.Sprintf("%s:%d", f.Path, len(lines)+1)
		if column, problem := l.parse(); problem != "" {
			return nil, fmt.Errorf("%s:%d: %s; nothing is allowed until you correct or delete that line", l.Source, column, problem)
		}
		lines = append(lines, l)
	}
	return lines, nil
}

func (l *line) parse() (column int, problem string) {
	trimmed := strings.TrimSpace(l.text)
	if trimmed == "" || trimmed[0] == '#' {
		return 0, ""
	}
	if err := userfile.CheckValue(trimmed); err != nil {
		return indent(l.text) + 1, err.Error()
	}
	word := strings.Fields(trimmed)[0]
	rest := strings.TrimSpace(trimmed[len(word):])
	column = utf8.RuneCountInString(l.text[:indent(l.text)+len(trimmed)-len(rest)]) + 1
	l.Action = Action(strings.ToLower(word))
	switch l.Action {
	case Allow, Deny:
	case "version":
		l.Action = ""
		if rest != formatVersion {
			return column, fmt.Sprintf("this Kamaji reads version %s of the format, not %q, which needs a newer one", formatVersion, rest)
		}
		return 0, ""
	default:
		return indent(l.text) + 1, "a line is allow RULE, deny RULE or a # comment"
	}
	if unquoted, err := strconv.Unquote(rest); err == nil {
		rest = unquoted
		column++
	}
	var err error
	var malformed SyntaxError
	l.Rule, err = Parse(rest)
	if errors.As(err, &malformed) {
		return column + malformed.Column - 1, malformed.Problem
	}
	return 0, ""
}

// Add stores rules. It leaves one that is there already.
func (f File) Add(action Action, rules ...Rule) error {
	return f.change(func(lines []line) []line {
		if len(lines) == 0 {
			header := "# Kamaji's rules for " + f.about + ". A line is allow RULE or deny RULE."
			lines = []line{{text: header}, {text: "version " + formatVersion}}
		}
		for _, r := range rules {
			written := r.String()
			if slices.ContainsFunc(lines, func(l line) bool { return l.Action == action && l.Rule.String() == written }) {
				continue
			}
			if strings.ContainsFunc(written, func(c rune) bool { return !unicode.IsPrint(c) || c == utf8.RuneError }) {
				written = strings.ReplaceAll(strconv.Quote(written), "\ufffd", `\ufffd`)
			}
			lines = append(lines, line{string(action) + " " + written, Entry{Action: action, Rule: r}})
		}
		return lines
	})
}

// Remove takes a rule out, whether it allows or denies, and returns what it took.
func (f File) Remove(r Rule) (removed []Entry, err error) {
	err = f.change(func(lines []line) []line {
		return slices.DeleteFunc(lines, func(l line) bool {
			same := l.Action != "" && l.Rule.String() == r.String()
			if same {
				removed = append(removed, l.Entry)
			}
			return same
		})
	})
	return removed, err
}

// change adds or removes lines under a lock. Readers need none: the file is
// replaced whole.
func (f File) change(edit func([]line) []line) error {
	lock := flock.New(filepath.Join(filepath.Dir(f.Path), ".lock"))
	err := os.MkdirAll(filepath.Dir(f.Path), 0o700)
	if err == nil {
		err = lock.Lock()
	}
	if err != nil {
		return fmt.Errorf("cannot change the stored rules (%w); make that folder writable, or set KAMAJI_HOME to one that is", err)
	}
	defer lock.Close()
	before, err := f.read()
	if err != nil {
		return err
	}
	after := edit(before)
	if len(after) == len(before) {
		return nil
	}
	var content []byte
	for _, l := range after {
		content = append(append(content, l.text...), '\n')
	}
	if len(content) > maxFileSize {
		return fmt.Errorf("%s would have more than %d bytes; revoke some rules, or write a shorter one", f.Path, maxFileSize)
	}
	target, err := filepath.EvalSymlinks(f.Path) // people link such files to their dotfiles
	if err != nil {
		target = f.Path
	}
	return atomicfile.Write(target, content)
}
