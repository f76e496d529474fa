package userfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// These bound what a clone can have read under one folder.
const (
	maxDepth   = 5
	maxEntries = 2000
)

// MarkdownFiles lists the .md files under a folder, by their paths from it. It follows links. A folder that does not exist
// has none, and costs one system call. With an error it still returns what it found.
func MarkdownFiles(folder string) (names []string, err error) {
	left := maxEntries
	var walk func(under string, depth int)
	walk = func(under string, depth int) {
		entries, unlisted := os.ReadDir(filepath.Join(folder, under))
		if !errors.Is(unlisted, fs.ErrNotExist) && !errors.Is(unlisted, syscall.ENOTDIR) {
			err = errors.Join(err, unlisted)
		}
		for _, entry := range entries {
			left--
			switch name := entry.Name(); {
			case left < 0:
				return
			case name[0] == '.', name == "node_modules":
			case strings.EqualFold(path.Ext(name), ".md") && !entry.IsDir():
				names = append(names, path.Join(under, name))
			case !entry.Type().IsRegular() && depth < maxDepth:
				walk(path.Join(under, name), depth+1)
			}
		}
	}
	walk("", 0)
	if left < 0 {
		err = fmt.Errorf("%s has more than %d entries, and the rest were skipped", folder, maxEntries)
	}
	return names, err
}
