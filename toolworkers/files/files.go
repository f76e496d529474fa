// Package files declares the tools that read and change files.
package files

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const family = "files"

// maxInMemory is the largest file that is held in memory, and so the largest that
// can be edited.
const maxInMemory = 10 << 20

// Tools returns the family's tools.
func Tools() []*tool.Tool {
	sf := &seenFiles{}
	return []*tool.Tool{
		sf.viewTool("view", "Read a file, with line numbers, or see an image.", false, "read_image"),
		sf.viewTool("read", "Read a file as view does, but with no need of a range for a large one.", true),
		definePathTool("file_read", "Read the whole of a text file of up to 10 MB, as it is, with no line numbers.", sf.readWhole),
		sf.readFile(),
		definePathTool("file_info", "Describe a file or directory without showing its content: "+
			"type, size, modified time, suffix, encoding and line count.", fileInfo),
		sf.fileWrite(), sf.fileAppend(), sf.writeFile(),
		sf.replaceInFile(), sf.edit(), sf.multiedit(), sf.applyPatch(),
	}
}

var errNoPath = errors.New("the path is empty; name a file")

func reading(call *tool.Call, path string) (events.Effects, error) {
	if path == "" {
		return events.Effects{}, errNoPath
	}
	return paths.Reading(call, path)
}

func writing(call *tool.Call, path string) (events.Effects, error) {
	if strings.HasSuffix(path, "/") {
		return events.Effects{}, fmt.Errorf("%s names a directory; name a file in it", path)
	}
	effects, err := reading(call, path)
	return events.Effects{Writes: effects.Reads}, err
}

type pathInput struct {
	Path string `json:"path"`
	encoded
}

// definePathTool defines a tool that reads the one path that it takes.
func definePathTool(name, description string, run func(context.Context, *tool.Call, pathInput) (tool.Result, error)) *tool.Tool {
	return tool.Define(tool.Definition[pathInput]{
		Name: name, Description: description, Family: family, Kind: tool.Read,
		Synonyms: paths.Synonyms("path"),
		Unlisted: []string{encodingArgument},
		FromText: paths.Input(func(path string) pathInput { return pathInput{Path: path} }),
		Subject:  func(in pathInput) string { return in.Path },
		Effects:  func(call *tool.Call, in pathInput) (events.Effects, error) { return reading(call, in.Path) },
		Run:      run,
	})
}
