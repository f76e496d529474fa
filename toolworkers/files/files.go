// Package files declares the tools that read and change files.
package files

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const family = "files"

// maxWhole is the largest file that is held in memory, and so the largest that
// can be edited.
const maxWhole = 10 << 20

// Tools returns the family's tools.
func Tools() []*tool.Tool {
	d := &desk{}
	return []*tool.Tool{
		d.view(), d.read(), d.fileRead(), d.readFile(), fileInfo(),
		d.fileWrite(), d.fileAppend(), d.writeFile(),
		d.replaceInFile(), d.edit(), d.multiedit(), d.applyPatch(),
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

// atLeast gives arguments a minimum.
func atLeast(minimum float64, names ...string) func(*jsonschema.Schema) {
	return func(schema *jsonschema.Schema) {
		for _, name := range names {
			schema.Properties[name].Minimum = &minimum
		}
	}
}

// pathInput is the input of a tool that takes nothing else.
type pathInput struct {
	Path string `json:"path"`
	encoded
}

func pathFromText(text string) (pathInput, error) {
	path, err := paths.FromText(text)
	return pathInput{Path: path}, err
}

func (in pathInput) subject() string { return in.Path }

func readingPath(call *tool.Call, in pathInput) (events.Effects, error) {
	return reading(call, in.Path)
}
