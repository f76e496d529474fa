package checks

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/workspace"
)

var errUnknown = errors.New(`found no Go, Cargo, npm, pytest, Maven, Gradle, Make or mise project with checks; ` +
	`run them with shell_execute, or set check = "COMMAND" in Kamaji's config.toml`)

// detectCheck returns a command that checks every kind of project that a workspace is in or holds.
func (c Checker) detectCheck(workspace string) (string, error) {
	return c.everyKind(workspace, func(kind commands) (string, error) { return kind.check, nil })
}

// everyKind joins a command of each kind. A kind that has none is left out.
func (c Checker) everyKind(workspace string, command func(commands) (string, error)) (string, error) {
	root, kinds := c.root(workspace, workspace)
	var steps []string
	var problem error
	parts := root.parts(kinds)
	for _, part := range parts {
		// A module that other tools test must not fail for having no tests of Go's own.
		if part.kind == "go" && len(parts) > 1 && !c.project(part.folder).hasGoTests() {
			part.check, _, _ = strings.Cut(part.check, " && ")
			part.test = func(selection) (string, error) { return "", errors.New("the Go module has no tests") }
		}
		step, err := command(part.commands)
		problem = cmp.Or(problem, err)
		switch {
		case err != nil:
		case part.folder == root.folder:
			steps = append(steps, step)
		default:
			steps = append(steps, "("+within(root.folder, part.folder, step)+")")
		}
	}
	if steps == nil {
		return "", cmp.Or(problem, errUnknown)
	}
	return within(workspace, root.folder, strings.Join(steps, " && ")), nil
}

// within returns a command that is run from one folder and works in another.
func within(from, folder, command string) string {
	if from == folder {
		return command
	}
	return line("cd", relative(from, folder)) + " && " + command
}

// relative returns a path that starts with a dot, so that it is never taken for an option.
func relative(from, to string) string {
	path, _ := filepath.Rel(from, to) // both are absolute
	if filepath.IsLocal(path) {
		return "./" + path
	}
	return path
}

// selection is a part of a project's tests. The zero selection is all of them.
type selection struct {
	path   string // from the project's root, starting with "./"
	isFile bool
	filter string
}

// testCommand looks for a project from the path upward, so that each part of a
// repository is tested by its own tools.
func (c Checker) testCommand(workspace string, in testInput) (string, error) {
	if strings.HasPrefix(in.Filter, "-") || strings.ContainsRune(in.Filter, 0) {
		return "", fmt.Errorf("the filter %q is not a test's name; to pass options, use shell_execute", in.Filter)
	}
	target, isFile, err := locate(workspace, in.Path)
	if err != nil {
		return "", err
	}
	if target == workspace && in.Filter == "" {
		command, err := c.everyKind(workspace, func(kind commands) (string, error) { return kind.test(selection{}) })
		if configured := strings.TrimSpace(c.Configured); errors.Is(err, errUnknown) && configured != "" {
			return configured, nil
		}
		return command, err
	}
	root, kinds := c.root(workspace, target)
	if kinds == nil {
		return "", errUnknown
	}
	wanted := selection{isFile: isFile, filter: in.Filter}
	if target != root.folder {
		wanted.path = relative(root.folder, target)
	}
	fitting := slices.IndexFunc(kinds, func(kind commands) bool {
		return slices.Contains(strings.Fields(kind.extensions), filepath.Ext(target))
	})
	command, err := kinds[max(fitting, 0)].test(wanted)
	return within(workspace, root.folder, command), err
}

func locate(root, path string) (target string, isFile bool, err error) {
	if target, err = workspace.Locate(root, path); err != nil {
		return "", false, err
	}
	if filepath.IsAbs(target) {
		return "", false, fmt.Errorf("%s is outside the workspace; to run tests there, use shell_execute", path)
	}
	target = filepath.Join(root, target)
	info, err := os.Stat(target)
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
