// Package container declares the tool that manages Docker containers.
package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/shellsyntax"
	"github.com/kamaji/kamaji/toolworkers/internal/program"
	"github.com/kamaji/kamaji/toolworkers/internal/refine"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

const probeTimeout = 10 * time.Second

type input struct {
	Operation string   `json:"operation"`
	Container string   `json:"container,omitempty" jsonschema:"name or id"`
	Image     string   `json:"image,omitempty"`
	Command   string   `json:"command,omitempty" jsonschema:"to run inside; shell syntax needs the image's sh"`
	Args      []string `json:"args,omitempty" jsonschema:"further arguments, taken as they are"`
	Ports     []string `json:"ports,omitempty" jsonschema:"HOST:CONTAINER"`
	Volumes   []string `json:"volumes,omitempty" jsonschema:"PATH-OR-VOLUME:PATH[:ro]"`
	Env       []string `json:"env,omitempty" jsonschema:"each KEY=value"`
	Name      string   `json:"name,omitempty" jsonschema:"of a new container"`
	Network   string   `json:"network,omitempty" jsonschema:"of a new container, such as none"`
	Detach    bool     `json:"detach,omitempty" jsonschema:"create: start it too; exec: do not wait"`
	Timeout   float64  `json:"timeout,omitempty" jsonschema:"seconds for exec; default 30"`
}

type summary struct {
	Operation string `json:"operation"`
	Container string `json:"container,omitempty"`
}

// docker runs the docker command, which knows the user's contexts and credentials.
type docker struct{ program.Program }

// Tools returns the family's tools.
func Tools(runner *process.Runner) []*tool.Tool {
	d := docker{program.Program{
		Runner: runner, Name: "docker", Source: "https://docs.docker.com/get-docker", Env: []string{"DOCKER_CLI_HINTS=false"},
	}}
	return []*tool.Tool{tool.Define(tool.Definition[input]{
		Name: "container", Family: "containers", Kind: tool.Command,
		Description: "Manage Docker containers: list, create, start, stop, remove, exec, logs (the last 100 lines) and inspect.",
		Refine:      refine.Enum("operation", "list", "ls", "ps", "create", "start", "stop", "remove", "rm", "exec", "logs", "inspect"),
		Subject: func(in input) string {
			return strings.Join([]string{in.Operation, in.Container, in.Name, in.Image, in.Command}, " ")
		},
		Effects: func(call *tool.Call, in input) (events.Effects, error) {
			op, err := plan(call.Workspace, in)
			// An engine can do anything on its machine, so no sandbox lets a command reach one.
			return events.Effects{Command: d.Line(op.args), Reads: op.reads, Writes: op.writes, Unsandboxed: true}, err
		},
		Run: d.run,
	})}
}

func (d docker) run(ctx context.Context, call *tool.Call, in input) (tool.Result, error) {
	op, err := plan(call.Workspace, in)
	if err != nil {
		return tool.Result{}, err
	}
	result, err := d.Show(ctx, call, op.timeout, op.args)
	_, timedOut := errors.AsType[program.TimeoutError](err)
	if result.Failed || timedOut {
		if unreachable := d.probe(ctx, call); unreachable != nil {
			return tool.Result{}, unreachable
		}
	}
	switch {
	case timedOut && op.name == "exec":
		err = fmt.Errorf("%w. The command may still be running in the container. For a long one, raise timeout or set detach", err)
	case timedOut:
		err = fmt.Errorf("%w. The engine may still finish it; look with the list operation", err)
	case err != nil || result.Failed:
	case op.name == "create":
		// Warnings and a pull's progress come with the id.
		op.container = lastID(result.Output)
	case op.name == "remove" && strings.Contains(strings.ToLower(result.Output), "no such container"):
		result.Failed = true // with -f, docker calls that a success
		result.ExitCode = nil
	case op.done != "":
		result.Output = fmt.Sprintf("%s %s", op.done, op.container)
	case result.Output == "":
		result.Output = "[No output.]"
	}
	result.Metadata = summary{Operation: op.name, Container: op.container}
	return result, err
}

// probe returns why no engine can be used, if that is so.
func (d docker) probe(ctx context.Context, call *tool.Call) error {
	_, err := d.Output(ctx, process.Command{Argv: []string{"version"}, Scope: call.Scope(), Timeout: probeTimeout})
	if err == nil || ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("Docker is not running, or cannot be reached: %w\nThe user has to start it, or point DOCKER_HOST at an engine.", err)
}

func lastID(output string) (id string) {
	for word := range strings.FieldsSeq(output) {
		if len(word) == 64 && strings.Trim(word, "0123456789abcdef") == "" {
			id = word
		}
	}
	return id
}

const (
	defaultTimeout = time.Minute
	execTimeout    = 30 * time.Second
	maxTimeout     = 10 * time.Minute // for a pull, and the most for exec
	listFormat     = `table {{.ID}}\t{{.Names}}\t{{.Image}}\t{{.Status}}\t{{.Ports}}`
)

// operation is a run of docker. Values are joined to their flags or follow "--",
// so that none can be taken for an option.
type operation struct {
	name      string
	container string
	args      []string
	timeout   time.Duration
	// done replaces the output of a success that only echoes the container's name.
	done string
	// reads and writes are the host's paths that a container is given.
	reads, writes []string
}

func plan(root string, in input) (operation, error) {
	op := operation{name: in.Operation, container: cmp.Or(in.Container, in.Name), timeout: defaultTimeout}
	switch op.name {
	case "list", "ls", "ps":
		return operation{name: "list", args: []string{"ps", "--all", "--format=" + listFormat}, timeout: defaultTimeout}, nil
	case "create":
		return op.create(root, in)
	case "start":
		op.args = []string{"start", "--", op.container}
		op.done = "Started"
	case "stop":
		op.args = []string{"stop", "-t", "10", "--", op.container}
		op.done = "Stopped"
	case "remove", "rm":
		op.name = "remove"
		op.args = []string{"rm", "-f", "--", op.container}
		op.done = "Removed"
	case "logs":
		op.args = []string{"logs", "--tail=100", "--", op.container}
	case "inspect":
		op.args = []string{"inspect", "--type=container", "--", op.container}
	}
	switch {
	case op.container == "":
		return op, fmt.Errorf("%s needs container, a name or an id; the list operation shows them", op.name)
	case len(in.Ports)+len(in.Volumes) > 0 || in.Network != "":
		return op, errors.New("ports, volumes and network can be set only by create")
	case op.name == "exec":
		return op.exec(in)
	}
	return op, nil
}

func (op operation) create(root string, in input) (operation, error) {
	if in.Image == "" {
		return op, errors.New("create needs image, such as ubuntu:latest")
	}
	op.timeout = maxTimeout
	op.args = []string{"create"}
	if in.Detach {
		op.args = []string{"run", "--detach"}
	}
	op.option("--name", cmp.Or(in.Name, in.Container))
	op.option("--network", in.Network)
	op.option("--publish", in.Ports...)
	for _, volume := range in.Volumes {
		if err := op.mount(root, volume); err != nil {
			return op, err
		}
	}
	return op.withCommand(in.Image, in)
}

func (op operation) exec(in input) (operation, error) {
	if strings.TrimSpace(in.Command) == "" {
		return op, errors.New("exec needs command")
	}
	op.timeout = execTimeout
	op.args = []string{"exec"}
	if in.Timeout > 0 {
		op.timeout = time.Duration(min(in.Timeout, maxTimeout.Seconds()) * float64(time.Second))
	}
	if in.Detach {
		op.args = append(op.args, "--detach")
		op.done = "Started the command in"
	}
	return op.withCommand(op.container, in)
}

// withCommand appends the environment, the image or container, and the command.
func (op operation) withCommand(target string, in input) (operation, error) {
	for _, entry := range in.Env {
		// Docker would fill a bare name in from Kamaji's own environment.
		if strings.Index(entry, "=") < 1 {
			return op, fmt.Errorf("env has %q; write it as KEY=value", entry)
		}
	}
	op.option("--env", in.Env...)
	command, err := commandLine(in.Command, in.Args)
	op.args = slices.Concat(op.args, []string{"--", target}, command)
	return op, err
}

func (op *operation) option(flag string, values ...string) {
	for _, value := range values {
		if value != "" {
			op.args = append(op.args, flag+"="+value)
		}
	}
}

// mount adds a volume. A path of the host becomes an effect, so that the rules
// for files hold for it.
func (op *operation) mount(root, volume string) error {
	source, rest, named := strings.Cut(volume, ":")
	if !named || !strings.Contains(source, "/") && !strings.HasPrefix(source, ".") {
		op.option("--volume", volume) // a named volume, not a host path
		return nil
	}
	if strings.HasPrefix(source, "~") || strings.Contains(source, "$") {
		return fmt.Errorf("the volume %q is not expanded by a shell; give an absolute path, or one from the workspace such as ./data",
			volume)
	}
	path, err := workspace.Resolve(root, source)
	if err != nil {
		return err
	}
	absolute := workspace.Abs(root, path)
	if strings.Contains(absolute, ":") {
		return fmt.Errorf("%s has a colon in its path, which Docker cannot mount", absolute)
	}
	op.reads = append(op.reads, path)
	if _, options, _ := strings.Cut(rest, ":"); !slices.Contains(strings.Split(options, ","), "ro") {
		op.writes = append(op.writes, path)
	}
	op.option("--volume", absolute+":"+rest)
	return nil
}

// commandLine returns what a container is to run. A command of plain and quoted
// words runs as it is, which works in an image with no shell. Any other goes to
// the container's own sh.
func commandLine(command string, args []string) ([]string, error) {
	statements, err := shellsyntax.Parse(command)
	if err != nil {
		return nil, fmt.Errorf("the command cannot be read: %w", err)
	}
	if len(statements) == 0 {
		return args, nil
	}
	if words, plain := plainWords(statements); plain {
		return append(words, args...), nil
	}
	if len(args) == 0 {
		return []string{"sh", "-c", command}, nil
	}
	return slices.Concat([]string{"sh", "-c", strings.TrimSpace(command) + ` "$@"`, "sh"}, args), nil
}

func plainWords(statements []*syntax.Stmt) (words []string, plain bool) {
	statement := statements[0]
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || len(statements) > 1 || len(call.Assigns)+len(statement.Redirs) > 0 || statement.Background || statement.Negated {
		return nil, false
	}
	for _, word := range call.Args {
		literal, ok := shellsyntax.Literal(word)
		if !ok || strings.ContainsAny(shellsyntax.Unquoted(word.Parts), `\*?[~`) {
			return nil, false
		}
		words = append(words, literal)
	}
	return words, true
}
