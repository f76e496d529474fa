// Package workspace gives confined access to the files that agents work on.
//
// A path is first resolved, which is the form in which it is judged, and then
// used. A resolved path holds no links, so everything here refuses to follow
// one: a link swapped in after the judgement leads nowhere.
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
)

// maxLinks is how many links Linux follows in one path.
const maxLinks = 40

// Resolve returns a path as effects name it: with its links resolved, and
// relative to the workspace if it is inside it. The path need not exist, and a
// link to nothing resolves to where its target would be.
func Resolve(root, path string) (string, error) {
	return resolve(root, path, func(_, name string) string { return name })
}

// Locate is [Resolve] for a path that was typed from sight: each name in it stands
// for its [RealName].
func Locate(root, path string) (string, error) { return resolve(root, path, RealName) }

func resolve(root, path string, choose func(folder, name string) string) (string, error) {
	if strings.ContainsRune(path, 0) {
		return "", fmt.Errorf("the path %q holds a NUL character, which no file name can", path)
	}
	current, rest, links := root, path, 0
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
			return "", explain(path, err)
		case links == maxLinks:
			return "", fmt.Errorf("%s leads into a loop of symbolic links", path)
		case filepath.IsAbs(target):
			current = "/"
		}
		rest, links = target+"/"+rest, links+1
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

// Rel is the inverse of [Abs] for a clean path: one outside the workspace stays
// absolute.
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
