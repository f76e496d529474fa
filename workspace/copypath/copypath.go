// Package copypath relates the paths of a private copy to those of its original.
//
// A copy is in a folder of its own:
//
//	ID/tree/NAME/   the top of the work tree
//	ID/borrowed/    links to the folders of git objects that it shares with the original
//	ID/python/      a sitecustomize.py, which redirects editable installs to the copy
package copypath

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/kamaji/kamaji/workspace"
)

// TreeDir holds a copy's files.
const TreeDir = "tree"

// Mapping has the roots of two work trees. The zero Mapping changes no path.
type Mapping struct{ Original, Copy string }

// Of returns the mapping for a workspace that is a copy of origin, or else the zero one.
func Of(workspace, origin string) Mapping {
	names := strings.Split(workspace, "/")
	for top := len(names) - 1; top >= 2 && origin != ""; top-- {
		if names[top-1] != TreeDir || uuid.Validate(names[top-2]) != nil {
			continue
		}
		copied := strings.Join(names[:top+1], "/")
		if original, found := strings.CutSuffix(origin, workspace[len(copied):]); found && len(original) > 1 && original != copied {
			return Mapping{Original: original, Copy: copied}
		}
	}
	return Mapping{}
}

// Mounts reports whether the sandbox mounts the copy at the original's path. It cannot if the copy is inside the
// original.
func (m Mapping) Mounts() bool { return m.MountsOn(runtime.GOOS) }

// MountsOn is [Mapping.Mounts] for the system that has the files.
func (m Mapping) MountsOn(system string) bool {
	return system == "linux" && m.Copy != "" && !workspace.Within(m.Copy, m.Original)
}

// Borrowed is the folder of links to the original's git objects.
func (m Mapping) Borrowed() string { return filepath.Join(m.Copy, "../../borrowed") }

// Python is the folder that comes first in PYTHONPATH where the copy is not mounted.
func (m Mapping) Python() string { return filepath.Join(m.Copy, "../../python") }

// InCopy returns the copy's path for a path in the original, and any other as it is.
func (m Mapping) InCopy(path string) string {
	if m.Copy == "" || !workspace.Within(path, m.Original) || workspace.Within(path, m.Copy) {
		return path
	}
	return m.Copy + path[len(m.Original):]
}

// InOriginal is the reverse of [Mapping.InCopy].
func (m Mapping) InOriginal(path string) string {
	if m.Copy == "" || !workspace.Within(path, m.Copy) {
		return path
	}
	return m.Original + path[len(m.Copy):]
}

// Environ returns the variables to set so that a command which sees both work trees uses
// the copy: those that name the original, as PATH does once a virtual environment is active.
func (m Mapping) Environ(environ []string) (changes []string) {
	if m.Copy == "" {
		return nil
	}
	python := []string{m.Python()}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		paths := filepath.SplitList(value)
		for i, path := range paths {
			paths[i] = m.InCopy(path)
		}
		if name == "PYTHONPATH" {
			python = append(python, paths...)
		} else if !slices.Equal(paths, filepath.SplitList(value)) {
			changes = append(changes, name+"="+strings.Join(paths, ":"))
		}
	}
	return append(changes, "PYTHONPATH="+strings.Join(python, ":"))
}

// Replace replaces one folder's path with another's in a text, except where it is part of a longer path.
func Replace(text, from, to string) string {
	if len(from) <= 1 || !strings.Contains(text, from) {
		return text
	}
	var out strings.Builder
	for at := 0; ; {
		found := strings.Index(text[at:], from)
		if found < 0 {
			return out.String() + text[at:]
		}
		start, end := at+found, at+found+len(from)
		if beginsPath(text[:start]) && endsName(text[end:]) {
			out.WriteString(text[at:start] + to)
		} else {
			out.WriteString(text[at:end])
		}
		at = end
	}
}

// beginsPath allows for a flag, as in -I/usr/include, and for an escape, as in \n.
func beginsPath(before string) bool {
	rest := strings.TrimRight(before, nameBytes+".")
	word := before[len(rest):]
	return word == "" || !strings.HasSuffix(rest, "/") && word[0] == '-' || strings.HasSuffix(rest, `\`) && len(word) == 1
}

// endsName allows for the end of a sentence.
func endsName(after string) bool {
	after = strings.TrimPrefix(after, ".")
	return after == "" || strings.IndexByte(nameBytes, after[0]) < 0
}

const nameBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
