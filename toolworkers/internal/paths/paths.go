// Package paths is what the file and search tools share in taking a path as an
// argument and in naming it.
package paths

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/copypath"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// Synonyms lets the argument called name go by the names that other tools give a
// path. Each of the groups is another argument's name, then its synonyms.
func Synonyms(name string, groups ...string) map[string]string {
	synonyms := map[string]string{}
	for _, group := range append(groups, name+" path file_path file filename absolute_path relative_path target_file directory dir dir_path folder target_directory") {
		names := strings.Fields(group)
		for _, synonym := range names[1:] {
			synonyms[synonym] = names[0]
		}
	}
	return synonyms
}

// FromText reads a path that was given as the whole input.
func FromText(text string) (string, error) {
	path := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if strings.ContainsAny(path, "\r\n") {
		return "", errors.New("the path runs over several lines; give a JSON object")
	}
	return path, nil
}

// Join places a path, as it was written, in a folder. Either may be empty.
func Join(folder, path string) string {
	if folder == "" || filepath.IsAbs(path) || isInHome(path) {
		return path
	}
	return folder + "/" + path
}

func isInHome(path string) bool { return path == "~" || strings.HasPrefix(path, "~/") }

// Resolve is [workspace.Locate], with ~/ for the user's home and /tmp as commands have it.
// In a private copy, a path into the original means the copy. An empty path is the workspace.
func Resolve(call *tool.Call, path string) (string, error) {
	if isInHome(path) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", errors.New("~ has no meaning without HOME; give the whole path")
		}
		path = home + path[1:]
	}
	copied := copypath.Of(call.Workspace, call.Origin)
	located, err := workspace.Locate(call.Workspace, placeTemporary(call, copied.InCopy(path)))
	if inCopy := copied.InCopy(located); inCopy != located { // it led there by a link, or by ..
		return workspace.Locate(call.Workspace, inCopy)
	}
	return located, err
}

// placeTemporary leaves a command's paths alone: it runs where they mean what they say.
func placeTemporary(call *tool.Call, path string) string {
	clean := filepath.Clean(path)
	if !strings.HasPrefix(clean+"/", "/tmp/") || call.Temporary == nil || call.Kind == tool.Command || workspace.Rel(call.Workspace, clean) != clean {
		return path
	}
	place := call.Temporary().Real
	if call.Kind == tool.Read {
		place = call.Temporary().Readable
	}
	if placed := place(clean); placed != clean {
		return placed
	}
	return path
}

// ResolveEntry is [Resolve] for a path whose last name is not followed if it is a link.
func ResolveEntry(call *tool.Call, path string) (string, error) {
	folder, name := filepath.Split(path)
	if name == "." || name == ".." || path == "~" {
		folder, name = path, ""
	}
	folder, err := Resolve(call, folder)
	if err != nil {
		return "", err
	}
	folder = workspace.Abs(call.Workspace, folder)
	return workspace.Rel(call.Workspace, filepath.Join(folder, workspace.RealName(folder, name))), nil
}

// Reading returns the effects of reading a path.
func Reading(call *tool.Call, path string) (events.Effects, error) {
	resolved, err := Resolve(call, path)
	return events.Effects{Reads: []string{resolved}}, err
}

// Unreadable returns what a running call must leave out of the folders that it reads.
func Unreadable(call *tool.Call) pathglob.Set {
	return pathglob.New(call.Workspace, call.Confinement.Unreadable...)
}

// MayRead reports whether a running call may tell of a path that it was not
// approved to read.
func MayRead(ctx context.Context, call *tool.Call, path string) bool {
	return call.Host.Permits(ctx, events.Effects{Reads: []string{path}})
}

// Show quotes a name that could pass for several lines, or act on a terminal.
func Show(name string) string {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }) {
		return strconv.Quote(name)
	}
	return name
}
