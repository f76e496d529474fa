package mcpconfig

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/trust"
)

// readEnvFile adds the variables of the entry's envFile that its env does not set.
func (s *Server) readEnvFile(workspace string) error {
	if !filepath.IsAbs(s.EnvFile) {
		s.EnvFile = filepath.Join(workspace, s.EnvFile)
	}
	content, err := userfile.Read(s.EnvFile, trust.MaxFileSize)
	if err != nil {
		return fmt.Errorf(`its "envFile" cannot be read: %w`, err)
	}
	variables, badLine := parseEnv(content)
	if badLine > 0 { // the line is not quoted, since it may hold a secret
		return fmt.Errorf("%s:%d: the line is not NAME=VALUE, or its quote is not closed", s.EnvFile, badLine)
	}
	// An agent may be able to write the file, and trust does not cover it.
	relative, _ := filepath.Rel(workspace, s.EnvFile)
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		_, set := s.Env[name]
		switch {
		case set:
		case filepath.IsLocal(relative) && choosesCode(name):
			s.ignored = append(s.ignored, fmt.Sprintf(`%s in its "envFile" (it chooses what runs, so it counts only in "env")`, name))
		default:
			s.Env[name] = variables[name]
		}
	}
	return nil
}

// choosesCode reports whether a variable can make a server's launcher or runtime load other code.
func choosesCode(name string) bool {
	name = strings.ToUpper(name)
	const (
		names = `PATH HOME SHELL ENV IFS PS4 SHELLOPTS BASHOPTS ZDOTDIR TMPDIR CLASSPATH GCONV_PATH OPENSSL_CONF OPENSSL_MODULES
			NODE_OPTIONS NODE_PATH NODE_EXTRA_CA_CERTS NODE_TLS_REJECT_UNAUTHORIZED SSL_CERT_FILE SSL_CERT_DIR
			HTTP_PROXY HTTPS_PROXY ALL_PROXY
			GOFLAGS GOPROXY GOROOT GOENV GOPATH GOMODCACHE GOTOOLCHAIN CC CXX VIRTUAL_ENV PREFIX DOCKER_HOST DOCKER_CONFIG DOCKER_CONTEXT`
		prefixes = `LD_ DYLD_ BASH_ XDG_ NPM_CONFIG_ YARN_ PNPM_ COREPACK_ BUN_ DENO_ PYTHON PIP_ PIPX_ UV_ RUBY GEM_ BUNDLE_ PERL PHP
			JAVA_ _JAVA_ JDK_ DOTNET_ CORECLR_ NUGET_ CARGO_ RUSTC RUSTUP_ CGO_ GIT_`
	)
	return slices.Contains(strings.Fields(names), name) ||
		slices.ContainsFunc(strings.Fields(prefixes), func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// parseEnv reads a dotenv file, and expands nothing.
func parseEnv(content string) (variables map[string]string, badLine int) {
	variables = map[string]string{}
	lines := strings.Split(strings.ReplaceAll(content, "\r\n", "\n"), "\n")
	for i := 0; i < len(lines); i++ {
		line, first := strings.TrimLeft(lines[i], " \t"), i+1
		if strings.TrimSpace(line) == "" || line[0] == '#' {
			continue
		}
		name, written, found := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		name = strings.TrimSpace(name)
		if !found || name == "" || strings.ContainsAny(name, " \t\"'") {
			return nil, first
		}
		value := strings.TrimLeft(written, " \t")
		if strings.IndexAny(value, `"'`) != 0 {
			value, _, _ = strings.Cut(written, " #")
			variables[name] = strings.TrimSpace(value)
			continue
		}
		quote, parts := value[0], []string{value[1:]}
		end := closingQuote(parts[0], quote)
		for ; end < 0; end = closingQuote(lines[i], quote) {
			i++
			if i == len(lines) {
				return nil, first
			}
			parts = append(parts, lines[i])
		}
		parts[len(parts)-1] = parts[len(parts)-1][:end]
		variables[name] = strings.Join(parts, "\n")
		if quote == '"' {
			variables[name] = strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`).Replace(variables[name])
		}
	}
	return variables, 0
}

func closingQuote(line string, quote byte) int {
	for i := 0; i < len(line); i++ {
		if line[i] == quote {
			return i
		} else if line[i] == '\\' && quote == '"' {
			i++
		}
	}
	return -1
}
