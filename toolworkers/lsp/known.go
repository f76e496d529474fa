package lsp

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/config"
)

// Language is how to run one language server.
type Language struct {
	Name       string
	Command    []string
	Extensions []string // in lower case, with the dot
	// Configured is set if the user added the server or named its command, and so expects it to be found.
	Configured bool

	alternative  string // another program that takes the same arguments
	options      map[string]any
	projectFiles []string // patterns of the names of other files that it must hear about
	// checksProject is set if it reports on files that are not open.
	checksProject bool
	// sharesCache lets it write the user's build cache. That is only for a server that runs none of a project's code.
	sharesCache bool
}

func builtIn() []Language {
	off := map[string]any{"enable": false}
	return []Language{{
		Name: "gopls", Command: []string{"gopls"}, Extensions: []string{".go"},
		projectFiles: []string{"go.mod", "go.sum", "go.work", "modules.txt"}, checksProject: true, sharesCache: true,
		// With these, gopls checks everything in one pass, and reports the end of each pass as progress.
		options: map[string]any{"diagnosticsDelay": "0s", "verboseWorkDoneProgress": true, "staticcheck": false},
	}, {
		Name: "pyright", Command: []string{"pyright-langserver", "--stdio"}, Extensions: []string{".py", ".pyi"},
		alternative: "basedpyright-langserver", projectFiles: []string{"pyproject.toml", "pyrightconfig.json"},
	}, {
		Name: "typescript", Command: []string{"typescript-language-server", "--stdio"},
		Extensions:   strings.Fields(".ts .tsx .mts .cts .js .jsx .mjs .cjs"),
		projectFiles: []string{"package.json", "[jt]sconfig*.json"},
		options:      map[string]any{"disableAutomaticTypingAcquisition": true, "tsserver": map[string]any{"useSyntaxServer": "never"}},
	}, {
		Name: "rust-analyzer", Command: []string{"rust-analyzer"}, Extensions: []string{".rs"},
		projectFiles: []string{"Cargo.toml", "Cargo.lock"},
		// All three would build the project, and the workspace is read-only.
		options: map[string]any{"checkOnSave": false, "procMacro": off, "cargo": map[string]any{"buildScripts": off}},
	}}
}

// Languages returns the servers that the settings allow, in order of preference, and describes the entries that it skipped.
func Languages(settings config.Settings) (languages []Language, problems []string) {
	if settings.LSP == config.LSPOff {
		return nil, nil
	}
	known := builtIn()
	for _, name := range slices.Sorted(maps.Keys(settings.LSPServers)) {
		entry, language := settings.LSPServers[name], Language{Name: name}
		if at := slices.IndexFunc(known, func(l Language) bool { return strings.EqualFold(l.Name, name) }); at >= 0 {
			language = known[at]
			known = slices.Delete(known, at, at+1)
		}
		switch language = language.with(entry); {
		case entry.Disabled:
		case len(language.Command) == 0 || len(language.Extensions) == 0:
			problems = append(problems, fmt.Sprintf("the language server %q in the config is skipped; give it a command and extensions, "+
				`as in command = ["clangd"] and extensions = [".c", ".h"]`, name))
		default:
			languages = append(languages, language)
		}
	}
	addedFirst := func(l Language) int { return len(l.projectFiles) }
	slices.SortStableFunc(languages, func(a, b Language) int { return cmp.Compare(addedFirst(a), addedFirst(b)) })
	return append(languages, known...), problems
}

func (l Language) with(entry config.LSPServer) Language {
	if len(entry.Command) > 0 {
		l.Command, l.alternative, l.Configured = entry.Command, "", true
	}
	if len(entry.Extensions) > 0 {
		l.Extensions = nil
		for _, extension := range entry.Extensions {
			l.Extensions = append(l.Extensions, "."+strings.ToLower(strings.TrimLeft(strings.TrimSpace(extension), "*.")))
		}
	}
	if l.options == nil {
		l.options = map[string]any{}
	}
	maps.Copy(l.options, entry.Options)
	return l
}

// Program returns the path of the server's program.
func (l Language) Program(lookPath func(string) (string, error)) (string, error) {
	path, err := lookPath(l.Command[0])
	if err != nil && l.alternative != "" {
		return lookPath(l.alternative)
	}
	return path, err
}

func extensionOf(path string) string { return strings.ToLower(filepath.Ext(path)) }

func (l Language) handles(path string) bool { return slices.Contains(l.Extensions, extensionOf(path)) }

func (l Language) watches(name string) bool {
	return l.handles(name) || slices.ContainsFunc(l.projectFiles, func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name) // the patterns are constants
		return matches
	})
}

// languageID returns LSP's name for a file's language, which is often just the extension.
func languageID(path string) string {
	const names = "python:py,pyi typescript:ts,mts,cts typescriptreact:tsx javascript:js,mjs,cjs javascriptreact:jsx rust:rs c:h " +
		"cpp:cc,cxx,hh,hpp,hxx csharp:cs fsharp:fs ruby:rb kotlin:kt,kts shellscript:sh,bash elixir:ex,exs erlang:erl haskell:hs " +
		"ocaml:ml,mli clojure:clj perl:pl,pm julia:jl objective-c:m terraform:tf yaml:yml markdown:md latex:tex powershell:ps1"
	extension := strings.TrimPrefix(extensionOf(path), ".")
	for entry := range strings.FieldsSeq(names) {
		if id, extensions, _ := strings.Cut(entry, ":"); slices.Contains(strings.Split(extensions, ","), extension) {
			return id
		}
	}
	return extension
}

// blank returns the text that stands for a new file before it existed. An empty Go file would break its whole package.
func blank(path, text string) string {
	for line := range strings.Lines(text) {
		if extensionOf(path) == ".go" && strings.HasPrefix(line, "package ") {
			return line
		}
	}
	return ""
}
