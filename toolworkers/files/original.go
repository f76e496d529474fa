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

// sampleSize is how much of a large file is read to detect its byte-order mark and line ends.
const sampleSize = 64 << 10

// original is a file before a change.
type original struct {
	path     string
	info     workspace.Info
	exists   bool
	large    bool   // above maxInMemory: content and text are only its start
	version  string // its hash or stamp; "" if it does not exist
	content  []byte
	text     string
	encoding textfile.Encoding
	// nonASCII covers the whole file, even a large one.
	nonASCII nonASCIIDetector
}

// nonASCIIDetector is a writer that notes whether it got a byte above ASCII.
type nonASCIIDetector bool

func (h *nonASCIIDetector) Write(piece []byte) (int, error) {
	*h = *h || nonASCIIDetector(slices.ContainsFunc(piece, func(b byte) bool { return b >= utf8.RuneSelf }))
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
	if old.content, err = readUpTo(file, info.Size, maxInMemory); err != nil {
		return nil, err
	}
	old.info = info
	old.exists = true
	old.large = old.content == nil
	old.version = events.ContentHash(old.content)
	if old.large {
		return old, old.sample(file)
	}
	old.text, old.encoding = textfile.Decode(old.content)
	_, err = old.nonASCII.Write(old.content)
	return old, err
}

func (o *original) sample(file *os.File) error {
	o.version = versionStamp(o.info)
	o.content = make([]byte, sampleSize)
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
	_, err := io.Copy(&o.nonASCII, transform.NewReader(file, encoding.UTF8Validator))
	o.encoding = textfile.UTF8
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		o.encoding = textfile.Unknown
		return nil
	}
	return err
}

// decodeAs applies the encoding that a call names, if any. Valid non-ASCII UTF-8 wins over
// the name, as a byte-order mark does: text in another encoding is almost never valid
// UTF-8, and trusting the name would mix two encodings in one file.
func (o *original) decodeAs(name string) error {
	named, err := textfile.Named(name)
	if err != nil || named == "" || o.encoding == textfile.UTF8 && bool(o.nonASCII) {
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

// trimBOM drops a byte-order mark that the file has already.
func (o *original) trimBOM(given string) string {
	if o.encoding.BOM() == nil {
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
		return contentFree(fmt.Errorf("%s is too large to edit (%d bytes; the limit is 10 MB); use a command such as sed",
			o.name(), o.info.Size))
	case !o.encoding.IsText():
		return o.unchanged(errBinary)
	}
	return nil
}

// encoded is part of the input of every tool that reads or writes text. The argument
// is unlisted: notes and errors mention it when it is needed.
type encoded struct {
	Encoding string `json:"encoding,omitempty"`
}

const encodingArgument = "encoding"

func (e encoded) encodingName() string { return e.Encoding }

const nameEncoding = `add "encoding", such as "shift_jis", "gbk" or "windows-1252"`

var (
	errBinary = errors.New(`it is a binary file, which cannot be changed as text. ` +
		`If it is UTF-16 with no byte-order mark, add "encoding": "utf-16le" or "utf-16be"`)
	errNotASCII = errors.New("it is not UTF-8, so it takes only ASCII changes that touch no other character. For any other, " +
		nameEncoding)
)

func notUTF8(sample string) string {
	return fmt.Sprintf("\n(This file is not UTF-8, so some characters are wrong or show as \ufffd; the first such bytes are %s. "+
		"To read them, or to make more than an ASCII edit, %s)", sample, nameEncoding)
}

// planForEncoding plans a change, and refuses it unless it is right in whatever encoding
// the file may have.
func planForEncoding(call *tool.Call, old *original, plan func(*original) (change, error)) (change, error) {
	planned, err := plan(old)
	if err != nil && old.encoding == textfile.Unknown && !old.large {
		err = fmt.Errorf("%w\n(The file is not UTF-8. To match text above ASCII, %s)", err, nameEncoding)
	}
	switch {
	case err != nil || planned.text == "" && planned.action != editing:
		return planned, err
	case !old.encoding.IsText() && planned.action == overwriting:
		return change{}, old.unchanged(fmt.Errorf("%w. To put text in its place, delete it first", errBinary))
	case !old.encoding.IsText():
		return change{}, old.unchanged(errBinary)
	case old.encoding != textfile.Unknown:
		return planned, nil
	case planned.action == overwriting && !call.Scripted:
		why := errors.New("it is not UTF-8, and an overwrite would convert it. Use replace_in_file, or " + nameEncoding)
		return change{}, old.unchanged(why)
	}
	// The change must come out the same when the bytes that may be non-ASCII cannot match.
	escaped := *old
	escaped.text = textfile.Escape(old.text)
	again, err := plan(&escaped)
	if text, ascii := textfile.Unescape(again.text); err != nil || !ascii || text != planned.text {
		return change{}, old.unchanged(errNotASCII)
	}
	return planned, nil
}
