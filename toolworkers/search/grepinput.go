package search

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

// outputMode is what grep shows of what it finds.
type outputMode string

const (
	showLines  outputMode = "content"
	showFiles  outputMode = "files_with_matches"
	showCounts outputMode = "count"
)

type grepInput struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path,omitempty"`
	Include string `json:"include,omitempty" jsonschema:"file glob, e.g. *.{ts,tsx}"`
	Literal bool   `json:"literal_text,omitempty"`
	Context int    `json:"context,omitempty" jsonschema:"lines around each match"`
	All     bool   `json:"all,omitempty" jsonschema:"hidden and ignored files too"`

	// The rest is what other agents' tools take, and is unlisted.

	IgnoreCase    bool       `json:"ignore_case,omitempty"`
	CaseSensitive *bool      `json:"case_sensitive,omitempty"`
	Word          bool       `json:"word,omitempty"`
	Multiline     bool       `json:"multiline,omitempty"`
	Before        *int       `json:"before,omitempty"`
	After         *int       `json:"after,omitempty"`
	Type          string     `json:"type,omitempty"`
	Exclude       []string   `json:"exclude,omitempty"`
	Mode          outputMode `json:"output_mode,omitempty"`
	NamesOnly     bool       `json:"names_only,omitempty"`
	Limit         int        `json:"limit,omitempty"`
	Offset        int        `json:"offset,omitempty"`
	Encoding      string     `json:"encoding,omitempty"`
}

const grepUnlisted = "ignore_case case_sensitive word multiline before after type exclude output_mode names_only limit offset encoding"

func grepSynonyms() map[string]string {
	synonyms := paths.Synonyms("path",
		"pattern query regex regexp -e", "include glob include_pattern file_pattern -g", "exclude exclude_pattern",
		"literal_text literal fixed_strings -F", "all hidden no_ignore include_hidden", "ignore_case -i case_insensitive",
		"word -w whole_word", "multiline -U", "context context_lines -C", "before -B before_context", "after -A after_context",
		"type -t file_type", "names_only -l files_with_matches", "limit head_limit max_results max_matches total_max_matches")
	// Whole lines are always shown, with their numbers, from every subfolder.
	return dropping(synonyms, "-n", "line_numbers", "-o", "-r", "-E")
}

func refineGrep(schema *jsonschema.Schema) {
	for _, name := range []string{"context", "before", "after", "limit", "offset"} {
		schema.Properties[name].Minimum = new(0.0)
	}
	schema.Properties["offset"].Maximum = new(float64(maxOffset))
	schema.Properties["output_mode"].Enum = []any{string(showLines), string(showFiles), string(showCounts)}
}

// joinIncludes takes a list of globs for one that matches any of them.
func joinIncludes(arguments tool.Arguments) error {
	var list []string
	if json.Unmarshal(arguments["include"], &list) == nil && len(list) != 1 {
		delete(arguments, "include")
		if len(list) > 1 {
			arguments.Set("include", "{"+strings.Join(list, ",")+"}")
		}
	}
	return nil
}

// expression is the regular expression that the pattern and its flags make.
func (in grepInput) expression() string {
	pattern := in.Pattern
	if in.Literal {
		pattern = regexp.QuoteMeta(pattern)
	}
	if in.Word {
		pattern = `\b(?:` + pattern + `)\b`
	}
	if in.IgnoreCase || isFalse(in.CaseSensitive) {
		pattern = "(?i)" + pattern
	}
	if in.Multiline {
		pattern = "(?ms)" + pattern
	}
	return pattern
}

func (in grepInput) mode() outputMode {
	if in.NamesOnly {
		return showFiles
	}
	return cmp.Or(in.Mode, showLines)
}

func (in grepInput) limit() int { return min(cmp.Or(in.Limit, grepLimit), maxGrepLimit) }

// suffixesOf returns the suffixes of one of ripgrep's file types. A type that is not
// known here is itself a suffix.
func suffixesOf(fileType string) string {
	fileType = strings.ToLower(strings.TrimLeft(fileType, "*."))
	switch fileType {
	case "py", "python":
		return "py,pyi"
	case "js", "javascript":
		return "js,jsx,mjs,cjs,vue"
	case "ts", "typescript":
		return "ts,tsx,mts,cts"
	case "c":
		return "c,h"
	case "cpp", "c++":
		return "cpp,cc,cxx,hpp,hh,hxx,h"
	case "yaml", "yml":
		return "yaml,yml"
	case "md", "markdown":
		return "md,markdown,mdx"
	case "sh", "shell", "bash":
		return "sh,bash,zsh"
	case "html":
		return "html,htm"
	case "css":
		return "css,scss"
	case "kotlin":
		return "kt,kts"
	case "elixir":
		return "ex,exs"
	}
	return cmp.Or(map[string]string{"rust": "rs", "ruby": "rb", "csharp": "cs", "golang": "go", "haskell": "hs", "perl": "pl,pm", "protobuf": "proto"}[fileType], fileType)
}
