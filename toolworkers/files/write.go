package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/files/internal/splice"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

type contentInput struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	encoded
}

// contentFromText reads "path|||content", or a path alone for no content.
func contentFromText(text string) (contentInput, error) {
	written, content, _ := strings.Cut(text, "|||")
	path, err := paths.FromText(written)
	if err != nil {
		return contentInput{}, errors.New("put ||| between the path and the content, or give a JSON object")
	}
	return contentInput{Path: path, Content: content}, nil
}

const contentSynonyms = "content contents text file_text file_content data body code"

// jsonContent accepts an object or a list as the content of a file that holds JSON.
// Its keys keep their order, and its numbers their digits.
func jsonContent(arguments tool.Arguments) error {
	content := arguments["content"]
	if len(content) == 0 || content[0] != '{' && content[0] != '[' {
		return nil
	}
	name := strings.ToLower(filepath.Base(arguments.Text("path")))
	suffix := filepath.Ext(name)
	holdsJSON := strings.Contains(suffix, "json") && suffix != ".jsonl" && suffix != ".ndjson" ||
		slices.Contains([]string{".ipynb", ".webmanifest", ".code-workspace", ".eslintrc", ".prettierrc", ".babelrc", ".swcrc"}, suffix)
	var indented bytes.Buffer
	if holdsJSON && json.Indent(&indented, content, "", "  ") == nil {
		// Go's encoder has escaped these on the way here.
		plain := strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
		arguments.Set("content", plain.Replace(indented.String())+"\n")
	}
	return nil
}

func contentDefinition(name, description string, aliases ...string) tool.Definition[contentInput] {
	return tool.Definition[contentInput]{
		Name: name, Aliases: aliases, Description: description,
		Synonyms: paths.Synonyms("path", contentSynonyms), Adapt: jsonContent, FromText: contentFromText,
		Subject: func(in contentInput) string { return in.Path },
		Effects: func(call *tool.Call, in contentInput) (events.Effects, error) { return writing(call, in.Path) },
	}
}

func (sf *seenFiles) fileWrite() *tool.Tool {
	return defineWriteTool(sf, contentDefinition("file_write", "Create a file and its folders, or replace all its content.", "write"),
		func(_ *tool.Call, old *original, in contentInput) (change, error) {
			return overwrite(old, in.Content), nil
		})
}

func (sf *seenFiles) fileAppend() *tool.Tool {
	return defineWriteTool(sf, contentDefinition("file_append", "Add content to the end of a file, which is created if need be."),
		func(_ *tool.Call, old *original, in contentInput) (change, error) {
			return appendTo(old, in.Content), nil
		})
}

type writeFileInput struct {
	Path            string `json:"path"`
	Content         string `json:"content"`
	Append          bool   `json:"append,omitempty" jsonschema:"add to the end, in place of overwriting"`
	LeadingNewline  bool   `json:"leading_newline,omitempty" jsonschema:"when appending, put a newline before the content"`
	TrailingNewline bool   `json:"trailing_newline,omitempty" jsonschema:"when appending, put a newline after the content"`
	encoded
}

func (sf *seenFiles) writeFile() *tool.Tool {
	return defineWriteTool(sf, tool.Definition[writeFileInput]{
		Name: "write_file", Description: "Create a file, overwrite all of it, or append to it. For a small change use replace_in_file.",
		Synonyms: paths.Synonyms("path", contentSynonyms), Adapt: jsonContent,
		Subject: func(in writeFileInput) string { return in.Path },
		Effects: func(call *tool.Call, in writeFileInput) (events.Effects, error) { return writing(call, in.Path) },
	}, func(_ *tool.Call, old *original, in writeFileInput) (change, error) {
		if !in.Append {
			return overwrite(old, in.Content), nil
		}
		if in.LeadingNewline {
			in.Content = "\n" + in.Content
		}
		if in.TrailingNewline {
			in.Content += "\n"
		}
		planned := appendTo(old, in.Content)
		planned.metadata.LeadingNewline, planned.metadata.TrailingNewline = in.LeadingNewline, in.TrailingNewline
		return planned, nil
	})
}

func overwrite(old *original, content string) change {
	given := old.trimBOM(content)
	planned := change{action: overwriting, text: given}
	switch {
	case !old.encoding.IsText():
	case old.large:
		planned.text = splice.Continue(old.text, given)
	default:
		planned.text = splice.Rewrite(old.text, given)
	}
	planned.count(old, "Wrote")
	if strings.Count(planned.text, "\r") > strings.Count(given, "\r") {
		planned.summary += ", keeping its CRLF line ends"
	}
	if strings.HasSuffix(given, "\n") && !strings.HasSuffix(planned.text, "\n") {
		planned.summary += ", with no final newline, as it had none (file_append adds one)"
	}
	return planned
}

func appendTo(old *original, content string) change {
	planned := change{action: appending, text: old.trimBOM(content), metadata: changeMetadata{Append: true}}
	planned.text = splice.Continue(old.text, planned.text)
	planned.count(old, "Appended")
	return planned
}

// count sets the metadata and summary of a write or an append.
func (c *change) count(old *original, verb string) {
	encoded, _ := old.encoding.Encode(c.text) // a failure refuses the change later
	c.metadata.Bytes, c.metadata.Characters = len(encoded), utf8.RuneCountInString(c.text)
	if c.action == overwriting && c.text != "" {
		c.metadata.Bytes += len(old.encoding.BOM())
	}
	c.summary = fmt.Sprintf("%s %d bytes to %s", verb, c.metadata.Bytes, old.name())
}
