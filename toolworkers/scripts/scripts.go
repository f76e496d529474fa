// Package scripts supplies the tools that users declare in a file each: a schema,
// and a command that gets its input as JSON.
package scripts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/trust"
	"github.com/kamaji/kamaji/toolworkers/internal/outcome"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const (
	maxFileSize = 64 << 10
	maxName     = 48
)

// Source reads the files whenever it is asked, so a change takes effect at once.
type Source struct {
	UserFolder string
	Trust      trust.Store
	Runner     *process.Runner
	// BuiltIn are the tools whose names no file can take.
	BuiltIn []*tool.Tool
}

// Find implements [tool.Source].
func (s Source) Find(name string) *tool.Tool {
	name, err := toolName(name)
	if err != nil {
		return nil
	}
	tools, _ := s.load(func(other string) bool { return other == name })
	if len(tools) == 0 {
		return nil
	}
	return tools[0]
}

// Tools implements [tool.Source].
func (s Source) Tools() []*tool.Tool {
	tools, _ := s.load(anyName)
	return tools
}

// Discover implements [tool.Source].
func (s Source) Discover(context.Context, func(string) bool) []string { return s.Problems() }

// Problems names the files that are skipped, and why.
func (s Source) Problems() []string {
	_, problems := s.load(anyName)
	return problems
}

func anyName(string) bool { return true }

// file is a declaration as it was read.
type file struct {
	path    string
	content []byte
	err     error
	// unreviewed is a file beside it that has changed since it was trusted, or is new.
	unreviewed string
}

func isDeclaration(name string) bool {
	return !strings.HasPrefix(name, ".") && slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(name)))
}

func (s Source) userFiles() (files []file) {
	entries, err := os.ReadDir(s.UserFolder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return []file{{path: s.UserFolder, err: err}}
	}
	for _, entry := range entries {
		if isDeclaration(entry.Name()) {
			found := file{path: filepath.Join(s.UserFolder, entry.Name())}
			found.content, found.err = userfile.ReadBytes(found.path, maxFileSize)
			files = append(files, found)
		}
	}
	return files
}

// workspaceFiles skips files that are not trusted; the config warns about those.
func (s Source) workspaceFiles() (files []file) {
	if _, err := os.Stat(filepath.Join(s.Trust.Workspace, trust.ToolsFolder)); err != nil {
		return nil
	}
	unreviewed := ""
	for _, own := range s.Trust.Files() {
		declares := path.Dir(own.Name) == trust.ToolsFolder && isDeclaration(path.Base(own.Name))
		switch {
		case declares && own.Status == trust.Trusted:
			files = append(files, file{path: filepath.Join(s.Trust.Workspace, own.Name), content: own.Content})
		case !declares && own.Status != trust.Trusted && strings.HasPrefix(own.Name, trust.ToolsFolder+"/"):
			unreviewed = own.Name
		}
	}
	for i := range files {
		files[i].unreviewed = unreviewed
	}
	return files
}

// load lets a workspace's tool replace the user's tool of the same name.
func (s Source) load(wanted func(name string) bool) (tools []*tool.Tool, problems []string) {
	for _, found := range slices.Concat(s.userFiles(), s.workspaceFiles()) {
		base := filepath.Base(found.path)
		name, err := toolName(strings.TrimSuffix(base, filepath.Ext(base)))
		if !wanted(name) {
			continue
		}
		var made *tool.Tool
		if err = errors.Join(found.err, err); err == nil {
			made, err = s.toolFrom(name, found)
		}
		if err != nil {
			problems = append(problems, userfile.Skipped(found.path, err))
			continue
		}
		tools = append(slices.DeleteFunc(tools, func(t *tool.Tool) bool { return t.Name == name }), made)
	}
	return tools, problems
}

// toolName refuses a double underscore, which is reserved for the prefixes of external tools.
func toolName(written string) (string, error) {
	name := strings.ReplaceAll(strings.ToLower(written), "-", "_")
	if name == "" || len(name) > maxName || strings.Contains(name, "__") ||
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
		return "", fmt.Errorf("name the file with at most %d letters, digits and single underscores", maxName)
	}
	return name, nil
}

func (s Source) toolFrom(name string, found file) (*tool.Tool, error) {
	switch {
	case slices.ContainsFunc(s.BuiltIn, func(t *tool.Tool) bool { return t.Name == name || slices.Contains(t.Aliases, name) }):
		return nil, fmt.Errorf("%s is a built-in tool; give the file another name", name)
	case len(found.content) > maxFileSize:
		return nil, fmt.Errorf("it has %d bytes and the limit is %d; make it smaller", len(found.content), maxFileSize)
	}
	d, err := parse(userfile.Decode(found.content))
	if err != nil {
		return nil, err
	}
	// One script can load any other, so all of them have to be as the user saw them.
	if found.unreviewed != "" && strings.Contains(d.command, path.Dir(trust.ToolsFolder)) {
		return nil, fmt.Errorf("its command may run %s: %w", found.unreviewed, trust.ErrUntrusted)
	}
	made, err := d.tool(name, s.Runner)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", d.schemaLine, err)
	}
	return made, nil
}

const sandboxAdvice = "If it is needed, the user can add hosts or `unsandboxed: true` to the tool's file."

// tool declares the command as its effect, so it is judged, confined and watched as
// any command is. The input is never part of the command line.
func (d declaration) tool(name string, runner *process.Runner) (*tool.Tool, error) {
	return tool.FromSchema(tool.Definition[json.RawMessage]{
		Name: name, Description: d.description, Family: protocol.FamilyScripts, Kind: tool.Command,
		Effects: func(*tool.Call, json.RawMessage) (events.Effects, error) {
			return events.Effects{Command: d.command, Hosts: d.hosts, Unsandboxed: d.unsandboxed}, nil
		},
		Run: func(ctx context.Context, call *tool.Call, input json.RawMessage) (tool.Result, error) {
			exit, err := runner.Run(ctx, process.Command{
				Script: d.command, Stdin: strings.NewReader(string(input) + "\n"),
				Stdout: call.Stream, Timeout: d.timeout, Scope: call.Scope(),
			})
			if err != nil {
				return tool.Result{Output: call.Stream.Text()}, err
			}
			ended := outcome.Outcome{
				Exit: exit, Command: d.command, Output: call.Stream.Text(),
				Timeout: d.timeout, Sandboxed: call.Confinement.Sandbox, UnsandboxAdvice: sandboxAdvice,
			}
			result := ended.Result(ended.Facts())
			if result.Output == "" && !call.ForPerson {
				result.Output = "[no output]"
			}
			return result, nil
		},
	}, d.schema)
}
