package checks

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/rule"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/workspace"
)

const maxManifest = 4 << 20

var manifests = []string{
	"go.mod", "go.work", "Cargo.toml", "package.json", "pyproject.toml", "pytest.ini", "setup.py", "setup.cfg", "tox.ini",
	"requirements.txt", "GNUmakefile", "[Mm]akefile", "mise.toml", ".mise.toml",
}

// project is a folder that may be the root of one.
type project struct {
	folder    string
	installed func(program string) bool
}

func (c checker) project(root, folder string) project {
	return project{folder: filepath.Join(root, folder), installed: func(name string) bool {
		_, err := c.runner.LookPath(name)
		return err == nil
	}}
}

// has reports whether any of the files is there. A name may be a glob.
func (p project) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		entries, _ := os.ReadDir(filepath.Join(p.folder, filepath.Dir(name)))
		return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
			matched, _ := filepath.Match(filepath.Base(name), entry.Name())
			return matched
		})
	})
}

// read returns the first of the files that can be read.
func (p project) read(names ...string) string {
	for _, name := range names {
		if content, err := userfile.Read(filepath.Join(p.folder, name), maxManifest); err == nil {
			return content
		}
	}
	return ""
}

// selection is a part of a project's tests. The zero selection is all of them.
type selection struct {
	path   string // from the project's root, starting with "./"
	isFile bool
	filter string
}

// testCommand looks for a project from the path upward, so that each part of a
// repository is tested by its own tools.
func (c checker) testCommand(root string, in testInput) (string, error) {
	if strings.HasPrefix(in.Filter, "-") || strings.ContainsRune(in.Filter, 0) {
		return "", fmt.Errorf("the filter %q is not a test's name; to pass options, use shell_execute", in.Filter)
	}
	target, isFile, err := locate(root, in.Path)
	if err != nil {
		return "", err
	}
	for folder := target; ; folder = filepath.Dir(folder) {
		p := c.project(root, folder)
		// Test files alone make only the workspace a project, or pytest would be run from tests/.
		if found, ok := detect(p); ok && (folder == "." || p.has(manifests...)) {
			wanted := selection{isFile: isFile, filter: in.Filter}
			if below, _ := filepath.Rel(folder, target); below != "." {
				wanted.path = "./" + below
			}
			command, err := found.test(wanted)
			if err != nil || folder == "." {
				return command, err
			}
			return line("cd", "./"+folder) + " && " + command, nil
		}
		if folder == "." {
			break
		}
	}
	if c.configured != "" && target == "." && in.Filter == "" {
		return c.configured, nil
	}
	return "", errUnknown
}

func locate(root, path string) (target string, isFile bool, err error) {
	if target, err = workspace.Locate(root, path); err != nil {
		return "", false, err
	}
	if filepath.IsAbs(target) {
		return "", false, fmt.Errorf("%s is outside the workspace; to run tests there, use shell_execute", path)
	}
	info, err := os.Stat(filepath.Join(root, target))
	if err != nil {
		return "", false, fmt.Errorf("%s: %w; path names a folder or a file, and filter a test", path, errors.Unwrap(err))
	}
	return target, !info.IsDir(), nil
}

// line quotes the words, and leaves out those that are empty.
func line(words ...string) string {
	return rule.Line(slices.DeleteFunc(words, func(word string) bool { return word == "" })...)
}

// option is empty for no value.
func option(name, value string) string {
	if value == "" {
		return ""
	}
	return name + "=" + value
}
