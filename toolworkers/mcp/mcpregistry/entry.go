package mcpregistry

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path"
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
	source, err := p.source()
	if err != nil {
		return mcpconfig.Entry{}, err
	}
	if p.RegistryType == "oci" && source != nil && !hasHost(p.Identifier) {
		p.Identifier = source.Host + "/" + p.Identifier
	}
	pinned, err := pin(p)
	if err != nil {
		return mcpconfig.Entry{}, err
	}
	entry := mcpconfig.Entry{Env: r.table(p.Environment)}
	var usual, options, between []string
	switch p.RegistryType {
	case "npm":
		entry.Command, usual = "npx", []string{"-y"}
	case "pypi":
		entry.Command = "uvx"
	case "nuget":
		entry.Command, between = "dnx", []string{"--yes", "--"}
	case "oci":
		entry.Command, usual = "docker", []string{"run", "-i", "--rm"}
		for _, name := range slices.Sorted(maps.Keys(entry.Env)) {
			options = append(options, "-e", name)
		}
	}
	given := r.arguments(slices.DeleteFunc(slices.Clone(p.RuntimeArguments), func(input Input) bool {
		word := input.Value
		if input.Type == "named" {
			word = input.flag()
		}
		return word == entry.Command || slices.Contains(usual, word)
	}))
	before, target, after := p.place(given, pinned)
	entry.Args = slices.Concat(usual, p.sourceOptions(source), before, options, target, between, after, r.arguments(p.Arguments))
	return entry, nil
}

// place puts the pinned release where the runtime's arguments name the package, or else after them. Left
// beside it, a name with no version would be the one that runs.
func (p Package) place(arguments []string, pinned string) (before, target, after []string) {
	for i, argument := range arguments {
		flag, value, joined := strings.Cut(argument, "=")
		if !joined || !strings.HasPrefix(flag, "-") {
			flag, value, joined = "", argument, false
			if i > 0 {
				flag = arguments[i-1]
			}
		}
		switch {
		case !p.isNamedBy(value), p.RegistryType == "oci" && slices.Contains([]string{"--name", "--hostname", "-h"}, flag):
		case p.RegistryType != "oci" && slices.Contains([]string{"--from", "--package", "-p"}, flag): // a command of the package follows
			if p.RegistryType == "pypi" {
				pinned = strings.Replace(pinned, "@", extrasOf(value)+"==", 1)
			}
			after = arguments[i+1:]
			if len(after) == 0 && (len(p.Arguments) == 0 || p.Arguments[0].Type == "named") {
				after = []string{path.Base(p.Identifier)}
			}
			if !joined {
				i--
			}
			return arguments[:i], []string{flag, pinned}, after
		case !joined:
			return arguments[:i], []string{strings.Replace(pinned, "@", extrasOf(value)+"@", 1)}, arguments[i+1:]
		}
	}
	return arguments, []string{pinned}, nil
}

// isNamedBy reports whether a word is the package, at any version or none.
func (p Package) isNamedBy(word string) bool {
	bare := func(name string) string {
		if at := strings.IndexAny(name[min(1, len(name)):], "@[=<>~"); at >= 0 { // an npm scope starts with @
			name = name[:at+1]
		}
		if p.RegistryType != "oci" {
			return strings.ToLower(name)
		}
		if at := strings.LastIndexByte(name, ':'); at > strings.LastIndexByte(name, '/') {
			name = name[:at]
		}
		if hasHost(name) {
			_, name, _ = strings.Cut(name, "/")
		}
		return strings.TrimPrefix(name, "library/")
	}
	return bare(word) == bare(p.Identifier)
}

// extrasOf returns the part in brackets of a Python requirement.
func extrasOf(requirement string) string {
	if from, to := strings.IndexByte(requirement, '['), strings.IndexByte(requirement, ']'); 0 < from && from < to {
		return requirement[from : to+1]
	}
	return ""
}

// hasHost reads an image's name as Docker does.
func hasHost(image string) bool {
	first, _, more := strings.Cut(image, "/")
	return more && (strings.ContainsAny(first, ".:") || first == "localhost")
}

// source returns the registry that the entry names, or nil for the public one, for which the user may have a mirror.
func (p Package) source() (*url.URL, error) {
	if p.RegistryURL == "" {
		return nil, nil
	}
	source, err := url.Parse(strings.TrimRight(p.RegistryURL, "/"))
	if err != nil || source.Host == "" || source.Scheme != "https" && source.Scheme != "http" {
		return nil, fmt.Errorf("%q is not the address of a registry; `kamaji mcp add` takes any command", p.RegistryURL)
	}
	if slices.Contains([]string{"registry.npmjs.org", "pypi.org", "api.nuget.org", "docker.io", "registry-1.docker.io"}, source.Host) {
		return nil, nil
	}
	return source, nil
}

// sourceOptions replace the public registry, where the same name may belong to someone else.
func (p Package) sourceOptions(source *url.URL) []string {
	switch {
	case source == nil || p.RegistryType == "oci":
		return nil
	case p.RegistryType == "npm":
		options := []string{"--registry=" + source.String()}
		if scope, _, scoped := strings.Cut(p.Identifier, "/"); scoped { // a scope's own setting outranks the general one
			options = append(options, "--"+scope+":registry="+source.String())
		}
		return options
	case p.RegistryType == "nuget":
		return []string{"--source", source.String()}
	case source.Path == "":
		source = source.JoinPath("simple")
	}
	return []string{"--default-index", source.String()}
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

func (input Input) flag() string {
	if strings.HasPrefix(input.Name, "-") {
		return input.Name
	}
	return "--" + input.Name
}

// noValue is the answer for a required flag that takes none. The registry's format cannot tell it from one that does.
const noValue = "no-value"

func (r *entryBuilder) arguments(inputs []Input) (arguments []string) {
	for _, input := range inputs {
		named, flag := input.Type == "named", input.flag()
		if named && input.Required && input.Value+input.Default+input.ValueHint == "" && input.Choices == nil && !input.Secret {
			if input.Format == "boolean" || input.Format+input.Description == "" {
				arguments = append(arguments, flag)
				continue
			}
			input.Description = strings.TrimSpace("[or " + noValue + "] " + input.Description)
		}
		switch value := r.value(input); {
		case value == "" || named && input.Format == "boolean" && value == "false":
		case !named:
			arguments = append(arguments, value)
		case input.Format == "boolean" && value == "true", value == noValue:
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
