package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// FoldName makes one string of the names that look the same: those that differ only
// in the kind of space, or in Unicode normalisation.
func FoldName(name string) string {
	if isASCII(name) {
		return name
	}
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Zs, r) {
			return ' '
		}
		return r
	}, norm.NFC.String(name))
}

func isASCII(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf })
}

// RealName returns name, unless a folder has no such entry and exactly one
// that looks the same.
func RealName(folder, name string) string {
	if isASCII(name) && !strings.Contains(name, " ") {
		return name
	}
	if _, err := os.Lstat(filepath.Join(folder, name)); !errors.Is(err, fs.ErrNotExist) {
		return name
	}
	opened, err := os.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return name
	}
	defer opened.Close()
	entries, _ := opened.Readdirnames(0) // what cannot be listed has no look-alike
	var alike []string
	folded := FoldName(name)
	for _, entry := range entries {
		if FoldName(entry) == folded {
			alike = append(alike, entry)
		}
	}
	if len(alike) != 1 {
		return name
	}
	return alike[0]
}
