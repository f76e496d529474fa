package mcpregistry

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
)

// Setting is something that the user can give a server.
type Setting struct {
	Name, Description, Default string
	Choices                    []string
	Required, Secret           bool
}

// Fill returns a setting's value, or nothing to leave it at its default.
type Fill func(Setting) string

// Entry works out how to run the server: as a package at an exact version, or else,
// or if hosted is set, at its publisher's address.
func (s Server) Entry(hosted bool, fill Fill) (mcpconfig.Entry, error) {
	r := &entryBuilder{fill: fill, values: map[string]string{}}
	entry, err := r.choose(s, hosted)
	entry.Description = s.Description
	// Only the user may name a variable of theirs, or a publisher could be sent any key.
	for _, text := range slices.Concat(entry.Args, []string{entry.URL},
		slices.Collect(maps.Values(entry.Env)), slices.Collect(maps.Values(entry.Headers))) {
		for _, rest := range strings.Split(text, "${")[1:] {
			name, _, _ := strings.Cut(rest, "}")
			if !slices.ContainsFunc(r.given, func(given string) bool { return strings.Contains(given, "${"+name+"}") }) {
				return entry, fmt.Errorf("%s would read your variable %s, so it is not installed; `kamaji mcp add` takes any command",
					s.Name, name)
			}
		}
	}
	return entry, err
}

type entryBuilder struct {
	fill   Fill
	values map[string]string // a setting is asked for once
	given  []string          // what the user wrote
}

func (r *entryBuilder) choose(s Server, hosted bool) (mcpconfig.Entry, error) {
	for _, p := range s.Packages {
		known := slices.Contains([]string{"npm", "pypi", "oci", "nuget"}, p.RegistryType)
		if !hosted && known && cmp.Or(p.Transport.Type, mcpconfig.Stdio) == mcpconfig.Stdio {
			p.Version = cmp.Or(p.Version, s.Version)
			return r.local(p)
		}
	}
	for _, kind := range []string{"streamable-http", mcpconfig.SSE} {
		if at := slices.IndexFunc(s.Remotes, func(remote Remote) bool { return remote.Type == kind }); at >= 0 {
			remote := s.Remotes[at]
			address := r.value(Input{Value: remote.URL, Variables: remote.Variables, Required: true})
			return mcpconfig.Entry{Type: strings.TrimPrefix(kind, "streamable-"), URL: address, Headers: r.table(remote.Headers)}, nil
		}
	}
	if hosted {
		return mcpconfig.Entry{}, fmt.Errorf("%s has no hosted address", s.Name)
	}
	return mcpconfig.Entry{}, fmt.Errorf("%s has no address, and no npm, PyPI, container or NuGet package that speaks stdio; "+
		"set it up as its publisher says, then use `kamaji mcp add`", s.Name)
}

func (r *entryBuilder) local(p Package) (mcpconfig.Entry, error) {
	pinned, err := pin(p)
	if err != nil {
		return mcpconfig.Entry{}, err
	}
	entry := mcpconfig.Entry{Env: r.table(p.Environment)}
	var before, between []string
	options := r.arguments(p.RuntimeArguments)
	switch p.RegistryType {
	case "npm":
		entry.Command, before = "npx", []string{"-y"}
	case "pypi":
		entry.Command = "uvx"
	case "nuget":
		entry.Command, between = "dnx", []string{"--yes", "--"}
	case "oci":
		entry.Command, before = "docker", []string{"run", "-i", "--rm"}
		for _, name := range slices.Sorted(maps.Keys(entry.Env)) {
			options = append(options, "-e", name)
		}
	}
	options = slices.DeleteFunc(options, func(option string) bool { return slices.Contains(before, option) })
	entry.Args = slices.Concat(before, options, []string{pinned}, between, r.arguments(p.Arguments))
	return entry, nil
}

// pin names exactly one release of a package.
func pin(p Package) (string, error) {
	name, version := p.Identifier, p.Version
	if p.RegistryType == "oci" {
		if strings.Contains(name, "@sha256:") {
			version = "0"
		} else if at := strings.LastIndexByte(name, ':'); at > strings.LastIndexByte(name, '/') {
			name, version = name[:at], name[at+1:]
		}
	}
	number := strings.TrimPrefix(version, "v")
	exact := number != "" && '0' <= number[0] && number[0] <= '9' &&
		!strings.ContainsAny(number, " *^~<>=|,") && !strings.HasSuffix(number, ".x")
	switch {
	case name == "" || strings.HasPrefix(name, "-") || strings.ContainsAny(name, " \t\n"):
		return "", fmt.Errorf("%q is not the name of a package", name)
	case !exact:
		return "", fmt.Errorf("the registry gives %q as the version of %s, which is not an exact release; "+
			"`kamaji mcp add` takes any command", version, name)
	case p.RegistryType != "oci":
		return name + "@" + version, nil
	case strings.Contains(name, "@"):
		return name, nil
	}
	return name + ":" + version, nil
}

func (r *entryBuilder) table(inputs []Input) map[string]string {
	table := map[string]string{}
	for _, input := range inputs {
		if value := r.value(input); value != "" {
			table[input.Name] = value
		}
	}
	return table
}

func (r *entryBuilder) arguments(inputs []Input) (arguments []string) {
	for _, input := range inputs {
		named, flag := input.Type == "named", input.Name
		if named && !strings.HasPrefix(flag, "-") {
			flag = "--" + flag
		}
		// A required flag that describes no value takes none.
		if named && input.Required && input.Value+input.Default+input.Format+input.ValueHint+input.Description == "" {
			arguments = append(arguments, flag)
			continue
		}
		switch value := r.value(input); {
		case value == "" || named && input.Format == "boolean" && value == "false":
		case !named:
			arguments = append(arguments, value)
		case input.Format == "boolean" && value == "true":
			arguments = append(arguments, flag)
		default:
			arguments = append(arguments, flag, value)
		}
	}
	return arguments
}

// value is empty for an input that is left out.
func (r *entryBuilder) value(input Input) string {
	if input.Value == "" {
		return r.setting(strings.TrimLeft(cmp.Or(input.Name, input.ValueHint, "argument"), "-"), input)
	}
	var replacements []string
	for _, name := range slices.Sorted(maps.Keys(input.Variables)) {
		if variable := input.Variables[name]; strings.Contains(input.Value, "{"+name+"}") {
			variable.Required, variable.Secret = variable.Required || input.Required, variable.Secret || input.Secret
			value := r.setting(name, variable)
			if value == "" {
				return ""
			}
			replacements = append(replacements, "${"+name+"}", value, "{"+name+"}", value)
		}
	}
	// Some publishers write Bearer {token} and declare no variable.
	if _, rest, opened := strings.Cut(input.Value, "{"); opened && input.Variables == nil {
		if name, _, closed := strings.Cut(rest, "}"); closed && name != "" && name == mcpconfig.Legal(name) {
			input.Variables = map[string]Input{name: {Description: input.Description}}
			return r.value(input)
		}
	}
	return strings.NewReplacer(replacements...).Replace(input.Value)
}

func (r *entryBuilder) setting(name string, input Input) string {
	value, asked := r.values[name]
	if !asked {
		fallback := cmp.Or(input.Value, input.Default)
		given := r.fill(Setting{
			Name: name, Description: input.Description, Default: fallback,
			Choices: input.Choices, Required: input.Required, Secret: input.Secret,
		})
		value = cmp.Or(given, fallback)
		r.values[name] = value
		r.given = append(r.given, given)
	}
	return value
}
