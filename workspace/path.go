// Package workspace gives confined access to the files that agents work on.
//
// A path is resolved first, then approved, then used. A resolved path has no symlinks, so every function here refuses
// to follow one: a symlink swapped in after the approval leads nowhere.
//
// Each function takes root, the workspace's absolute and resolved path.
package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// maxLinks is how many links Linux follows in one path.
const maxLinks = 40

// Resolve returns a path with its symlinks resolved, relative to the workspace if it is inside it. The path need not
// exist, and a dangling symlink resolves to where its target would be.
func Resolve(root, path string) (string, error) {
	return resolve(root, path, func(_, name string) string { return name })
}

// Locate is [Resolve] for a path that a person or a model typed: each name in it stands for its [RealName].
func Locate(root, path string) (string, error) { return resolve(root, path, RealName) }

func resolve(root, path string, choose func(folder, name string) string) (string, error) {
	if strings.ContainsRune(path, 0) {
		return "", fmt.Errorf("the path %q holds a NUL character, which no file name can", path)
	}
	current, rest := root, path
	links := 0
	if filepath.IsAbs(path) {
		current = "/"
	}
	// The path is not cleaned first, since ".." after a link leaves its target.
	for rest != "" {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(current, choose(current, name))
		if name == "" || name == "." || name == ".." {
			current = next
			continue
		}
		target, err := os.Readlink(next)
		switch {
		case errors.Is(err, syscall.EINVAL), errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
			current = next
			continue
		case err != nil:
			return "", withPath(path, err)
		case links == maxLinks:
			return "", fmt.Errorf("%s leads into a loop of symbolic links", path)
		case filepath.IsAbs(target):
			current = "/"
		}
		rest = target + "/" + rest
		links++
	}
	return Rel(root, current), nil
}

// Abs returns the absolute form of a path that may be relative to the workspace.
func Abs(root, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(root, path)
}

// Rel is the inverse of [Abs] for a clean path. One outside the workspace stays absolute.
func Rel(root, path string) string {
	rest, inside := strings.CutPrefix(path, strings.TrimSuffix(root, "/"))
	switch {
	case path == root:
		return "."
	case inside && strings.HasPrefix(rest, "/"):
		return rest[1:]
	}
	return path
}

// Within reports whether a clean path is folder, or is under it. It compares text, and follows no symlink.
func Within(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return ok && (rest == "" || rest[0] == '/' || folder == "/")
}

// FoldName maps names that differ only in the kind of space, or in Unicode normalisation, to the same string.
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

// RealName returns name, unless the folder has no such entry and has exactly one that looks the same.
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
	var similar []string
	folded := FoldName(name)
	for _, entry := range entries {
		if FoldName(entry) == folded {
			similar = append(similar, entry)
		}
	}
	if len(similar) != 1 {
		return name
	}
	return similar[0]
}
