package files

import (
	"errors"
	"fmt"

	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

// encoded is part of the input of every tool that reads or writes text. The argument
// is unlisted: the label and the refusals name it when it is needed.
type encoded struct {
	Encoding string `json:"encoding,omitempty"`
}

const encodingArgument = "encoding"

func (e encoded) encodingName() string { return e.Encoding }

const nameEncoding = `add "encoding", such as "shift_jis", "gbk" or "windows-1252"`

var (
	errBinary   = errors.New(`it is a binary file, which cannot be changed as text. If it is UTF-16 with no byte-order mark, add "encoding": "utf-16le" or "utf-16be"`)
	errNotASCII = errors.New("it is not UTF-8, so it takes only ASCII changes that touch no other character. For any other, " + nameEncoding)
)

// notUTF8 labels the text of a file whose encoding is unknown.
func notUTF8(sample string) string {
	return fmt.Sprintf("\n(This file is not UTF-8, so some characters are wrong or show as \ufffd; the first such bytes are %s. "+
		"To read them, or to make more than an ASCII edit, %s)", sample, nameEncoding)
}

// planSafely plans a change, and refuses it unless it is right in whatever encoding
// the file may have.
func planSafely(call *tool.Call, old *original, plan func(*original) (change, error)) (change, error) {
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
		return change{}, old.unchanged(errors.New("it is not UTF-8, and an overwrite would convert it. Use replace_in_file, or " + nameEncoding))
	}
	// The change must come out the same with the uncertain bytes out of its reach.
	shielded := *old
	shielded.text = textfile.Shield(old.text)
	again, err := plan(&shielded)
	if text, ascii := textfile.Unshield(again.text); err != nil || !ascii || text != planned.text {
		return change{}, old.unchanged(errNotASCII)
	}
	return planned, nil
}
