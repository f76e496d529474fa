// Package userfile reads the text files that users write, in any common encoding and line ending.
package userfile

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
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

// ReadIn is [ReadBytes] for a file under a folder. It follows no symlink out of that folder.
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
		return nil, fileError{path, "is not a regular file"}
	case info.Size() > limit:
		return nil, tooLarge(path, info.Size(), limit)
	}
	return io.ReadAll(io.LimitReader(file, limit))
}

// Decode is the conversion that [Read] makes. Content is UTF-8 unless a byte-order
// mark says otherwise, and each invalid byte becomes U+FFFD: see [CheckValue].
func Decode(content []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content) // it replaces what is invalid
	// After a UTF-8 mark, the library passes the bytes through unchecked.
	text := strings.TrimLeft(strings.ToValidUTF8(string(decoded), invalid), "\ufeff")
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

const invalid = "\ufffd"

// ErrNotUTF8 is the error for a value that had an invalid byte.
var ErrNotUTF8 = errors.New("it has a byte that is not UTF-8; save the file as UTF-8")

// CheckValue rejects a decoded value that had an invalid byte. The replacement character is harmless in
// a comment or prose, but not in a path, a rule or a command.
func CheckValue(value string) error {
	if strings.Contains(value, invalid) {
		return ErrNotUTF8
	}
	return nil
}

// fileError is why a file was not read.
type fileError struct{ path, reason string }

func (r fileError) Error() string { return r.path + " " + r.reason }

func tooLarge(path string, size, limit int64) error {
	return fileError{path, fmt.Sprintf("has %s, and the limit is %s; make it smaller", formatSize(size), formatSize(limit))}
}

// formatSize rounds up, so that a file just over a limit never appears to be within it.
func formatSize(bytes int64) string {
	size, units := float64(bytes), []string{"bytes", "KiB", "MiB", "GiB"}
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprint(math.Ceil(100*size)/100, " ", units[0])
}

// Skipped formats the warning for a file that was skipped.
func Skipped(path string, why error) string {
	if unreadable, ok := errors.AsType[fileError](why); ok && unreadable.path == path {
		return fmt.Sprintf("%s was skipped: it %s", path, unreadable.reason)
	}
	return fmt.Sprintf("%s was skipped: %v", path, why)
}

// FromRoot lists the folders from the repository's root down to the workspace;
// outside a repository, the workspace alone.
func FromRoot(workspace string) []string {
	var folders []string
	for folder := workspace; ; folder = filepath.Dir(folder) {
		folders = slices.Insert(folders, 0, folder)
		if _, err := os.Lstat(filepath.Join(folder, ".git")); err == nil {
			return folders
		}
		if folder == filepath.Dir(folder) {
			return []string{workspace}
		}
	}
}

// Within reports whether a path, with its symlinks resolved, is under root. It stops a repository from
// sending one of the user's files to the provider through a symlink.
func Within(root, path string) bool {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return false
	}
	relative, err := filepath.Rel(root, target)
	return err == nil && filepath.IsLocal(relative)
}
