package workflow

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/trust"
	"github.com/kamaji/kamaji/workspace/secrets"
)

const maxFileSize = 256 << 10

//go:embed builtin/*.yaml
var builtin embed.FS

type Library struct {
	List     []Flow
	Problems []string // files that were skipped, and why

	broken map[string]error // by name; nil for each that loaded
}

// List reads the built-in workflows, the user's and the workspace's. A later one replaces an earlier one of its name,
// unless it is not trusted.
func List(userDir string, store trust.Store) Library {
	library := Library{broken: map[string]error{}}
	files, _ := fs.ReadDir(builtin, "builtin") // embedded, so it is there
	for _, file := range files {
		content, _ := builtin.ReadFile("builtin/" + file.Name())
		flow, err := Parse(nameOf(file.Name()), string(content))
		flow.Source = "built-in"
		library.add(file.Name(), flow, err)
	}
	users, own := filepath.Join(userDir, "workflows"), filepath.Join(store.Workspace, trust.WorkflowsFolder)
	for _, folder := range slices.Compact([]string{users, own}) {
		files, err := os.ReadDir(folder)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			library.Problems = append(library.Problems, err.Error())
		}
		for _, file := range files {
			if !isYAML(file.Name()) || strings.HasPrefix(file.Name(), ".") {
				continue
			}
			path := filepath.Join(folder, file.Name())
			flow, content, err := load(path)
			_, taken := library.broken[nameOf(path)]
			if taken && folder != users && !store.Trusts(trust.WorkflowsFolder+"/"+file.Name(), content) {
				problem := fmt.Sprintf("%s does not replace the workflow %s until you run `kamaji trust`", path, nameOf(path))
				library.Problems = append(library.Problems, problem)
				continue
			}
			library.add(file.Name(), flow, err)
		}
	}
	slices.SortFunc(library.List, func(a, b Flow) int { return strings.Compare(a.Name, b.Name) })
	return library
}

func (l *Library) add(file string, flow Flow, err error) {
	l.broken[nameOf(file)] = err
	l.List = slices.DeleteFunc(l.List, func(earlier Flow) bool { return earlier.Name == nameOf(file) })
	if err != nil {
		l.Problems = append(l.Problems, err.Error())
		return
	}
	l.List = append(l.List, flow)
}

// Find returns the workflow in a file, or the one of a name.
func (l Library) Find(nameOrPath string) (Flow, error) {
	if isYAML(nameOrPath) || strings.Contains(nameOrPath, "/") {
		flow, _, err := load(nameOrPath)
		return flow, err
	}
	if err := l.broken[strings.ToLower(nameOrPath)]; err != nil {
		return Flow{}, err
	}
	var names []string
	for _, flow := range l.List {
		if strings.EqualFold(flow.Name, nameOrPath) {
			return flow, nil
		}
		names = append(names, flow.Name)
	}
	return Flow{}, bus.Invalid("there is no workflow %q; name a YAML file, or one of %s", nameOrPath, strings.Join(names, ", "))
}

func load(path string) (Flow, []byte, error) {
	content, err := secrets.ReadForModel(path, maxFileSize)
	if err != nil {
		return Flow{}, nil, bus.InvalidError{Err: fmt.Errorf("cannot read the workflow: %w", err)}
	}
	flow, err := Parse(nameOf(path), userfile.Decode(content))
	if err != nil {
		return Flow{}, content, bus.Invalid("%s: %w", path, err)
	}
	flow.Source = path
	return flow, content, nil
}

func isYAML(path string) bool {
	extension := strings.ToLower(filepath.Ext(path))
	return extension == ".yaml" || extension == ".yml"
}

func nameOf(path string) string {
	return strings.ToLower(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
}
