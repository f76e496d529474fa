package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

// sampleSize is how much of a file above maxWhole shows its mark and line ends.
const sampleSize = 64 << 10

// original is a file before a change.
type original struct {
	path     string
	info     workspace.Info
	exists   bool
	large    bool   // above maxWhole: content and text are only its start
	version  string // its hash or stamp; "" if it does not exist
	content  []byte
	text     string
	encoding textfile.Encoding
	// aboveASCII is of the whole file, even a large one.
	aboveASCII highBytes
}

// highBytes is a writer that notes whether it got a byte above ASCII.
type highBytes bool

func (h *highBytes) Write(piece []byte) (int, error) {
	*h = *h || highBytes(slices.ContainsFunc(piece, func(b byte) bool { return b >= utf8.RuneSelf }))
	return len(piece), nil
}

// load reads a file that is to change. A missing one is no error.
func load(root, path string) (*original, error) {
	old := &original{path: path, encoding: textfile.UTF8}
	file, info, err := workspace.Open(root, path)
	if errors.Is(err, fs.ErrNotExist) {
		return old, nil
	}
	if err != nil {
		return nil, contentFree(err)
	}
	defer file.Close()
	if old.content, err = readUpTo(file, info.Size, maxWhole); err != nil {
		return nil, err
	}
	old.info, old.exists, old.large, old.version = info, true, old.content == nil, events.ContentHash(old.content)
	if old.large {
		return old, old.sample(file)
	}
	old.text, old.encoding = textfile.Decode(old.content)
	_, err = old.aboveASCII.Write(old.content)
	return old, err
}

func (o *original) sample(file *os.File) error {
	o.content, o.version = make([]byte, sampleSize), stamp(o.info)
	if _, err := file.ReadAt(o.content, 0); err != nil {
		return err
	}
	// Whole lines, since half a character is valid in no encoding.
	if end := bytes.LastIndexByte(o.content, '\n'); end > 0 && bytes.IndexByte(o.content, 0) < 0 {
		o.content = o.content[:end+1]
	}
	o.text, o.encoding = textfile.Decode(o.content)
	if textfile.Sniff(o.content) != textfile.UTF8 || bytes.Contains(o.content, []byte("\x1b$")) {
		return nil
	}
	_, err := io.Copy(&o.aboveASCII, transform.NewReader(file, encoding.UTF8Validator))
	o.encoding = textfile.UTF8
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		o.encoding, err = textfile.Unknown, nil
	}
	return err
}

// decodeAs applies the encoding that a call names, if it names one. UTF-8 above ASCII
// outranks the name, as a mark does: text in another encoding is hardly ever valid
// UTF-8, and to believe the name would leave two encodings in one file.
func (o *original) decodeAs(name string) error {
	named, err := textfile.Named(name)
	if err != nil || named == "" || o.encoding == textfile.UTF8 && bool(o.aboveASCII) {
		return err
	}
	text, found, err := textfile.DecodeAs(o.content, named)
	if err != nil {
		return o.unchanged(err)
	}
	o.text, o.encoding = text, found
	return nil
}

func (o *original) name() string { return paths.Show(o.path) }

func (o *original) unchanged(why error) error {
	return fmt.Errorf("%s is unchanged: %w", o.name(), why)
}

func contentFree(err error) error { return tool.ContentFreeError{Err: err} }

// unmarked drops a byte-order mark that the file has already.
func (o *original) unmarked(given string) string {
	if o.encoding.Mark() == nil {
		return given
	}
	return strings.TrimPrefix(given, "\ufeff")
}

// requireEditable refuses a file whose text cannot be searched for what to replace.
func (o *original) requireEditable() error {
	switch {
	case !o.exists:
		return contentFree(fmt.Errorf("%s does not exist; glob finds a file by its name, and file_write creates one", o.name()))
	case o.large:
		return contentFree(fmt.Errorf("%s is too large to edit (%d bytes; the limit is 10 MB); use a command such as sed", o.name(), o.info.Size))
	case !o.encoding.IsText():
		return o.unchanged(errBinary)
	}
	return nil
}
