// Package userfile reads the text files that users write, as they really save them.
package userfile

import (
	"errors"
	"io"
	"os"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text as UTF-8, with LF line ends and no byte-order mark.
// It refuses what [ReadBytes] does.
func Read(path string, limit int64) (string, error) {
	content, err := ReadBytes(path, limit)
	return Decode(content), err
}

// ReadBytes returns a file as it is. It refuses a file of more than limit bytes,
// and anything but a regular file.
func ReadBytes(path string, limit int64) ([]byte, error) {
	return readBounded(os.OpenFile, path, limit)
}

// ReadIn is [ReadBytes] for a file under a folder, out of which no link can lead.
func ReadIn(folder, name string, limit int64) ([]byte, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return readBounded(root.OpenFile, name, limit)
}

func readBounded(open func(string, int, os.FileMode) (*os.File, error), path string, limit int64) ([]byte, error) {
	file, err := open(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // opening a FIFO would block
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, refusal{path, "is not a regular file"}
	case info.Size() > limit:
		return nil, tooLarge(path, info.Size(), limit)
	}
	return io.ReadAll(io.LimitReader(file, limit))
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode is the conversion that [Read] makes. Content is UTF-8 unless a byte-order
// mark says otherwise, and each invalid byte becomes U+FFFD: see [CheckValue].
func Decode(content []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content) // it replaces what is invalid
	// After a UTF-8 mark, the library passes the bytes through unchecked.
	text := strings.TrimLeft(strings.ToValidUTF8(string(decoded), invalid), "\ufeff")
	if !strings.Contains(text, "\r") {
		return text // the replacer is slow, and every skill is read at start-up
	}
	return lineEnds.Replace(text)
}

const invalid = "\ufffd"

// ErrNotUTF8 is the error for a value that had an invalid byte.
var ErrNotUTF8 = errors.New("it has a byte that is not UTF-8; save the file as UTF-8")

// CheckValue refuses a decoded value that had an invalid byte. A comment or prose can
// do with the replacement character, but a path, a rule or a command cannot.
func CheckValue(value string) error {
	if strings.Contains(value, invalid) {
		return ErrNotUTF8
	}
	return nil
}
